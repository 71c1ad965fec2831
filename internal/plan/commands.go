package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/preview/command"
)

// Comments is one reading of a PR's comments.
type Comments struct {
	Count  int
	Newest int64
	// Behind is true if the PR has more than this.
	Behind bool
	// Commands are in the order in which they were written.
	Commands []command.Command
}

// obey carries out the commands that the record has not seen. A new record sees them all
// again, and comes to the same state.
func (p *planner) obey(former preview.Pull) asked {
	var a asked
	if read, known := p.in.Comments, &p.record.Commands; read != nil {
		for _, c := range read.Commands {
			if c.Comment > known.Newest {
				c.Refusal = cmp.Or(c.Refusal, p.cannotObey(c))
				a = p.obeyOne(c, a)
				p.approveLinks(c, former)
				p.answer(c, former.HeadSHA)
			}
		}
		known.Count, known.Newest, known.Behind = read.Count, max(known.Newest, read.Newest), read.Behind
	}
	p.chooseApproved(former.HeadSHA)
	return p.obeyAction(a)
}

// cannotObey refuses a reset that would leave the data as it is.
func (p *planner) cannotObey(c command.Command) preview.Reason {
	if c.Verb == command.Reset && cmp.Or(c.App, p.app.Name) == p.app.Name && p.in.ClaimsForbidden && preview.HasKind(p.app.Kinds(), preview.StatefulSet) {
		return preview.Reason{Code: preview.CannotReset}
	}
	return preview.Reason{}
}

// obeyOne returns what is asked once the command is added to those before it.
func (p *planner) obeyOne(c command.Command, a asked) asked {
	if !c.Refusal.IsZero() || c.App != "" && c.App != p.app.Name {
		return a
	}
	known := &p.record.Commands
	switch c.Verb {
	case command.Approve:
		if p.record.Pull.Fork {
			// This is kept even if it is not the head, since our read of the PR may be the one that lags.
			known.Approvals = withLast(known.Approvals, c.SHA)
		}
		return a
	case command.Stop:
		// A reset that a stop follows has still happened.
		a = asked{reset: a.reset}
	case command.Start:
		a.start = true
	case command.Restart:
		a.start, a.restart = a.start || p.record.Wanted == nil, true
	case command.Reset:
		a.start, a.reset = true, true
		p.doomData(c)
	}
	known.Stopped, known.InConsole = c.Verb == command.Stop, c.Comment == 0
	return a
}

// doomData notes a reset. That of a comment goes by the comment's id, since a rebuilt record reads the
// comment again. That of the console is never read again, and ends the data as a close does.
func (p *planner) doomData(reset command.Command) {
	record := p.record
	record.Objects.Finished = nil
	if reset.Comment == 0 {
		record.DataFrom, record.DataUpTo = record.Generation+1, time.Time{}
	} else {
		record.Commands.Reset = reset.Comment
	}
}

// askedBy says where the last command came from.
func (p *planner) askedBy(verb command.Verb) string {
	if p.record.Commands.InConsole {
		return "a " + string(verb) + " was asked for in the console"
	}
	return "/preview " + string(verb) + " asked for it"
}

// strangersAnswered is how many reactions to people without rights may wait. Any more could push a
// maintainer's out of the record.
const strangersAnswered = 3

// answer notes the reaction to a command, and the hint if it was refused.
func (p *planner) answer(c command.Command, formerHead string) {
	if c.Comment <= p.in.Answered {
		return
	}
	known, pull, refusal := &p.record.Commands, p.record.Pull, c.Refusal
	if refusal.IsZero() && c.Verb == command.Approve && pull.Fork && c.SHA != pull.HeadSHA && c.SHA != formerHead {
		refusal = preview.Reason{Code: preview.NotTheHead}
	}
	known.Hint = preview.Hint{}
	if !refusal.IsZero() {
		known.Hint = preview.Hint{Author: c.Author, Reason: refusal}
	}
	if !p.app.Feedback.Comment {
		return
	}
	reaction := preview.Reaction{Comment: c.Comment, Done: refusal.IsZero(), Stranger: known.Hint.IsForStranger()}
	if strangers := without(known.Reactions, func(r preview.Reaction) bool { return !r.Stranger }); reaction.Stranger && len(strangers) >= strangersAnswered {
		known.Reactions = without(known.Reactions, func(r preview.Reaction) bool { return r == strangers[0] })
	}
	known.Reactions = withLast(known.Reactions, reaction)
}

// chooseApproved picks the commit of a fork that runs: the newest one that has been approved.
func (p *planner) chooseApproved(formerHead string) {
	known := &p.record.Commands
	// The former head is the one that our comment offered. A Pod's or a namespace's commit is for a record that was lost.
	commits := []string{p.record.Pull.HeadSHA, formerHead, known.Approved}
	for _, pod := range slices.SortedFunc(slices.Values(p.in.Pods), func(a, b preview.Pod) int { return b.Order - a.Order }) {
		if pod.Ready {
			commits = append(commits, pod.SHA)
		}
	}
	if namespace := p.in.Namespace(); namespace != nil {
		commits = append(commits, namespace.Stamp.Commit)
	}
	at := slices.IndexFunc(commits, func(commit string) bool {
		return commit != "" && (commit == known.Approved || slices.Contains(known.Approvals, commit))
	})
	if at < 0 || commits[at] == known.Approved {
		return
	}
	known.Approved = commits[at]
	if known.Hint.Reason.HasCode(preview.NotTheHead) && known.Approved == known.Approvals[len(known.Approvals)-1] {
		known.Hint = preview.Hint{}
	}
}
