package stream

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/prpod/prpod/internal/event"
)

const (
	asideSubject  = "prpod.aside"
	headerSubject = "Prpod-Subject"
	headerCause   = "Prpod-Cause"
)

// ErrNoSuchEvent is the error for an id that is not among the events set aside.
var ErrNoSuchEvent = errors.New("no event with that id is set aside: `prpod events` lists them")

func asideStream() jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name: "PRPOD_ASIDE", Subjects: []string{asideSubject}, Metadata: formatVersion(),
		MaxAge: 14 * 24 * time.Hour, MaxBytes: 32 << 20, MaxMsgs: 10_000,
	}
}

// Aside describes an event that was set aside.
type Aside struct {
	ID      uint64    `json:"id"`
	At      time.Time `json:"at"`
	Subject string    `json:"subject"`
	// Type, Repository and Number are empty where the event could not be read.
	Type       string `json:"type,omitempty"`
	Repository string `json:"repository,omitempty"`
	Number     int    `json:"number,omitempty"`
	Cause      string `json:"cause"`
	// Body is the start of the message.
	Body string `json:"body"`
}

// SetAside moves an event out of the stream, and stores the cause with it. If that fails, the event
// stays in the stream.
func (c *Client) SetAside(ctx context.Context, msg jetstream.Msg, cause error) error {
	if _, err := c.stream(ctx, asideStream()); err != nil {
		return err
	}
	moved := &nats.Msg{Subject: asideSubject, Header: publisherHeaders(msg.Headers()), Data: msg.Data()}
	moved.Header.Set(headerSubject, msg.Subject())
	moved.Header.Set(headerCause, url.QueryEscape(fmt.Sprintf("%.1000s", cause)))
	if meta, err := msg.Metadata(); err == nil {
		moved.Header.Set(jetstream.MsgIDHeader, fmt.Sprint(meta.Sequence.Stream, "-", meta.Timestamp.UnixNano()))
	}
	// Cut the body of a message near NATS's size limit, to make room for the cause.
	if over := moved.Size() + 1024 - int(c.conn.MaxPayload()); over > 0 {
		moved.Data = moved.Data[:max(0, len(moved.Data)-over)]
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if _, err := c.js.PublishMsg(ctx, moved); err != nil {
		return err
	}
	return msg.Ack()
}

// publisherHeaders returns the headers without those addressed to NATS or added by prpod. An old
// Nats-Msg-Id, for example, would make NATS drop a retried event as a duplicate.
func publisherHeaders(header nats.Header) nats.Header {
	own := nats.Header{}
	for name, values := range header {
		if !strings.HasPrefix(name, "Nats-") && !strings.HasPrefix(name, "Prpod-") {
			own[name] = values
		}
	}
	return own
}

// ListAside lists the events that were set aside, oldest first.
func (c *Client) ListAside(ctx context.Context) ([]Aside, error) {
	stream, err := c.stream(ctx, asideStream())
	if err != nil {
		return nil, err
	}
	list := []Aside{}
	for next := uint64(1); ; {
		msg, err := stream.GetMsg(ctx, next, jetstream.WithGetMsgSubject(asideSubject))
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return list, nil
		} else if err != nil {
			return nil, err
		}
		list = append(list, describe(msg))
		next = msg.Sequence + 1
	}
}

func describe(msg *jetstream.RawStreamMsg) Aside {
	aside := Aside{ID: msg.Sequence, At: msg.Time, Subject: msg.Header.Get(headerSubject), Body: fmt.Sprintf("%.500s", msg.Data)}
	aside.Cause, _ = url.QueryUnescape(msg.Header.Get(headerCause))
	if e, err := event.FromMessage(aside.Subject, msg.Header, msg.Data); err == nil {
		h, _ := event.Read(e)
		aside.Type, aside.Repository, aside.Number = e.Type(), string(h.Repository), h.Number
	}
	return aside
}

// RetryAside moves an event that was set aside back into the stream.
func (c *Client) RetryAside(ctx context.Context, id uint64) error {
	stream, msg, err := c.getAside(ctx, id)
	if err != nil {
		return err
	}
	if err := c.Ready(ctx); err != nil {
		return err
	}
	if _, err := c.js.PublishMsg(ctx, &nats.Msg{Subject: msg.Header.Get(headerSubject), Header: publisherHeaders(msg.Header), Data: msg.Data}); err != nil {
		return err
	}
	return stream.DeleteMsg(ctx, id)
}

// DropAside deletes an event that was set aside.
func (c *Client) DropAside(ctx context.Context, id uint64) error {
	stream, _, err := c.getAside(ctx, id)
	if err != nil {
		return err
	}
	return stream.DeleteMsg(ctx, id)
}

func (c *Client) getAside(ctx context.Context, id uint64) (jetstream.Stream, *jetstream.RawStreamMsg, error) {
	stream, err := c.stream(ctx, asideStream())
	if err != nil {
		return nil, nil, err
	}
	msg, err := stream.GetMsg(ctx, id)
	if id == 0 || errors.Is(err, jetstream.ErrMsgNotFound) {
		err = ErrNoSuchEvent
	}
	return stream, msg, err
}
