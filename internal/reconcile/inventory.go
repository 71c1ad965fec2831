package reconcile

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/pkg/kube"
)

// Inventory lists the previews in a namespace, ordered by app and PR.
func Inventory(ctx context.Context, c Cluster, instance, namespace string) ([]*preview.Objects, error) {
	records, pods, err := c.List(ctx, instance, namespace)
	if err != nil {
		return nil, fmt.Errorf("listing namespace %s: %w", namespace, cluster.Explain(err))
	}
	byRef := map[kube.Ref]*preview.Objects{}
	of := func(ref kube.Ref) *preview.Objects {
		if byRef[ref] == nil {
			byRef[ref] = &preview.Objects{Ref: ref}
		}
		return byRef[ref]
	}
	for i := range records {
		if ref, ok := kube.RefOf(&records[i]); ok && records[i].Name == ref.Name() {
			of(ref).Record, of(ref).Unreadable = preview.DecodeRecord(&records[i])
		}
	}
	for i := range pods {
		if ref, ok := kube.RefOf(&pods[i]); ok {
			of(ref).Pods = append(of(ref).Pods, preview.ReadPod(&pods[i]))
		}
	}
	return slices.SortedFunc(maps.Values(byRef), func(a, b *preview.Objects) int { return preview.CompareRefs(a.Ref, b.Ref) }), nil
}
