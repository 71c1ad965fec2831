package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/preview"
)

// Line is an app's records from one listing, which decide who gets a place under maxPreviews.
//
// It is Lamport's bakery. A preview first writes itself in as queued, then reads the line,
// and takes a place only if there would be room for all that are ahead of it. If not, it
// draws a ticket after all those that it saw. One with no ticket yet counts as ahead of
// everyone, and everyone as ahead of it. So of any two, at least one counts the other.
type Line []*preview.Record

// Ahead counts the previews that have a place, and the queued ones that get one before this.
func (l Line) Ahead(record *preview.Record) (running, queued int) {
	for _, other := range l {
		switch {
		case other.Blank() || other.Pull.Number == record.Pull.Number:
		case other.Wanted != nil:
			running++
		case other.State == preview.Queued && (record.Ticket == 0 || byTicket(other, record) < 0):
			queued++
		}
	}
	return running, queued
}

// Due lists the queued previews that a pass would move on, in their order.
func (l Line) Due(app *config.App) []*preview.Record {
	free := app.MaxPreviews
	var queued []*preview.Record
	for _, record := range l {
		switch {
		case record.Blank():
		case record.Wanted != nil:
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

// getPlace reports whether the preview may run, and queues it if not.
func (p *planner) getPlace() bool {
	record, limit := p.record, p.App.MaxPreviews
	if p.followed = true; limit == 0 {
		return true
	}
	inLine := record.State == preview.Queued
	if running, queued := p.Line.Ahead(record); inLine && p.Line != nil && running+queued < limit {
		return true
	}
	p.end(preview.Queued, fmt.Sprintf("the app is at its maxPreviews of %d, and PRs get a place in turn", limit))
	if p.again = record.Ticket == 0; p.again && inLine && p.Line != nil {
		record.Ticket = 1
		for _, other := range p.Line {
			if !other.Blank() {
				record.Ticket = max(record.Ticket, other.Ticket+1)
			}
		}
	}
	return false
}
