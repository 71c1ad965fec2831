package reconcile

import (
	"context"
	"fmt"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/plan"
	"github.com/prpod/prpod/internal/preview"
)

// observeUse reads when a preview was last used. While that is not known, the preview stays awake.
func (p *pass) observeUse(ctx context.Context, in *plan.Input) {
	if in.App == nil || in.App.SleepAfter == 0 || p.OnlyClose {
		return
	}
	use, err := p.Cluster.Use(ctx, in.Ref)
	in.Use = use
	in.Use.Unknown = err != nil
	if err != nil && !cluster.LacksRight(err) { // each resync reports that, and trying the event again would not help
		p.fail(failure("reading the last use", in.Ref, err))
	}
}

// addUses gives each of a namespace's previews its last use. If the Leases cannot be listed, each use is unknown.
func (r *Reconciler) addUses(ctx context.Context, instance, namespace string, previews []*preview.Observed) error {
	uses, err := r.Cluster.Uses(ctx, instance, namespace)
	for _, observed := range previews {
		observed.Use = uses[observed.Ref]
		observed.Use.Unknown = uses == nil
	}
	if err != nil {
		return fmt.Errorf("listing the Leases in namespace %s, without which no preview there sleeps or wakes: %w", namespace, cluster.Explain(err))
	}
	return nil
}

// readQueue reads the uses only if a preview may have to make room.
func (r *Reconciler) readQueue(ctx context.Context, app *config.App) (plan.Queue, error) {
	objects, err := r.Cluster.Records(ctx, app.AppRef())
	if err != nil {
		return nil, fmt.Errorf("listing the queue of %s: %w", app.Name, cluster.Explain(err))
	}
	queue := plan.Queue{}
	for i := range objects {
		ref, _ := preview.RefOf(&objects[i])
		if record, err := preview.DecodeRecord(&objects[i]); err == nil {
			queue = append(queue, &preview.Observed{Ref: ref, Record: record})
		}
	}
	if app.SleepAfter == 0 || !queue.HasVisitors() {
		return queue, nil
	}
	if err := r.addUses(ctx, app.AppRef().Instance, app.Namespace, queue); err != nil {
		return nil, err
	}
	return queue, nil
}
