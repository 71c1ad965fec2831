package console

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/test/e2e/browser"
	"github.com/prpod/prpod/test/e2e/rig"
	"github.com/prpod/prpod/test/fakegithub"
	"github.com/prpod/prpod/test/fakekubelet"
)

// runningAgain is the status of a Pod whose container has crashed, and has just been started again.
func runningAgain(pod *corev1.Pod) *corev1.PodStatus {
	status := fakekubelet.Crashing(pod)
	status.ContainerStatuses[0].State = corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
	return status
}

func TestTheRunThatCrashedIsShownWhileTheNextOneRuns(t *testing.T) {
	w := newWorld(t)
	w.configure()
	w.Web.Open()
	w.serve()
	w.Converged()
	_, refused := w.Prpod(1, "logs web 1 --previous")
	w.Contains(refused, "no container of web-pr-1 has been restarted")
	following := w.Begin("logs web 1 --follow")
	following.AwaitOutput("[" + w.Pods("web", 1)[0].Name + "/app] INFO app starts")

	pushed := w.Deliver(w.PushWith(1, runningAgain))
	w.AwaitState("web-pr-1", preview.Failed, "exit code 1")
	dev, prefix := w.person("dev"), "["+w.podOf(pushed.SHA).Name+"/app] "
	w.awaitPage(dev, w.page("web-pr-1"), "The run before the last restart", "Newest run")
	w.want(dev.Get(w.logOf(dev, "web-pr-1")), http.StatusOK, crashLine)

	following.AwaitOutput(prefix + "INFO app starts")
	now, hint := w.Prpod(0, "logs web 1")
	previous, _ := w.Prpod(0, "logs web #1 --previous")
	w.Contains(hint, "--previous prints the run that crashed")
	w.Contains(previous, prefix+crashLine, prefix+"\t/src/db.go")
	if strings.Count(now, "INFO app starts") != 2 || strings.Contains(now, crashLine) || strings.Contains(now, "\x1b") {
		t.Errorf("it printed:\n%q", now)
	}
	w.Deliver(w.Web.Say(1, "dev", "/preview stop"))
	w.AwaitServed("web", nil)
	for args, want := range map[string]string{"web 1": "web-pr-1 is stopped", "web 9": "there is no preview web-pr-9", "wbe 1": "name one of", "web 1 -f -p": "leave out"} {
		_, said := w.Prpod(1, "logs "+args)
		w.Contains(said, want)
	}
}

func TestTheEventsOfAnEvictedPodOutliveIt(t *testing.T) {
	w := newWorld(t)
	w.configure()
	opened := w.Web.Open()
	w.serve()
	w.Converged()
	evicted := w.podOf(opened.SHA)
	w.addEvent(evicted, "Evicted", "The node was low on memory")
	w.Must(w.Kubelet.SetStatus(t.Context(), &evicted, fakekubelet.Evicted()))
	w.AwaitObjects(false, "pods/"+evicted.Name)
	w.Converged()
	w.awaitPage(w.person("dev"), w.page("web-pr-1"), w.podOf(opened.SHA).Name, "The node was low on memory")
}

func TestAFollowedLogGoesOnAfterItsConnectionBreaks(t *testing.T) {
	w := newWorld(t)
	b := browser.Open(w)
	w.configure()
	var lines atomic.Int32
	lines.Store(1000)
	w.prints.Store(w.Web.Open().SHA, func(ctx context.Context, out io.Writer) {
		for n, ticks := int32(0), time.Tick(10*time.Millisecond); ; <-ticks {
			for ; n < lines.Load(); n++ {
				fmt.Fprintf(out, "line %d.\n", n+1)
			}
			if ctx.Err() != nil {
				return
			}
		}
	})
	w.serve()
	w.Converged()
	following := w.Begin("logs web 1 --follow")
	following.AwaitOutput("line 1000.")
	b.Visit(w.page("web-pr-1"))
	b.SignInToGitHub("dev")
	b.Shows("line 1000.")
	lines.Store(1500)
	b.Shows("line 1500.")
	b.Holds(`document.getElementById("lines").scrollTop = 100`)

	restart := w.StopAPIServer()
	lines.Store(1501)
	restart()
	following.AwaitOutput("line 1501.")
	b.Shows("line 1501.", "line 1.")
	b.Holds(`document.getElementById("lines").children.length === 1501 && document.getElementById("lines").scrollTop === 100`)
	if printed := following.Interrupt(); strings.Count(printed, "\n") != 1501 {
		t.Errorf("it printed %d lines", strings.Count(printed, "\n"))
	}
}

func TestMarkupStaysText(t *testing.T) {
	w := newWorld(t)
	b := browser.Open(w)
	w.configure()
	opened := w.Web.Open(func(pr *fakegithub.PR) { pr.Title, pr.Branch = "title "+markup, "branch/"+markup })
	more := make(chan string)
	w.prints.Store(opened.SHA, func(ctx context.Context, out io.Writer) {
		fmt.Fprintln(out, "log", markup, "\x1b]8;;http://localhost\alink\x1b]8;;\a \u202eturned\a")
		select {
		case line := <-more:
			fmt.Fprintln(out, line)
		case <-ctx.Done():
		}
	})
	w.serve()
	w.Converged()
	w.addEvent(w.podOf(opened.SHA), "Failed", "event "+markup)
	const isText = `!document.querySelector("img") && document.title !== "run"`

	b.Visit(w.link("prpod") + "/?q=" + strings.Fields(markup)[0])
	b.SignInToGitHub("dev")
	b.Shows("title "+markup, "1 of 1 preview")
	b.Holds(isText)
	b.Visit(w.page("web-pr-1"))
	b.Shows("title "+markup, "branch/"+markup, "event "+markup, "log "+markup+` link \u202eturned\a`)
	more <- "later " + markup
	b.Shows("later " + markup)
	b.Holds(isText)
	b.Look("preview-markup")
}

func TestAFloodAndAHugeLineHurtNeitherThePageNorTheServer(t *testing.T) {
	w := newWorld(t)
	b := browser.Open(w)
	w.configure()
	huge := "first " + strings.Repeat("é", 1<<20) + " needle"
	w.prints.Store(w.Web.Open().SHA, func(_ context.Context, out io.Writer) { fmt.Fprintf(out, "%s\nthe last line\n", huge) })
	w.prints.Store(w.Web.Open().SHA, func(ctx context.Context, out io.Writer) {
		for ticks := time.Tick(10 * time.Millisecond); ctx.Err() == nil; <-ticks {
			_, _ = io.WriteString(out, strings.Repeat("one line of a flood\n", 500))
		}
	})
	w.serve()
	w.Converged()
	dev := w.person("dev")

	log := w.logOf(dev, "web-pr-1")
	if shown := dev.Get(log).Body; len(shown) > 5000 || !strings.HasSuffix(shown, "rest of this line)\nthe last line\n") {
		t.Errorf("the page gets %d bytes", len(shown))
	}
	if found := dev.Get(log + "&q=NEEDLE").Body; len(found) > 5000 || !strings.HasSuffix(found, "é needle\n") {
		t.Errorf("a search gets %d bytes", len(found))
	}
	download := dev.Get(log + "&download=1")
	if download.Body != huge+"\nthe last line\n" || !strings.HasPrefix(download.Header.Get("Content-Disposition"), "attachment; filename=web-pr-1-") {
		t.Errorf("the download has %d bytes, with %v", len(download.Body), download.Header)
	}
	// The flood never ends, and the answer does.
	if lines := strings.Count(dev.Get(w.logOf(dev, "web-pr-2")+"&follow=1").Body, "\n"); lines != 5000 {
		t.Errorf("one answer has %d lines", lines)
	}

	b.Visit(w.page("web-pr-1"))
	b.SignInToGitHub("dev")
	b.Shows("the last line")
	b.Look("preview-huge-line")
	b.Visit(w.page("web-pr-2"))
	b.Holds(`performance.getEntriesByType("resource").filter(r => r.name.includes("follow")).length >= 2`)
	b.Holds(`document.getElementById("lines").children.length === 2000`)
	b.Click("Stop")
	b.Shows("stopped in the console")
}

func TestTheLogsOfAPreviewsOwnWorkloadsAreItsOwn(t *testing.T) {
	w := newWorld(t, rig.WithSharedControllers)
	job := `{apiVersion: batch/v1, kind: Job, metadata: {name: "{{ .name }}-seed"}, spec: {template: {spec: {restartPolicy: Never, containers: [{name: seed, image: a}]}}}}`
	w.configure(rig.ResourcesKey(job, rig.PodResource))
	w.Web.Open()
	w.Web.Open()
	w.serve()
	w.AwaitState("web-pr-1", preview.Ready, "")
	w.AwaitState("web-pr-2", preview.Ready, "")
	printed, _ := w.Prpod(0, "logs web 1")
	w.Contains(printed, "/seed] INFO seed starts in web-pr-1-seed-", "[web-pr-1-db/db] ", "/app] ")
	dev := w.person("dev")
	shown := textOf(w.awaitPage(dev, w.page("web-pr-1"), "container=seed", "container=db", "finished"))
	w.want(dev.Get(w.logOf(dev, "web-pr-1")), http.StatusOK, "INFO app starts")
	if strings.Contains(printed+shown, "web-pr-2") {
		t.Errorf("another preview is in:\n%s%s", printed, shown)
	}
}
