package dispatch

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	cloudevent "github.com/cloudevents/sdk-go/v2/event"

	"github.com/prpod/prpod/internal/event"
	"github.com/prpod/prpod/internal/report/text"
	"github.com/prpod/prpod/pkg/events"
)

// Policy says how long an event is tried for.
type Policy struct {
	// Step is the first wait. After a failure each next one doubles, up to 60 steps.
	Step time.Duration
	// LagTries is how often GitHub is given the chance to catch up with an event's claim.
	// After that the event goes without its claim, which may have been false.
	LagTries int
	// GiveUpAfter is the age at which an event that still fails is set aside.
	GiveUpAfter time.Duration
}

// DefaultPolicy waits about 40 s for a lagging read, and an hour for a failure to pass.
func DefaultPolicy() Policy {
	return Policy{Step: time.Second, LagTries: 15, GiveUpAfter: time.Hour}
}

// spareTries is the least that any event gets, also one that waited long for its first.
const spareTries = 5

// handle delivers one event for the whole batch, and settles them by the answer. It returns
// those that are to go with the lane's next batch. An acknowledgement that is lost only
// means one more delivery, so their errors are dropped.
func (d *Dispatcher) handle(ctx context.Context, key lane, batch []*item) (kept []*item) {
	if ctx.Err() != nil {
		for _, it := range batch {
			_ = it.msg.Nak()
		}
		return nil
	}
	chosen := slices.MaxFunc(batch, func(a, b *item) int {
		return cmp.Or(d.claim(a).UpdatedAt.Compare(d.claim(b).UpdatedAt), cmp.Compare(a.sequence, b.sequence))
	})
	claim, storedAt := d.claim(chosen), chosen.storedAt
	for _, it := range batch {
		if claim.Comment = max(claim.Comment, d.claim(it).Comment); it.storedAt.Before(storedAt) {
			storedAt = it.storedAt
		}
	}
	e := outgoing(key.function, chosen, claim)
	event.SetStoredAt(&e, storedAt)
	answer := d.Sender.send(context.WithoutCancel(ctx), key.function, e)
	if answer.verdict == failed {
		d.Log.Warn("a delivery failed", "function", key.function, "event", chosen.event.ID(), "try", chosen.tries, "error", answer.cause)
	}
	for _, it := range batch {
		d.count(key.function, string(answer.verdict))
		claims := it == chosen || claim.Comment != 0 && d.claim(it).Comment == claim.Comment
		switch wait, again := d.Policy.retry(answer, it, it == chosen); {
		// Feedback that is still due is raised again from the record. And while GitHub lags,
		// the events whose claims were sent stand for the rest.
		case answer.verdict == handled, key.feedback && answer.verdict != rejected, answer.verdict == lagging && !claims:
			_ = it.msg.Ack()
		case answer.verdict == lagging && again && d.waiting(key):
			// Alone, a claim that a later push has overtaken within its second would never come true.
			kept = append(kept, it)
		case again:
			_ = it.msg.NakWithDelay(wait)
		default:
			d.setAside(ctx, it, fmt.Errorf("after %s: %w", text.Count(it.tries, "attempt"), answer.cause))
		}
	}
	return kept
}

func (d *Dispatcher) count(function event.Function, result string) {
	if d.Count != nil {
		d.Count(function, result)
	}
}

func (d *Dispatcher) claim(it *item) event.Expected {
	if it.tries > d.Policy.LagTries {
		return event.Expected{}
	}
	return it.hint.Expected
}

func outgoing(function event.Function, it *item, claim event.Expected) cloudevent.Event {
	e := it.event.Clone()
	e.SetDataContentType(cloudevent.ApplicationJSON)
	switch {
	case function == event.Resync:
		e.DataEncoded = nil // merged resyncs stand for each other, so none may be narrowed
	case claim != it.hint.Expected:
		h := it.hint
		h.Expected = claim
		_ = e.SetData(cloudevent.ApplicationJSON, h.Payload()) // plain fields always encode
	}
	return e
}

// retry gives up on an event only for an answer to that very event, not to one it was merged with.
func (p Policy) retry(a answer, it *item, sent bool) (wait time.Duration, again bool) {
	switch a.verdict {
	case limited:
		return max(a.wait, p.Step), true
	case lagging:
		return p.Step * time.Duration(min(it.tries, 3)), !sent || it.tries < p.LagTries+spareTries
	case rejected:
		return p.Step, !sent
	default:
		// A resync fails for as long as any one repository does, and the next is never far off.
		patient := it.event.Type() != events.TypeResync && time.Since(it.storedAt) < p.GiveUpAfter
		return min(p.Step<<min(it.tries-1, 6), 60*p.Step), it.tries < spareTries || patient
	}
}

func (d *Dispatcher) setAside(ctx context.Context, it *item, cause error) {
	if err := d.Stream.SetAside(context.WithoutCancel(ctx), it.msg, cause); err != nil {
		d.Log.Error("could not set an event aside, so it stays in the stream", "subject", it.msg.Subject(), "error", err)
		_ = it.msg.NakWithDelay(10 * d.Policy.Step)
		return
	}
	d.Log.Error("set an event aside; `prpod events` lists it", "subject", it.msg.Subject(), "cause", cause)
}
