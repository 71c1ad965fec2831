package plan

import (
	"slices"

	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/preview/command"
)

// Expected returns the record as the PR alone will leave it, with a preview that may run as starting.
// Links are found from that, since the bundles that a plan needs are rendered from them. It may be blank.
func Expected(in Input) *preview.Record {
	p := newPlanner(in)
	if asked := p.followPull(); asked.run && !p.record.State.MayRun() {
		p.record.State = preview.Starting
	}
	return p.record
}

// noteLinked takes in the links that were found.
func (p *planner) noteLinked(a asked) {
	switch record := p.record; {
	case p.app == nil:
	case !p.app.HasLinks():
		record.Linked = preview.Linked{}
	case p.in.Linked != nil && p.mayRun(a):
		record.Linked = *p.in.Linked
	}
}

// finishLinked drops the links of a preview that has ended, and says whether its branch leads to it.
func (p *planner) finishLinked() {
	record := p.record
	if !record.State.MayRun() {
		record.Linked = preview.Linked{}
	}
	record.BranchKey = ""
	if p.app != nil && p.app.IsFoundByBranch() && !record.Blank() && !record.Pull.Fork && record.State != preview.Skipped && record.State != preview.Closed {
		record.BranchKey = preview.BranchKey(record.Pull.Branch)
	}
}

// approveLinks notes what a fork's description named when an approval was written. GitHub shows only
// what it names now. If the PR has changed since, only what it also named before the approval counts.
func (p *planner) approveLinks(c command.Command, former preview.Pull) {
	pull, known := p.record.Pull, &p.record.Commands
	isForItsCommit := c.SHA == pull.HeadSHA || c.SHA == former.HeadSHA || c.SHA == known.Approved
	if c.Verb != command.Approve || !c.Refusal.IsZero() || !pull.Fork || !isForItsCommit {
		return
	}
	known.ApprovedLinks = without(pull.DependsOn, func(pr preview.PR) bool {
		wasThere := slices.Contains(known.ApprovedLinks, pr) || slices.Contains(former.DependsOn, pr) && !former.UpdatedAt.After(c.At)
		return pull.UpdatedAt.After(c.At) && !wasThere
	})
}
