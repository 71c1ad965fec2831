package feedback

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/github"
	"github.com/prpod/prpod/internal/preview/repo"
)

// HalfDone lists the PRs whose feedback was left half done, which an expired lock shows.
func (r *Reporter) HalfDone(ctx context.Context, cfg *config.Config) (prs []PR, _ error) {
	err := r.editLedger(ctx, cfg, func(l *ledger) error {
		for _, key := range slices.Sorted(maps.Keys(l.Locks)) {
			name, digits, _ := strings.Cut(key, "#")
			if number, _ := strconv.Atoi(digits); !l.Locks[key].Until.After(r.now()) {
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
	return denied, r.editLedger(ctx, cfg, func(l *ledger) error {
		for key := range l.Denied {
			name, permission, _ := strings.Cut(key, " ")
			denied[repo.Name(name)] = append(denied[repo.Name(name)], permission)
		}
		return errUnchanged
	})
}

// lock takes the PR's lock in the ledger, and returns when the lock expires. It returns the zero
// time if this job has nothing to do now.
func (j *job) lock(ctx context.Context) (until time.Time, _ error) {
	err := j.editLedger(ctx, j.Config, func(l *ledger) error {
		last, unfinished := l.Locks[j.String()]
		j.denied = l.Denied
		j.Unfinished = unfinished
		until = time.Time{} // an earlier try, which met a conflict, may have set it
		err := l.checkBudget(j.now(), j.PR, j.backlog)
		if last.Until.After(j.now()) || len(j.dueUpdates()) == 0 && !unfinished || errors.Is(err, errPRBudget) {
			return errUnchanged
		}
		until = j.now().Add(lockLife)
		l.Locks[j.String()] = lock{Until: until, Failures: last.Failures}
		return err
	})
	if err != nil {
		return time.Time{}, err
	}
	return until, nil
}

// unlock removes the PR's lock after a success. After a failure the lock stays in the ledger, to
// mark the work as unfinished and to delay the retry. If a write's outcome is unknown, the lock
// lasts at least until its original expiry, so that the next read of GitHub sees that outcome.
func (j *job) unlock(ctx context.Context, until time.Time, failure error) error {
	return j.editLedger(ctx, j.Config, func(l *ledger) error {
		current := l.Locks[j.String()]
		if !current.Until.Equal(until) {
			return errUnchanged
		}
		current.Until = j.now()
		if failure != nil && !errors.Is(failure, ErrBudget) && !errors.Is(failure, errPRBudget) {
			current.Until = current.Until.Add(min(2*time.Second<<min(current.Failures, 11), time.Hour))
			current.Failures++
		}
		if j.inDoubt && current.Until.Before(until) {
			current.Until = until
		}
		if failure == nil {
			delete(l.Locks, j.String())
		} else {
			l.Locks[j.String()] = current
		}
		return nil
	})
}

// write charges one write to the budget and then makes the call. It does not call GitHub if the
// budget is used up.
func (j *job) write(ctx context.Context, call func() error) error {
	if err := j.editLedger(ctx, j.Config, func(l *ledger) error { return l.spend(j.now(), j.PR, j.backlog) }); err != nil {
		return err
	}
	err := call()
	_, limited := errors.AsType[*github.LimitError](err)
	_, refused := errors.AsType[*github.RefusedError](err)
	j.inDoubt = j.inDoubt || err != nil && !limited && !refused && !errors.Is(err, github.ErrNotFound)
	return err
}

func (j *job) deniedKey(u update) string { return string(j.Repository) + " " + u.permission }

// recordDenied records in the ledger that the credential lacks the update's permission, and warns
// if that was not yet known.
func (j *job) recordDenied(ctx context.Context, u update) error {
	known := false
	err := j.editLedger(ctx, j.Config, func(l *ledger) error {
		_, known = l.Denied[j.deniedKey(u)]
		l.Denied[j.deniedKey(u)] = j.now().Add(deniedFor)
		return nil
	})
	if err == nil && !known {
		j.warn(fmt.Sprintf("the GitHub credential lacks the permission %q on %s, so its PRs get no %s: grant it, or switch that feedback off; previews go on", u.permission, j.Repository, u.what))
	}
	return err
}
