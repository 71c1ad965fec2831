package sleep

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"golang.org/x/net/websocket"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/plan"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/report"
	"github.com/prpod/prpod/test/await"
	"github.com/prpod/prpod/test/e2e/browser"
	"github.com/prpod/prpod/test/e2e/rig"
	"github.com/prpod/prpod/test/fakegithub"
	"github.com/prpod/prpod/test/fakekubelet"
)

func TestSleepAndWakeTellGitHubNothing(t *testing.T) {
	r := rig.New(t, withApp)
	r.Configure(rig.App("web", "acme/web", sleepAfter, "feedback: {comment: true, deployment: true, status: true}"))
	in := r.Serve()
	opened := in.Deliver(r.Web.Open())
	awaitAsleep(r, 1)
	r.AwaitDeployments("web-pr-1", opened.SHA, "success")
	if comment := r.AwaitComment(1, "| Ready |").Body; strings.Count(comment, "link wakes it") != 1 {
		t.Errorf("the comment says:\n%s", comment)
	}
	await.True(t, "all feedback to be noted", func() bool { shown := r.Record("web-pr-1").Shown; return shown.Passed && shown.Deployment != 0 })
	written, asleep := len(r.GitHub.Writes()), sleepOf(r, 1)

	listed, _ := r.Prpod(0, "list")
	r.Contains(listed, " asleep ", "asleep for ")
	explained, _ := r.Prpod(0, "explain web 1")
	r.Contains(explained, "asleep", "since "+asleep.Since.Format(time.DateTime), "Open the link, which wakes it")
	r.Contains(r.AwaitStatus(in.Dispatch.URL("/metrics"), http.StatusOK).Body, `prpod_previews{app="web",state="asleep"} 1`, `prpod_asleep_since_timestamp_seconds{app="web",pr="1"} `)

	in.Dispatch.Kill()
	in = r.Serve()
	if result := in.Resync(); result.Changes() > 0 {
		t.Errorf("a resync after a restart says: %s", result.Headline())
	}
	for _, request := range [][]string{
		{"HEAD", "/"}, {"GET", "/favicon.ico"}, {"GET", "/", "Sec-Purpose", "prefetch"}, {"GET", "/", "User-Agent", "Slackbot-LinkExpanding 1.0"},
	} {
		reply, err := rig.Call(t.Context(), request[0], "http://"+in.Router+request[1], "", append(request[2:], "Host", hostOf(1))...)
		if err != nil || reply.Status != http.StatusServiceUnavailable {
			t.Errorf("%v gets %d, %v", request, reply.Status, err)
		}
	}
	if status := rig.Decode[report.LinkStatus](r, r.AwaitStatus("http://"+in.Router+report.LinkStatusPath, http.StatusOK, "Host", hostOf(1)).Body); status.State != preview.Asleep {
		t.Errorf("the status is %+v", status)
	}
	if use := r.Use("web", 1); use.Version != "" || sleepOf(r, 1).Since != asleep.Since {
		t.Fatalf("it has been woken: %+v", use)
	}

	r.GitHub.Break(fakegithub.Answer(503, ""))
	calls := len(r.GitHub.Requests(""))
	r.Must(ask(r, in.Router, 1, opened.SHA, strings.Repeat("a large upload ", 500_000)))
	awaitAsleep(r, 1)
	if more := r.GitHub.Requests("")[calls:]; len(more) > 0 || len(r.GitHub.Writes()) != written {
		t.Errorf("GitHub was called: %v, and has %d more writes", more, len(r.GitHub.Writes())-written)
	}
}

func TestABrokenPushIsReportedAndAWakeStartsTheCommitBeforeIt(t *testing.T) {
	r := rig.New(t, withApp, rig.Configured(sleepAfter))
	in := r.Serve()
	opened := in.Deliver(r.Web.Open())
	awaitAsleep(r, 1)

	broken := in.Deliver(r.PushWith(1, fakekubelet.Crashing))
	r.AwaitComment(1, "| Failed |", "crashing", rig.Short(opened.SHA), rig.Short(broken.SHA))
	awaitAsleep(r, 1)
	listed, _ := r.Prpod(0, "list")
	r.Contains(listed, " asleep ", "crashing with exit code 1")
	written := len(r.GitHub.Writes())
	r.Must(ask(r, in.Router, 1, opened.SHA, ""))
	awaitAsleep(r, 1)
	if more := r.GitHub.Writes()[written:]; len(more) > 0 {
		t.Errorf("the wake wrote %v", more)
	}

	started := r.PodsEver()
	fixed := in.Deliver(r.Web.Push(1))
	r.AwaitComment(1, "| Ready |", rig.Short(fixed.SHA))
	awaitAsleep(r, 1)
	if commits := started(); !slices.Equal(commits, []string{fixed.SHA}) {
		t.Errorf("the push started %v", commits)
	}
}

func TestWaitAndStartWakeAndUseKeepsAwake(t *testing.T) {
	r := rig.New(t, withApp, rig.Configured(sleepAfter))
	for range 4 {
		r.Web.Open()
	}
	in, heads := r.Serve(), r.Web.Heads()
	awaitAsleep(r, 1, 2, 3, 4)

	socket := openSocket(r, in.Router, 1)
	r.Must(ask(r, in.Router, 2, heads[2], ""))
	wakes := []int{sleepOf(r, 1).Generation, sleepOf(r, 2).Generation}
	var trickle sync.WaitGroup
	var done atomic.Bool
	trickle.Go(func() {
		for ticks := time.Tick(3 * time.Second); !done.Load() && t.Context().Err() == nil; <-ticks {
			if err := ask(r, in.Router, 2, heads[2], ""); err != nil {
				t.Error(err)
			}
		}
	})
	t.Cleanup(trickle.Wait)

	out, _ := r.Prpod(0, "wait "+linkOf(in.Router, 3))
	r.Contains(out, "web-pr-3 is ready")
	awaitAsleep(r, 3)
	in.Deliver(r.Web.Say(4, "maintainer", "/preview start"))
	await.True(t, "the command to wake it", func() bool { return sleepOf(r, 4).Generation > 0 })
	awaitAsleep(r, 4)

	// Two others have woken and slept meanwhile, one after the other.
	done.Store(true)
	var echo string
	r.Must(websocket.Message.Send(socket, "still there"))
	r.Must(websocket.Message.Receive(socket, &echo))
	for i, wake := range wakes {
		if sleep := sleepOf(r, i+1); sleep.IsAsleep() || sleep.Generation != wake {
			t.Errorf("PR %d has slept while it was in use: %+v", i+1, sleep)
		}
	}
	r.Must(socket.Close())
	awaitAsleep(r, 1, 2)
}

func TestRequestsAroundTheMomentOfFallingAsleepAllSucceed(t *testing.T) {
	const previews, rounds = 40, 5
	r := rig.New(t, withApp)
	r.Configure(rig.App("web", "acme/web", sleepAfter))
	for range previews {
		r.Web.Open()
	}
	routers, heads := []string{r.Serve().Router, startRouter(r)}, r.Web.Heads()
	app := &config.App{SleepAfter: 5 * time.Second}

	falling := make([]chan struct{}, previews+1)
	for number := range falling {
		falling[number] = make(chan struct{}, 1)
	}
	r.Must(r.Plane.Follow(t.Context(), "configmaps", r.Namespace, cache.ResourceEventHandlerFuncs{UpdateFunc: func(_, object any) {
		if record, _ := preview.DecodeRecord(object.(*corev1.ConfigMap)); record.Sleep.Phase == preview.FallingAsleep && len(falling[record.Pull.Number]) == 0 {
			falling[record.Pull.Number] <- struct{}{}
		}
	}}))
	awaitFalling := func(number int) {
		if len(falling[number]) > 0 {
			<-falling[number] // it is from an earlier round
		}
		if sleepOf(r, number).Phase != preview.Awake {
			return
		}
		select {
		case <-falling[number]:
		case <-time.After(await.Patience):
			t.Errorf("PR %d does not fall asleep", number)
		}
	}

	var visitors sync.WaitGroup
	var woke atomic.Int32
	for number := 1; number <= previews; number++ {
		visitors.Go(func() {
			random, name := rand.New(rand.NewPCG(1, uint64(number))), fmt.Sprint("web-pr-", number)
			time.Sleep(time.Duration(number) * 150 * time.Millisecond) // with the first request, which is not timed, this spreads them out
			for round := range 1 + rounds {
				await.True(t, "it to settle", func() bool {
					sleep := r.Record(name).Sleep
					return sleep.IsAsleep() || !sleep.SettledAt.IsZero()
				})
				record := r.Record(name)
				// Half the rounds go by the clock, and half by the record, since a busy machine is late.
				if round%2 == 1 {
					time.Sleep(time.Until(plan.SleepsAt(app, record, r.Use("web", number))) + time.Duration(random.IntN(100)-50)*time.Millisecond)
				} else if round > 0 {
					awaitFalling(number)
					time.Sleep(time.Duration(random.IntN(20)) * time.Millisecond)
				}
				if err := ask(r, routers[random.IntN(2)], number, heads[number], "a body, which cannot be sent twice"); err != nil {
					t.Error(err)
				}
				if round > 0 && r.Record(name).Sleep.Generation != record.Sleep.Generation {
					woke.Add(1)
				}
			}
		})
	}
	visitors.Wait()
	t.Logf("of %d requests, %d came too late to keep their preview awake, and woke it", previews*rounds, woke.Load())
	if woke.Load() == 0 || woke.Load() == previews*rounds {
		t.Error("the requests should fall on both sides of the moment")
	}
}

func TestAVisitTakesTheSlotOfAnIdlePreviewAndNeverOfOneInUse(t *testing.T) {
	r := rig.New(t, withApp, rig.Configured(sleepAfter, "maxPreviews: 1"))
	b := browser.Open(r)
	in := r.Serve()
	first := in.Deliver(r.Web.Open())
	r.AwaitState("web-pr-1", preview.Ready, "")
	socket := openSocket(r, in.Router, 1)
	in.Deliver(r.Web.Open())
	r.AwaitComment(2, "| Queued | [Open]", "puts it first")
	third := in.Deliver(r.Web.Open())
	r.AwaitState("web-pr-3", preview.Queued, "")
	wake, held := sleepOf(r, 1).Generation, r.PushWith(3, rig.Pending)
	in.Deliver(held)
	await.True(t, "the push to be seen", func() bool { return r.Record("web-pr-3").Pull.HeadSHA != third.SHA })

	b.Do(chromedp.Navigate(linkOf(in.Router, 3)))
	b.Shows("are in use")
	b.Look("in-use")
	if sleep := sleepOf(r, 1); sleep.IsAsleep() || sleep.Generation != wake {
		t.Fatalf("the preview in use has lost its slot: %+v", sleep)
	}

	r.Must(socket.Close())
	b.Shows("is starting")
	if state := r.Record("web-pr-2").State; state != preview.Queued || !sleepOf(r, 1).IsAsleep() {
		t.Errorf("PR 2 is %s, though the visit should go first", state)
	}
	await.True(t, "its Pod", func() bool { return len(r.Pods("web", 3)) == 1 })
	r.Must(r.Kubelet.SetStatus(t.Context(), &r.Pods("web", 3)[0], fakekubelet.Ready()))
	b.Shows(held.SHA)
	r.Must(ask(r, in.Router, 1, first.SHA, ""))
}

func TestASleepersLinkMovesOnToTheAppByItself(t *testing.T) {
	r := rig.New(t, withApp, rig.Configured(sleepAfter))
	b := browser.Open(r)
	in := r.Serve()
	opened := in.Deliver(r.Web.Open())
	awaitAsleep(r, 1)

	r.PodStatus.Store(opened.SHA, rig.Pending)
	b.Do(chromedp.Navigate(linkOf(in.Router, 1) + "/a/deep?link"))
	b.Shows("This preview is waking")
	b.Look("waking")
	await.True(t, "its Pod", func() bool { return len(r.Pods("web", 1)) == 1 })
	pod := &r.Pods("web", 1)[0]
	r.Must(r.Kubelet.SetStatus(t.Context(), pod, fakekubelet.NoImage(pod)))
	b.Shows("This preview is waking", "Its image cannot be pulled")
	r.Must(r.Kubelet.SetStatus(t.Context(), pod, fakekubelet.Ready()))
	b.Shows(opened.SHA)
	if address := browser.Ask(b, chromedp.Evaluate[string]("location.href")); !strings.HasSuffix(address, "/a/deep?link") {
		t.Errorf("it ends at %s", address)
	}

	// A tab that shows a failure goes on asking, and must not wake the preview by that.
	second := r.Web.Open()
	r.PodStatus.Store(second.SHA, fakekubelet.Crashing)
	in.Deliver(second)
	b.Do(chromedp.Navigate(linkOf(in.Router, 2)))
	b.Shows("crashing")
	awaitAsleep(r, 2)
	asleep := sleepOf(r, 2)
	polls := func() int {
		return browser.Ask(b, chromedp.Evaluate[int](`performance.getEntriesByType("resource").length`))
	}
	before := polls()
	await.True(t, "the tab to ask twice more", func() bool { return polls() >= before+2 })
	if sleep := sleepOf(r, 2); sleep.Phase != preview.Sleeping || sleep.Since != asleep.Since {
		t.Errorf("the tab has woken it: %+v", sleep)
	}
}
