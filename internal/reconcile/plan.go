package reconcile

import (
	"context"
	"strings"

	"github.com/prpod/prpod/internal/plan"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/render"
)

// plan makes a plan that has no open question, and reads what the planner asks for on the way.
func (p *pass) plan(ctx context.Context, source render.Source, in *plan.Input) (plan.Plan, error) {
	if !in.Record.Blank() && in.Record.Sleep.Phase == preview.FallingAsleep {
		p.observeUse(ctx, in) // this pass may have written that itself, after its first read
	}
	in.Queue = nil
	if plan.NeedsQueue(in.App, in.Record) && (in.Pull == nil || !in.Pull.Closed) {
		queue, err := p.readQueue(ctx, in.App)
		if err != nil {
			return plan.Plan{}, err
		}
		in.Queue = queue
	}
	for {
		in.Now, in.Answers, in.Built = p.now(), p.answersFor(in.Ref), p.builtFor(in.Ref)
		next := plan.Make(*in)
		if !next.Asks() {
			return next, nil
		}
		if next.Load != "" {
			if err := p.loadBundle(ctx, in, next.Load); err != nil {
				return plan.Plan{}, err
			}
			continue // the other questions were asked of the outline
		}
		if next.Check != nil {
			in.Obstacle = new(p.findObstacle(ctx, source, next.Check))
		}
		if err := p.askRegistry(ctx, in, next.Images); err != nil {
			return plan.Plan{}, err
		}
		if err := p.inspect(ctx, in, next.Inspect); err != nil {
			return plan.Plan{}, err
		}
	}
}

// inspect reads the Pods of the workloads.
func (p *pass) inspect(ctx context.Context, in *plan.Input, workloads []preview.Manifest) error {
	for _, workload := range workloads {
		pods, err := p.Cluster.WorkloadPods(asStack(ctx, in.Ref, workload.Content.GetNamespace() != in.Ref.Namespace), workload)
		if err != nil {
			return failure("listing the Pods of the "+workload.String(), in.Ref, err)
		}
		if in.WorkloadPods == nil {
			in.WorkloadPods = map[preview.Key][]preview.Pod{}
		}
		in.WorkloadPods[workload.Key] = readPods(pods)
	}
	return nil
}

// findObstacle finds out what a replicated Pod lacks. It is zero if there is nothing.
func (p *pass) findObstacle(ctx context.Context, source render.Source, check *plan.Check) preview.Obstacle {
	app := source.App
	missing := func(code preview.Code, names []string, err error) preview.Obstacle {
		p.fail(err)
		switch {
		case err != nil:
			return preview.Obstacle{State: preview.Failed, Reason: preview.Reason{Code: preview.CannotCheck, Detail: err.Error()}}
		case len(names) > 0:
			return preview.Obstacle{State: preview.Waiting, Reason: preview.Reason{Code: code, Value: strings.Join(names, ", "), Detail: app.Namespace}}
		}
		return preview.Obstacle{}
	}
	switch {
	case check.Pod != nil:
		names, err := p.Cluster.MissingSecrets(ctx, *check.Pod)
		return missing(preview.MissingSecret, names, err)
	case source.Original == nil:
		return preview.Obstacle{State: preview.Failed, Reason: preview.Reason{Code: preview.OriginalUnreadable, Value: app.Replicate.String()}}
	case !source.Original.Refusal.IsZero():
		return preview.Obstacle{State: preview.Failed, Reason: source.Original.Refusal}
	}
	names, err := p.Cluster.MissingConfigMaps(ctx, app.Namespace, source.Original)
	return missing(preview.MissingConfigMap, names, err)
}
