package reconcile

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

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

// readInventory reads the Pods after the records, so that they are at least as new.
func readInventory(ctx context.Context, c Cluster, cfg *config.Config, namespace string) (inventory, error) {
	all := inventory{}
	err := c.EachRecord(ctx, cfg.Instance, namespace, func(record *corev1.ConfigMap) {
		if ref, ok := preview.RefOf(record); ok && record.Name == ref.Name() {
			all.of(ref).Record, all.of(ref).Unreadable = preview.DecodeRecord(record)
		}
	})
	if err == nil {
		err = c.EachPod(ctx, cfg.Instance, namespace, func(pod *corev1.Pod) {
			if ref, ok := preview.RefOf(pod); ok {
				all.of(ref).Pods = append(all.of(ref).Pods, preview.ReadPod(pod))
			}
		})
	}
	if err != nil {
		return nil, fmt.Errorf("listing namespace %s: %w", namespace, cluster.Explain(err))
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
	if err := all.addNamespaces(ctx, c, cfg, namespace); err != nil {
		return nil, err
	}
	return all.sorted(), nil
}
