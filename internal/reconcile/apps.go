package reconcile

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/config/load"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/pkg/kube"
)

// tendApps sees to what belongs to an app and not to a preview: its Service.
func (run *resync) tendApps(ctx context.Context) {
	for _, app := range run.snapshot.Config.Apps {
		if !slices.ContainsFunc(run.outcomes, func(o Outcome) bool { return o.State.Wanted() && o.Ref == app.Ref(o.Ref.Number) }) {
			continue
		}
		if err := run.Cluster.EnsureService(ctx, app.Ref(0)); errors.Is(err, kube.ErrNameTaken) {
			run.warn(fmt.Sprintf("the previews of %s have no names in cluster DNS: %v", app.Name, err))
		} else if err != nil {
			run.fail(fmt.Errorf("making the Service of %s: %w", app.Name, cluster.Explain(err)))
		}
	}
	if !run.partial {
		run.tendRetired(ctx)
	}
}

// tendRetired notes where the previews of retired apps are, and deletes the Services that none needs.
func (run *resync) tendRetired(ctx context.Context) {
	var found []load.Location
	for _, ref := range slices.SortedFunc(maps.Keys(run.objects), preview.CompareRefs) {
		if name := run.repositoryOf(run.objects[ref]); name != "" && appOf(run.snapshot.Config, ref, name) == nil {
			found = append(found, load.Location{App: ref.App, Namespace: ref.Namespace, Repository: name})
		}
	}
	for _, place := range run.snapshot.Retired {
		ref := kube.Ref{Instance: run.snapshot.Config.Instance, Namespace: place.Namespace, App: place.App}
		inUse := slices.ContainsFunc(found, func(p load.Location) bool { return p.App == ref.App && p.Namespace == ref.Namespace })
		if !inUse && run.snapshot.Config.AppOf(ref) == nil && !slices.Contains(run.unlisted, ref.Namespace) {
			run.fail(cluster.Explain(run.Cluster.DeleteService(ctx, ref)))
		}
	}
	if len(found)+len(run.snapshot.Retired) > 0 {
		run.fail(run.Source.Retire(ctx, found))
	}
}
