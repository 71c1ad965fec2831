package reconcile

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/plan"
	"github.com/prpod/prpod/internal/preview"
)

// inventory is the previews of one namespace.
type inventory map[preview.Ref]*preview.Observed

func (all inventory) of(ref preview.Ref) *preview.Observed {
	if all[ref] == nil {
		all[ref] = &preview.Observed{Ref: ref}
	}
	return all[ref]
}

func (all inventory) sorted() []*preview.Observed {
	return slices.SortedFunc(maps.Values(all), func(a, b *preview.Observed) int { return preview.CompareRefs(a.Ref, b.Ref) })
}

// Inventory lists the previews in a namespace with their records and Pods, ordered by app and PR.
func Inventory(ctx context.Context, c Cluster, cfg *config.Config, namespace string) ([]*preview.Observed, error) {
	all, err := readInventory(ctx, c, cfg, namespace)
	if err != nil {
		return nil, err
	}
	return all.sorted(), nil
}

func readInventory(ctx context.Context, c Cluster, cfg *config.Config, namespace string) (inventory, error) {
	records, pods, err := c.List(ctx, cfg.Instance, namespace)
	if err != nil {
		return nil, fmt.Errorf("listing namespace %s: %w", namespace, cluster.Explain(err))
	}
	all := inventory{}
	for i := range records {
		if ref, ok := preview.RefOf(&records[i]); ok && records[i].Name == ref.Name() {
			all.of(ref).Record, all.of(ref).Unreadable = preview.DecodeRecord(&records[i])
		}
	}
	for i := range pods {
		if ref, ok := preview.RefOf(&pods[i]); ok {
			all.of(ref).Pods = append(all.of(ref).Pods, preview.ReadPod(&pods[i]))
		}
	}
	return all, nil
}

// FullInventory is [Inventory] with the previews' other objects too, at one call for each kind.
// It always lists volume claims, since nothing else leads to those whose record is lost.
func FullInventory(ctx context.Context, c Cluster, cfg *config.Config, namespace string) ([]*preview.Observed, error) {
	all, err := readInventory(ctx, c, cfg, namespace)
	if err != nil {
		return nil, err
	}
	var configured []preview.Kind
	for _, app := range cfg.Apps {
		if app.Namespace == namespace {
			configured = preview.AddKinds(configured, app.Kinds()...)
		}
	}
	kinds := preview.AddKinds(configured, preview.ClaimKind)
	for _, observed := range all.sorted() {
		kinds = preview.AddKinds(kinds, plan.Kinds(nil, observed.Record)...)
	}
	list, err := listObjects(ctx, c, namespace, preview.ObjectSelector(cfg.Instance), kinds, configured)
	if err != nil {
		return nil, fmt.Errorf("listing the resources in namespace %s: %w", namespace, cluster.Explain(err))
	}
	for _, object := range list.objects {
		if ref, ok := preview.RefOf(object.Content); ok {
			all.of(ref).Objects = append(all.of(ref).Objects, object)
		}
	}
	for _, observed := range all {
		observed.ClaimsForbidden = list.claimsForbidden
		for _, unknown := range list.unknown {
			if preview.HasKind(plan.Kinds(cfg.AppFor(observed), observed.Record), unknown.Kind.GroupKind()) {
				observed.Unknown = append(observed.Unknown, unknown)
			}
		}
	}
	return all.sorted(), nil
}
