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
	switch {
	case !hop.sleeps() && (hop.owner == nil || !hop.owner.HasLinks()):
	case hop.entry.IsPreflight:
		rt.holdForOwn(r, hop, time.Now().Add(longestHold), func(o *preview.Observed) bool {
			return hop.mustWait(o) && (o.Record.TakesSlot() || use.IsWanted(o))
		})
	case use.Counts(r):
		waking, end := rt.beginUse(hop)
		if login.IsNavigation(r) {
			hop.awaitsNamed = len(waking) > 0
			return end
		}
		until := time.Now().Add(longestHold)
		rt.holdForNamed(r, waking, until)
		rt.holdForOwn(r, hop, until, hop.mustWait)
		return end
	}
	return func() {}
}

// holdForOwn holds a request for its own preview, and gives the hop that as it then is.
func (rt *Router) holdForOwn(r *http.Request, hop *hop, until time.Time, waits func(*preview.Observed) bool) {
	if hop.sleeps() && hop.mustWait(hop.observed) {
		hop.observed = rt.hold(r, hop.observed, until, waits)
	}
}

// awaitChange holds the question of a page that shows a notice, for as long as that notice stands.
func (rt *Router) awaitChange(r *http.Request, hop *hop, shown string) {
	until := time.Now().Add(longestPoll)
	if hop.sleeps() && shown != "" {
		hop.observed = rt.hold(r, hop.observed, until, func(o *preview.Observed) bool {
			return hop.mustWait(o) && (statePage(o).ID() == shown || statePage(o).Asleep)
		})
	}
	if shown == wakingPage().ID() && hop.observed.Serving(hop.Link) != nil {
		hop.awaitsNamed = !rt.holdForNamed(r, rt.namedSleepers(hop), until)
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

// hold keeps a request waiting for a preview, and reads nothing of its body. It returns the preview as it then is.
func (rt *Router) hold(r *http.Request, observed *preview.Observed, until time.Time, waits func(*preview.Observed) bool) *preview.Observed {
	seat := seat{ref: observed.Ref, withBody: r.ContentLength != 0}
	if !rt.held.take(seat) {
		return observed
	}
	defer rt.held.release(seat)
	ctx, cancel := context.WithDeadline(r.Context(), until)
	defer cancel()
	for {
		view, changed := rt.uses.Watch(seat.ref)
		if !waits(view) {
			return view
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return view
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

func wakingPage() *page.Notice {
	return &page.Notice{
		Status: http.StatusServiceUnavailable, RetryAfter: 2, Poll: 1, Held: true,
		State: string(preview.Starting), Title: "This preview is waking", Promise: goesOnWhenReady,
	}
}

// sleepPage is nil for a preview whose page does not depend on its sleep.
func sleepPage(observed *preview.Observed) *page.Notice {
	record := observed.Record
	if record.Blank() || record.Sleep.Phase == preview.Awake && !record.IsQueued() {
		return nil
	}
	p := wakingPage()
	switch sleep := record.Sleep; {
	case sleep.Phase == preview.Awake && !use.IsWanted(observed):
		return nil
	case sleep.Phase != preview.Waking && !use.IsWanted(observed):
		p.State, p.Title, p.Next = string(preview.Asleep), "This preview is asleep", "Opening its link wakes it."
		p.Asleep, p.Held, p.RetryAfter, p.Poll, p.Promise = true, false, 60, 2, ""
	case !isComing(observed):
		return nil
	case record.IsQueued() && sleep.Reason.HasCode(preview.SlotsInUse):
		p.State, p.Title, p.RetryAfter = string(preview.Queued), "All of this app's previews are in use", 10
		p.Reason = "The app runs as many as it may."
		p.Next, p.Promise = "This one starts as soon as one of them is left alone.", thenGoesOn
	case sleep.Phase == preview.Waking:
		p.Reason = text.Sentence(sleep.Reason.Public())
	}
	return p
}
