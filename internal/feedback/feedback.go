// Package feedback shows previews on their PRs: one comment, a Deployment each, and reactions
// to commands. It runs apart from the passes, so it never delays a Pod.
package feedback

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/cluster/store"
	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/github"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/preview/repo"
	"github.com/prpod/prpod/pkg/kube"
)

const (
	// workLimit bounds one job, and lockLife is how long the job's lock lasts. The lock outlasts
	// the job by more than the time for which a call can be in flight.
	workLimit  = 30 * time.Second
	lockLife   = time.Minute
	quietAfter = 10 * time.Minute
	// deniedFor is how long a missing permission is assumed to stay missing.
	deniedFor = 10 * time.Minute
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

// PR names a pull request.
type PR struct {
	Repository repo.Name
	Number     int
}

func (pr PR) String() string { return fmt.Sprintf("%s#%d", pr.Repository, pr.Number) }

// Request asks for one PR's feedback to be brought up to date.
type Request struct {
	PR
	Config *config.Config
	// Refs are the previews that the PR may have.
	Refs []preview.Ref
	// Unfinished asks for all feedback to be compared with GitHub, whatever the records say that
	// GitHub shows.
	Unfinished bool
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
	denied   map[string]time.Time
	warnings []string
	// backlog is true for a PR that nobody seems to be watching.
	backlog bool
	// inDoubt is true after a write that may or may not have reached GitHub.
	inDoubt bool
}

// Report writes the feedback that is due on a PR. If another copy holds the PR's lock, Report does
// nothing: whatever that copy misses is still due in the records.
func (r *Reporter) Report(ctx context.Context, request Request) (warnings []string, _ error) {
	ctx, cancel := context.WithTimeout(ctx, workLimit)
	defer cancel()
	j := &job{Reporter: r, Request: request}
	if err := j.read(ctx); err != nil || len(j.dueUpdates()) == 0 && !j.Unfinished {
		return nil, err
	}
	until, err := j.lock(ctx)
	if until.IsZero() {
		return nil, err
	}
	// Read again: what is written under this lock must be newer than what was written under the
	// previous lock.
	errs := []error{j.read(ctx)}
	for _, u := range j.dueUpdates() {
		if errs[0] == nil {
			errs = append(errs, j.apply(ctx, u))
		}
	}
	err = errors.Join(errs...)
	unlockErr := j.unlock(context.WithoutCancel(ctx), until, err)
	if errors.Is(err, errPRBudget) {
		err = nil
	}
	return j.warnings, errors.Join(err, unlockErr)
}

func (j *job) read(ctx context.Context) error {
	j.views, j.backlog = nil, true
	for _, ref := range slices.SortedFunc(slices.Values(j.Refs), preview.CompareRefs) {
		record, err := j.readRecord(ctx, ref)
		if err != nil {
			return err
		}
		if record != nil {
			j.views = append(j.views, viewOf(j.Config, &preview.Observed{Ref: ref, Record: record}))
			j.backlog = j.backlog && j.now().Sub(record.Pull.UpdatedAt) > quietAfter
		}
	}
	return nil
}

// readRecord returns a preview's record, or nil if the preview has no valid record for this PR. A
// pass reports what is wrong with any other record.
func (j *job) readRecord(ctx context.Context, ref preview.Ref) (*preview.Record, error) {
	object, err := j.Records.Record(ctx, ref)
	if err != nil && !errors.Is(err, kube.ErrNameTaken) && !apierrors.IsForbidden(err) {
		return nil, fmt.Errorf("reading the record of %s: %w", ref.Name(), cluster.Explain(err))
	}
	if object == nil {
		return nil, nil
	}
	if record, _ := preview.DecodeRecord(object); !record.Blank() && record.Pull.Repository == j.Repository {
		return record, nil
	}
	return nil, nil
}

// editRecord changes a record's account of what GitHub shows, and retries on a conflict.
func (j *job) editRecord(ctx context.Context, ref preview.Ref, change func(*preview.Record)) error {
	for {
		record, err := j.readRecord(ctx, ref)
		if record == nil {
			return err
		}
		before := record.Clone()
		change(record)
		if record.Shown == before.Shown && len(record.Commands.Reactions) == len(before.Commands.Reactions) {
			return nil
		}
		object, err := record.Encode(ref)
		if err == nil {
			_, err = j.Records.SaveRecord(ctx, object)
		}
		if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			return cluster.Explain(err)
		}
	}
}

// apply shows one update on GitHub, and then records it as shown. A missing permission is reported
// once, and retried at intervals. After a lasting refusal, such as that of a locked PR, the update
// is not retried until there is something new to show.
func (j *job) apply(ctx context.Context, u update) error {
	err := u.show(ctx)
	key := j.deniedKey(u)
	_, known := j.denied[key]
	switch refusal, refused := errors.AsType[*github.RefusedError](err); {
	case refused && refusal.Permission:
		return j.recordDenied(ctx, u)
	case refused && refusal.Lasting:
		j.warn(fmt.Sprintf("%s shows no %s: %v", j.PR, u.what, err))
	case err != nil:
		return err
	case known:
		if err := j.editLedger(ctx, j.Config, func(l *ledger) error { delete(l.Denied, key); return nil }); err != nil {
			return err
		}
	}
	return u.record(ctx)
}

func (j *job) warn(text string) { j.warnings = append(j.warnings, text) }
