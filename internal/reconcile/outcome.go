package reconcile

import (
	"cmp"
	"slices"
	"time"

	"github.com/prpod/prpod/internal/plan"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/preview/repo"
	"github.com/prpod/prpod/pkg/kube"
)

// Outcome is what a pass did about one preview, and where that stands afterwards.
type Outcome struct {
	Ref        kube.Ref
	Repository repo.Name
	Commit     string
	Change     plan.Change
	// Why explains the change.
	Why string
	// State is empty when the PR has no record and none was asked for.
	State  preview.State
	Reason string
	// Warnings are the API server's.
	Warnings []string
	// PodMadeAt is zero if the pass made none.
	PodMadeAt time.Time
	// Retired is true for a preview that lives on without its app.
	Retired bool
}

func outcomeOf(s *subject, p plan.Plan) Outcome {
	outcome := Outcome{Ref: s.ref, Change: p.Change, Why: p.Why}
	switch record := p.Record; {
	case !record.Blank():
		outcome.Repository, outcome.Commit = record.Pull.Repository, cmp.Or(record.Allowed().HeadSHA, record.Pull.HeadSHA)
		outcome.State, outcome.Reason, outcome.Warnings = record.State, record.Reason, record.Warnings()
		outcome.Retired = s.app == nil && record.Wanted != nil
	case s.app == nil:
		outcome.Retired = preview.AnyLive(s.pods)
	case p.Why != "":
		outcome.Repository, outcome.State, outcome.Reason = s.app.Repository, preview.Skipped, p.Why
	}
	return outcome
}

func blockedOutcome(s *subject, pull *preview.Pull) Outcome {
	if pull == nil || pull.Closed || s.app == nil || s.app.Skips(pull) != "" {
		return Outcome{Ref: s.ref}
	}
	return Outcome{Ref: s.ref, Repository: pull.Repository, Commit: pull.HeadSHA, State: preview.Failed, Reason: s.blocked.Error()}
}

// mergeOutcomes joins the tries of one pass. The later state holds, and the earlier change.
func mergeOutcomes(earlier, later []Outcome) []Outcome {
	for _, outcome := range later {
		at := slices.IndexFunc(earlier, func(o Outcome) bool { return o.Ref == outcome.Ref })
		if at < 0 {
			earlier = append(earlier, outcome)
			continue
		}
		if earlier[at].Change != "" {
			outcome.Change, outcome.Why, outcome.PodMadeAt = earlier[at].Change, earlier[at].Why, cmp.Or(earlier[at].PodMadeAt, outcome.PodMadeAt)
		}
		earlier[at] = outcome
	}
	return earlier
}
