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

func (j *job) warn(text string) { j.warnings = append(j.warnings, text) }
