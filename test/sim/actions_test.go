package sim

import (
	"context"
	"slices"

	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/preview/command"
)

// obeyedAction is one that a record has said was carried out.
type obeyedAction struct {
	verb command.Verb
	// comment is the last that had been read by then, and version that of the cluster.
	comment int64
	version int
}

// ask stores an action as the console does, but whether or not it suits the preview's state.
func (w *world) ask() {
	refs := w.refs()
	ref := refs[w.random.IntN(len(refs))]
	record := w.recordOf(ref)
	if record.Blank() || record.HasPendingAction() {
		return
	}
	verb := []command.Verb{command.Stop, command.Start, command.Restart, command.Reset}[w.random.IntN(4)]
	record.Action = preview.Action{Number: record.Action.Number + 1, Verb: string(verb), At: w.now}
	object, _ := record.Encode(ref)
	if _, err := w.SaveRecord(context.Background(), object); err != nil {
		w.fail("storing an action: %v", err)
	}
	w.note("the console asks for a %s of %s", verb, ref.Name())
}

// obeyedBy returns the verb of the action that a write has carried out, or "".
func obeyedBy(before, after *preview.Record) command.Verb {
	if before.HasPendingAction() && after.Action.Answered && after.Action.Refusal.IsZero() {
		return command.Verb(after.Action.Verb)
	}
	return ""
}

// judgeAction checks that a pass loses no action and brings none back, and notes one that it has carried out.
func (k *worker) judgeAction(ref preview.Ref, before, after *preview.Record) {
	if !before.Blank() && (after.Action.Number != before.Action.Number || before.Action.Answered && !after.Action.Answered) {
		k.fail("a pass changed the action of %s from %+v to %+v", ref.Name(), before.Action, after.Action)
	}
	if verb := obeyedBy(before, after); verb != "" {
		action := obeyedAction{verb: verb, comment: after.Commands.Newest, version: k.version}
		k.obeyed[ref], k.factsOf(ref).lastAction = append(k.obeyed[ref], action), action
	}
}

// hasObeyed reports whether an action of one kind has been carried out after a version of the cluster.
func (w *world) hasObeyed(ref preview.Ref, verb command.Verb, after int) bool {
	return slices.ContainsFunc(w.obeyed[ref], func(a obeyedAction) bool { return a.verb == verb && a.version > after })
}
