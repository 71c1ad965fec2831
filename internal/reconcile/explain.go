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
	Line   plan.Line
}

// Rehearse runs a pass that changes nothing. With an error it still returns what it learned.
func (r *Reconciler) Rehearse(ctx context.Context, app *config.App, number int) (*Rehearsed, error) {
	var result Rehearsed
	s := &subject{ref: app.Ref(number)}
	if err := r.readRecord(ctx, s); err != nil {
		return nil, err
	}
	if err := r.readPods(ctx, s); err != nil {
		return nil, err
	}
	result.Pods, r = s.pods, r.rehearse()
	if detail, err := r.GitHub.Pull(ctx, app.Repository, number); err == nil { // the pass reports a failure
		result.Pull = &detail.Pull
	}
	outcomes, passErr := r.Pass(ctx, Request{Hint: event.Hint{Repository: app.Repository, Number: number}})
	if at := slices.IndexFunc(outcomes, func(o Outcome) bool { return o.Ref == s.ref }); at >= 0 {
		result.Outcome = outcomes[at]
	}
	err := r.readRecord(ctx, s)
	if result.Record = s.record; err == nil && app.MaxPreviews > 0 {
		result.Line, err = r.readLine(ctx, s)
	}
	if err != nil {
		return nil, err
	}
	return &result, passErr
}
