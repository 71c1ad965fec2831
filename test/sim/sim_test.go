package sim

import (
	"flag"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prpod/prpod/internal/event"
	"github.com/prpod/prpod/pkg/kube"
)

var (
	histories = flag.Uint64("histories", 1000, "how many histories to run")
	seed      = flag.Uint64("seed", 0, "replay this one history, and print it")
)

// play runs one history: faults first, then quiet.
func play(seed uint64, off safeguard, traced bool) *world {
	w := newWorld(seed, off, traced)
	for range 50 + w.random.IntN(600) {
		w.step()
	}
	w.quiet, w.lagging = true, false
	w.note("the faults stop")
	w.settle()
	if !w.lossy && !w.ties && !w.noNATS {
		// A PR that is filtered out has no record to refute a stale read with, and nor has
		// one whose record was deleted. Those may take a resync.
		w.judgeSettled("with no event lost, and no resync", func(ref kube.Ref) bool {
			history := w.versions[ref.Number-1]
			return w.factsOf(ref).meddled || len(history[len(history)-1].Labels) > 0
		})
	}

	w.run(delivery{function: event.Resync})
	w.run(delivery{function: event.Resync})
	w.judgeSettled("after two resyncs", func(kube.Ref) bool { return false })
	if w.noNATS && w.snapshot().Config.App("db") != nil {
		w.run(delivery{function: event.Resync}) // under Recreate one deletes, one creates, and this one notes "ready"
	}

	before := w.version
	w.run(delivery{function: event.Resync})
	for i, history := range w.versions {
		if len(history) > 0 && !history[len(history)-1].Closed { // a pass over a closed PR renews its closed record
			w.run(delivery{function: event.Opened, Hint: event.Hint{Repository: repository, Number: i + 1}})
		}
	}
	if w.version != before {
		w.fail("a further pass wrote to the cluster")
	}
	return w
}

func (w *world) run(e delivery) {
	w.startWorker(e)
	w.drain()
}

// settle also lets back-offs pass.
func (w *world) settle() {
	w.drain()
	w.now = w.now.Add(6 * time.Minute)
	w.drain()
}

// drain goes on until nothing is left to happen at this moment.
func (w *world) drain() {
	for range 100 {
		before := w.version
		for len(w.workers)+len(w.events) > 0 {
			w.deliver()
			w.stepWorker()
		}
		for at := len(w.pods) - 1; at >= 0; at-- {
			w.runPod(at)
		}
		if w.watch(); w.version == before && len(w.events) == 0 {
			return
		}
	}
	w.fail("it never comes to rest")
}

// search returns the lowest seed up to limit whose history breaks a promise, or zero.
func search(limit uint64, off safeguard) uint64 {
	var next atomic.Uint64
	var mu sync.Mutex
	var failing []uint64
	var group sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		group.Go(func() {
			for seed := next.Add(1); seed <= limit; seed = next.Add(1) {
				if play(seed, off, false).broken != nil {
					next.Store(limit)
					mu.Lock()
					failing = append(failing, seed)
					mu.Unlock()
				}
			}
		})
	}
	if group.Wait(); len(failing) == 0 {
		return 0
	}
	return slices.Min(failing)
}

func TestMain(m *testing.M) {
	debug.SetGCPercent(800) // a history is all short-lived garbage
	m.Run()
}

func TestHistories(t *testing.T) {
	replay := *seed
	if replay == 0 {
		if replay = search(*histories, ""); replay == 0 {
			t.Logf("%d histories kept every promise", *histories)
			return
		}
	}
	w := play(replay, "", true)
	if *seed != 0 {
		fmt.Println(strings.Join(w.trace, "\n"))
	}
	if w.broken != nil {
		t.Errorf("%v\nreplay it: go test ./test/sim -v -run TestHistories -seed %d", w.broken, replay)
	}
}

// In these, a record is written for a PR whose comments the pass had no reason to read, or could not.
func TestHistoriesBeyondTheFirstThousand(t *testing.T) {
	for _, seed := range []uint64{38060, 73450} {
		if broken := play(seed, "", false).broken; broken != nil {
			t.Errorf("seed %d: %v", seed, broken)
		}
	}
}

// The seeds only save a search. A change to the order of reads and writes calls for new ones.
func TestEachSafeguardIsMissedWhenSwitchedOff(t *testing.T) {
	for off, found := range map[safeguard]uint64{
		generations: 3162, pinnedDeletes: 89, closedRecord: 303, noGoingBack: 48, unwantedPodEvents: 126, countingTheQueue: 990, askingPermission: 7,
	} {
		if play(found, off, false).broken == nil {
			found = search(20_000, off)
		}
		if found == 0 || play(found, "", false).broken != nil {
			t.Errorf("no history fails only for lack of %s", off)
			continue
		}
		t.Logf("without %s, seed %d fails: %v", off, found, play(found, off, false).broken)
	}
}

func TestASeedReplaysItsHistory(t *testing.T) {
	for seed := range uint64(20) {
		if first, second := play(seed, "", true), play(seed, "", true); !slices.Equal(first.trace, second.trace) {
			t.Fatalf("seed %d gave two histories", seed)
		}
	}
}
