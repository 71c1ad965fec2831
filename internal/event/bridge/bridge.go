// Package bridge turns GitHub's webhook deliveries into stored CloudEvents.
package bridge

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"time"

	cloudevent "github.com/cloudevents/sdk-go/v2/event"

	"github.com/prpod/prpod/internal/event/body"
	"github.com/prpod/prpod/internal/metrics/counts"
	"github.com/prpod/prpod/internal/web"
)

const (
	maxBody = 25 << 20
	// GitHub waits 10 s for an answer, and never sends a delivery again.
	answerWithin = 8 * time.Second
	// Of a body larger than wholeBody, an outline is kept. With so little, no delivery of GitHub's needs
	// more than the memory that its request holds from the start.
	wholeBody = 16 << 10
)

// ErrNoSecret is returned by [New] when the webhook's secret is empty.
var ErrNoSecret = errors.New("the bridge cannot check deliveries without a secret: set PRPOD_WEBHOOK_SECRET, or PRPOD_WEBHOOK_SECRET_FILE, to the webhook's secret")

// Store keeps events.
type Store interface {
	Publish(ctx context.Context, e cloudevent.Event) error
	Ready(ctx context.Context) error
}

type bridge struct {
	secrets []string
	store   Store
	log     *slog.Logger
}

// New makes the handler for POST /webhook, /healthz and /readyz. The recorder may be nil.
func New(secret string, store Store, recorder *counts.Recorder, log *slog.Logger) (http.Handler, error) {
	if secret == "" {
		return nil, ErrNoSecret
	}
	b := &bridge{secrets: secretsIn(secret), store: store, log: log}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /webhook", func(w http.ResponseWriter, r *http.Request) {
		status, answer := b.receive(w, r)
		recorder.Add(deliveryCounts(status))
		if status >= http.StatusBadRequest && answer != web.ErrBusy.Error() { // the port logs those, and not one by one
			log.Warn("refused a delivery", "event", clip(r.Header.Get("X-GitHub-Delivery")), "status", status, "why", answer)
		}
		web.Text(w, status, answer)
	})
	web.Health(mux, func(ctx context.Context) error {
		if store.Ready(ctx) != nil {
			return errors.New("events cannot be stored in NATS") // this port is public, so the cause is left to the log
		}
		return nil
	})
	return mux, nil
}

// deliveryCounts counts one delivery by its status. It includes every other result as zero, so that
// each counter starts from zero and its first increase is visible.
func deliveryCounts(status int) counts.Counts {
	results := map[string]uint64{}
	for code, result := range map[int]string{
		http.StatusAccepted: "stored", http.StatusOK: "ignored", http.StatusBadRequest: "unreadable",
		http.StatusUnauthorized: "unsigned", http.StatusRequestEntityTooLarge: "too_large", http.StatusServiceUnavailable: "not_stored",
	} {
		results[result] = 0
		if code == status {
			results[result] = 1
		}
	}
	return counts.Counts{Deliveries: results}
}

// receive checks and stores one delivery, and returns the status and text of the answer. GitHub
// shows the text under the webhook's "Recent deliveries".
func (b *bridge) receive(w http.ResponseWriter, r *http.Request) (int, string) {
	const tooLarge = "the body is over 25 MB, which GitHub never sends"
	if r.ContentLength > maxBody {
		return http.StatusRequestEntityTooLarge, tooLarge
	}
	deadline := time.Now().Add(answerWithin)
	ctx, cancel := context.WithDeadline(context.WithoutCancel(r.Context()), deadline)
	defer cancel()
	_ = http.NewResponseController(w).SetReadDeadline(deadline) // every real connection supports it

	signed := newSignatures(b.secrets)
	data, err := body.Read(ctx, io.TeeReader(http.MaxBytesReader(w, r.Body, maxBody), signed), wholeBody)
	_, overLimit := errors.AsType[*http.MaxBytesError](err)
	switch {
	case overLimit:
		return http.StatusRequestEntityTooLarge, tooLarge
	case errors.Is(err, body.ErrTooManyFields):
		return http.StatusRequestEntityTooLarge, err.Error()
	case errors.Is(err, web.ErrBusy):
		return http.StatusServiceUnavailable, err.Error()
	case err != nil:
		return http.StatusBadRequest, "the body did not arrive whole"
	}
	if !signed.match(r.Header.Get("X-Hub-Signature-256")) {
		return http.StatusUnauthorized, "X-Hub-Signature-256 is missing or wrong: give the webhook the same secret as PRPOD_WEBHOOK_SECRET"
	}

	e, err := Convert(r.Header, data)
	switch {
	case err != nil:
		return http.StatusBadRequest, err.Error()
	case e == nil:
		return http.StatusOK, "the signature is good; prpod has no use for this event"
	}
	_ = web.Hold(ctx, 0) // the body is done with, and the wait for NATS may be long
	if err := b.store.Publish(ctx, *e); err != nil {
		b.log.Error("could not store an event", "event", e.ID(), "error", err)
		return http.StatusServiceUnavailable, "the event could not be stored: redeliver it, or leave it to the next resync"
	}
	b.log.Debug("stored an event", "event", e.ID(), "type", e.Type(), "pr", e.Subject())
	return http.StatusAccepted, "stored"
}

func clip(text string) string { return text[:min(len(text), 100)] }
