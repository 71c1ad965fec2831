package events

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Publish stores an event and returns once the stream has it. Publishing the same event
// again within an hour stores nothing.
func Publish(ctx context.Context, js jetstream.Publisher, e event.Event) error {
	msg, err := Message(e)
	if err != nil {
		return err
	}
	if _, err := js.PublishMsg(ctx, msg); err != nil {
		return fmt.Errorf("storing event %s in stream %s: %w", e.ID(), Stream, err)
	}
	return nil
}

// Message encodes an event as a NATS message, in the CloudEvents structured mode.
func Message(e event.Event) (*nats.Msg, error) {
	if err := e.Validate(); err != nil {
		return nil, fmt.Errorf("not a valid CloudEvent: %w", err)
	}
	body, err := json.Marshal(e)
	if err != nil {
		return nil, fmt.Errorf("encoding event %s: %w", e.ID(), err)
	}
	msg := nats.NewMsg(subject(e.Type()))
	msg.Data = body
	msg.Header.Set("Content-Type", event.ApplicationCloudEventsJSON)
	// GitHub does not sign the delivery id. The hash includes the content, so a reused id cannot
	// make NATS drop a different event as a duplicate.
	identity := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %q", e.Source(), e.ID(), e.Type(), e.Subject(), e.Data()))
	msg.Header.Set(jetstream.MsgIDHeader, fmt.Sprintf("%x", identity[:16]))
	return msg, nil
}
