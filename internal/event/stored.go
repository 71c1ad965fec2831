package event

import (
	"time"

	cloudevent "github.com/cloudevents/sdk-go/v2/event"
	"github.com/cloudevents/sdk-go/v2/types"
)

// extensionStored is for the metrics alone. An event's own time is GitHub's, in whole seconds.
const extensionStored = "prpodstored"

// SetStoredAt notes when the stream got an event.
func SetStoredAt(e *cloudevent.Event, at time.Time) { e.SetExtension(extensionStored, at) }

// StoredAt reports false for an event that does not say.
func StoredAt(e cloudevent.Event) (time.Time, bool) {
	at, err := types.ToTime(e.Extensions()[extensionStored])
	return at, err == nil
}
