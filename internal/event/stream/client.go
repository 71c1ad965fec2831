// Package stream is prpod's use of NATS: the event stream, the events set aside, and a cache.
// It makes each of them again whenever it finds one gone.
package stream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"sync/atomic"
	"time"

	cloudevent "github.com/cloudevents/sdk-go/v2/event"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/prpod/prpod/internal/config/env"
	"github.com/prpod/prpod/pkg/events"
)

const (
	callTimeout = 2 * time.Second
	// A publish waits out an outage that is younger than this, since it may be a restart.
	restartTime = 30 * time.Second
)

// Client is a connection to NATS that never gives up.
type Client struct {
	conn     *nats.Conn
	js       jetstream.JetStream
	replicas int
	log      *slog.Logger

	// hopeUntil is when the current outage stops looking like a restart.
	hopeUntil atomic.Pointer[time.Time]
	lastError atomic.Pointer[error]
}

// Connect fails only on settings that cannot work. While NATS is away it keeps trying in
// the background, and calls fail.
func Connect(s *env.Settings, log *slog.Logger, extra ...nats.Option) (*Client, error) {
	q := &Client{replicas: int(s.NATSReplicas), log: log}
	q.hopeUntil.Store(new(time.Now().Add(callTimeout)))
	options := append(q.connectionOptions(), credentials(s)...)
	var err error
	if q.conn, err = nats.Connect(string(s.NATSURL), append(options, extra...)...); err != nil {
		if _, ok := errors.AsType[*url.Error](err); ok { // its text would quote a password
			return nil, errors.New("PRPOD_NATS_URL is not an address: write one such as nats://nats.example.com:4222")
		}
		return nil, fmt.Errorf("the PRPOD_NATS_ settings cannot be used: %w", err)
	}
	q.js, err = jetstream.New(q.conn)
	return q, err
}

func (q *Client) connectionOptions() []nats.Option {
	connected := func(*nats.Conn) { q.log.Debug("connected to NATS") }
	failed := func(_ *nats.Conn, err error) {
		if before := q.lastError.Swap(&err); before == nil || (*before).Error() != err.Error() {
			q.log.Warn("NATS is in trouble; prpod keeps trying", "error", err)
		}
	}
	return []nats.Option{
		nats.Name("prpod"),
		nats.RetryOnFailedConnect(true), nats.MaxReconnects(-1), nats.IgnoreAuthErrorAbort(),
		nats.ReconnectWait(200 * time.Millisecond), nats.ReconnectJitter(100*time.Millisecond, 100*time.Millisecond),
		nats.Timeout(time.Second), nats.PingInterval(5 * time.Second),
		// With a buffer, a publish that was reported as failed could still happen later.
		nats.ReconnectBufSize(-1),
		nats.ConnectHandler(connected), nats.ReconnectErrHandler(failed),
		nats.ReconnectHandler(func(*nats.Conn) { q.log.Info("connected to NATS again") }),
		nats.ErrorHandler(func(conn *nats.Conn, _ *nats.Subscription, err error) { failed(conn, err) }),
		nats.DisconnectErrHandler(func(conn *nats.Conn, err error) {
			q.hopeUntil.Store(new(time.Now().Add(restartTime)))
			if err != nil {
				failed(conn, err)
			}
		}),
	}
}

func credentials(s *env.Settings) []nats.Option {
	var options []nats.Option
	if s.NATSUser != "" {
		options = append(options, nats.UserInfo(s.NATSUser, string(s.NATSPassword)))
	} else if s.NATSPassword != "" {
		options = append(options, nats.Token(string(s.NATSPassword)))
	}
	if s.NATSCreds != "" {
		options = append(options, nats.UserCredentialBytes([]byte(s.NATSCreds+"\n")))
	}
	if s.NATSCAFile != "" {
		options = append(options, nats.RootCAs(s.NATSCAFile))
	}
	if s.NATSCertFile != "" || s.NATSKeyFile != "" {
		options = append(options, nats.ClientCert(s.NATSCertFile, s.NATSKeyFile))
	}
	return options
}

// Close sends what is still buffered, such as acknowledgements.
func (q *Client) Close() {
	if q.conn.IsConnected() {
		_ = q.conn.FlushTimeout(callTimeout) // what is lost is delivered again
	}
	q.conn.Close()
}

func (q *Client) connected() error {
	if q.conn.IsConnected() {
		return nil
	}
	cause := q.conn.LastError()
	if last := q.lastError.Load(); cause == nil && last != nil {
		cause = *last
	}
	return fmt.Errorf("NATS is not connected (%w): check that it is running, and PRPOD_NATS_URL and its credentials", cmp.Or(cause, nats.ErrNoServers))
}

// Ready reports whether an event could be stored now.
func (q *Client) Ready(ctx context.Context) error {
	stream, err := q.stream(ctx, eventStream())
	if err != nil {
		return err
	}
	const oneEvent = 2048
	if info := stream.CachedInfo(); info.Config.MaxBytes > 0 && info.State.Bytes+oneEvent > uint64(info.Config.MaxBytes) {
		return fmt.Errorf("stream %s is full: check that dispatch and the functions are running", events.Stream)
	}
	return nil
}

// Keep makes the stream again when it is gone, so that other publishers find it there.
func (q *Client) Keep(ctx context.Context) {
	for pause := time.Duration(0); sleep(ctx, pause); {
		if pause = 5 * time.Second; q.Ready(ctx) != nil {
			pause = 250 * time.Millisecond
		}
	}
}

// Publish returns once the stream has the event. Until ctx ends it rides out a restart or
// an election. The event's id keeps a repeated try from being stored twice.
func (q *Client) Publish(ctx context.Context, e cloudevent.Event) error {
	for {
		err := q.connected()
		if err != nil && time.Now().After(*q.hopeUntil.Load()) {
			return err
		}
		if err == nil {
			call, cancel := context.WithTimeout(ctx, callTimeout)
			err = events.Publish(call, q.js, e)
			cancel()
		}
		if errors.Is(err, jetstream.ErrNoStreamResponse) {
			err = errors.Join(err, q.Ready(ctx))
		}
		if err == nil || !sleep(ctx, 50*time.Millisecond) {
			return err
		}
	}
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
