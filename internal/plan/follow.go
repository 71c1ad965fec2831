package plan

import (
	"time"

	"github.com/prpod/prpod/internal/preview"
)

// asked is what GitHub asks of this pass, beyond what stays in the record.
type asked struct {
	// run is true if the PR is open and meets every rule but maxPreviews.
	run                   bool
	start, restart, reset bool
}

var nothingAsked asked

// followPull brings the record in line with what GitHub said.
func (p *planner) followPull() asked {
	var a asked
	p.refuseLateAction()
	switch pull := p.evidence(); {
	case p.in.Remove != "" && (!p.record.State.DeletesData() || p.in.HasNewerData()):
		p.end(preview.Skipped, preview.Reason{Code: p.in.Remove})
	case pull != nil:
		a = p.follow(pull)
	case p.record.State.DeletesData():
		p.record.DataFrom = p.record.Generation + 1 // a slow pass may have made more since the end
	}
	if p.app != nil && p.app.Repository != p.record.Pull.Repository {
		p.app = nil // the app has been pointed at another repository
	}
	if p.app == nil || p.record.State == preview.Closed {
		p.refuseAction()
	}
	p.noteLinked(a)
	return a
}

// evidence returns the read of the PR that can be acted on, or nil.
func (p *planner) evidence() *preview.Pull {
	pull, record := p.in.Pull, p.record
	switch {
	case pull == nil, IsStale(&p.in):
		return nil
	case p.in.Paths != nil || !lacksComparison(p.app, pull, record):
		return pull
	case p.in.Comments != nil && !record.Blank() && !lacksComparison(p.app, &record.Pull, record):
		// The new commit waits for its files. Commands need not, since the last commit's are known.
		return new(record.Pull)
	}
	return nil
}

// IsStale reports whether one of the objects was made from a later state of the PR than the one read.
// If the record is lost, or was rebuilt from an old read, only this keeps a read of a PR that was
// closed then from deleting its data.
func IsStale(in *Input) bool {
	pull := in.Pull
	if pull == nil || isOtherPR(pull, in.Record) {
		return false
	}
	return pull.UpdatedAt.Before(newestStamp(in.Objects, pull.Repository, in.Record))
}

// isOtherPR reports whether the record is of a PR with the same number in another repository.
func isOtherPR(pull *preview.Pull, record *preview.Record) bool {
	return !record.Blank() && record.Pull.RepositoryID != pull.RepositoryID
}

func (p *planner) follow(pull *preview.Pull) asked {
	record, miss := p.record, p.filterMiss(pull)
	otherPR := isOtherPR(pull, record)
	nothingYet := p.in.Record == nil && !p.in.HasObjects()

	switch {
	case otherPR && (pull.Closed || !miss.IsZero() || p.app == nil):
		// The app has been pointed at another repository. A PR there with the same number
		// may take the name over, but says nothing about the PR that has it now.
	case nothingYet && NeedsNoRecord(&p.in, pull):
		p.plan.Skip = miss
	case pull.Closed:
		// This is written even where there was no record, to stop a slower pass that still saw the PR open.
		p.endAsOf(pull, preview.Closed, preview.Reason{Code: preview.PRClosed})
		record.Pull = *pull
	case p.app == nil:
		if record.Wanted != nil {
			record.Pull.UpdatedAt = pull.UpdatedAt
		}
	case otherPR:
		p.end(preview.Closed, preview.Reason{Code: preview.PRClosed}) // the other PR's data is not this one's
		record.Commands, record.Shown, record.Linked = preview.Commands{}, preview.Shown{}, preview.Linked{}
		p.refuseAction()
		return p.followOpen(pull, miss)
	default:
		return p.followOpen(pull, miss)
	}
	return asked{}
}

func (p *planner) followOpen(pull *preview.Pull, miss preview.Reason) asked {
	record := p.record
	before := record.Clone()
	record.Pull = *pull
	if p.in.Paths != nil {
		record.Paths = *p.in.Paths
	}
	if before.Blank() && p.in.Comments == nil && p.app.Skips(pull) {
		record.Commands.Behind = true // a pass reads no comments for a PR that it expects to get no record
	}
	a := p.obey(before.Pull)
	renewed := a.start || record.Allowed().HeadSHA != before.Allowed().HeadSHA

	switch {
	case before.State == preview.Expired && !renewed && !record.Commands.Stopped:
	case !miss.IsZero():
		p.endAsOf(pull, preview.Skipped, miss)
	case record.Commands.Stopped && record.Commands.InConsole:
		p.end(preview.Stopped, preview.Reason{Code: preview.StopAction})
	case record.Commands.Stopped:
		p.end(preview.Stopped, preview.Reason{Code: preview.StopCommand})
	case record.Allowed().HeadSHA == "":
		p.end(preview.Unapproved, preview.Reason{Code: preview.NotApproved})
	default:
		a.run = true
		if renewed && record.Wanted != nil {
			record.HeadSeenAt = p.in.Now
		}
	}
	return a
}

// filterMiss says why the filter leaves the PR out. It is zero if the filter does not.
func (p *planner) filterMiss(pull *preview.Pull) preview.Reason {
	if p.app == nil || pull.Closed {
		return preview.Reason{}
	}
	if miss := p.app.Miss(pull); !miss.IsZero() || len(p.app.Filter.Paths) == 0 {
		return miss
	}
	touched := p.record.Paths.Touched
	if p.in.Paths != nil {
		touched = p.in.Paths.Touched
	}
	if !touched {
		return preview.Reason{Code: preview.OtherPaths}
	}
	return preview.Reason{}
}

// expire needs no word from GitHub, so the previews of a deleted repository end too.
func (p *planner) expire() {
	record := p.record
	if record.Wanted == nil {
		return
	}
	if p.app != nil {
		record.ExpiresAt = time.Time{}
		if p.app.TTL > 0 {
			record.ExpiresAt = record.HeadSeenAt.Add(p.app.TTL)
		}
	}
	if !record.ExpiresAt.IsZero() && p.reached(record.ExpiresAt) {
		p.end(preview.Expired, preview.Reason{Code: preview.TTLPassed})
	}
}

// endAsOf is [planner.end] for what a read of the PR calls for. The read may be old, so it spares what
// was made from a later state of the PR, unless that is doomed already.
func (p *planner) endAsOf(pull *preview.Pull, state preview.State, reason preview.Reason) {
	upTo := latest(pull.UpdatedAt, p.record.DataUpTo)
	for _, object := range p.in.Objects {
		if stamp := object.Stamp; stamp.Repository == pull.Repository && p.record.Dooms(stamp) {
			upTo = latest(upTo, stamp.UpdatedAt)
		}
	}
	p.end(state, reason)
	p.record.DataUpTo = upTo
}

// end puts the record into a state in which the preview does not run.
func (p *planner) end(state preview.State, reason preview.Reason) {
	record := p.record
	if record.State != state {
		record.EndedAt, record.Ticket, record.Entering, record.Sleep = p.in.Now, 0, false, preview.Sleep{}
	}
	record.State, record.Reason, record.Serving, record.ExpiresAt = state, reason, "", time.Time{}
	record.Wanted, record.Previous, record.Flips = nil, nil, preview.Flips{}
	record.Objects.Refusals, record.Objects.Warnings = nil, nil
	if state.DeletesData() {
		record.DataFrom, record.DataUpTo, record.Objects.Finished = record.Generation+1, time.Time{}, nil
	}
}
