package plan

import (
	"time"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/preview"
)

// Attention tells from the cluster alone whether a preview needs a pass: a Pod has turned
// ready, died or gone, one is there that the record does not want, or a check is due. If
// none is needed, next says when time alone may change that, or is zero.
func Attention(cfg *config.Config, objects *preview.Objects, now time.Time) (needed bool, next time.Time) {
	if objects.Unreadable != nil {
		return false, time.Time{}
	}
	app := cfg.AppFor(objects)
	if objects.Record.Blank() {
		return app != nil && (objects.Record != nil || preview.AnyLive(objects.Pods)), time.Time{}
	}
	p := Make(Input{App: app, Record: objects.Record, Pods: objects.Pods, Now: now})
	return !p.Empty(), p.NextCheck
}
