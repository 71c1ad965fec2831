// Package use is the router's part in sleep: it knows which requests count as use of a preview, and
// notes them in the preview's Lease.
//
// A note has two steps: the router writes the Lease, and then reads the record. The planner does the
// same the other way round before it stops a preview, so one of the two always sees the other.
package use

import (
	"time"

	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/preview"
)

// Step is what a request needs before it may be passed on.
type Step int

// The steps.
const (
	// Covered means that a recent note keeps the preview awake.
	Covered Step = iota
	// NoteBeside means that a note is due, and that the request need not wait for it.
	NoteBeside
	// NoteFirst means that the preview may be about to sleep, or be asleep.
	NoteFirst
)

// Notes is what one router remembers of its notes for one preview. It does no I/O and reads no clock.
type Notes struct {
	// coveredFrom is the time in the Lease when record was read.
	coveredFrom time.Time
	record      *preview.Record
	use         preview.Use
}

// View adds to what the router's watches show all that it knows better from its own calls.
func (n *Notes) View(watched *preview.Observed) *preview.Observed {
	newerRecord := watched.Record != nil && isNewer(n.record.Version(), watched.Record.Version())
	newerUse := isNewer(n.use.Version, watched.Use.Version)
	if !newerRecord && !newerUse {
		return watched
	}
	view := *watched
	if newerRecord {
		view.Record = n.record
	}
	if newerUse {
		view.Use = n.use
	}
	return &view
}

// isNewer compares two resourceVersions of one kind. "" is older than any.
func isNewer(a, b string) bool {
	if a == "" || b == "" {
		return a != ""
	}
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order > 0
}

// Due takes a [Notes.View].
func (n *Notes) Due(app *config.App, view *preview.Observed, now time.Time) Step {
	switch record := view.Record; {
	case record.Blank(), !record.State.Runs() && !record.IsQueued():
		return Covered
	case awaitsVisit(view), !n.isSafe(app, now):
		return NoteFirst
	case now.Sub(n.coveredFrom) >= app.UseInterval():
		return NoteBeside
	}
	return Covered
}

// isSafe reports whether the last note still keeps the preview awake, with a margin for clocks that differ.
func (n *Notes) isSafe(app *config.App, now time.Time) bool {
	limit := app.SleepAfter
	if app.MaxPreviews > 0 {
		limit = app.IdleAfter() - app.UseInterval()/2
	}
	return now.Sub(n.coveredFrom) < limit
}

// NeedsWrite reports whether a note has to write the Lease. It need not if another router just has.
func NeedsWrite(app *config.App, view *preview.Observed, now time.Time) bool {
	age := now.Sub(view.Use.At)
	return awaitsVisit(view) || age < 0 || age >= app.UseInterval()
}

// Saw takes in the Lease as the router has written or read it.
func (n *Notes) Saw(use preview.Use) { n.use = use }

// Read ends a note. record must have been read after the Lease had this use.
func (n *Notes) Read(record *preview.Record, use preview.Use) {
	n.record, n.coveredFrom = record, use.At
}

func awaitsVisit(view *preview.Observed) bool { return view.Record.AwaitsVisit() && !IsWanted(view) }

// IsWanted reports whether a preview that sleeps or is queued has been visited, though its record may not say so yet.
func IsWanted(view *preview.Observed) bool {
	return view.Record.Sleep.Visited || isNewer(view.Use.Version, view.Record.Sleep.Use)
}
