package plan

import (
	"time"

	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/preview/command"
)

// actionLife keeps an outage from ending in a reset that was asked for hours before.
const actionLife = 5 * time.Minute

// obeyAction carries out what was asked for in the console, as a command that comes after all comments.
func (p *planner) obeyAction(a asked) asked {
	if !p.record.HasPendingAction() {
		return a
	}
	c := command.Command{Verb: command.Verb(p.record.Action.Verb)}
	c.Refusal = p.cannotObey(c)
	if !c.Verb.IsAction() {
		c.Refusal = preview.Reason{Code: preview.UnknownCommand}
	}
	p.answerAction(c.Refusal)
	return p.obeyOne(c, a)
}

// refuseLateAction also has the plan come due when a pending action runs out.
func (p *planner) refuseLateAction() {
	if p.record.HasPendingAction() && p.reached(p.record.Action.At.Add(actionLife)) {
		p.answerAction(preview.Reason{Code: preview.ActionTooLate})
	}
}

// refuseAction is for a preview that no command can change any more.
func (p *planner) refuseAction() {
	if p.record.HasPendingAction() {
		p.answerAction(preview.Reason{Code: preview.NothingToActOn})
	}
}

func (p *planner) answerAction(refusal preview.Reason) {
	p.record.Action.Answered, p.record.Action.Refusal = true, refusal
}
