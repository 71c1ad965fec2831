package plan

import (
	"slices"
	"time"
)

// Need is what the cluster alone tells about a preview.
type Need struct {
	// Pass is true when an object has turned ready, failed or gone, one is there that the record
	// does not want, a slot has come free, a time has passed, or the console has asked for an action.
	Pass bool
	// Poll is true while something is awaited that no watch shows. It calls for a pass at each Next.
	Poll bool
	// Next is when time alone may change this, or zero.
	Next time.Time
}

// Attention tells what a preview needs, from an input with nothing from GitHub in it.
func Attention(in Input) Need {
	switch {
	case in.Unreadable != nil:
		return Need{}
	case in.Record.Blank():
		return Need{Pass: in.App != nil && (in.Record != nil || in.HasObjects())}
	}
	p := Make(in)
	p.Apply = slices.DeleteFunc(p.Apply, func(step ObjectStep) bool { return step.Retry })
	if p.Build != nil && p.Build.Retry {
		p.Build = nil
	}
	return Need{Pass: !p.Empty() || in.Record.HasPendingAction(), Poll: p.Polls, Next: p.NextCheck}
}
