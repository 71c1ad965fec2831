package preview

import "time"

// Action is what an operator last asked for in the console. The console stores it in the record, and
// the planner marks it as answered in the same write that carries it out. So it is obeyed once.
type Action struct {
	// Number counts the preview's actions. A form names the last one that its page showed.
	Number int `json:"number"`
	// Verb is that of the /preview command that does the same.
	Verb string    `json:"verb"`
	By   string    `json:"by"`
	At   time.Time `json:"at"`

	Answered bool `json:"answered,omitempty"`
	// Refusal says why the action was not carried out, if it was not.
	Refusal Reason `json:"refusal,omitzero"`
}

// HasPendingAction reports whether the record, which may be nil, has an action that a pass has yet to answer.
func (r *Record) HasPendingAction() bool {
	return r != nil && r.Action.Number != 0 && !r.Action.Answered
}
