package plan

import (
	"slices"
	"time"

	"github.com/prpod/prpod/internal/preview"
)

// ShareRecords lets the previews of one PR in a monorepo use each other's records, so that only the
// apps which the PR touches need one. It gives each preview the comparison of the files that another
// record already has. It then chooses one preview to keep that comparison, and marks the rest as
// covered. It may be called again once the files have been read.
func ShareRecords(previews []*Input, pull *preview.Pull) {
	var siblings []*Input
	for _, in := range previews {
		if in.App.InMonorepo() && in.Unreadable == nil && (pull.Closed || !in.App.Skips(pull)) {
			siblings = append(siblings, in)
		}
	}
	if len(siblings) == 0 {
		return
	}
	sharePaths(siblings, pull)
	keeper := slices.MaxFunc(siblings, func(a, b *Input) int { return fitness(a, pull) - fitness(b, pull) })
	var answered int64
	for _, in := range siblings {
		if !in.Record.Blank() && !isOtherPR(pull, in.Record) {
			answered = max(answered, in.Record.Commands.Newest)
		}
	}
	for _, in := range siblings {
		in.Covered = in != keeper
		if in.Record.Blank() {
			in.Answered = answered
		}
	}
}

// sharePaths copies a confirmed comparison of this commit to the previews that lack one.
func sharePaths(siblings []*Input, pull *preview.Pull) {
	at := slices.IndexFunc(siblings, func(in *Input) bool { return !in.Record.Blank() && !LacksConfirmedComparison(in.App, pull, in.Record) })
	if at < 0 || pull.Closed {
		return
	}
	known := siblings[at].Record.Paths
	for _, in := range siblings {
		if in.Paths == nil && LacksConfirmedComparison(in.App, pull, in.Record) {
			in.Paths = &preview.Paths{Key: known.Key, Touched: slices.Contains(known.Apps, in.App.Name), Apps: known.Apps}
		}
	}
}

// fitness ranks the previews that could keep the comparison. The best is one that needs a record
// anyway, and the next best one that has a record already.
func fitness(in *Input, pull *preview.Pull) int {
	hasRecord := !in.Record.Blank()
	switch {
	case isOtherPR(pull, in.Record):
		return -1 // its record's name is taken
	case in.Paths != nil && in.Paths.Touched, in.Paths == nil && hasRecord && in.Record.Paths.Touched:
		return 2
	case hasRecord:
		return 1
	}
	return 0
}

// NeedsNoRecord reports whether a preview with nothing in the cluster can do without a record, because
// GitHub's list of PRs or another app's record explains its absence.
func NeedsNoRecord(in *Input, pull *preview.Pull) bool {
	switch {
	case in.App == nil:
		return true
	case pull.Closed:
		return in.Covered
	}
	return in.App.Ignores(pull) || in.Covered && in.Paths != nil && !in.Paths.Touched && !in.App.Feedback.Status
}

// MarkOvertaken finds the previews in a monorepo that run, although another app's record has a later
// state of the PR. The pass that saw that state wrote no record for the first app, so nothing stopped
// a slower pass from starting its preview. A preview whose ttl has passed ends in any case.
func MarkOvertaken(previews []*Input, now time.Time) {
	recorded := without(previews, func(in *Input) bool { return !in.App.InMonorepo() || in.Record.Blank() })
	for _, in := range recorded {
		own, expiry := &in.Record.Pull, in.Record.ExpiresAt
		mayGoOn := in.Record.State.MayRun() && (expiry.IsZero() || now.Before(expiry))
		in.Overtaken = mayGoOn && slices.ContainsFunc(recorded, func(other *Input) bool {
			seen := &other.Record.Pull
			return !isOtherPR(own, other.Record) && !seen.UpdatedAt.Before(own.UpdatedAt) && !seen.SameContent(*own)
		})
	}
}

// IsLeftBehind reports whether an overtaken preview lacks the PR or its files. A plan would then go on
// from the old state in its record, so none may be made.
func IsLeftBehind(in *Input) bool {
	return in.Overtaken && (in.Pull == nil || in.Paths == nil && lacksComparison(in.App, in.Pull, in.Record))
}
