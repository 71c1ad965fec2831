package plan

import (
	"fmt"
	"time"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/preview"
)

// followPull brings the record in line with what GitHub said.
func (p *planner) followPull() {
	if p.Pull != nil && p.Touched == nil && NeedsFiles(p.App, p.Pull, p.Record) {
		// The new commit waits for its files. Commands need not, where the last commit's are known.
		if p.Pull = nil; !p.record.Blank() && !NeedsFiles(p.App, &p.record.Pull, p.Record) && p.Comments != nil {
			p.Pull = new(p.record.Pull)
		}
	}
	pull := p.Pull
	if pull == nil {
		return
	}
	skip := p.skip()
	otherPR := !p.record.Blank() && p.record.Pull.RepositoryID != pull.RepositoryID
	nothingYet := p.Record == nil && !preview.AnyLive(p.Pods)

	switch {
	case otherPR && (pull.Closed || skip != "" || p.App == nil):
		// The app has been pointed at another repository. A PR there with the same number
		// may take the name over, but says nothing about the PR that has it now.
	case pull.Closed && (p.App != nil || !nothingYet):
		// Written even where there was no record, to stop a slower pass that still saw it open.
		p.end(preview.Closed, "the PR is closed")
		p.record.Pull = *pull
	case p.App == nil:
		if p.record.Wanted != nil {
			p.record.Pull.UpdatedAt = pull.UpdatedAt
		}
	case skip != "" && skip != config.PathsMiss && nothingYet:
		p.why = skip // the listing shows this again, so it needs no record
	default:
		if otherPR {
			p.record.Commands, p.record.Shown = preview.Commands{}, preview.Shown{}
		}
		p.followOpen(skip)
	}
}

func (p *planner) followOpen(skip string) {
	record := p.record
	before := record.Clone()
	record.Pull = *p.Pull
	if p.Touched != nil {
		record.Paths = preview.Paths{Key: p.App.PathsKey(p.Pull), Touched: *p.Touched}
	}
	asked := p.obey(before.Pull.HeadSHA)
	renewed := asked.start || record.Allowed().HeadSHA != before.Allowed().HeadSHA

	switch {
	case before.State == preview.Expired && !renewed && !record.Commands.Stopped:
	case skip != "":
		p.end(preview.Skipped, skip)
	case record.Commands.Stopped:
		p.end(preview.Stopped, "it was stopped by /preview stop")
	case record.Allowed().HeadSHA == "":
		p.end(preview.Unapproved, "the PR comes from a fork, and its commit has not been approved")
	case record.Wanted != nil || p.getPlace():
		if renewed {
			record.HeadSeenAt = p.Now
		}
		p.want(asked.restart)
	}
}

// skip says why the filter leaves the PR out, or returns "".
func (p *planner) skip() string {
	if p.App == nil || p.Pull.Closed {
		return ""
	}
	if miss := p.App.Skips(p.Pull); miss != "" || len(p.App.Filter.Paths) == 0 {
		return miss
	}
	touched := p.record.Paths.Touched
	if p.Touched != nil {
		touched = *p.Touched
	}
	if !touched {
		return config.PathsMiss
	}
	return ""
}

// NeedsFiles reports whether filter.paths has yet to be held against this commit.
func NeedsFiles(app *config.App, pull *preview.Pull, record *preview.Record) bool {
	return app != nil && len(app.Filter.Paths) > 0 && !pull.Closed && app.Skips(pull) == "" &&
		(record.Blank() || record.Paths.Key != app.PathsKey(pull))
}

// followRecord is for what must go on while GitHub is away: a Pod that has yet to be made,
// and a place that has come free. The Pod is made from the configuration as it is now, so
// the record must name that revision, or a change back would go unseen.
func (p *planner) followRecord() {
	switch record := p.record; {
	case p.App == nil || p.followed:
	case record.Wanted != nil && record.Wanted.StartedAt.IsZero(), record.State == preview.Queued && p.getPlace():
		p.want(false)
	}
}

// want makes the record's allowed commit the wanted rollout.
func (p *planner) want(restart bool) {
	record, pull := p.record, p.record.Allowed()
	if record.Wanted == nil {
		record.HeadSeenAt, record.EndedAt = p.Now, time.Time{}
	}
	if p.App.Replicate == nil {
		record.Original = ""
	} else if p.Original != nil {
		record.Original = p.Original.Digest
	}
	revision := p.App.Render(&pull).Revision + record.Original
	old := record.Wanted
	switch {
	case old == nil && preview.AnyLive(p.Pods) && p.Record.Blank():
		p.why = "its record is missing"
	case old == nil:
		p.why = "the PR is open"
	case old.Pull.HeadSHA != pull.HeadSHA:
		p.why = fmt.Sprintf("the head moved from %s to %s", preview.Short(old.Pull.HeadSHA), preview.Short(pull.HeadSHA))
	case old.Revision != revision:
		p.why = "its Pod template, or a PR field that it uses, changed"
	case restart:
		p.why = "/preview restart asked for it"
	default:
		old.Pull = pull
		return
	}

	if p.App.Recreate && !needsCheck(p.App) {
		record.Previous = nil
	} else if old != nil && old.WasReady {
		record.Previous = old
	}
	// Going back to a revision that still runs gets a new Pod too. If the old one could win
	// again, two passes could each delete the Pod that the other keeps.
	record.Generation++
	record.Wanted = &preview.Rollout{
		Order: record.Generation, Generation: record.Generation,
		Revision: revision, Pull: pull, Recreate: p.App.Recreate,
	}
	if needsCheck(p.App) {
		record.Wanted.HeldSince = p.Now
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

func (p *planner) end(state preview.State, reason string) { End(p.record, state, reason, p.Now) }

// End leaves a record wanting no Pod.
func End(record *preview.Record, state preview.State, reason string, now time.Time) {
	if record.State != state {
		record.EndedAt, record.Ticket = now, 0
	}
	record.State, record.Reason, record.Serving = state, reason, ""
	record.Wanted, record.Previous, record.ExpiresAt = nil, nil, time.Time{}
}

// Settled reports whether nothing but a change on GitHub's listing can revive a record. Any
// other is kept, and its PR is read when the listing no longer has it.
func Settled(app *config.App, record *preview.Record) bool {
	return !record.Blank() && record.Wanted == nil &&
		(app == nil || record.State == preview.Closed || record.State == preview.Skipped && record.Reason != config.PathsMiss)
}

// keepEnded is how long a settled record guards against stale reads.
const keepEnded = time.Hour

// Forgettable reports whether a record has done its job.
func Forgettable(in Input) bool {
	return Settled(in.App, in.Record) && in.Now.Sub(in.Record.EndedAt) >= keepEnded
}
