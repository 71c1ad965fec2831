package router

import (
	"net/http"
	"slices"
	"time"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/web/use"
)

// A preview's calls by cluster DNS go round the router. So its use is also use of the linked previews
// that its templates name, and of those that theirs name.

// namedSleepers lists those of them that have sleepAfter.
func (rt *Router) namedSleepers(hop *hop) (sleepers []*preview.Observed) {
	if hop.owner == nil || !hop.owner.HasLinks() {
		return nil
	}
	found := []*preview.Observed{hop.observed}
	for i := 0; i < len(found) && len(found) <= preview.MostLinked; i++ {
		for _, ref := range namedBy(hop.config, found[i].Record) {
			if slices.ContainsFunc(found, func(o *preview.Observed) bool { return o.Ref == ref }) {
				continue
			}
			observed, _ := rt.previews.Get(ref)
			found = append(found, observed)
			if app := hop.config.AppFor(observed); app != nil && app.SleepAfter > 0 {
				sleepers = append(sleepers, observed)
			}
		}
	}
	return sleepers
}

// namedBy goes by the rollouts, since the one that still serves has the links that it began with.
func namedBy(cfg *config.Config, record *preview.Record) (refs []preview.Ref) {
	if record.Blank() {
		return nil
	}
	for _, rollout := range []*preview.Rollout{record.Wanted, record.Previous} {
		if rollout == nil {
			continue
		}
		for name, number := range rollout.Pull.Linked {
			if app := cfg.App(name); app != nil {
				refs = append(refs, app.Ref(number))
			}
		}
	}
	return refs
}

// beginUse counts a request as use of its preview and of the named ones, until end is called. It
// returns those of the named ones that are waking.
func (rt *Router) beginUse(hop *hop) (waking []*preview.Observed, end func()) {
	named := rt.namedSleepers(hop)
	end = func() {}
	if hop.sleeps() {
		hop.observed, end = rt.uses.Begin(hop.owner, hop.observed)
	}
	for _, observed := range named {
		view, endNamed := rt.uses.Begin(hop.config.AppOf(observed.Ref), observed)
		endOthers := end
		end = func() { endNamed(); endOthers() }
		if isWaking(view) {
			waking = append(waking, view)
		}
	}
	return waking, end
}

// isWaking reports whether a named preview is worth waiting for. One that has no slot, or has met
// trouble, must not keep people from the preview that they asked for.
func isWaking(o *preview.Observed) bool {
	if !isComing(o) || o.Serving("") != nil || !use.IsWanted(o) {
		return false
	}
	sleep := o.Record.Sleep
	return sleep.Phase != preview.Awake && (sleep.Reason.IsZero() || sleep.Reason.HasCode(preview.NoFreeSlot))
}

// holdForNamed holds a request until none of the previews is waking, and reports whether that came in time.
func (rt *Router) holdForNamed(r *http.Request, named []*preview.Observed, until time.Time) bool {
	return !slices.ContainsFunc(named, func(observed *preview.Observed) bool { return isWaking(rt.hold(r, observed, until, isWaking)) })
}
