package sim

import (
	"errors"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/prpod/prpod/internal/event"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/reconcile"
)

const seedWithABundle, seedWithSleepAndABundle, seedWithSleepAndACap = 4, 8, 25

// A pass reads the cluster again after a slow answer from GitHub. Random histories seldom lose
// the record before the first read and its objects before the second, so this one is scripted.
func TestAPassThatWaitedForGitHubDoesNotActOnALostRecord(t *testing.T) {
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

// The PR was opened, closed and reopened. Its record is lost, and rebuilt from a read of the first
// state, while a slow pass of the lost one makes an object from the last.
func TestPRClosedWritesNothingAfterAStaleClose(t *testing.T) {
	w := newWorld(seedWithABundle, "", false)
	w.quiet = true
	w.changePR()
	for _, closed := range []bool{true, false} {
		w.advance(time.Second)
		pull := w.versions[0][0]
		pull.Closed, pull.UpdatedAt, pull.Title = closed, w.now, strconv.Itoa(len(w.versions[0]))
		w.versions[0] = append(w.versions[0], pull)
	}
	history, ref := w.versions[0], w.refs()[0]
	startReading := func(version int, function event.Function) *worker {
		w.versions[0], w.workers = history[:version+1], nil
		w.startWorker(delivery{function: function, Hint: event.Hint{Repository: repository, Number: ref.Number}})
		return w.workers[0]
	}

	runUntil(t, startReading(2, event.Opened), func() bool { return len(w.objects) > 0 })
	late := w.objects
	w.records, w.objects = nil, nil
	w.recordGone(ref)
	w.factsOf(ref).meddled = true
	runUntil(t, startReading(0, event.Opened), func() bool { return len(w.records) > 0 })
	w.objects = late

	writes, closer := w.version, startReading(1, event.Closed)
	finish(closer)
	if w.version != writes || !errors.Is(closer.err, reconcile.ErrLagging) {
		t.Errorf("pr-closed made %d writes, and ended with: %v", w.version-writes, closer.err)
	}
}

// A queued preview has seen its turn come, and is slow to take the last slot. Meanwhile a visit moves a sleeper ahead of it.
func TestAVisitDoesNotTakeASlotThatASlowPassIsTaking(t *testing.T) {
	for off, wantsBroken := range map[safeguard]bool{"": false, entering: true} {
		w := newWorld(seedWithSleepAndACap, off, false)
		w.quiet = true
		pass := func(number int) *worker {
			w.startWorker(delivery{function: event.Opened, Hint: event.Hint{Repository: repository, Number: number}})
			return w.workers[len(w.workers)-1]
		}
		note := func(ref preview.Ref) {
			if _, err := w.NoteUse(t.Context(), &preview.Observed{Ref: ref}, w.now); err != nil {
				t.Fatal(err)
			}
		}
		for at := range 3 {
			w.versions[at] = []preview.Pull{{Repository: repository, RepositoryID: 1, Number: at + 1, HeadSHA: fmt.Sprintf("aaa%037d", at), UpdatedAt: w.now, Title: "0"}}
			pass(at + 1)
			w.drain()
		}
		sleeper, busy, queued := w.refs()[0], w.refs()[1], w.refs()[2]
		w.advance(time.Minute)
		note(busy)
		finish(pass(sleeper.Number))

		slow := pass(queued.Number)
		runUntil(t, slow, func() bool { return w.recordOf(queued).Entering })
		slow.resume() // it reads the queue, and stops before its write
		note(sleeper)
		finish(pass(sleeper.Number))
		finish(slow)
		if w.failsWith("under a cap of") != wantsBroken || !w.recordOf(queued).TakesSlot() {
			t.Errorf("without %q: %v", off, w.broken)
		}
	}
}

// A pass has put the preview to sleep, and is slow to suspend its workloads. Meanwhile the preview
// wakes, and the workloads are deleted and made again, so that they lack the wake's mark.
func TestASlowPassDoesNotSuspendAWorkloadThatWasMadeAfterTheWake(t *testing.T) {
	w := newWorld(seedWithSleepAndABundle, "", false)
	w.quiet = true
	w.versions[0] = []preview.Pull{{Repository: repository, RepositoryID: 1, Number: 1, HeadSHA: fmt.Sprintf("aaa%037d", 0), UpdatedAt: w.now, Title: "0"}}
	ref := w.refs()[0]
	opened, name := delivery{function: event.Opened, Hint: event.Hint{Repository: repository, Number: ref.Number}}, ref.Name()+"-worker"
	w.run(opened)
	w.advance(5 * time.Second)
	w.run(opened)

	w.advance(time.Hour)
	w.startWorker(opened)
	slow := w.workers[0]
	runUntil(t, slow, func() bool { return w.recordOf(ref).Sleep.IsAsleep() })
	w.workers = nil

	if _, err := w.NoteUse(t.Context(), &preview.Observed{Ref: ref}, w.now); err != nil {
		t.Fatal(err)
	}
	w.run(opened)
	w.advance(5 * time.Second)
	w.run(opened)
	w.removeObject(w.findObject(name))
	w.removeObject(w.findObject(ref.Name() + "-db"))
	w.run(opened)

	finish(slow)
	if workload := preview.ReadObject(w.objects[w.findObject(name)]); workload.Suspension.Suspended || w.broken != nil {
		t.Errorf("%s is suspended: %t; %v", name, workload.Suspension.Suspended, w.broken)
	}
}

func finish(k *worker) {
	for running := true; running; {
		_, running = k.resume()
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
