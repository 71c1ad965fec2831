package events

import (
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/prpod/prpod/internal/event/stream"
	"github.com/prpod/prpod/pkg/events"
	"github.com/prpod/prpod/test/await"
	"github.com/prpod/prpod/test/e2e/rig"
	"github.com/prpod/prpod/test/fakegithub"
)

func TestNATSAwayAndBackWithAnEmptyStore(t *testing.T) {
	r := rig.New(t)
	servers := r.StartNATS(1)
	in := r.Separate()
	in.Deliver(r.Web.Open(), r.Web.Open())
	r.Converged()

	resyncAlone := func() {
		t.Helper()
		r.WantChanges(in.Resync(), 1, 1, 1)
		await.NoError(t, func() error { in.Resync(); return r.Serves("web", r.Web.Heads()) })
	}
	servers.Nodes[0].Kill()
	for _, p := range []*rig.Program{in.Bridge, in.Dispatch} {
		r.Contains(r.AwaitStatus(p.URL("/readyz"), http.StatusServiceUnavailable).Body, "NATS")
	}
	lost := r.Web.Open()
	if err := r.GitHub.Deliver(t.Context(), in.Webhook, lost); err == nil || !strings.Contains(err.Error(), "503") {
		t.Errorf("with NATS away: %v", err)
	}
	r.Web.Close(1)
	r.Web.Push(2)
	resyncAlone()
	redelivered := r.Web.Open()

	servers.Wipe()
	servers.Nodes[0].Start()
	in.Bridge.AwaitReady()
	in.Dispatch.AwaitReady()
	in.Deliver(redelivered)
	r.Converged()
	servers.AwaitEmpty()

	r.Web.Open()
	r.Web.Close(2)
	r.Web.Push(3)
	resyncAlone()

	r.Must(servers.JetStream().DeleteStream(t.Context(), events.Stream))
	in.Deliver(r.Web.Open())
	r.Converged()
}

func TestEventsWaitForAFunctionThatIsDown(t *testing.T) {
	r := rig.New(t)
	servers := r.StartNATS(1)
	in := r.Separate()
	in.Opened.Kill()
	opened := r.Web.Open()
	in.Deliver(opened, opened, opened)
	in.Dispatch.AwaitLog("try=3")
	if stored := servers.StreamInfo().State.Msgs; stored != 1 {
		t.Errorf("the stream holds %d events, want the redelivered one once", stored)
	}
	in.Opened.Start()
	r.Converged()
}

func TestEventsCommand(t *testing.T) {
	r := rig.New(t)
	js := r.StartNATS(1).JetStream()
	in := r.Separate()
	for _, body := range []string{"not JSON \x1b[2J", `{"repository": "acme/web"}`} {
		_, err := js.Publish(t.Context(), events.SubjectRefresh, []byte(body))
		r.Must(err)
	}
	throughAdmin := []string{"PRPOD_NATS_URL=", "PRPOD_ADMIN_ADDR=" + in.Dispatch.Address}
	awaitIDs := func(want ...uint64) {
		t.Helper()
		await.True(t, "the events to be set aside", func() bool {
			out, _ := r.Prpod(0, "events -o json", throughAdmin...)
			return slices.EqualFunc(rig.Decode[[]stream.Aside](r, out), want, func(a stream.Aside, id uint64) bool { return a.ID == id })
		})
	}
	awaitIDs(1, 2)
	out, _ := r.Prpod(0, "events")
	r.Contains(out, "the data is not JSON", `give "number"`)

	r.Prpod(0, "events retry 1", throughAdmin...)
	awaitIDs(2, 3)
	r.Prpod(0, "events drop 2", throughAdmin...)
	awaitIDs(3)
	_, errOut := r.Prpod(1, "events drop 2")
	r.Contains(errOut, "no event with that id")
	r.Prpod(0, "events drop --all")
	awaitIDs()
}

func TestSIGTERMFinishesTheWorkInHand(t *testing.T) {
	r := rig.New(t)
	servers := r.StartNATS(1)
	in := r.Separate()
	reading, release := make(chan struct{}, 1), make(chan struct{})
	r.GitHub.Break(func(w http.ResponseWriter, request *http.Request) bool {
		reading <- struct{}{}
		return fakegithub.Hang(release)(w, request)
	})
	change := r.Web.Open()
	r.PodStatus.Store(change.SHA, rig.Pending)
	in.Deliver(change)
	<-reading
	for _, p := range []*rig.Program{in.Opened, in.Dispatch} {
		p.Signal(syscall.SIGTERM)
		await.True(t, "the port to close", func() bool { _, err := rig.Call(t.Context(), http.MethodGet, p.URL("/healthz"), ""); return err != nil })
	}
	close(release)
	r.Must(in.Opened.Wait(await.Patience))
	r.Must(in.Dispatch.Wait(await.Patience))
	if len(r.Pods("web", 1)) != 1 {
		t.Error("the pass was not finished")
	}
	servers.AwaitEmpty()
	r.Must(in.Bridge.Stop())
}

// No resync runs. A change whose delivery fails is delivered again, as a person would from
// GitHub's page, so in the end each has had one 2xx, and each must have taken effect.
func TestKillingEveryPartDuring200ChangesLosesNone(t *testing.T) {
	r := rig.New(t)
	servers := r.StartNATS(3)
	in := r.Separate()
	info := servers.StreamInfo()
	if info.Config.Replicas != 3 {
		t.Fatalf("the stream has %d replicas", info.Config.Replicas)
	}
	leader := servers.Nodes[slices.Index([]string{"nats-0", "nats-1", "nats-2"}, info.Cluster.Leader)]
	victims := []*rig.Program{in.Bridge, in.Dispatch, in.Opened, in.Closed, in.Resyncer, leader, in.Dispatch, in.Opened, in.Bridge}

	var senders sync.WaitGroup
	defer senders.Wait()
	random, opened := rand.New(rand.NewPCG(1, 2)), 0
	for i := range 200 {
		var change fakegithub.Change
		// The newest PRs get the changes, so most PRs' last delivery lies among the kills.
		switch number := opened - random.IntN(min(opened, 3)+1); {
		case number == opened || number == 0:
			change, opened = r.Web.Open(), opened+1
		case r.Web.Heads()[number] == "":
			change = r.Web.Reopen(number)
		case random.IntN(3) == 0:
			change = r.Web.Close(number)
		default:
			change = r.Web.Push(number)
		}
		r.GitHub.Tick()
		sent := make(chan struct{})
		senders.Go(func() {
			defer close(sent)
			if err := await.Until(t.Context(), await.Patience, func() error { return r.GitHub.Deliver(t.Context(), in.Webhook, change) }); err != nil {
				t.Error(err)
			}
		})
		switch victim := victims[min(i/20, len(victims)-1)]; {
		case i%20 == 10 && i/20 < len(victims):
			victim.Kill()
		case i%20 == 15 && victim.Ended():
			victim.Start()
		}
		select {
		case <-sent:
		case <-time.After(100 * time.Millisecond):
		}
	}
	senders.Wait()
	r.Converged()
	if listings := len(r.GitHub.Requests("/pulls")) - len(r.GitHub.Requests("/pulls/")); listings != 0 {
		t.Errorf("%d resyncs helped", listings)
	}
}
