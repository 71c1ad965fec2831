package router

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/prpod/prpod/internal/login"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/report/text"
	"github.com/prpod/prpod/internal/web/page"
	"github.com/prpod/prpod/internal/web/use"
)

const (
	longestHold = time.Minute
	// longestPoll ends a waiting page's question before a proxy in front of the router does.
	longestPoll = 25 * time.Second

	// These keep the held requests to about a third of the port's budget for each kind, and one preview's to half of that.
	mostHeld, mostHeldWithBody = 400, 100
)

func (h *hop) sleeps() bool { return h.owner != nil && h.owner.SleepAfter > 0 }

// attend counts a request as use of its preview, and holds it while that wakes. end must be called
// when the request has ended.
func (rt *Router) attend(r *http.Request, hop *hop) (end func()) {
	end = func() {}
	if !hop.sleeps() {
		return end
	}
	isUse := use.Counts(r) && !hop.entry.IsPreflight
	if isUse {
		hop.observed, end = rt.uses.Begin(hop.owner, hop.observed)
	}
	switch {
	case isUse && !login.IsNavigation(r) && hop.mustWait(hop.observed):
		rt.hold(r, hop, longestHold, hop.mustWait)
	case hop.entry.IsPreflight && hop.mustWait(hop.observed):
		rt.hold(r, hop, longestHold, func(o *preview.Observed) bool {
			return hop.mustWait(o) && (o.Record.TakesSlot() || use.IsWanted(o))
		})
	}
	return end
}

// awaitChange holds the question of a page that shows a notice, for as long as that notice stands.
func (rt *Router) awaitChange(r *http.Request, hop *hop, shown string) {
	if hop.sleeps() && shown != "" {
		rt.hold(r, hop, longestPoll, func(o *preview.Observed) bool {
			return hop.mustWait(o) && (statePage(o).ID() == shown || statePage(o).Asleep)
		})
	}
}

func (h *hop) mustWait(o *preview.Observed) bool { return isComing(o) && o.Serving(h.Link) == nil }

// isComing reports whether a preview will answer with no more than a wake or a start. One that had no
// working commit when it fell asleep will not.
func isComing(observed *preview.Observed) bool {
	switch record := observed.Record; {
	case record.Blank():
		return false
	case record.State == preview.Failed, record.State == preview.Waiting:
		return record.Sleep.Phase != preview.Awake && (record.Serving != "" || record.Reason.HasCode(preview.NoFreeSlot))
	default:
		return record.State.Runs() || record.IsQueued()
	}
}

// hold keeps a request waiting, and reads nothing of its body. The hop then has the preview as it is.
func (rt *Router) hold(r *http.Request, hop *hop, longest time.Duration, waits func(*preview.Observed) bool) {
	seat := seat{ref: hop.observed.Ref, withBody: r.ContentLength != 0}
	if !rt.held.take(seat) {
		return
	}
	defer rt.held.release(seat)
	ctx, cancel := context.WithTimeout(r.Context(), longest)
	defer cancel()
	for {
		view, changed := rt.uses.Watch(seat.ref)
		hop.observed = view
		if !waits(view) {
			return
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

// held counts the requests that are being held. The seat with no preview counts those of all.
type held struct {
	mu     sync.Mutex
	counts map[seat]int
}

type seat struct {
	ref      preview.Ref
	withBody bool
}

func (h *held) take(s seat) bool {
	all, most := seat{withBody: s.withBody}, mostHeld
	if s.withBody {
		most = mostHeldWithBody
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.counts[all] >= most || h.counts[s] >= most/2 {
		return false
	}
	h.counts[all]++
	h.counts[s]++
	return true
}

func (h *held) release(s seat) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.counts[seat{withBody: s.withBody}]--
	h.counts[s]--
	if h.counts[s] == 0 {
		delete(h.counts, s)
	}
}

var retiredSleeper = &page.Notice{
	Status: http.StatusGone, State: string(preview.Asleep),
	Title: "This preview cannot be woken", Next: "It is asleep, and its app is no longer in the configuration.",
}

// sleepPage is nil for a preview whose page does not depend on its sleep.
func sleepPage(observed *preview.Observed) *page.Notice {
	record := observed.Record
	if record.Blank() || record.Sleep.Phase == preview.Awake && !record.IsQueued() {
		return nil
	}
	p := &page.Notice{Status: http.StatusServiceUnavailable, RetryAfter: 2, Poll: 1, Held: true}
	switch sleep := record.Sleep; {
	case sleep.Phase == preview.Awake && !use.IsWanted(observed):
		return nil
	case sleep.Phase != preview.Waking && !use.IsWanted(observed):
		p.State, p.Title, p.Next = string(preview.Asleep), "This preview is asleep", "Opening its link wakes it."
		p.Asleep, p.Held, p.RetryAfter, p.Poll = true, false, 60, 2
	case !isComing(observed):
		return nil
	case record.IsQueued() && sleep.Reason.HasCode(preview.SlotsInUse):
		p.State, p.Title, p.RetryAfter = string(preview.Queued), "All of this app's previews are in use", 10
		p.Reason = "The app runs as many as it may."
		p.Next, p.Promise = "This one starts as soon as one of them is left alone.", thenGoesOn
	default:
		p.State, p.Title, p.Promise = string(preview.Starting), "This preview is waking", goesOnWhenReady
		if sleep.Phase == preview.Waking && !sleep.Reason.IsZero() {
			p.Reason = text.Sentence(sleep.Reason.Public())
		}
	}
	return p
}
