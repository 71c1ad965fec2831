// Package feedback shows previews on their PRs: one comment, a Deployment each, and reactions
// to commands. It runs apart from the passes, so it never delays a Pod.
package feedback

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/github"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/repo"
	"github.com/prpod/prpod/pkg/kube"
)

const (
	// A claim outlasts its work by more than a call can be in flight.
	workLimit  = 30 * time.Second
	claimLife  = time.Minute
	quietAfter = 10 * time.Minute
	// deniedFor is how long a missing permission is taken to stay missing.
	deniedFor = 10 * time.Minute
)

// Reporter keeps nothing in memory that matters. Any number may run side by side.
type Reporter struct {
	GitHub  *github.Client
	Core    *cluster.Core
	Records *kube.Client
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
	Refs []kube.Ref
	// Unfinished compares everything with GitHub, whatever the records say that it shows.
	Unfinished bool
}

func (r *Reporter) now() time.Time {
	if r.Clock != nil {
		return r.Clock().UTC()
	}
	return time.Now().UTC()
}

// HalfDone lists the PRs whose feedback was left half done.
func (r *Reporter) HalfDone(ctx context.Context, cfg *config.Config) (prs []PR, _ error) {
	err := r.edit(ctx, cfg, func(l *ledger) error {
		for _, key := range slices.Sorted(maps.Keys(l.Claims)) {
			name, digits, _ := strings.Cut(key, "#")
			if number, _ := strconv.Atoi(digits); !l.Claims[key].Until.After(r.now()) {
				prs = append(prs, PR{Repository: repo.Name(name), Number: number})
			}
		}
		return errUnchanged
	})
	return prs, err
}

// Denied lists the permissions that GitHub refused when they were last needed.
func (r *Reporter) Denied(ctx context.Context, cfg *config.Config) (map[repo.Name][]string, error) {
	denied := map[repo.Name][]string{}
	return denied, r.edit(ctx, cfg, func(l *ledger) error {
		for key := range l.Denied {
			name, permission, _ := strings.Cut(key, " ")
			denied[repo.Name(name)] = append(denied[repo.Name(name)], permission)
		}
		return errUnchanged
	})
}

// job is one claim's work.
type job struct {
	*Reporter
	Request
	views    []view
	denied   map[string]time.Time
	warnings []string
	// backlog is true for a PR that nobody seems to be watching.
	backlog bool
	// inDoubt is true after a write of which it is not known whether it landed.
	inDoubt bool
}

// Report does what is due. If another copy is at work on the PR, it leaves that to it: the
// records still show what that one misses.
func (r *Reporter) Report(ctx context.Context, request Request) (warnings []string, _ error) {
	ctx, cancel := context.WithTimeout(ctx, workLimit)
	defer cancel()
	j := &job{Reporter: r, Request: request}
	if err := j.read(ctx); err != nil || len(j.parts()) == 0 && !j.Unfinished {
		return nil, err
	}
	until, err := j.claim(ctx)
	if until.IsZero() {
		return nil, err
	}
	// Read again: what is written under the claim must be newer than the last claim's.
	errs := []error{j.read(ctx)}
	for _, p := range j.parts() {
		if errs[0] == nil {
			errs = append(errs, j.do(ctx, p))
		}
	}
	err = errors.Join(errs...)
	releaseErr := j.release(context.WithoutCancel(ctx), until, err)
	if errors.Is(err, errOwnShare) {
		err = nil
	}
	return j.warnings, errors.Join(err, releaseErr)
}

func (j *job) read(ctx context.Context) error {
	j.views, j.backlog = nil, true
	for _, ref := range slices.SortedFunc(slices.Values(j.Refs), preview.CompareRefs) {
		record, err := j.record(ctx, ref)
		if err != nil {
			return err
		}
		if record != nil {
			j.views = append(j.views, viewOf(j.Config, &preview.Objects{Ref: ref, Record: record}))
			j.backlog = j.backlog && j.now().Sub(record.Pull.UpdatedAt) > quietAfter
		}
	}
	return nil
}

// record is nil unless the preview has one that is this PR's. What is wrong with any other
// is for a pass to report.
func (j *job) record(ctx context.Context, ref kube.Ref) (*preview.Record, error) {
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

// note changes what a record says that GitHub shows.
func (j *job) note(ctx context.Context, ref kube.Ref, change func(*preview.Record)) error {
	for {
		record, err := j.record(ctx, ref)
		if record == nil {
			return err
		}
		before := record.Clone()
		if change(record); record.Shown == before.Shown && len(record.Commands.Reactions) == len(before.Commands.Reactions) {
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

// claim returns the zero time if there is no work for this job to do now.
func (j *job) claim(ctx context.Context) (until time.Time, _ error) {
	err := j.edit(ctx, j.Config, func(l *ledger) error {
		last, unfinished := l.Claims[j.String()]
		j.denied, j.Unfinished, until = l.Denied, unfinished, time.Time{}
		err := l.room(j.now(), j.PR, j.backlog)
		if last.Until.After(j.now()) || len(j.parts()) == 0 && !unfinished || errors.Is(err, errOwnShare) {
			return errUnchanged
		}
		until = j.now().Add(claimLife)
		l.Claims[j.String()] = claim{Until: until, Failures: last.Failures}
		return err
	})
	if err != nil {
		return time.Time{}, err
	}
	return until, nil
}

// release leaves a claim behind work that is not done. After a write that is in doubt, that
// runs at least to its end, so that the next look at GitHub sees the outcome.
func (j *job) release(ctx context.Context, until time.Time, failure error) error {
	return j.edit(ctx, j.Config, func(l *ledger) error {
		held := l.Claims[j.String()]
		if !held.Until.Equal(until) {
			return errUnchanged
		}
		if held.Until = j.now(); failure != nil && !errors.Is(failure, ErrBudget) && !errors.Is(failure, errOwnShare) {
			held.Until = held.Until.Add(min(2*time.Second<<min(held.Failures, 11), time.Hour))
			held.Failures++
		}
		if j.inDoubt && held.Until.Before(until) {
			held.Until = until
		}
		if l.Claims[j.String()] = held; failure == nil {
			delete(l.Claims, j.String())
		}
		return nil
	})
}

// write makes one call to GitHub, if the budget has room for it.
func (j *job) write(ctx context.Context, call func() error) error {
	if err := j.edit(ctx, j.Config, func(l *ledger) error { return l.spend(j.now(), j.PR, j.backlog) }); err != nil {
		return err
	}
	err := call()
	_, limited := errors.AsType[*github.LimitError](err)
	_, refused := errors.AsType[*github.RefusedError](err)
	j.inDoubt = j.inDoubt || err != nil && !limited && !refused && !errors.Is(err, github.ErrNotFound)
	return err
}

// do sorts a part's failure. A missing permission is told once, and tried again now and
// then. A lasting refusal, such as a locked PR's, holds until there is something new to show.
func (j *job) do(ctx context.Context, p part) error {
	err := p.show(ctx)
	key := j.deniedKey(p)
	_, known := j.denied[key]
	switch refusal, refused := errors.AsType[*github.RefusedError](err); {
	case refused && refusal.Permission:
		return j.deny(ctx, p)
	case refused && refusal.Lasting:
		j.warn(fmt.Sprintf("%s shows no %s: %v", j.PR, p.what, err))
	case err != nil:
		return err
	case known:
		if err := j.edit(ctx, j.Config, func(l *ledger) error { delete(l.Denied, key); return nil }); err != nil {
			return err
		}
	}
	return p.note(ctx)
}

func (j *job) deniedKey(p part) string { return string(j.Repository) + " " + p.permission }

func (j *job) deny(ctx context.Context, p part) error {
	known := false
	err := j.edit(ctx, j.Config, func(l *ledger) error {
		_, known = l.Denied[j.deniedKey(p)]
		l.Denied[j.deniedKey(p)] = j.now().Add(deniedFor)
		return nil
	})
	if err == nil && !known {
		j.warn(fmt.Sprintf("the GitHub credential lacks the permission %q on %s, so its PRs get no %s: grant it, or switch that feedback off; previews go on", p.permission, j.Repository, p.what))
	}
	return err
}

func (j *job) warn(text string) { j.warnings = append(j.warnings, text) }
