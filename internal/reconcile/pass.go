package reconcile

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/prpod/prpod/internal/event"
	"github.com/prpod/prpod/internal/plan"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/preview/repo"
	"github.com/prpod/prpod/internal/render"
)

const (
	// maxTries bounds how often a pass starts over after losing a race.
	maxTries = 6
	// maxRounds bounds how often one try plans again after its own writes.
	maxRounds = 12
)

// errRaced means that something changed between a read and the write that rested on it.
var errRaced = errors.New("other passes keep changing the preview")

// Request asks for a pass over one PR.
type Request struct {
	event.Hint
	EventID string
	// OnlyClose does nothing unless GitHub confirms that the PR is closed.
	OnlyClose bool
	// FromRecord is for a pass that follows the cluster, an image or a timer. It takes the PR from
	// the records, and asks GitHub only if it meets [errNeedsPull].
	FromRecord bool

	// found is what a resync came across. The configuration and the records may not lead to all of it.
	found []*preview.Observed
	// isResync also has a stack's namespace follow the app's.
	isResync bool
	// doubts is as in [linked.Finder].
	doubts func(preview.LinkedPR) bool
}

// Pass brings all the previews of one PR in line with GitHub. It goes on past what fails, so it
// can return both outcomes and an error. A preview that fails for a reason of its own is an
// outcome, not an error.
func (r *Reconciler) Pass(ctx context.Context, request Request) ([]Outcome, error) {
	p := r.newPass(request)
	p.retry(func() error { return p.try(ctx) })
	return p.result()
}

// try reads the records first. Whatever is read after them is at least as new as what they were
// made from, and a write fails if they have changed since.
func (p *pass) try(ctx context.Context) error {
	previews, err := p.observeRecords(ctx)
	if err != nil || len(previews) == 0 {
		return err
	}
	if !p.isWorthAsking(ctx) {
		p.Log.Debug("a comment is left to the next resync", "repository", p.Repository, "pr", p.Number, "event", p.EventID)
		return nil
	}
	p.Commenter = "" // a further try takes nothing more from the allowance
	plan.MarkOvertaken(previews, p.now())
	p.FromRecord = p.FromRecord && recordsSuffice(previews)
	askGitHub := sync.OnceValue(func() *otherPRs {
		p.observeGitHub(ctx, previews)
		return p.newOtherPRs(ctx, previews)
	})
	// The apps go side by side, so that one app's slow registry holds up no other.
	errs := make([]error, len(previews))
	p.each(len(previews), len(previews), func(i int) { errs[i] = p.reconcile(ctx, previews[i], askGitHub) })
	err = errors.Join(errs...)
	if errors.Is(err, errNeedsPull) {
		p.FromRecord = false
		return p.try(ctx)
	}
	if err != nil {
		return err
	}
	return p.checkLeftOut(ctx, previews)
}

// reconcile is the pipeline for one preview: observe, render, plan, apply.
func (p *pass) reconcile(ctx context.Context, in *plan.Input, askGitHub func() *otherPRs) error {
	if p.mayNeedNoRecord(in) {
		askGitHub()
		if next := plan.Make(*in); next.Record == nil {
			p.note(outcomeOf(in, next, applied{}))
			return nil
		}
		p.observeName(ctx, in)
	}
	err := p.observe(ctx, in, askGitHub)
	switch {
	case p.OnlyClose && (in.Pull == nil || !in.Pull.Closed), plan.IsLeftBehind(in):
		return nil
	case in.Unreadable != nil:
		p.note(blockedOutcome(in))
		return nil // the fault is the preview's own
	case err != nil:
		return err
	}
	source := p.source(ctx, in)
	bundles, err := p.render(ctx, source, in)
	if err != nil {
		return err
	}
	in.Bundles = bundles
	defer p.ensureService(ctx, in)
	if err := p.planAndApply(ctx, source, in); err != nil || !p.isResync {
		return err
	}
	p.keepPrepared(ctx, in)
	return nil
}

// planAndApply repeats the last two steps until a plan leaves nothing to do. It never waits: a
// Pod or a Job that has yet to finish is left to the pass that its change brings about.
func (p *pass) planAndApply(ctx context.Context, source render.Source, in *plan.Input) error {
	for range maxRounds {
		next, err := p.plan(ctx, source, in)
		if err != nil {
			return err
		}
		if p.FromRecord && needsPull(in, next) {
			return errNeedsPull
		}
		done, err := p.apply(ctx, in, next)
		if err != nil || !done.anything {
			return err
		}
		if done.objects {
			if err := p.observeObjects(ctx, in); err != nil {
				return err
			}
		}
	}
	return errRaced
}

// pass is one run over one PR. It holds what must outlast a try. Its previews' goroutines share it.
type pass struct {
	*Reconciler
	// Request has the configured name of the repository, and named is the one that the event gave.
	Request
	named repo.Name

	mu       sync.Mutex
	outcomes []Outcome
	answers  map[preview.Ref][]plan.Answer
	built    map[preview.Ref]*plan.Built
	// problems are the errors that the pass has gone on past.
	problems []error
}

func (r *Reconciler) newPass(request Request) *pass {
	return &pass{Reconciler: r, Request: request, named: request.Repository, answers: map[preview.Ref][]plan.Answer{}, built: map[preview.Ref]*plan.Built{}}
}

// retry calls try again for as long as it loses a race.
func (p *pass) retry(try func() error) {
	err := try()
	for tries := 1; tries < maxTries && errors.Is(err, errRaced); tries++ {
		err = try()
	}
	p.fail(err)
}

// fail notes a problem, unless err is nil or has been noted.
func (p *pass) fail(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err != nil && !slices.ContainsFunc(p.problems, func(known error) bool { return known.Error() == err.Error() }) {
		p.problems = append(p.problems, err)
	}
}

func (p *pass) note(outcome Outcome) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.outcomes = mergeOutcomes(p.outcomes, outcome)
}

func (p *pass) result() ([]Outcome, error) {
	slices.SortStableFunc(p.outcomes, func(a, b Outcome) int { return preview.CompareRefs(a.Ref, b.Ref) })
	return p.outcomes, errors.Join(p.problems...)
}
