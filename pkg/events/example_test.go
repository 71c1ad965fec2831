package events_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/prpod/prpod/pkg/events"
)

// A CI job tells prpod to look at PR 12 now.
func ExamplePublish() {
	ctx := context.Background()
	url, stop := startNATS(ctx) // in a real program, the address of prpod's NATS
	defer stop()

	conn, err := nats.Connect(url)
	check(err)
	defer conn.Close()
	js, err := jetstream.New(conn)
	check(err)

	check(events.Publish(ctx, js, events.Refresh("acme/web", 12)))

	stream, err := js.Stream(ctx, events.Stream)
	check(err)
	fmt.Println(stream.CachedInfo().State.Msgs, "event is stored")
	// Output: 1 event is stored
}

func ExampleMessage() {
	msg, err := events.Message(events.Refresh("acme/web", 12))
	check(err)
	fmt.Println(msg.Subject, msg.Header.Get("Content-Type"))
	// Output: prpod.events.refresh application/cloudevents+json
}

// startNATS runs a server with the stream that prpod would have made.
func startNATS(ctx context.Context) (url string, stop func()) {
	dir, err := os.MkdirTemp("", "nats")
	check(err)
	s, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: dir, NoSigs: true})
	check(err)
	s.Start()
	s.ReadyForConnections(time.Minute)
	conn, err := nats.Connect(s.ClientURL())
	check(err)
	defer conn.Close()
	js, err := jetstream.New(conn)
	check(err)
	_, err = js.CreateStream(ctx, jetstream.StreamConfig{Name: events.Stream, Subjects: []string{events.SubjectPrefix + ">"}})
	check(err)
	return s.ClientURL(), func() { s.Shutdown(); s.WaitForShutdown(); check(os.RemoveAll(dir)) }
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
