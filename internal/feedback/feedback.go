// Package feedback shows previews on their PRs: one comment, a Deployment and a commit status each, and
// reactions to commands. It runs apart from the passes, so it never delays a Pod.
package feedback

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/cluster/store"
	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/github"
	"github.com/prpod/prpod/internal/preview"
)

const (
	// workLimit bounds one job, and lockLife is how long the job's lock lasts. The lock outlasts
	// the job by more than the time for which a call can be in flight.
	workLimit = 30 * time.Second
	lockLife  = time.Minute
	// deniedFor is how long a missing permission is assumed to stay missing.
	deniedFor = 10 * time.Minute
	// refusedTries is how often a write is tried that GitHub refuses for what it is.
	refusedTries = 5
)

// Reporter writes feedback to GitHub. It keeps no important state in memory, so any number of
// Reporters may run side by side.
type Reporter struct {
	GitHub  *github.Client
	Core    *cluster.Core
	Records *store.Client
	// Clock is time.Now when nil.
	Clock func() time.Time

	mu sync.Mutex
}

// Request asks for one PR's feedback to be brought up to date.
type Request struct {
	preview.PR
	Config *config.Config
	// Refs are the previews that the PR may have.
	Refs []preview.Ref
	// Only leaves out the other ranks. Zero is for all of them.
	Only Rank
	// HalfDone asks for a look at the PR's lock even if the records say that nothing is due.
	HalfDone bool
}

func (r *Reporter) now() time.Time {
	if r.Clock != nil {
		return r.Clock().UTC()
	}
	return time.Now().UTC()
}

// job is the work on one PR under one lock.
type job struct {
	*Reporter
	Request
	views    []view
	warnings []string
	// ledger is as this job last read it, and refusals is from the PR's lock in it.
	ledger   *ledger
	refusals int
	// unfinished means that an earlier job left its work half done. All feedback is then compared
	// with GitHub, whatever the records say that GitHub shows.
	unfinished bool

	// turn is that of the update at hand, and begun is true once that has made a write.
	turn  Turn
	begun bool
	// waiting is the first turn for which the budget had no room, and waitErr says why.
	waiting Turn
	waitErr error
	// leftHalfDone is true if the next job has to be an unfinished one.
	leftHalfDone bool
	// inDoubt is true after a write that may or may not have reached GitHub.
	inDoubt bool
}

// Report writes the feedback that is due on a PR, as far as the budget allows. If some has to wait
// and nothing else fails, the error is [ErrBudget]. If another copy holds the PR's lock, Report
// does nothing: whatever that copy misses is still due in the records.
func (r *Reporter) Report(ctx context.Context, request Request) (warnings []string, _ error) {
	ctx, cancel := context.WithTimeout(ctx, workLimit)
	defer cancel()
	j := &job{Reporter: r, Request: request, ledger: &ledger{}}
	if err := j.read(ctx); err != nil || len(j.dueUpdates()) == 0 && !j.HalfDone {
		return nil, err
	}
	until, err := j.lock(ctx)
	if !until.IsZero() {
		err = j.work(ctx)
		err = errors.Join(err, j.unlock(context.WithoutCancel(ctx), until, err))
	}
	if err == nil && errors.Is(j.waitErr, ErrBudget) {
		err = ErrBudget
	}
	return j.warnings, err
}

// work reads the records again: what is written under this lock must be newer than what was
// written under the previous lock.
func (j *job) work(ctx context.Context) error {
	if err := j.read(ctx); err != nil {
		return err
	}
	j.waiting, j.waitErr = Turn{}, nil
	var errs []error
	for _, u := range j.dueUpdates() {
		j.turn, j.begun = j.turnFor(u), false
		done := j.mayBegin(u)
		if done {
			err := j.apply(ctx, u)
			done = err == nil
			if isBudget(err) {
				j.noteWait(j.turn, err)
			} else {
				errs = append(errs, err)
			}
		}
		j.leftHalfDone = j.leftHalfDone || !done && (j.begun || j.unfinished)
	}
	return errors.Join(errs...)
}

func (j *job) turnFor(u update) Turn {
	turn := Turn{PR: j.PR, Rank: u.rank}
	for _, v := range j.views {
		turn.fromFork = turn.fromFork || v.Record.Pull.Fork
		if v.Record.Pull.UpdatedAt.After(turn.UpdatedAt) {
			turn.UpdatedAt = v.Record.Pull.UpdatedAt
		}
	}
	return turn
}

// mayBegin reports whether an update is asked for, and the budget had room for it when it was last
// read. That saves the reads of GitHub with which an update begins.
func (j *job) mayBegin(u update) bool {
	if j.Only != 0 && j.Only != u.rank {
		return false
	}
	err := j.ledger.mayBegin(j.now(), j.turnFor(u))
	if err != nil {
		j.noteWait(j.turnFor(u), err)
	}
	return err == nil
}

func (j *job) noteWait(turn Turn, err error) {
	if j.waitErr == nil {
		j.waiting, j.waitErr = turn, err
	}
}

// placeInLine has no rank unless the PR waits for the budget that all PRs share.
func (j *job) placeInLine() Turn {
	if errors.Is(j.waitErr, ErrBudget) {
		return j.waiting
	}
	return Turn{PR: j.PR}
}

// apply shows one update on GitHub, and then records it as shown. A missing permission is reported
// once, and retried at intervals. An update that GitHub keeps refusing is recorded too, and so is
// not retried until there is something new to show, or the PR is unlocked.
func (j *job) apply(ctx context.Context, u update) error {
	err := u.show(ctx)
	key := j.deniedKey(u)
	_, known := j.ledger.Denied[key]
	switch refusal, refused := errors.AsType[*github.RefusedError](err); {
	case refused && refusal.Permission:
		return j.recordDenied(ctx, u)
	case refused && refusal.Locked && j.isLocked(), refused && (refusal.Locked || refusal.Invalid) && j.refusals+1 >= refusedTries:
		j.warn(fmt.Sprintf("%s shows no %s: %v", j.PR, u.what, err))
	case err != nil:
		return err
	case known:
		if err := j.editLedger(ctx, j.Config, func(l *ledger) error { delete(l.Denied, key); return nil }); err != nil {
			return err
		}
	}
	return u.record(ctx, err != nil)
}

func (j *job) isLocked() bool {
	return slices.ContainsFunc(j.views, func(v view) bool { return v.Record.Pull.Locked })
}

func (j *job) warn(text string) { j.warnings = append(j.warnings, text) }
