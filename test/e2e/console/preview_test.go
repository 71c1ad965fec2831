package console

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	corev1 "k8s.io/api/core/v1"

	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/test/await"
	"github.com/prpod/prpod/test/e2e/browser"
	"github.com/prpod/prpod/test/e2e/rig"
	"github.com/prpod/prpod/test/fakegithub"
	"github.com/prpod/prpod/test/fakekubelet"
	"github.com/prpod/prpod/test/proc"
	"github.com/prpod/prpod/test/visitor"
)

func withApps(r *rig.Rig) {
	r.Kubelet.App = func(pod *corev1.Pod) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "the app at ", pod.Labels["prpod/sha"]) })
	}
}

func TestFromARedRowToTheLineInTheLog(t *testing.T) {
	w := newWorld(t, withApps)
	b := browser.Open(w)
	w.configure("feedback: {comment: true, status: true}", rig.ResourcesKey(rig.ServiceResource))
	first := w.Web.Open(by("dev", "Try a new cache for product pages"))
	w.serve()
	w.AwaitComment(1, "Ready · [Details](<"+w.page("web-pr-1")+">)")
	broken := w.Deliver(w.PushWith(1, fakekubelet.Crashing))
	comment := w.AwaitComment(1, "Failed · [See why]")
	w.addEvent(w.podOf(broken.SHA), "BackOff", "Back-off restarting failed container app")

	b.Visit(regexp.MustCompile(`\[See why\]\(<(.*?)>\)`).FindStringSubmatch(comment.Body)[1])
	b.SignInToGitHub("dev")
	b.Shows(crashLine, "INFO app starts", "![32m", "crashing with exit code 1", "Read the end of the log", "still shows the earlier commit "+first.SHA[:7],
		"Failed "+broken.SHA[:7], "Back-off restarting", "3 times", "Service web-pr-1 ready", "in 30 days")
	b.Look("preview-failed")
	explained, _ := w.Prpod(0, "explain web 1")
	w.Contains(explained, "Read the end of the log", "prpod logs web 1")

	b.Do(chromedp.SendKeys("#search", "database_url"))
	b.Shows("1 line matches", crashLine, "!goroutine")
	b.Look("preview-search")

	// The page follows a fix with no click, and so does its log.
	b.Visit(w.page("web-pr-1"))
	fixed := w.Deliver(w.PushWith(1, rig.Pending))
	b.Shows("On its way "+fixed.SHA[:7], "!"+crashLine)
	b.Look("preview-starting")
	w.Must(w.Kubelet.SetStatus(t.Context(), new(w.podOf(fixed.SHA)), fakekubelet.Ready()))
	b.Shows("Serving "+fixed.SHA[:7], "Live", "starts in "+w.podOf(fixed.SHA).Name, "!Next:")
	b.Look("preview-ready")

	before := w.podOf(fixed.SHA).Name
	w.PodStatus.Delete(fixed.SHA)
	b.Do(chromedp.Focus("#restart button"), chromedp.KeyEvent(kb.Enter))
	b.Shows("dev asked for a restart", "It was carried out", "!"+before)
	b.Click("Stop")
	b.Shows("It was stopped in the console", "asked for a stop", "Nothing of it is running", "!Restart")
	b.Look("preview-stopped")
	w.AwaitComment(1, "Stopped")
	b.Click("Start")
	b.Shows("asked for a start", "Serving "+fixed.SHA[:7])
	w.Contains(w.Opened.Output(), "user=dev action=restart app=web pr=1", "user=dev action=stop", "user=dev action=start", "a restart was asked for in the console")

	b.Click("Make a link")
	b.Shows("shown only this once")
	b.Look("share")
	link, guest := browser.Ask(b, chromedp.Evaluate[string](`document.getElementById("link").value`)), visitor.New(t, w.router, domain)
	w.awaitPage(guest, link, "the app at "+fixed.SHA)
	w.want(w.person("dev").Do("POST", w.page("web-pr-1")+"/revoke?share=earlier"), http.StatusConflict, "newer than the page")
	b.Click("Back to the preview")
	b.Click("Revoke all links")
	b.Shows("Its share links have ended")
	b.Look("revoked")
	await.True(t, "the link to end", func() bool { return guest.Get(w.link("web-pr-1")).Status != http.StatusOK })

	b.Click("Back to the preview")
	b.Click("Reset…")
	b.Shows("cannot be undone")
	b.Look("reset")
	b.Click("Keep the data")
	b.Shows("asked for a start")
	w.Deliver(w.Web.Close(1))
	b.Shows("Reopen the PR", "!Restart", "!Reset")
	b.Look("preview-closed")
	b.Visit(w.page("web-pr-7"))
	b.Shows("reopening that brings the preview back")
	b.Look("preview-absent")
}

func TestThePagesOfPreviewsThatDoNotRun(t *testing.T) {
	w := newWorld(t, withApps)
	b := browser.Open(w)
	const rules = "forks: approve\n  filter: {drafts: false}"
	w.configure(rules)
	w.Web.Open(by("dev", "Add a dark theme"))
	fork := w.Web.Open(rig.FromAFork)
	w.Web.Open(by("dev", "Search as you type"))
	w.PodStatus.Store(w.Web.Open(by("dev", "Pay by invoice")).SHA, fakekubelet.NoImage)
	w.serve()
	w.AwaitState("web-pr-3", preview.Ready, "")
	w.Deliver(w.Web.Edit(3, "converted_to_draft", func(pr *fakegithub.PR) { pr.Draft = true }))

	b.Visit(w.page("web-pr-4"))
	b.SignInToGitHub("dev")
	b.Shows("cannot be pulled", "imagePullSecrets")
	b.Look("preview-no-image")
	b.Visit(w.page("web-pr-2"))
	b.Shows("/preview approve "+fork.SHA, "!Start", "!Restart")
	b.Look("preview-unapproved")
	b.Visit(w.page("web-pr-3"))
	b.Shows("is a draft", "meets the rule")
	b.Look("preview-skipped")
	w.configure(rules, "sleepAfter: 5s")
	b.Visit(w.page("web-pr-1"))
	b.Shows("It fell asleep", "Open the link, which wakes it")
	b.Look("preview-asleep")
	w.configure(rules, "sleepAfter: 30m")
	b.Click("Wake")
	b.Shows("It was carried out", "minutes, unless it is used", "Live")
}

func TestThePagesOfPreviewsThatWaitOrHaveNoLink(t *testing.T) {
	w := newWorld(t)
	b := browser.Open(w)
	w.configure("maxPreviews: 1", "waitForImage: true", "pod: {spec: {containers: [{name: a, image: '"+w.StartRegistry().Host+"/web:{{ .head_sha }}'}]}}")
	w.Web.Open(by("dev", "Add a dark theme"))
	w.Web.Open(by("dev", "Search as you type"))
	w.serve()

	b.Visit(w.page("web-pr-2"))
	b.SignInToGitHub("dev")
	b.Shows("at its maxPreviews of 1", "Wait for its turn", "!Restart")
	b.Look("preview-queued")
	b.Visit(w.page("web-pr-1"))
	b.Shows("has not been pushed yet", "On its way")
	b.Look("preview-waiting")
	w.configure(rig.Container(""))
	b.Shows("has no port to open", "set the app's port", "!Open")
	b.Look("preview-no-port")
	w.configure("ttl: 1s")
	b.Shows("ttl has passed", "Start it here")
	b.Look("preview-expired")
}

// Each part runs by itself, under its own account and the roles that `prpod rbac` prints.
func TestAStacksFailedJobIsShownAndItsDataReset(t *testing.T) {
	s := &rig.Stacks{}
	w := newWorld(t, rig.WithStacks(s, rig.Functions))
	b := browser.Open(w)
	s.Head = w.head()
	s.Shop(`stack: {helm: {path: chart}, images: {shop: "shop:{{ .head_sha }}"}, expose: [{service: web}, {name: api, service: api}]}`)
	w.StartNATS(1)
	w.Set("PRPOD_RENDER_URL=" + w.Launch("render", "PORT").URL("/"))
	w.Installation = w.Separate()
	console := proc.FreeAddress()
	w.Launch("prpod console", "PRPOD_ADMIN_ADDR", "PRPOD_CONSOLE_ADDR="+console).AwaitReady()
	w.Launch("prpod route", "PRPOD_ADMIN_ADDR", "PRPOD_ROUTER_ADDR="+w.router, "PRPOD_CONSOLE_URL=http://"+console).AwaitReady()
	s.AwaitReady(1, w.Deliver(w.Web.Open(by("dev", "Add gift cards"))).SHA)
	w.PodStatus.Store("psql -c nonsense", rig.Failed)
	pushed := w.Deliver(w.Web.PushFiles(1, fakegithub.Files{"chart/values.yaml": "{image: shop, greeting: hi, migration: nonsense}"}))
	w.AwaitState("shop-pr-1", preview.Failed, "a Job has failed")

	b.Visit(w.page("shop-pr-1"))
	b.SignInToGitHub("dev")
	b.Shows("A Job has failed", "Read the Job's log", "migrate starts in", crashLine, "Deployment web ready", "api--shop-pr-1."+domain, "BackoffLimitExceeded")
	b.Look("preview-stack")
	w.awaitPage(visitor.New(t, w.router, domain), w.Dispatch.URL("/previews/shop-pr-1"), "Deployment</span> <b>web", "BackoffLimitExceeded")
	if _, err := s.Target("router").Log(t.Context(), preview.StackNamespace(s.Ref(1)), "any", corev1.PodLogOptions{}); !strings.Contains(fmt.Sprint(err), "is forbidden") {
		t.Errorf("the router asks for a log: %v", err)
	}

	w.PodStatus.Delete("psql -c nonsense")
	namespace := s.StackNamespace(1).UID
	b.Click("Reset…")
	b.Click("Delete the data")
	b.Shows("dev asked for a reset", "It was carried out")
	s.AwaitReady(1, pushed.SHA)
	if s.StackNamespace(1).UID == namespace {
		t.Error("the stack still has its old namespace")
	}
	b.Shows("Serving "+pushed.SHA[:7], "starts in", "!"+crashLine)
}
