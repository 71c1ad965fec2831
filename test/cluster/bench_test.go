//go:build cluster

package cluster

import (
	"fmt"
	"slices"
	"testing"
	"time"
)

// BenchmarkWebhookToFirstAnswer opens PRs on the Knative installation, and times each until
// its container answers through the router.
func BenchmarkWebhookToFirstAnswer(b *testing.B) {
	install(b, "deploy")
	// This changes only how soon the function scales to zero, and not how it wakes.
	kubectl(b, `-n prpod patch ksvc pr-opened --type merge -p {"spec":{"template":{"metadata":{"annotations":{"autoscaling.knative.dev/window":"6s"}}}}}`)
	measure := func(name string, count int, before func()) {
		var took []time.Duration
		for range count {
			before()
			opened, start := world.repositories["fast"].Open(titled("v1")), time.Now()
			must(b, world.github.Deliver(b.Context(), bridge, opened))
			for version := ""; version != "v1"; time.Sleep(20 * time.Millisecond) {
				version, _ = get(b.Context(), world.inside, router, host("fast", opened.Number))
				if time.Since(start) > patience {
					b.Fatal("no answer")
				}
			}
			took = append(took, time.Since(start).Round(10*time.Millisecond))
		}
		slices.Sort(took)
		fmt.Printf("%s: median %s, from %s to %s, of %d\n", name, took[count/2], took[0], took[count-1], count)
	}
	measure("from zero", 5, func() { awaitOutput(b, "-n prpod get pods -o name -l serving.knative.dev/service=pr-opened", empty) })
	measure("warm", 15, func() { time.Sleep(time.Second) }) // the last one's follow-ups are then over
}
