package plan

import (
	"time"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/preview"
)

// Need is what the cluster alone tells about a preview.
type Need struct {
	// Pass is true when a Pod has turned ready, died or gone, one is there that the record
	// does not want, a place has come free, or a time has passed.
	Pass bool
	// Poll is true while something is awaited that no watch shows. It calls for a pass at each Next.
	Poll bool
	// Next is when time alone may change this, or zero.
	Next time.Time
}

// Attention tells what a preview needs. The line matters only for one that is queued.
func Attention(cfg *config.Config, objects *preview.Objects, line Line, now time.Time) Need {
	if objects.Unreadable != nil {
		return Need{}
	}
	app := cfg.AppFor(objects)
	if objects.Record.Blank() {
		return Need{Pass: app != nil && (objects.Record != nil || preview.AnyLive(objects.Pods))}
	}
	p := Make(Input{App: app, Record: objects.Record, Pods: objects.Pods, Line: line, Now: now})
	return Need{Pass: !p.Empty(), Poll: p.Polls, Next: p.NextCheck}
}
