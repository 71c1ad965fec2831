package plan

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/preview"
)

// Queue is an app's previews from one listing, which decide who gets a slot under maxPreviews.
//
// It is Lamport's bakery. A preview first writes itself in as queued, then reads the queue,
// and takes a slot only if there would be room for all that are ahead of it. If not, it
// draws a ticket after all those that it saw. A preview with no ticket yet counts as ahead of
// everyone, and everyone as ahead of it. So of any two previews, at least one counts the other.
//
// With sleepAfter a visit moves a preview ahead of others, which may have seen their turn come already.
// So a preview with a ticket then writes that it is entering, and counts the others that are, before it takes a slot.
type Queue []*preview.Observed

func (q Queue) records() (records []*preview.Record) {
	for _, observed := range q {
		if !observed.Record.Blank() {
			records = append(records, observed.Record)
		}
	}
	return records
}

func (q Queue) othersThan(record *preview.Record) []*preview.Record {
	return without(q.records(), func(other *preview.Record) bool { return other.Pull.Number == record.Pull.Number })
}

// Ahead counts the previews that have a slot, and the queued ones that get theirs before this one.
func (q Queue) Ahead(record *preview.Record) (running, queued int) {
	for _, other := range q.othersThan(record) {
		switch {
		case other.TakesSlot():
			running++
		case other.IsQueued() && (record.Ticket == 0 || byTurn(other, record) < 0):
			queued++
		}
	}
	return running, queued
}

// Due lists the queued previews that a pass would move on, in their order.
func (q Queue) Due(app *config.App) (due []*preview.Record) {
	free := app.MaxPreviews
	var queued []*preview.Record
	for _, record := range q.records() {
		switch {
		case record.TakesSlot():
			free--
		case record.IsQueued() && record.Pull.Repository == app.Repository:
			queued = append(queued, record)
		}
	}
	slices.SortFunc(queued, byTurn)
	for i, record := range queued {
		if i < free || isEntering(record) || app.MaxPreviews == 0 {
			due = append(due, record)
		}
	}
	return due
}

// isEntering reports whether a pass may be about to give a queued preview a slot.
func isEntering(record *preview.Record) bool {
	return record.IsQueued() && (record.Ticket == 0 || record.Entering)
}

func byTurn(a, b *preview.Record) int {
	return cmp.Or(rank(a)-rank(b), a.Ticket-b.Ticket, a.Pull.Number-b.Pull.Number)
}

func rank(record *preview.Record) int {
	switch {
	case record.Ticket == 0:
		return 0
	case record.Sleep.Visited:
		return 1
	}
	return 2
}

// takeSlot reports whether a preview that does not run may start, and queues it if not.
func (p *planner) takeSlot() bool {
	record := p.record
	isNew := record.State != preview.Queued
	if p.app.MaxPreviews == 0 || !isNew && p.leavesQueue() {
		return true
	}
	p.end(preview.Queued, p.noFreeSlot())
	if isNew {
		record.Sleep.Use = p.in.Use.Version
	}
	return false
}

func (p *planner) noFreeSlot() preview.Reason {
	return preview.Reason{Code: preview.NoFreeSlot, Value: strconv.Itoa(p.app.MaxPreviews)}
}

// leavesQueue reports whether a preview that was written as queued gets a slot now.
func (p *planner) leavesQueue() bool {
	record, queue, limit := p.record, p.in.Queue, p.app.MaxPreviews
	if queue == nil {
		return false
	}
	running, queued := queue.Ahead(record)
	entering := without(queue.othersThan(record), func(other *preview.Record) bool { return !isEntering(other) })
	switch {
	case running+queued >= limit:
		record.Entering = false
		p.drawTicket()
		p.noteWait()
		return false
	case record.Ticket == 0, p.app.SleepAfter == 0, record.Entering && running+len(entering) < limit:
		record.Entering, record.Sleep.Reason = false, preview.Reason{}
		return true
	}
	record.Entering = true
	return false
}

func (p *planner) drawTicket() {
	if p.record.Ticket != 0 {
		return
	}
	p.record.Ticket = 1
	for _, other := range p.in.Queue.records() {
		p.record.Ticket = max(p.record.Ticket, other.Ticket+1)
	}
}

// asksForSlot is true between writing the record as queued and reading the queue. A preview whose
// record was lost is then likely to get its slot back, so it keeps what it has.
func (p *planner) asksForSlot() bool { return p.record.State == preview.Queued && p.record.Ticket == 0 }
