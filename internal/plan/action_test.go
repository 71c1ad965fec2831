package plan

import (
	"testing"

	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/preview/command"
)

func TestRulesOfActions(t *testing.T) {
	check(t, []rule{
		{"a restart replaces the Pod", func(s *scene) { s.serving().ask(command.Restart) }, "record starting, start 2 at aaaaaaa", Replace},
		{"once", func(s *scene) { s.serving().ask(command.Restart).apply().ready(2).apply() }, "", ""},
		{"a stop keeps the claims", func(s *scene) { s.has(claim).serving().ask(command.Stop) }, "record stopped (StoppedInConsole), delete 1", Delete},
		{"a push does not undo it", func(s *scene) { s.serving().ask(command.Stop).apply().push("bbbbbbb") }, "record stopped (StoppedInConsole)", ""},
		{"a comment does", func(s *scene) { s.serving().ask(command.Stop).apply().say(command.Start, "") }, "record starting, start 2 at aaaaaaa", Create},
		{"an action comes after a comment that is read with it", func(s *scene) { s.serving().say(command.Stop, "").ask(command.Start) }, "record ready", ""},
		{"a start brings back what has expired", func(s *scene) { s.serving().wait(month).apply().ask(command.Start) }, "record starting, start 2 at aaaaaaa", Create},
		{"a reset deletes the claims first", func(s *scene) { s.has(claim).serving().ask(command.Reset) },
			"record starting (WaitingForDeletion PersistentVolumeClaim data), delete 1, prune data", Replace},
		{"also those of a stopped preview", func(s *scene) { s.has(claim).serving().ask(command.Stop).apply().ask(command.Reset) },
			"record starting (WaitingForDeletion PersistentVolumeClaim data), prune data", Create},
		{"and then makes new ones", func(s *scene) { s.has(claim).serving().ask(command.Reset).step() }, "record starting, add data, start 2 at aaaaaaa", Create},
		{"which a rebuilt record keeps", func(s *scene) { s.has(claim).serving().ask(command.Reset).apply().loseRecord() }, "record starting, mark data, start 3 at aaaaaaa, delete 2", Replace},
		{"an action waits for a read of the PR", func(s *scene) { s.serving().ask(command.Stop).Pull = nil }, "", ""},
	})
}

func TestAnActionThatIsNotCarriedOutSaysWhy(t *testing.T) {
	for want, given := range map[preview.Code]func(*scene){
		preview.ActionTooLate:  func(s *scene) { s.has(claim).serving().ask(command.Reset).wait(actionLife) },
		preview.NothingToActOn: func(s *scene) { s.serving().ask(command.Restart).Pull.Closed = true },
		preview.CannotReset:    func(s *scene) { s.has(database).serving().ask(command.Reset).ClaimsForbidden = true },
		preview.UnknownCommand: func(s *scene) { s.serving().ask(command.Approve) },
	} {
		s := newScene(t)
		given(s)
		if p := s.plan(); !p.Record.Action.Answered || p.Record.Action.Refusal.Code != want || p.Record.Generation != 1 {
			t.Errorf("want %s, and got %+v with %q", want, p.Record.Action, steps(p))
		}
	}
}

func TestAPendingActionCallsForAPass(t *testing.T) {
	s := newScene(t).serving().ask(command.Restart)
	if need := attention(s); !need.Pass || need.Next.Sub(s.Now) != actionLife {
		t.Errorf("while it waits: %+v", need)
	}
	if need := attention(s.apply()); need.Pass {
		t.Errorf("once it is answered: %+v", need)
	}
}
