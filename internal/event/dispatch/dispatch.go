// Package dispatch delivers stored events to the functions, and raises events of its own
// from what it sees in the cluster.
package dispatch

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	cloudevent "github.com/cloudevents/sdk-go/v2/event"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/prpod/prpod/internal/event"
	"github.com/prpod/prpod/internal/event/stream"
	"github.com/prpod/prpod/internal/preview/repo"
	"github.com/prpod/prpod/pkg/events"
)

// perRepository bounds the deliveries in flight for one repository and function. The bound
// is not shared, so that a slow repository holds up no other.
const perRepository = 32

// Dispatcher acknowledges an event only once it is handled or set aside.
type Dispatcher struct {
	Stream *stream.Client
	Sender *Sender
	Policy Policy
	Log    *slog.Logger
	// Count is told of each try at an event. It may be nil.
	Count func(function event.Function, result string)

	mu sync.Mutex
	// lanes has an entry for each PR and function with a goroutine at work on it.
	lanes map[lane][]*item
	gates map[lane]*gate
	held  map[*item]bool
	busy  sync.WaitGroup
}

// lane is the events that can be merged into one delivery.
type lane struct {
	function   event.Function
	repository repo.Name
	number     int
	// feedback has lanes of its own, so that no Pod waits for a write to GitHub.
	feedback bool
}

type gate struct {
	slots chan struct{}
	users int
}

// item is a stored event that this process holds.
type item struct {
	msg      jetstream.Msg
	sequence uint64
	storedAt time.Time
	tries    int
	event    cloudevent.Event
	hint     event.Hint
}

// Run works until ctx ends. It then finishes the deliveries in hand, and gives back the rest.
func (d *Dispatcher) Run(ctx context.Context) {
	d.lanes, d.gates, d.held = map[lane][]*item{}, map[lane]*gate{}, map[*item]bool{}
	done := make(chan struct{})
	defer close(done)
	go d.reportProgress(done)
	d.Stream.Consume(ctx, func(msg jetstream.Msg) { d.take(ctx, msg) })
	d.busy.Wait()
}

// reportProgress keeps NATS from handing the events that we hold to another copy.
func (d *Dispatcher) reportProgress(done <-chan struct{}) {
	for {
		select {
		case <-done:
			return
		case <-time.After(stream.AckWait / 3):
		}
		d.mu.Lock()
		for it := range d.held {
			_ = it.msg.InProgress() // at worst the event is handled twice
		}
		d.mu.Unlock()
	}
}

func (d *Dispatcher) take(ctx context.Context, msg jetstream.Msg) {
	it, key, err := read(msg)
	if err != nil {
		d.count("none", "unreadable")
		d.busy.Go(func() { d.setAside(ctx, it, err) })
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.held[it] = true
	waiting, running := d.lanes[key]
	d.lanes[key] = append(waiting, it)
	if !running {
		d.busy.Go(func() { d.work(ctx, key) })
	}
}

func read(msg jetstream.Msg) (it *item, key lane, err error) {
	it = &item{msg: msg}
	meta, err := msg.Metadata()
	if err != nil {
		return it, key, err
	}
	it.sequence, it.storedAt, it.tries = meta.Sequence.Stream, meta.Timestamp, int(min(meta.NumDelivered, 1<<20)) //nolint:gosec // bounded
	if it.event, err = event.FromMessage(msg.Subject(), msg.Headers(), msg.Data()); err != nil {
		return it, key, err
	}
	if key.function, err = event.Route(it.event); err != nil || key.function == event.Resync {
		return it, key, err
	}
	it.hint, err = event.Read(it.event)
	key.repository, key.number, key.feedback = it.hint.Repository, it.hint.Number, it.event.Type() == events.TypeFeedbackDue
	return it, key, err
}

// work delivers a lane's events until it is empty. Those that arrive during a delivery
// need another, since GitHub may have been read before their change.
func (d *Dispatcher) work(ctx context.Context, key lane) {
	for round := 0; ; round++ {
		leave := d.enter(key)
		d.mu.Lock()
		batch := d.lanes[key]
		d.lanes[key] = nil
		d.mu.Unlock()

		kept := d.handle(ctx, key, batch)
		leave()
		if d.finish(key, batch, kept) {
			return
		}
		// A PR that keeps getting events is in a burst. A growing pause gathers more of it.
		if round > 0 && ctx.Err() == nil {
			time.Sleep(100 * time.Millisecond << min(2*(round-1), 3))
		}
	}
}

func (d *Dispatcher) waiting(key lane) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return len(d.lanes[key]) > 0
}

func (d *Dispatcher) finish(key lane, batch, kept []*item) (empty bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, it := range batch {
		if !slices.Contains(kept, it) {
			delete(d.held, it)
		}
	}
	d.lanes[key] = append(d.lanes[key], kept...)
	if empty = len(d.lanes[key]) == 0; empty {
		delete(d.lanes, key)
	}
	return empty
}

func (d *Dispatcher) enter(key lane) (leave func()) {
	key.number = 0
	d.mu.Lock()
	g := d.gates[key]
	if g == nil {
		g = &gate{slots: make(chan struct{}, perRepository)}
		d.gates[key] = g
	}
	g.users++
	d.mu.Unlock()

	g.slots <- struct{}{}
	return func() {
		<-g.slots
		d.mu.Lock()
		defer d.mu.Unlock()
		if g.users--; g.users == 0 {
			delete(d.gates, key)
		}
	}
}
