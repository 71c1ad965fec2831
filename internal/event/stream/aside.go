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

// SetAside moves an event out of the stream, with its cause. If it fails, the event stays.
func (q *Client) SetAside(ctx context.Context, msg jetstream.Msg, cause error) error {
	if _, err := q.stream(ctx, asideStream()); err != nil {
		return err
	}
	kept := &nats.Msg{Subject: asideSubject, Header: ownHeaders(msg.Headers()), Data: msg.Data()}
	kept.Header.Set(headerSubject, msg.Subject())
	kept.Header.Set(headerCause, url.QueryEscape(fmt.Sprintf("%.1000s", cause)))
	if meta, err := msg.Metadata(); err == nil {
		kept.Header.Set(jetstream.MsgIDHeader, fmt.Sprint(meta.Sequence.Stream, "-", meta.Timestamp.UnixNano()))
	}
	// A message of the largest size that NATS takes has to make room for the cause.
	if over := kept.Size() + 1024 - int(q.conn.MaxPayload()); over > 0 {
		kept.Data = kept.Data[:max(0, len(kept.Data)-over)]
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if _, err := q.js.PublishMsg(ctx, kept); err != nil {
		return err
	}
	return msg.Ack()
}

// ownHeaders leaves out what was addressed to NATS or added by us. An old Nats-Msg-Id, for
// one, would get a retried event dropped as a duplicate.
func ownHeaders(header nats.Header) nats.Header {
	own := nats.Header{}
	for name, values := range header {
		if !strings.HasPrefix(name, "Nats-") && !strings.HasPrefix(name, "Prpod-") {
			own[name] = values
		}
	}
	return own
}

// ListAside lists the events that were set aside, oldest first.
func (q *Client) ListAside(ctx context.Context) ([]Aside, error) {
	stream, err := q.stream(ctx, asideStream())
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
		list, next = append(list, describe(msg)), msg.Sequence+1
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

// RetryAside puts an event back into the stream.
func (q *Client) RetryAside(ctx context.Context, id uint64) error {
	stream, msg, err := q.aside(ctx, id)
	if err != nil {
		return err
	}
	if err := q.Ready(ctx); err != nil {
		return err
	}
	if _, err := q.js.PublishMsg(ctx, &nats.Msg{Subject: msg.Header.Get(headerSubject), Header: ownHeaders(msg.Header), Data: msg.Data}); err != nil {
		return err
	}
	return stream.DeleteMsg(ctx, id)
}

// DropAside forgets an event.
func (q *Client) DropAside(ctx context.Context, id uint64) error {
	stream, _, err := q.aside(ctx, id)
	if err != nil {
		return err
	}
	return stream.DeleteMsg(ctx, id)
}

func (q *Client) aside(ctx context.Context, id uint64) (jetstream.Stream, *jetstream.RawStreamMsg, error) {
	stream, err := q.stream(ctx, asideStream())
	if err != nil {
		return nil, nil, err
	}
	msg, err := stream.GetMsg(ctx, id)
	if id == 0 || errors.Is(err, jetstream.ErrMsgNotFound) {
		err = ErrNoSuchEvent
	}
	return stream, msg, err
}
