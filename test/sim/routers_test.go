package sim

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/prpod/prpod/internal/event"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/web/use"
)

// This file plays the routers of the histories with sleepAfter. Each decides as the real one does, by [use.Notes].

const sleepAfter = 8 * time.Second

// router has a clock and watches of its own. Each watch lags by itself.
type router struct {
	id    int
	skew  time.Duration
	notes map[preview.Ref]*use.Notes

	records []*corev1.ConfigMap
	pods    []*corev1.Pod
	uses    map[preview.Ref]preview.Use
}

// request is one that counts as use, from its arrival until it is passed on.
type request struct {
	*router
	ref preview.Ref
	// next is the call to the API server that it is about to make, or nil.
	next func()
}

func (w *world) addRouters() {
	// Clocks that differ by less than half an interval must cost no request. Any others must cost no wake.
	w.wildClocks = w.chance(0.3)
	for id := range 3 {
		skew := time.Duration(w.random.IntN(1800)-900) * time.Millisecond
		if w.wildClocks {
			skew *= 200
		}
		w.routers = append(w.routers, &router{id: id, skew: skew, notes: map[preview.Ref]*use.Notes{}})
	}
}

// stepRouters lets one thing happen at a router.
func (w *world) stepRouters() {
	r := w.routers[w.random.IntN(len(w.routers))]
	switch n := w.random.IntN(1000); {
	case n < 25:
		refs := w.refs()
		w.requests = append(w.requests, &request{router: r, ref: refs[w.random.IntN(len(refs))]})
	case n < 500 && len(w.requests) > 0:
		w.stepRequest(w.random.IntN(len(w.requests)))
	case n < 560:
		r.records = slices.Clone(w.records)
	case n < 620:
		r.pods = slices.Clone(w.pods)
	case n < 680:
		r.uses = w.uses
	case n < 690:
		w.note("router %d crashes", r.id)
		clear(r.notes)
		w.requests = slices.DeleteFunc(w.requests, func(q *request) bool { return q.router == r })
	case n < 740:
		w.advance(time.Duration(1+w.random.IntN(5)) * time.Second)
	case n < 750:
		w.calmDown()
	case n < 900:
		w.watch()
	}
}

// calmDown lets the previews turn ready without a fault, so that the faults that follow meet sleep and wake.
func (w *world) calmDown() {
	w.note("a calm spell")
	w.quiet, w.lagging = true, false
	for range 2 {
		w.run(delivery{function: event.Resync})
		w.advance(4 * time.Second)
	}
	w.drain()
	w.quiet = false
}

func (r *router) catchUp(w *world) {
	r.records, r.pods, r.uses = slices.Clone(w.records), slices.Clone(w.pods), w.uses
}

func (r *router) notesOf(ref preview.Ref) *use.Notes {
	if r.notes[ref] == nil {
		r.notes[ref] = &use.Notes{}
	}
	return r.notes[ref]
}

func (r *router) view(ref preview.Ref) *preview.Observed {
	watched := &preview.Observed{Ref: ref, Use: r.uses[ref]}
	if at := find(r.records, ref.Name()); at >= 0 {
		watched.Record, _ = preview.DecodeRecord(r.records[at])
	}
	for _, pod := range r.pods {
		if belongs(pod, ref) {
			watched.Pods = append(watched.Pods, preview.ReadPod(pod))
		}
	}
	return r.notesOf(ref).View(watched)
}

// stepRequest makes one call of a note, or passes the request on, or goes on holding it.
func (w *world) stepRequest(at int) {
	q := w.requests[at]
	if call := q.next; call != nil {
		q.next = nil
		call()
		return
	}
	app, view, now := w.snapshot().Config.AppOf(q.ref), q.view(q.ref), w.now.Add(q.skew)
	step := q.notesOf(q.ref).Due(app, view, now)
	if step != use.Covered {
		w.beginNote(q, view, now, use.NeedsWrite(app, view, now))
	}
	if record := view.Record; step == use.NoteFirst || !record.Blank() && (record.Sleep.HoldsRequests() || record.IsQueued()) {
		return
	}
	w.judgePassedOn(q, view)
	if q.next == nil { // otherwise it stands for the note that goes on beside it
		w.requests = slices.Delete(w.requests, at, at+1)
	}
}

func (w *world) beginNote(q *request, view *preview.Observed, now time.Time, writes bool) {
	notes, noted := q.notesOf(q.ref), view.Use
	read := func() {
		record := w.recordOf(q.ref)
		if w.off == freshRecord {
			record = view.Record
		}
		w.note("router %d reads the record of %s", q.id, q.ref.Name())
		notes.Read(record, noted)
	}
	q.next = read
	if writes {
		q.next = func() {
			seen := *view
			if w.off == pinnedNotes {
				seen.Use = w.uses[q.ref]
			}
			version, err := w.NoteUse(context.Background(), &seen, now)
			if err != nil {
				q.next = func() { notes.Saw(w.uses[q.ref]) }
				return
			}
			w.note("router %d notes a use of %s at %s", q.id, q.ref.Name(), now.Format(time.TimeOnly))
			w.judgeNote(q.ref)
			w.notes++
			noted, q.next = preview.Use{At: now, Version: version}, read
			notes.Saw(noted)
		}
	}
}

// drainRequests takes each request as far as it can go now.
func (w *world) drainRequests() {
	for _, r := range w.routers {
		r.catchUp(w)
	}
	for range 7 {
		for at := len(w.requests) - 1; at >= 0; at-- {
			w.stepRequest(at)
		}
	}
}
