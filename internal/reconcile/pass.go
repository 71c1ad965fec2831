package reconcile

import (
	"context"
	"errors"
	"log/slog"
	"slices"

	"github.com/prpod/prpod/internal/event"
	"github.com/prpod/prpod/internal/github"
	"github.com/prpod/prpod/internal/plan"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/pkg/kube"
)

const maxTries = 6

// errRaced means that something changed between a read and the write that rested on it.
var errRaced = errors.New("other passes keep changing the preview")

// Request asks for a pass over one PR.
type Request struct {
	event.Hint
	EventID string
	// OnlyClose does nothing unless GitHub confirms that the PR is closed.
	OnlyClose bool

	// found adds previews that a resync came across and the configuration does not lead to.
	found []kube.Ref
}

// Pass brings all the previews of one PR in line with GitHub. A preview that fails for a
// reason of its own is an outcome, not an error.
func (r *Reconciler) Pass(ctx context.Context, request Request) ([]Outcome, error) {
	var outcomes []Outcome
	var err error
	for range maxTries {
		var latest []Outcome
		latest, err = r.try(ctx, request)
		outcomes = mergeOutcomes(outcomes, latest)
		if !errors.Is(err, errRaced) {
			break
		}
	}
	return outcomes, err
}

// try reads the records first. Whatever is read after them is at least as new as what they
// were made from, and a write fails if they have changed since.
func (r *Reconciler) try(ctx context.Context, request Request) ([]Outcome, error) {
	subjects, err := r.readRecords(ctx, &request)
	if len(subjects) == 0 {
		return nil, err
	}
	var pull *github.Detail
	var readErr error
	r.together(
		func() { r.readPodsEarly(ctx, request.Expected, subjects) },
		func() { pull, readErr = r.readPull(ctx, request.Hint, subjects) })
	errs := []error{err, readErr}
	if request.OnlyClose && (pull == nil || !pull.Closed) {
		return nil, errors.Join(errs...)
	}
	var in plan.Input
	var commentsErr error
	if pull != nil {
		in.Pull = &pull.Pull
		in.Comments, commentsErr = r.readComments(ctx, request.Hint, pull, subjects)
		errs = append(errs, commentsErr, r.readFiles(ctx, pull, subjects))
	}

	// Side by side, so that one app's slow registry holds up no other.
	outcomes, failures := make([][]Outcome, len(subjects)), make([]error, len(subjects))
	r.each(len(subjects), len(subjects), func(i int) {
		in := in
		if commentsErr != nil && pull.Fork && subjects[i].record.Blank() {
			in.Pull = nil // with no record, only the comments tell what was approved
		}
		outcomes[i], failures[i] = r.settle(ctx, request, subjects[i], in)
	})
	return slices.Concat(outcomes...), errors.Join(append(errs, failures...)...)
}

// settle plans and applies for one preview, whose input so far is what GitHub said. Getting
// a place in the queue takes more than one step.
func (r *Reconciler) settle(ctx context.Context, request Request, s *subject, in plan.Input) (outcomes []Outcome, _ error) {
	if s.blocked != nil {
		return []Outcome{blockedOutcome(s, in.Pull)}, nil //nolint:nilerr // the fault is the preview's own
	}
	var errs []error
	if s.app != nil && s.app.Replicate != nil && (in.Pull == nil || !in.Pull.Closed) {
		var err error
		s.original, err = r.Replicas.Copy(ctx, s.app.Replicate)
		errs = append(errs, err)
	}
	for range maxTries {
		p, err := r.plan(ctx, s, in)
		if errs = append(errs, err); p == nil {
			break
		}
		outcome, err := r.apply(ctx, request, s, p)
		if outcomes, errs = mergeOutcomes(outcomes, []Outcome{outcome}), append(errs, err); err != nil || !p.Again {
			break
		}
		s.record, in.Comments = p.Record, nil
	}
	return outcomes, errors.Join(errs...)
}

// plan reads the rest of the input. It can return both a plan and an error.
func (r *Reconciler) plan(ctx context.Context, s *subject, from plan.Input) (_ *plan.Plan, err error) {
	read, early := s.podsRead, s.podsRead && s.podsEarly
	if s.podsRead = false; !read {
		if err := r.readPods(ctx, s); err != nil {
			return nil, err
		}
	}
	in := r.input(s, from.Pull)
	if in.Comments = from.Comments; s.app != nil && !s.record.Blank() && s.record.State == preview.Queued && (in.Pull == nil || !in.Pull.Closed) {
		if in.Line, err = r.readLine(ctx, s); err != nil {
			return nil, err
		}
	}
	p := plan.Make(in)
	if early && (len(p.Delete) > 0 || len(p.Start) == 0 || p.Check != nil) {
		return r.plan(ctx, s, from) // only a plain start may rest on Pods from before GitHub answered
	}
	if p.Check != nil {
		in.Obstacle, err = r.answer(ctx, s, p.Check)
		p = plan.Make(in)
	}
	return &p, err
}

func (r *Reconciler) input(s *subject, pull *preview.Pull) plan.Input {
	return plan.Input{App: s.app, Pull: pull, Record: s.record, Pods: s.pods, Touched: s.touched, Original: s.original, Now: r.now()}
}

func (r *Reconciler) logger(request Request, ref kube.Ref) *slog.Logger {
	return r.Log.With("app", ref.App, "pr", ref.Number, "event", request.EventID)
}
