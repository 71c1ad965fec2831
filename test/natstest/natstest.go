// Package natstest runs a real NATS server inside a test's process.
package natstest

import (
	"log/slog"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/prpod/prpod/internal/config/env"
	"github.com/prpod/prpod/internal/event/embedded"
	"github.com/prpod/prpod/internal/event/stream"
	"github.com/prpod/prpod/pkg/events"
)

// NATS is a server that has prpod's stream, with prpod's connection to it and one of the test's own.
type NATS struct {
	*stream.Client
	JS     jetstream.JetStream
	Stream jetstream.Stream
}

// Start stops the server when the test ends.
func Start(t testing.TB) *NATS {
	t.Helper()
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	s, log := &env.Settings{DataDir: t.TempDir()}, slog.New(slog.DiscardHandler)
	server, err := embedded.Start(s, log)
	must(err)
	t.Cleanup(server.Stop)

	n := &NATS{}
	n.Client, err = stream.Connect(s, log, nats.InProcessServer(server))
	must(err)
	t.Cleanup(n.Close)
	must(n.Ready(t.Context()))
	conn, err := nats.Connect("", nats.InProcessServer(server))
	must(err)
	t.Cleanup(conn.Close)
	n.JS, err = jetstream.New(conn)
	must(err)
	n.Stream, err = n.JS.Stream(t.Context(), events.Stream)
	must(err)
	return n
}

// Stored counts the events that have not been acknowledged.
func (n *NATS) Stored(t testing.TB) uint64 {
	t.Helper()
	info, err := n.Stream.Info(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return info.State.Msgs
}
