package reconcile

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/prpod/prpod/internal/config/load"
	"github.com/prpod/prpod/internal/event"
	"github.com/prpod/prpod/internal/github"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/preview/repo"
)

// ErrLagging means that GitHub's answer is behind what is already known. Trying again in a
// moment is likely to help.
var ErrLagging = errors.New("GitHub's answer lags")

// readPull returns a nil PR when there is nothing to act on. It can return both a PR and
// [ErrLagging]: act on this one, and look again.
func (r *Reconciler) readPull(ctx context.Context, h event.Hint, subjects []*subject) (*github.Detail, error) {
	pull, err := r.GitHub.Pull(ctx, h.Repository, h.Number)
	if err != nil {
		return nil, err
	}
	lag := func(behind string) error {
		return fmt.Errorf("%w: PR %d of %s reads older than %s", ErrLagging, h.Number, h.Repository, behind)
	}
	if pull.UpdatedAt.Before(h.Expected.UpdatedAt) {
		return nil, lag("its event")
	}
	disputed := false
	for _, s := range subjects {
		if older(&pull.Pull, s.record) {
			return nil, lag("its record")
		}
		disputed = disputed || ties(&pull.Pull, s.record)
	}
	if disputed {
		// updated_at has whole seconds, so it cannot say which of the two is newer. Ask once more.
		again, err := r.GitHub.Pull(ctx, h.Repository, h.Number)
		if err != nil {
			return nil, err
		}
		if !reflect.DeepEqual(pull.Pull, again.Pull) {
			return nil, lag("another read of it")
		}
	}
	if claim := h.Expected; pull.UpdatedAt.Equal(claim.UpdatedAt) || claim.UpdatedAt.IsZero() {
		if claim.Closed && !pull.Closed || claim.HeadSHA != "" && (claim.HeadSHA != pull.HeadSHA || claim.Closed != pull.Closed) {
			return pull, lag("its event, or the two are from the same second")
		}
	}
	return pull, nil
}

// mayLag is false minutes after a change. Waiting then mends no list that is shorter than the PR says.
func (r *Reconciler) mayLag(pull *github.Detail) bool {
	return r.now().Sub(pull.UpdatedAt) <= 5*time.Minute
}

func samePR(pull *preview.Pull, record *preview.Record) bool {
	return !record.Blank() && record.Pull.RepositoryID == pull.RepositoryID
}

func older(pull *preview.Pull, record *preview.Record) bool {
	return samePR(pull, record) && pull.UpdatedAt.Before(record.Pull.UpdatedAt)
}

func ties(pull *preview.Pull, record *preview.Record) bool {
	return samePR(pull, record) && pull.UpdatedAt.Equal(record.Pull.UpdatedAt) && !reflect.DeepEqual(*pull, record.Pull)
}

// formerName finds the configured name of a repository that events now call by a new one.
// It returns the event's own name if there is none. The reads are conditional, so events
// from repositories that prpod does not serve use no quota.
func (r *Reconciler) formerName(ctx context.Context, snapshot *load.Snapshot, h event.Hint) (repo.Name, error) {
	var errs []error
	asked := map[repo.Name]bool{}
	for _, place := range snapshot.Locations() {
		if asked[place.Repository] {
			continue
		}
		asked[place.Repository] = true
		identity, err := r.GitHub.Identify(ctx, place.Repository)
		if err == nil && (identity.ID == h.RepositoryID || identity.Name == h.Repository) {
			r.Log.Warn(renamed(place.Repository, identity.Name))
			return place.Repository, nil
		}
		if !errors.Is(err, github.ErrNotFound) {
			errs = append(errs, err)
		}
	}
	return h.Repository, errors.Join(errs...)
}

func renamed(from, to repo.Name) string {
	return fmt.Sprintf("the repository %s is now named %s: its previews go on, but change the name in the configuration", from, to)
}
