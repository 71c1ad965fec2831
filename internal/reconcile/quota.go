package reconcile

// This file decides when a pass can do without GitHub. On a busy repository every read of a PR
// uses quota, since a push to any branch changes the ETags of all its PRs.

import (
	"errors"
	"reflect"
	"slices"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/plan"
	"github.com/prpod/prpod/internal/preview"
)

// errNeedsPull makes a pass that began from the records start again, and ask GitHub.
var errNeedsPull = errors.New("the records are not enough")

// recordsSuffice reports whether each configured app has a record of the PR, or needs none because
// its filter leaves out the PR that another app's record shows. An action from the console needs the
// PR and its comments, as any command does.
func recordsSuffice(previews []*plan.Input) bool {
	recorded := slices.DeleteFunc(slices.Clone(previews), func(in *plan.Input) bool { return in.Record.Blank() })
	if len(recorded) == 0 || slices.ContainsFunc(previews, func(in *plan.Input) bool { return in.Overtaken || in.Record.HasPendingAction() }) {
		return false
	}
	return !slices.ContainsFunc(previews, func(in *plan.Input) bool {
		return in.App != nil && in.Unreadable == nil && in.Record.Blank() && (in.Record != nil || !isExplained(in.App, recorded))
	})
}

// isExplained reports whether the other apps' records show why an app has no record of the PR.
func isExplained(app *config.App, recorded []*plan.Input) bool {
	known := &recorded[0].Record.Pull
	if app.Ignores(known) || app.InMonorepo() && known.Closed {
		return true
	}
	return !app.Feedback.Status && slices.ContainsFunc(recorded, func(in *plan.Input) bool { return app.IsUntouchedBy(in.Record) })
}

// needsPull reports whether a plan that was made with no word from GitHub must not be applied: it
// has found objects whose record is lost or out of date, or it deletes data for another reason than the ttl.
func needsPull(in *plan.Input, next plan.Plan) bool {
	if in.Record.Blank() {
		return in.HasObjects()
	}
	return in.HasNewerData() || next.Record.State != preview.Expired && slices.ContainsFunc(next.Prune, preview.Object.IsData)
}

// listConfirms reports whether GitHub's list of PRs shows just what a preview's record has, and
// calls for nothing that the record alone would not.
func listConfirms(in *plan.Input, listed *preview.Pull) bool {
	if in.Record.Blank() {
		return plan.NeedsNoRecord(in, listed)
	}
	if !listed.SameContent(in.Record.Pull) || !listed.UpdatedAt.Equal(in.Record.Pull.UpdatedAt) || plan.LacksConfirmedComparison(in.App, listed, in.Record) {
		return false
	}
	// The filter is held only against a PR that has been read, and may have changed since the last read.
	withPull, withoutPull := *in, *in
	withPull.Pull, withoutPull.Pull = listed, nil
	return !plan.IsStale(&withPull) && reflect.DeepEqual(plan.Make(withPull).Record, plan.Make(withoutPull).Record)
}
