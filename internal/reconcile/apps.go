package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/config/load"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/pkg/kube"
)

// resyncApps repairs what belongs to an app and not to a preview: its Service.
func (run *resync) resyncApps(ctx context.Context) {
	for _, app := range run.snapshot.Config.Apps {
		if app.Stack != nil || !slices.ContainsFunc(run.outcomes, func(o Outcome) bool { return o.State.Runs() && o.Ref == app.Ref(o.Ref.Number) }) {
			continue
		}
		if err := run.Cluster.EnsureService(ctx, app.AppRef()); errors.Is(err, kube.ErrNameTaken) {
			run.warn(fmt.Sprintf("the previews of %s have no names in cluster DNS: %v", app.Name, err))
		} else if err != nil {
			run.fail(fmt.Errorf("making the Service of %s: %w", app.Name, cluster.Explain(err)))
		}
	}
	if !run.partial {
		run.resyncRetired(ctx)
	}
}

// resyncRetired notes where the previews of retired apps are, and deletes the Services that none needs.
func (run *resync) resyncRetired(ctx context.Context) {
	var found []load.Location
	for _, observed := range run.previews.sorted() {
		if ref, name := observed.Ref, run.repositoryOf(observed); name != "" && appOf(run.snapshot.Config, ref, name) == nil {
			found = append(found, load.Location{App: ref.App, Namespace: ref.Namespace, Repository: name})
		}
	}
	for _, at := range run.snapshot.Retired {
		inUse := slices.ContainsFunc(found, func(l load.Location) bool { return l.App == at.App && l.Namespace == at.Namespace })
		if app := run.snapshot.Config.App(at.App); inUse || app != nil && app.Namespace == at.Namespace || slices.Contains(run.unlisted, at.Namespace) {
			continue
		}
		run.fail(cluster.Explain(run.Cluster.DeleteService(ctx, preview.AppRef{Instance: run.snapshot.Config.Instance, Namespace: at.Namespace, App: at.App})))
	}
	if len(found)+len(run.snapshot.Retired) > 0 {
		run.fail(run.Source.Retire(ctx, found))
	}
}
