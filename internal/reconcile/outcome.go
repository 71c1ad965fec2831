package reconcile

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/prpod/prpod/internal/plan"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/preview/repo"
	"github.com/prpod/prpod/internal/render"
)

// Outcome is what a pass did about one preview, and where the preview stands afterwards.
type Outcome struct {
	Ref        preview.Ref
	Repository repo.Name
	Commit     string
	Change     plan.Change
	// Why explains the change.
	Why string
	// State is empty when the PR has no record and none was asked for.
	State  preview.State
	Reason preview.Reason
	// Warnings are the API server's.
	Warnings []string
	// ImageWarning is as in [preview.Record.ImageWarning].
	ImageWarning preview.Reason
	// Flips is true while the preview's revision keeps changing back and forth.
	Flips bool
	// EmptyDirs warns of each volume of a stack that a sleep empties.
	EmptyDirs []string
	// PodMadeAt is zero if the pass made no Pod.
	PodMadeAt time.Time
	// Retired is true for a preview that lives on without its app.
	Retired bool

	// record is as the pass left it, and nil if there is none.
	record *preview.Record
}

// outcomeOf names only the change that took place, which may be less than was planned.
func outcomeOf(in *plan.Input, planned plan.Plan, done applied) Outcome {
	outcome := Outcome{Ref: in.Ref, Change: planned.Change, Why: planned.Why, PodMadeAt: done.podMadeAt, record: in.Record}
	onlyDeletes := planned.Change == plan.Delete || planned.Change == plan.Clean
	if !done.anything || len(planned.Start) > 0 && done.podMadeAt.IsZero() || onlyDeletes && !done.stopped {
		outcome.Change = ""
	}
	if outcome.Change == "" && len(done.repairs) > 0 {
		outcome.Change, outcome.Why = plan.Repair, strings.Join(done.repairs, ", ")
	}
	switch record := in.Record; {
	case !record.Blank():
		outcome.Repository, outcome.Commit = record.Pull.Repository, cmp.Or(record.Allowed().HeadSHA, record.Pull.HeadSHA)
		outcome.State, outcome.Reason = record.State, record.Reason
		outcome.Warnings, outcome.ImageWarning, outcome.Flips = record.Warnings(), record.ImageWarning(), record.Flips.Frequent()
		outcome.EmptyDirs = emptyDirs(in)
		outcome.Retired = in.App == nil && (record.Wanted != nil || in.HasNewerData() || !record.State.DeletesData() && in.HasObjects())
	case in.App == nil:
		outcome.Retired = in.HasObjects()
	case !planned.Skip.IsZero():
		outcome.Repository, outcome.State, outcome.Reason = in.App.Repository, preview.Skipped, planned.Skip
	}
	return outcome
}

func emptyDirs(in *plan.Input) (warnings []string) {
	if in.App == nil || in.App.SleepAfter == 0 || !in.Record.Wanted.IsStack() {
		return nil
	}
	for _, m := range in.Record.Wanted.Stack.Outline {
		for _, path := range m.EmptyDirs {
			warnings = append(warnings, render.EmptyDirWarning(strings.ReplaceAll(m.String(), in.Ref.Name(), in.Ref.App+"-pr-N"), path).String())
		}
	}
	return warnings
}

// blockedOutcome is for a preview whose record's name cannot be used.
func blockedOutcome(in *plan.Input) Outcome {
	pull := in.Pull
	if pull == nil || pull.Closed || in.App == nil || in.App.Skips(pull) {
		return Outcome{Ref: in.Ref}
	}
	reason := preview.Reason{Code: preview.Verbatim, Detail: in.Unreadable.Error()}
	return Outcome{Ref: in.Ref, Repository: pull.Repository, Commit: pull.HeadSHA, State: preview.Failed, Reason: reason}
}

// mergeOutcomes adds outcomes to a list that has one for each preview. The later state holds, and
// the earlier change, unless that was only a repair.
func mergeOutcomes(all []Outcome, later ...Outcome) []Outcome {
	for _, outcome := range later {
		at := slices.IndexFunc(all, func(o Outcome) bool { return o.Ref == outcome.Ref })
		if at < 0 {
			all = append(all, outcome)
			continue
		}
		switch earlier := all[at]; {
		case earlier.Change == plan.Repair && outcome.Change == plan.Repair:
			outcome.Why = earlier.Why + ", " + outcome.Why
		case earlier.Change == plan.Repair && outcome.Change != "":
		case earlier.Change != "":
			outcome.Change, outcome.Why = earlier.Change, earlier.Why
		}
		outcome.PodMadeAt = cmp.Or(all[at].PodMadeAt, outcome.PodMadeAt)
		all[at] = outcome
	}
	return all
}

// logOutcome logs what one round has changed. before and after are the same record if it wrote none.
func (p *pass) logOutcome(o Outcome, before, after *preview.Record) {
	log := p.Log.With("app", o.Ref.App, "pr", o.Ref.Number, "event", p.EventID)
	if o.Flips && (before.Blank() || before.Flips.Count != after.Flips.Count) {
		log.Warn(preview.FlipWarning)
	}
	if !o.ImageWarning.IsZero() && before.ImageWarning() != o.ImageWarning {
		log.Warn(o.ImageWarning.String())
	}
	switch commit := preview.Short(o.Commit); {
	case o.Change != "":
		log.Info(string(o.Change), "commit", commit, "why", o.Why)
	case after == before:
		log.Debug("nothing to write")
	case after.Sleep.Phase != preview.Awake && !after.Sleep.Untried:
	case o.State == preview.Failed:
		log.Warn("the preview is failing", "commit", commit, "why", o.Reason.String())
	case o.State == preview.Ready, o.State == preview.Starting:
	case o.State == preview.Queued && after.Ticket == 0: // it has yet to look at the queue
	case before.Blank() || before.Reason != after.Reason || before.Ticket != after.Ticket:
		log.Info(string(o.State), "commit", commit, "why", o.Reason.String())
	}
}
