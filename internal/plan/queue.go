package plan

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/preview"
)

// Queue is an app's records from one listing, which decide who gets a slot under maxPreviews.
//
// It is Lamport's bakery. A preview first writes itself in as queued, then reads the queue,
// and takes a slot only if there would be room for all that are ahead of it. If not, it
// draws a ticket after all those that it saw. A preview with no ticket yet counts as ahead of
// everyone, and everyone as ahead of it. So of any two previews, at least one counts the other.
type Queue []*preview.Record

// Ahead counts the previews that have a slot, and the queued ones that get theirs before this one.
func (q Queue) Ahead(record *preview.Record) (running, queued int) {
	for _, other := range q {
		switch {
		case other.Blank() || other.Pull.Number == record.Pull.Number:
		case other.State.TakesSlot():
			running++
		case other.State == preview.Queued && (record.Ticket == 0 || byTicket(other, record) < 0):
			queued++
		}
	}
	return running, queued
}

// Due lists the queued previews that a pass would give a slot or a ticket, in their order.
func (q Queue) Due(app *config.App) []*preview.Record {
	free := app.MaxPreviews
	var queued []*preview.Record
	for _, record := range q {
		switch {
		case record.Blank():
		case record.State.TakesSlot():
			free--
		case record.State == preview.Queued && record.Pull.Repository == app.Repository:
			queued = append(queued, record)
		}
	}
	slices.SortFunc(queued, byTicket)
	for i, record := range queued {
		if i >= free && record.Ticket != 0 && app.MaxPreviews != 0 {
			return queued[:i]
		}
	}
	return queued
}

func byTicket(a, b *preview.Record) int {
	return cmp.Or(a.Ticket-b.Ticket, a.Pull.Number-b.Pull.Number)
}

// takeSlot reports whether the preview may run, and queues it if not.
func (p *planner) takeSlot() bool {
	record, limit := p.record, p.app.MaxPreviews
	if limit == 0 {
		return true
	}
	hasSeenQueue := record.State == preview.Queued && p.in.Queue != nil
	if running, queued := p.in.Queue.Ahead(record); hasSeenQueue && running+queued < limit {
		return true
	}
	p.end(preview.Queued, preview.Reason{Code: preview.NoFreeSlot, Value: strconv.Itoa(limit)})
	if hasSeenQueue && record.Ticket == 0 {
		record.Ticket = 1
		for _, other := range p.in.Queue {
			if !other.Blank() {
				record.Ticket = max(record.Ticket, other.Ticket+1)
			}
		}
	}
	return false
}

// asksForSlot is true between writing the record as queued and reading the queue. A preview whose
// record was lost is then likely to get its slot back, so it keeps what it has.
func (p *planner) asksForSlot() bool { return p.record.State == preview.Queued && p.record.Ticket == 0 }
