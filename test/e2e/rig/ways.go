package rig

import (
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/prpod/prpod/test/fakegithub"
)

// Way is how prpod comes to hear of a change.
type Way struct {
	*Rig
	// Tell returns the last change.
	Tell func(...fakegithub.Change) fakegithub.Change
	// Program does the work.
	Program *Program
}

// BothWays runs a test with webhooks and no resync, and again with the resync function
// alone: no webhook, no NATS and no dispatch.
func BothWays(t *testing.T, setUp func(*Rig), test func(Way)) {
	t.Parallel()
	t.Run("webhooks", func(t *testing.T) {
		in := New(t, setUp).Serve()
		in.GitHub.Echo(func(change fakegithub.Change) { _ = in.GitHub.Deliver(t.Context(), in.Webhook, change) })
		test(Way{in.Rig, in.Deliver, in.Opened})
	})
	t.Run("resync alone", func(t *testing.T) {
		r := New(t, setUp)
		function := r.Launch("resync", "PORT")
		var resyncs sync.WaitGroup
		resyncs.Go(func() {
			for ticks := time.Tick(200 * time.Millisecond); t.Context().Err() == nil; <-ticks {
				_, _ = Call(t.Context(), http.MethodPost, function.URL("/"), "")
			}
		})
		t.Cleanup(resyncs.Wait)
		test(Way{r, func(changes ...fakegithub.Change) fakegithub.Change { return changes[len(changes)-1] }, function})
	})
}

// Command comments, and waits for the reaction.
func (w Way) Command(number int, author, body, reaction string) fakegithub.Change {
	w.Helper()
	change := w.Tell(w.Web.Say(number, author, body))
	w.AwaitReaction(change, reaction)
	return change
}
