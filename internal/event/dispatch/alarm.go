package dispatch

import (
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	cloudevent "github.com/cloudevents/sdk-go/v2/event"

	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/preview/repo"
	"github.com/prpod/prpod/pkg/events"
)

// firstRepeat is when an alarm that still holds is raised again. The wait then doubles.
const firstRepeat = 5 * time.Second

// alarmKey is one type of event for one preview.
type alarmKey struct {
	ref       preview.Ref
	eventType string
}

// alarm is the watcher's reason to publish an event.
type alarm struct {
	alarmKey
	repository repo.Name
	// state is "" when no event is needed. Each new state is raised after patience, and while it
	// lasts up to times in all.
	state    string
	patience time.Duration
	times    int
}

// raised is what has been published for an alarm's present state.
type raised struct {
	state string
	times int
	again time.Time
}

// raise publishes the alarm's event if that is due, and has the preview looked at when the next one is.
func (w *Watcher) raise(ctx context.Context, a alarm) error {
	last, now := w.raised[a.alarmKey], time.Now()
	if a.state == "" {
		delete(w.raised, a.alarmKey)
		return nil
	}
	if last.state != a.state {
		last = raised{state: a.state, again: now.Add(a.patience)}
	}
	if last.times < a.times && !now.Before(last.again) {
		e := events.Refresh(string(a.repository), a.ref.Number)
		e.SetType(a.eventType)
		// Every copy of dispatch makes the same id, so the stream stores the event once.
		e.SetID(fmt.Sprintf("%s-%.6x-%d", a.ref.Name(), sha256.Sum256(fmt.Append(nil, a.alarmKey, last.state)), last.times))
		if err := w.publish(ctx, e); err != nil {
			return err
		}
		last.again = now.Add(firstRepeat << min(last.times, 7))
		last.times++
	}
	w.raised[a.alarmKey] = last
	if last.times < a.times {
		w.due.AddAfter(previewTask(a.ref), last.again.Sub(now))
	}
	return nil
}

func (w *Watcher) publish(ctx context.Context, e cloudevent.Event) error {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	return w.stream.Publish(ctx, e)
}
