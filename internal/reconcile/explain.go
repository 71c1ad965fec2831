package reconcile

import (
	"context"
	"slices"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/event"
	"github.com/prpod/prpod/internal/plan"
	"github.com/prpod/prpod/internal/preview"
)

// Rehearsed is one preview as it is, and as a pass would leave it.
type Rehearsed struct {
	// Pull is nil if GitHub gave no evidence.
	Pull    *preview.Pull
	Pods    []preview.Pod
	Outcome Outcome
	// Record is as the pass would leave it, and nil if there would be none.
	Record *preview.Record
	Queue  plan.Queue
	Use    preview.Use
	// Problem is the error that the pass went on past, if any.
	Problem error
}

// Rehearse runs a pass that changes nothing.
func (r *Reconciler) Rehearse(ctx context.Context, app *config.App, number int) (*Rehearsed, error) {
	ref := app.Ref(number)
	before, err := r.readRecord(ctx, ref)
	if err != nil {
		return nil, err
	}
	pods, err := r.Cluster.Pods(ctx, ref, before.Record.PodNames()...)
	if err != nil {
		return nil, failure("listing the Pods", ref, err)
	}
	result := &Rehearsed{Pods: readPods(pods)}
	if detail, err := r.GitHub.Pull(ctx, app.Repository, number); err == nil { // the pass reports a failure
		result.Pull = &detail.Pull
	}

	dry := r.rehearse()
	var outcomes []Outcome
	askAgain := func(preview.LinkedPR) bool { return true }
	outcomes, result.Problem = dry.Pass(ctx, Request{Hint: event.Hint{Repository: app.Repository, Number: number}, doubts: askAgain})
	if at := slices.IndexFunc(outcomes, func(o Outcome) bool { return o.Ref == ref }); at >= 0 {
		result.Outcome = outcomes[at]
	}
	after, err := dry.readRecord(ctx, ref)
	if err != nil {
		return nil, err
	}
	result.Record = after.Record
	if app.SleepAfter > 0 {
		result.Use, err = r.Cluster.Use(ctx, ref)
		result.Use.Unknown = err != nil
	}
	if app.MaxPreviews > 0 {
		result.Queue, err = dry.readQueue(ctx, app)
		if err != nil {
			return nil, err
		}
	}
	return result, nil
}
