package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/preview"
)

// This file makes room for a visited preview when all the slots are taken. The visited one only goes to
// the front of the queue. An idle one goes to sleep in its own pass, and the queue grants the slot.

// NeedsQueue reports whether the plan for a preview depends on the app's other previews. The app may be nil.
func NeedsQueue(app *config.App, record *preview.Record) bool {
	if app == nil || record.Blank() {
		return false
	}
	return record.IsQueued() || app.MaxPreviews > 0 && app.SleepAfter > 0 && mayBeIdle(record)
}

func mayBeIdle(record *preview.Record) bool {
	sleep := record.Sleep
	return record.Wanted != nil && sleep.Phase == preview.Awake && hasOutcome(record) && !sleep.SettledAt.IsZero() && !sleep.Visited
}

func lastUse(o *preview.Observed) time.Time { return latest(o.Use.At, o.Record.Sleep.UsedAt) }

// idleAt is when a preview counts as idle. One that is in use has that noted in every interval. One that
// has failed and was never ready may still be starting, as when its app crashes until the database is up.
func idleAt(app *config.App, o *preview.Observed) time.Time {
	at := lastUse(o).Add(app.IdleAfter())
	if record := o.Record; record.State == preview.Failed && !record.Wanted.WasReady {
		return latest(at, record.Sleep.SettledAt.Add(readyDeadline))
	}
	return at
}

// HasVisitors reports whether a visited preview waits for a slot.
func (q Queue) HasVisitors() bool { return slices.ContainsFunc(q.records(), isVisitor) }

func isVisitor(record *preview.Record) bool { return record.IsQueued() && record.Sleep.Visited }

// lacks counts the visited previews for which no slot is free, or about to be.
func (q Queue) lacks(app *config.App) int {
	visitors, free := 0, app.MaxPreviews
	for _, record := range q.records() {
		switch {
		case isVisitor(record) && record.Pull.Repository == app.Repository:
			visitors++
		case record.TakesSlot() && record.Sleep.Phase != preview.FallingAsleep:
			free--
		}
	}
	if visitors == 0 || app.MaxPreviews == 0 {
		return 0
	}
	return max(0, visitors-free)
}

// Candidates lists the previews that may have to make room, the one that was used longest ago first.
func (q Queue) Candidates(app *config.App) Queue {
	if q.lacks(app) == 0 {
		return nil
	}
	candidates := without(q, func(o *preview.Observed) bool {
		return o.Record.Blank() || !mayBeIdle(o.Record) || o.Record.Pull.Repository != app.Repository
	})
	slices.SortFunc(candidates, func(a, b *preview.Observed) int {
		return cmp.Or(lastUse(a).Compare(lastUse(b)), a.Record.Sleep.SettledAt.Compare(b.Record.Sleep.SettledAt), a.Ref.Number-b.Ref.Number)
	})
	return candidates
}

// Yielding lists the previews that should go to sleep now, to make room.
func (q Queue) Yielding(app *config.App, now time.Time) Queue {
	idle := without(q.Candidates(app), func(o *preview.Observed) bool { return now.Before(idleAt(app, o)) })
	return idle[:min(len(idle), q.lacks(app))]
}

// makesRoom reports whether this preview is to go to sleep for another.
func (p *planner) makesRoom() bool {
	isThis := func(o *preview.Observed) bool { return o.Ref == p.in.Ref }
	return slices.ContainsFunc(p.in.Queue.Candidates(p.app), isThis) &&
		p.reached(idleAt(p.app, &preview.Observed{Record: p.record, Use: p.in.Use})) &&
		slices.ContainsFunc(p.in.Queue.Yielding(p.app, p.in.Now), isThis)
}

// noteWait says why a preview that was visited, or that sleeps, is still in the queue.
func (p *planner) noteWait() {
	sleep, queue := &p.record.Sleep, p.in.Queue
	switch {
	case sleep.Visited && len(queue.Yielding(p.app, p.in.Now)) < queue.lacks(p.app):
		sleep.Reason = preview.Reason{Code: preview.SlotsInUse}
	case sleep.Phase == preview.WaitingToWake && sleep.Reason.IsZero():
		sleep.Reason = p.noFreeSlot()
	}
}
