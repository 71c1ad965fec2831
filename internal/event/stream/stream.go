package stream

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/prpod/prpod/pkg/events"
)

const (
	consumerName = "dispatch"
	// AckWait is how long NATS waits before it redelivers the events of a dispatch that was killed.
	// A running dispatch must report progress more often than this.
	AckWait = 10 * time.Second
)

func formatVersion() map[string]string { return map[string]string{"prpod.format": "1"} }

func eventStream() jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name: events.Stream, Subjects: []string{events.SubjectPrefix + ">"}, Metadata: formatVersion(),
		Retention: jetstream.WorkQueuePolicy, MaxAge: 24 * time.Hour, MaxBytes: 128 << 20, Duplicates: time.Hour,
		// A full stream refuses new events, so it never drops an event whose sender got a 2xx.
		Discard: jetstream.DiscardNew,
	}
}

func (c *Client) replicaCount() int {
	switch {
	case c.replicas > 0:
		return c.replicas
	case c.conn.ConnectedClusterName() != "":
		return 3
	}
	return 1
}

// stream returns a stream, and creates it if it is missing. An existing stream keeps its limits,
// which an operator may have tuned.
func (c *Client) stream(ctx context.Context, config jetstream.StreamConfig) (jetstream.Stream, error) {
	if err := c.connected(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	stream, err := c.js.Stream(ctx, config.Name)
	switch {
	case errors.Is(err, jetstream.ErrStreamNotFound):
		config.Replicas = c.replicaCount()
		stream, err = c.js.CreateStream(ctx, config)
		if err == nil {
			c.log.Info("made the stream", "stream", config.Name, "replicas", config.Replicas)
		}
	case err == nil && c.replicas > 0 && stream.CachedInfo().Config.Replicas != c.replicas:
		config = stream.CachedInfo().Config
		config.Replicas = c.replicas
		stream, err = c.js.UpdateStream(ctx, config)
	}
	if err != nil {
		return nil, fmt.Errorf("stream %s is not available (%w): check that NATS runs JetStream, with room and enough nodes for it", config.Name, err)
	}
	if cluster := stream.CachedInfo().Cluster; cluster != nil && cluster.Name != "" && cluster.Leader == "" {
		return nil, fmt.Errorf("stream %s has no leader: most of the NATS nodes must be up", config.Name)
	}
	return stream, nil
}

// Consume calls take for each stored event until ctx ends. All copies of dispatch share one
// consumer. take must not block.
func (c *Client) Consume(ctx context.Context, take func(jetstream.Msg)) {
	reported := ""
	for pause := time.Duration(0); sleep(ctx, pause); pause = 250 * time.Millisecond {
		if err := c.consume(ctx, take); ctx.Err() == nil && c.conn.IsConnected() && err.Error() != reported {
			reported = err.Error()
			c.log.Warn("cannot read events; prpod keeps trying", "error", err)
		}
	}
}

func (c *Client) consume(ctx context.Context, take func(jetstream.Msg)) error {
	stream, err := c.stream(ctx, eventStream())
	if err != nil {
		return err
	}
	call, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	consumer, err := stream.CreateOrUpdateConsumer(call, jetstream.ConsumerConfig{
		Durable: consumerName, AckPolicy: jetstream.AckExplicitPolicy, AckWait: AckWait,
		// Events that wait for a retry count as pending. They must not crowd out new ones.
		MaxAckPending: 50_000,
	})
	if err != nil {
		return err
	}
	// A missed heartbeat reveals that the consumer was lost with a wiped store.
	messages, err := consumer.Messages(jetstream.PullExpiry(10*time.Second), jetstream.PullHeartbeat(2*time.Second))
	if err != nil {
		return err
	}
	defer messages.Stop()
	defer context.AfterFunc(ctx, func() {
		messages.Drain()
		time.AfterFunc(callTimeout, messages.Stop) // a drain never ends while NATS is away
	})()
	for {
		msg, err := messages.Next()
		if err != nil {
			return err
		}
		take(msg)
	}
}
