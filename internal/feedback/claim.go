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
