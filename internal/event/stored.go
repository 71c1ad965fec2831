package event

import (
	"time"

	cloudevent "github.com/cloudevents/sdk-go/v2/event"
	"github.com/cloudevents/sdk-go/v2/types"
)

// extensionStored holds the time at which the stream stored an event, and is used only for metrics.
// The event's own time will not do, because it is GitHub's and in whole seconds.
const extensionStored = "prpodstored"

// SetStoredAt records on an event when the stream stored it.
func SetStoredAt(e *cloudevent.Event, at time.Time) { e.SetExtension(extensionStored, at) }

// StoredAt returns the time set by [SetStoredAt], or false if the event has no such time.
func StoredAt(e cloudevent.Event) (time.Time, bool) {
	at, err := types.ToTime(e.Extensions()[extensionStored])
	return at, err == nil
}
