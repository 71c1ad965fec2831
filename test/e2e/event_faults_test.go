package e2e

import (
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/prpod/prpod/internal/queue"
	"github.com/prpod/prpod/pkg/events"
	"github.com/prpod/prpod/test/await"
	"github.com/prpod/prpod/test/fakegithub"
)

func TestNATSAwayAndBackWithAnEmptyStore(t *testing.T) {
	r := newRig(t)
	servers := r.startNATS(1)
	in := r.separate()
	in.deliver(r.web.Open(), r.web.Open())
	r.converged()

	resyncAlone := func() {
		t.Helper()
		r.wantChanges(in.resync(), 1, 1, 1)
		await.NoError(t, func() error { in.resync(); return r.serves("web", r.web.Heads()) })
	}
	servers.nodes[0].Kill()
	for _, p := range []*program{in.bridge, in.dispatch} {
		r.contains(r.awaitStatus(p.url("/readyz"), http.StatusServiceUnavailable).body, "NATS")
	}
	lost := r.web.Open()
	if err := r.github.Deliver(t.Context(), in.webhook, lost); err == nil || !strings.Contains(err.Error(), "503") {
		t.Errorf("with NATS away: %v", err)
	}
	r.web.Close(1)
	r.web.Push(2)
	resyncAlone()
	redelivered := r.web.Open()

	servers.wipe()
	servers.nodes[0].start()
	in.bridge.awaitReady()
	in.dispatch.awaitReady()
	in.deliver(redelivered)
	r.converged()
	servers.awaitEmpty()

	r.web.Open()
	r.web.Close(2)
	r.web.Push(3)
	resyncAlone()

	r.must(servers.jetStream().DeleteStream(t.Context(), events.Stream))
	in.deliver(r.web.Open())
	r.converged()
}

func TestEventsWaitForAFunctionThatIsDown(t *testing.T) {
	r := newRig(t)
	servers := r.startNATS(1)
	in := r.separate()
	in.opened.Kill()
	opened := r.web.Open()
	in.deliver(opened, opened, opened)
	in.dispatch.awaitLog("try=3")
	if stored := servers.streamInfo().State.Msgs; stored != 1 {
		t.Errorf("the stream holds %d events, want the redelivered one once", stored)
	}
	in.opened.start()
	r.converged()
}

func TestEventsCommand(t *testing.T) {
	r := newRig(t)
	js := r.startNATS(1).jetStream()
	in := r.separate()
	for _, body := range []string{"not JSON \x1b[2J", `{"repository": "acme/web"}`} {
		_, err := js.Publish(t.Context(), events.SubjectRefresh, []byte(body))
		r.must(err)
	}
	throughAdmin := []string{"PRPOD_NATS_URL=", "PRPOD_ADMIN_ADDR=" + in.dispatch.address}
	awaitIDs := func(want ...uint64) {
		t.Helper()
		await.True(t, "the events to be set aside", func() bool {
			out, _ := r.prpod(0, "events -o json", throughAdmin...)
			return slices.EqualFunc(decode[[]queue.Aside](r, out), want, func(a queue.Aside, id uint64) bool { return a.ID == id })
		})
	}
	awaitIDs(1, 2)
	out, _ := r.prpod(0, "events")
	r.contains(out, "the data is not JSON", `give "number"`)

	r.prpod(0, "events retry 1", throughAdmin...)
	awaitIDs(2, 3)
	r.prpod(0, "events drop 2", throughAdmin...)
	awaitIDs(3)
	_, errOut := r.prpod(1, "events drop 2")
	r.contains(errOut, "no event with that id")
	r.prpod(0, "events drop --all")
	awaitIDs()
}

func TestSIGTERMFinishesTheWorkInHand(t *testing.T) {
	r := newRig(t)
	servers := r.startNATS(1)
	in := r.separate()
	reading, release := make(chan struct{}, 1), make(chan struct{})
	r.github.Break(func(w http.ResponseWriter, request *http.Request) bool {
		reading <- struct{}{}
		return fakegithub.Hang(release)(w, request)
	})
	change := r.web.Open()
	r.podStatus.Store(change.SHA, pending)
	in.deliver(change)
	<-reading
	for _, p := range []*program{in.opened, in.dispatch} {
		p.Signal(syscall.SIGTERM)
		await.True(t, "the port to close", func() bool { _, err := call(t.Context(), http.MethodGet, p.url("/healthz"), ""); return err != nil })
	}
	close(release)
	r.must(in.opened.Wait(await.Patience))
	r.must(in.dispatch.Wait(await.Patience))
	if len(r.pods("web", 1)) != 1 {
		t.Error("the pass was not finished")
	}
	servers.awaitEmpty()
	r.must(in.bridge.Stop())
}

// No resync runs. A change whose delivery fails is delivered again, as a person would from
// GitHub's page, so in the end each has had one 2xx, and each must have taken effect.
func TestKillingEveryPartDuring200ChangesLosesNone(t *testing.T) {
	r := newRig(t)
	servers := r.startNATS(3)
	in := r.separate()
	info := servers.streamInfo()
	if info.Config.Replicas != 3 {
		t.Fatalf("the stream has %d replicas", info.Config.Replicas)
	}
	leader := servers.nodes[slices.Index([]string{"nats-0", "nats-1", "nats-2"}, info.Cluster.Leader)]
	victims := []*program{in.bridge, in.dispatch, in.opened, in.closed, in.resyncer, leader, in.dispatch, in.opened, in.bridge}

	var senders sync.WaitGroup
	defer senders.Wait()
	random, opened := rand.New(rand.NewPCG(1, 2)), 0
	for i := range 200 {
		var change fakegithub.Change
		// The newest PRs get the changes, so most PRs' last delivery lies among the kills.
		switch number := opened - random.IntN(min(opened, 3)+1); {
		case number == opened || number == 0:
			change, opened = r.web.Open(), opened+1
		case r.web.Heads()[number] == "":
			change = r.web.Reopen(number)
		case random.IntN(3) == 0:
			change = r.web.Close(number)
		default:
			change = r.web.Push(number)
		}
		r.github.Tick()
		sent := make(chan struct{})
		senders.Go(func() {
			defer close(sent)
			if err := await.Until(t.Context(), await.Patience, func() error { return r.github.Deliver(t.Context(), in.webhook, change) }); err != nil {
				t.Error(err)
			}
		})
		switch victim := victims[min(i/20, len(victims)-1)]; {
		case i%20 == 10 && i/20 < len(victims):
			victim.Kill()
		case i%20 == 15 && victim.Ended():
			victim.start()
		}
		select {
		case <-sent:
		case <-time.After(100 * time.Millisecond):
		}
	}
	senders.Wait()
	r.converged()
	if listings := len(r.github.Requests("/pulls")) - len(r.github.Requests("/pulls/")); listings != 0 {
		t.Errorf("%d resyncs helped", listings)
	}
}
