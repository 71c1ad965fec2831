package plan

import (
	"fmt"
	"time"

	"github.com/prpod/prpod/internal/preview"
)

// followPull brings the record in line with what GitHub said.
func (p *planner) followPull() {
	pull, record := p.Pull, p.record
	if pull == nil {
		return
	}
	skip := ""
	if p.App != nil {
		skip = p.App.Skips(pull)
	}
	otherPR := !record.Blank() && record.Pull.RepositoryID != pull.RepositoryID
	nothingYet := p.Record == nil && !preview.AnyLive(p.Pods)

	switch {
	case otherPR && (pull.Closed || skip != "" || p.App == nil):
		// The app has been pointed at another repository. A PR there with the same number
		// may take the name over, but says nothing about the PR that has it now.
	case pull.Closed && (p.App != nil || !nothingYet):
		// Written even where there was no record, to stop a slower pass that still saw it open.
		p.end(preview.Closed, "the PR is closed")
		record.Pull = *pull
	case p.App == nil:
		if record.Wanted != nil {
			record.Pull.UpdatedAt = pull.UpdatedAt
		}
	case record.State == preview.Expired && record.Pull.HeadSHA == pull.HeadSHA:
		record.Pull = *pull
	case skip != "" && nothingYet:
		p.why = skip
	case skip != "":
		p.end(preview.Skipped, skip)
		record.Pull = *pull
	default:
		p.want(pull)
	}
}

func (p *planner) want(pull *preview.Pull) {
	record := p.record
	if record.Wanted == nil || record.Pull.HeadSHA != pull.HeadSHA {
		record.HeadSeenAt = p.Now
	}
	record.Pull, record.EndedAt = *pull, time.Time{}

	revision := p.App.Render(pull).Revision
	old := record.Wanted
	switch {
	case old == nil && preview.AnyLive(p.Pods) && p.Record.Blank():
		p.why = "its record is missing"
	case old == nil:
		p.why = "the PR is open"
	case old.Revision == revision:
		old.Pull = *pull
		return
	case old.Pull.HeadSHA != pull.HeadSHA:
		p.why = fmt.Sprintf("the head moved from %s to %s", preview.Short(old.Pull.HeadSHA), preview.Short(pull.HeadSHA))
	default:
		p.why = "its Pod template, or a PR field that it uses, changed"
	}

	if p.App.Recreate {
		record.Previous = nil
	} else if old != nil && old.WasReady {
		record.Previous = old
	}
	// Going back to a revision that still runs gets a new Pod too. If the old one could win
	// again, two passes could each delete the Pod that the other keeps.
	record.Generation++
	record.Wanted = &preview.Rollout{
		Order: record.Generation, Generation: record.Generation,
		Revision: revision, Pull: *pull, Recreate: p.App.Recreate,
	}
}

// reviseUnstarted is for a Pod that must be made while GitHub is away. It is made from the
// configuration as it is now, so the record must name that revision, or a change back would go unseen.
func (p *planner) reviseUnstarted() {
	if wanted := p.record.Wanted; p.App != nil && wanted != nil && wanted.StartedAt.IsZero() {
		p.want(new(p.record.Pull))
	}
}

// expire needs no word from GitHub, so the previews of a deleted repository end too.
func (p *planner) expire() {
	record := p.record
	if record.Wanted == nil {
		return
	}
	if p.App != nil {
		record.ExpiresAt = time.Time{}
		if p.App.TTL > 0 {
			record.ExpiresAt = record.HeadSeenAt.Add(p.App.TTL)
		}
	}
	if !record.ExpiresAt.IsZero() && !p.Now.Before(record.ExpiresAt) {
		p.end(preview.Expired, "its ttl has passed with no push")
	}
}

func (p *planner) end(state preview.State, reason string) {
	record := p.record
	if record.State != state {
		record.EndedAt = p.Now
	}
	record.State, record.Reason = state, reason
	record.Wanted, record.Previous, record.ExpiresAt = nil, nil, time.Time{}
}

// keepEnded is how long an ended preview's record guards against stale reads.
const keepEnded = time.Hour

// Forgettable reports whether a record has done its job. An expired one is what keeps the
// preview from coming back, so it stays for as long as its app is configured.
func Forgettable(in Input) bool {
	record := in.Record
	return !record.Blank() && record.Wanted == nil && in.Now.Sub(record.EndedAt) >= keepEnded &&
		(record.State != preview.Expired || in.App == nil)
}
