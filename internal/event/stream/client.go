// Package stream holds everything that prpod keeps in NATS: the event stream, the events set aside,
// and a cache. It recreates each of them whenever it finds it missing.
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
	// Publish waits out an outage shorter than this, because NATS may only be restarting.
	restartTime = 30 * time.Second
)

// Client is a connection to NATS that reconnects for ever.
type Client struct {
	conn     *nats.Conn
	js       jetstream.JetStream
	replicas int
	log      *slog.Logger

	// restartDeadline is when the current outage becomes too long to be a restart.
	restartDeadline atomic.Pointer[time.Time]
	lastError       atomic.Pointer[error]
}

// Connect returns a client, and fails only on settings that cannot work. While NATS is unreachable,
// the client keeps reconnecting in the background and its calls fail.
func Connect(s *env.Settings, log *slog.Logger, extra ...nats.Option) (*Client, error) {
	c := &Client{replicas: int(s.NATSReplicas), log: log}
	c.restartDeadline.Store(new(time.Now().Add(callTimeout)))
	options := append(c.connectionOptions(), credentials(s)...)
	var err error
	c.conn, err = nats.Connect(string(s.NATSURL), append(options, extra...)...)
	if err != nil {
		if _, ok := errors.AsType[*url.Error](err); ok { // its text would quote a password
			return nil, errors.New("PRPOD_NATS_URL is not an address: write one such as nats://nats.example.com:4222")
		}
		return nil, fmt.Errorf("the PRPOD_NATS_ settings cannot be used: %w", err)
	}
	c.js, err = jetstream.New(c.conn)
	return c, err
}

func (c *Client) connectionOptions() []nats.Option {
	connected := func(*nats.Conn) { c.log.Debug("connected to NATS") }
	failed := func(_ *nats.Conn, err error) {
		if before := c.lastError.Swap(&err); before == nil || (*before).Error() != err.Error() {
			c.log.Warn("NATS is in trouble; prpod keeps trying", "error", err)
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
		nats.ReconnectHandler(func(*nats.Conn) { c.log.Info("connected to NATS again") }),
		nats.ErrorHandler(func(conn *nats.Conn, _ *nats.Subscription, err error) { failed(conn, err) }),
		nats.DisconnectErrHandler(func(conn *nats.Conn, err error) {
			c.restartDeadline.Store(new(time.Now().Add(restartTime)))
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

// Close sends what is still buffered, such as acknowledgements, and closes the connection.
func (c *Client) Close() {
	if c.conn.IsConnected() {
		_ = c.conn.FlushTimeout(callTimeout) // an event whose acknowledgement is lost is delivered again
	}
	c.conn.Close()
}

func (c *Client) connected() error {
	if c.conn.IsConnected() {
		return nil
	}
	cause := c.conn.LastError()
	if last := c.lastError.Load(); cause == nil && last != nil {
		cause = *last
	}
	return fmt.Errorf("NATS is not connected (%w): check that it is running, and PRPOD_NATS_URL and its credentials", cmp.Or(cause, nats.ErrNoServers))
}

// Ready returns nil if an event could be stored now.
func (c *Client) Ready(ctx context.Context) error {
	stream, err := c.stream(ctx, eventStream())
	if err != nil {
		return err
	}
	const oneEvent = 2048
	if info := stream.CachedInfo(); info.Config.MaxBytes > 0 && info.State.Bytes+oneEvent > uint64(info.Config.MaxBytes) {
		return fmt.Errorf("stream %s is full: check that dispatch and the functions are running", events.Stream)
	}
	return nil
}

// Keep recreates the stream whenever it is missing, until ctx ends, so that other publishers always
// find it.
func (c *Client) Keep(ctx context.Context) {
	for pause := time.Duration(0); sleep(ctx, pause); {
		if c.Ready(ctx) == nil {
			pause = 5 * time.Second
		} else {
			pause = 250 * time.Millisecond
		}
	}
}

// Publish stores an event, and returns once the stream has it. It retries through a restart or a
// leader election until ctx ends. The event's id keeps a retry from storing the event twice.
func (c *Client) Publish(ctx context.Context, e cloudevent.Event) error {
	for {
		err := c.connected()
		if err != nil && time.Now().After(*c.restartDeadline.Load()) {
			return err
		}
		if err == nil {
			call, cancel := context.WithTimeout(ctx, callTimeout)
			err = events.Publish(call, c.js, e)
			cancel()
		}
		if errors.Is(err, jetstream.ErrNoStreamResponse) {
			err = errors.Join(err, c.Ready(ctx))
		}
		if err == nil || !sleep(ctx, 50*time.Millisecond) {
			return err
		}
	}
}

// sleep waits for d, and returns false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
