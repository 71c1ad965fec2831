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
	// AckWait is how long a killed dispatch holds its events up. A live one must report
	// progress more often than this.
	AckWait = 10 * time.Second
)

func formatVersion() map[string]string { return map[string]string{"prpod.format": "1"} }

func eventStream() jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name: events.Stream, Subjects: []string{events.SubjectPrefix + ">"}, Metadata: formatVersion(),
		Retention: jetstream.WorkQueuePolicy, MaxAge: 24 * time.Hour, MaxBytes: 128 << 20, Duplicates: time.Hour,
		// A full stream refuses the next event. It never drops one whose sender was told 2xx.
		Discard: jetstream.DiscardNew,
	}
}

func (q *Client) replicaCount() int {
	switch {
	case q.replicas > 0:
		return q.replicas
	case q.conn.ConnectedClusterName() != "":
		return 3
	}
	return 1
}

// stream creates the stream if it is gone. One that exists keeps the limits it has, which
// an operator may have tuned.
func (q *Client) stream(ctx context.Context, config jetstream.StreamConfig) (jetstream.Stream, error) {
	if err := q.connected(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	stream, err := q.js.Stream(ctx, config.Name)
	switch {
	case errors.Is(err, jetstream.ErrStreamNotFound):
		config.Replicas = q.replicaCount()
		if stream, err = q.js.CreateStream(ctx, config); err == nil {
			q.log.Info("made the stream", "stream", config.Name, "replicas", config.Replicas)
		}
	case err == nil && q.replicas > 0 && stream.CachedInfo().Config.Replicas != q.replicas:
		config = stream.CachedInfo().Config
		config.Replicas = q.replicas
		stream, err = q.js.UpdateStream(ctx, config)
	}
	if err != nil {
		return nil, fmt.Errorf("stream %s is not available (%w): check that NATS runs JetStream, with room and enough nodes for it", config.Name, err)
	}
	if cluster := stream.CachedInfo().Cluster; cluster != nil && cluster.Name != "" && cluster.Leader == "" {
		return nil, fmt.Errorf("stream %s has no leader: most of the NATS nodes must be up", config.Name)
	}
	return stream, nil
}

// Consume hands over each stored event until ctx ends. All copies of dispatch share one
// consumer. take must not block.
func (q *Client) Consume(ctx context.Context, take func(jetstream.Msg)) {
	reported := ""
	for pause := time.Duration(0); sleep(ctx, pause); pause = 250 * time.Millisecond {
		if err := q.consume(ctx, take); ctx.Err() == nil && q.conn.IsConnected() && err.Error() != reported {
			reported = err.Error()
			q.log.Warn("cannot read events; prpod keeps trying", "error", err)
		}
	}
}

func (q *Client) consume(ctx context.Context, take func(jetstream.Msg)) error {
	stream, err := q.stream(ctx, eventStream())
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
	// The heartbeat is how a consumer that went with a wiped store is noticed.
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
