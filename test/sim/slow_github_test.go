package sim

import (
	"testing"
	"time"

	"github.com/prpod/prpod/internal/event"
)

// A pass reads the cluster again after a slow answer from GitHub. Random histories seldom lose
// the record before the first read and its objects before the second, so this one is scripted.
func TestAPassThatWaitedForGitHubDoesNotActOnALostRecord(t *testing.T) {
	const seedWithABundle = 4
	w := newWorld(seedWithABundle, "", false)
	w.quiet = true
	w.changePR()
	ref := w.refs()[0]
	opened := delivery{function: event.Opened, Hint: event.Hint{Repository: repository, Number: ref.Number}}

	// The first pass stops after one object. The second then has more to apply, and no need to
	// write the record, which would fail and so hide the fault.
	w.startWorker(opened)
	runUntil(t, w.workers[0], func() bool { return len(w.objects) > 0 })
	w.workers = nil

	w.startWorker(opened)
	second := w.workers[0]
	runUntil(t, second, func() bool { return second.known[ref] != nil })
	w.records = nil
	w.recordGone(ref)
	w.factsOf(ref).meddled = true
	runUntil(t, second, func() bool { return second.known[ref] == nil })
	w.objects = nil
	w.advance(2 * time.Second)
	runUntil(t, second, func() bool { return len(w.objects) > 0 })

	if owner, record := w.objects[0].GetOwnerReferences()[0].UID, w.recordOf(ref); owner != record.UID() {
		t.Errorf("%s belongs to %q, and the record is %q", w.objects[0].GetName(), owner, record.UID())
	}
	if w.broken != nil {
		t.Error(w.broken)
	}
}

// runUntil gives turns to one worker alone.
func runUntil(t *testing.T, k *worker, done func() bool) {
	t.Helper()
	for running := true; !done(); _, running = k.resume() {
		if !running {
			t.Fatalf("the pass ended too soon: %v", k.err)
		}
	}
}
