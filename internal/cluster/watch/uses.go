package watch

import (
	"context"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/preview"
)

// WatchUses has the index also keep when each preview was last used. It must be called before the index is run.
func (x *Index) WatchUses() { x.uses = true }

// followUses watches a namespace's Leases only while an app there has sleepAfter, since only then do the roles
// allow it. The caller holds the lock.
func (x *Index) followUses(ctx context.Context, s scope, cfg *config.Config) {
	switch w, wanted := x.watches[s], x.uses && cfg.Sleeps(s.namespace); {
	case wanted && w.leases == nil:
		w.leases = x.startSelectedWatch(ctx, s, preview.LeaseKind, preview.UseSelector(s.instance), promptRetry())
	case !wanted && w.leases != nil:
		w.leases.stop()
		w.leases = nil
		x.changeAll(s, usePart{}.removeFrom)
	}
}

type usePart struct{ preview.Use }

func (p usePart) addTo(o *preview.Observed)    { o.Use = p.Use }
func (usePart) removeFrom(o *preview.Observed) { o.Use = preview.Use{} }
