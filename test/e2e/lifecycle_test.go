package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/summary"
	"github.com/prpod/prpod/pkg/events"
	"github.com/prpod/prpod/test/await"
	"github.com/prpod/prpod/test/fakegithub"
	"github.com/prpod/prpod/test/fakekubelet"
	"github.com/prpod/prpod/test/proc"
)

func TestLifeOfAPreviewInSeparateProcesses(t *testing.T) {
	r := newRig(t)
	servers := r.startNATS(1)
	in := r.separate()

	opened := in.deliver(r.web.Open())
	r.converged()
	service, err := plane.Services(r.namespace).Get(t.Context(), "web-preview", metav1.GetOptions{})
	if err != nil || service.Spec.ClusterIP != corev1.ClusterIPNone {
		t.Errorf("want a headless Service, got %v, %v", service, err)
	}

	pushed := in.deliver(r.pushWith(1, pending))
	await.True(t, "a second Pod", func() bool { return len(r.pods("web", 1)) == 2 })
	servers.awaitEmpty()
	pods := r.pods("web", 1)
	if len(pods) != 2 || !preview.ReadPod(&pods[0]).Ready || preview.ReadPod(&pods[0]).SHA != opened.SHA {
		t.Fatalf("the old Pod must serve until the new one is ready, got %v", pods)
	}
	r.must(r.kubelet.SetStatus(t.Context(), &pods[1], fakekubelet.Ready()))
	r.awaitServed("web", map[int]string{1: pushed.SHA})
	r.podStatus.Clear()

	in.deliver(r.web.Close(1))
	r.converged()
	r.awaitState("web-pr-1", preview.Closed, "")
	in.deliver(r.web.Reopen(1))
	r.converged()
}

func TestEveryFormOfPublishIsHeard(t *testing.T) {
	r := newRig(t)
	js := r.startNATS(1).jetStream()
	r.separate()

	const plain = `{"repository": "Acme/Web", "number": %d}`
	for _, form := range []struct {
		subject, body string
		header        nats.Header
	}{
		{subject: events.SubjectRefresh, body: plain},
		{subject: "prpod.events.ci", body: `{"specversion":"1.0","id":"1","source":"ci","type":"prpod.refresh","data":` + plain + `}`},
		{subject: "prpod.events.ci", body: plain, header: nats.Header{"ce-specversion": {"1.0"}, "ce-id": {"2"}, "ce-source": {"ci"}, "ce-type": {"prpod.refresh"}}},
		{subject: events.SubjectResync, body: "anything at all, such as %d"},
	} {
		_, err := js.PublishMsg(t.Context(), &nats.Msg{Subject: form.subject, Header: form.header, Data: fmt.Appendf(nil, form.body, r.web.Open().Number)})
		r.must(err)
		r.converged()
	}
	r.web.Close(1)
	r.must(events.Publish(t.Context(), js, events.Refresh("acme/web", 1)))
	r.converged()
}

func TestOneResyncRepairs120PRsAndASecondIsSilent(t *testing.T) {
	r := newRig(t)
	servers := r.startNATS(1)
	in := r.separate()
	for range 120 {
		r.web.Open()
	}
	r.wantChanges(in.resync(), 120, 0, 0)
	r.converged()
	servers.awaitEmpty()

	for number := 1; number <= 40; number++ {
		r.web.Close(number)
		r.web.Push(number + 40)
		r.web.Open()
	}
	r.wantChanges(in.resync(), 40, 40, 40)
	r.converged()
	servers.awaitEmpty()

	// A function that wakes from zero has only NATS for its ETags.
	r.must(in.resyncer.Stop())
	in.resyncer.start()
	writes, quota, reads := r.api.writes.Load(), r.github.QuotaUsed(), len(r.github.Requests("/pulls/"))
	result := in.resync()
	r.wantChanges(result, 0, 0, 0)
	if result.Previews != 120 || result.OpenPRs != 120 {
		t.Errorf("counted %d previews for %d PRs, want 120 of each", result.Previews, result.OpenPRs)
	}
	if writes, quota, reads := r.api.writes.Load()-writes, r.github.QuotaUsed()-quota, len(r.github.Requests("/pulls/"))-reads; writes+int64(quota+reads) != 0 {
		t.Errorf("a quiet resync made %d writes, used %d of the quota and read %d PRs", writes, quota, reads)
	}
}

func TestServeNeedsNoWebhook(t *testing.T) {
	r := newRig(t)
	api := r.github.AddRepository("MyOrg/next.js")
	r.write("pod.yaml", "apiVersion: v1\nkind: Pod\nmetadata: {name: ignored}\nspec:\n  containers:\n  - {name: api, image: \"api:{{ .head_sha }}\"}\n")
	r.configure(app("web", "acme/web"), app("docs", "acme/web"), app("api", "https://github.com/myorg/NEXT.js.git", "podFile: pod.yaml"))
	in := r.serve("PRPOD_WEBHOOK_SECRET=", "PRPOD_RESYNC_INTERVAL=300ms")
	in.bridge.awaitLog("runs on resync alone")

	r.web.Open()
	api.Open()
	r.awaitServed("docs", r.web.Heads())
	r.awaitServed("api", api.Heads())
	r.converged()

	r.web.Close(1)
	api.Push(1)
	r.awaitServed("docs", nil)
	r.awaitServed("api", api.Heads())
	r.converged()
	r.must(in.bridge.Stop())
}

func TestServeTakesOutsidePublishers(t *testing.T) {
	r := newRig(t)
	address := proc.FreeAddress()
	r.serve("PRPOD_NATS_ADDR="+address, "PRPOD_NATS_USER=ci", "PRPOD_NATS_PASSWORD="+natsPassword)
	if _, err := nats.Connect(address); err == nil {
		t.Error("the embedded NATS let a stranger in")
	}
	conn, err := nats.Connect(address, nats.UserInfo("ci", natsPassword))
	r.must(err)
	defer conn.Close()
	r.web.Open()
	r.must(conn.Publish(events.SubjectRefresh, []byte(`{"repository": "acme/web", "number": 1}`)))
	r.converged()
}

func TestOneEventCostsOneRead(t *testing.T) {
	r := newRig(t)
	in := r.serve()
	for _, change := range []func() fakegithub.Change{func() fakegithub.Change { return r.web.Open() }, func() fakegithub.Change { return r.web.Push(1) }} {
		before := r.github.QuotaUsed()
		in.deliver(change())
		r.converged()
		if used := r.github.QuotaUsed() - before; used != 1 {
			t.Errorf("used %d of the quota, want 1", used)
		}
	}
}

func TestDuplicatesAndOrderOnTwoCopies(t *testing.T) {
	r := newRig(t)
	servers := r.startNATS(1)
	in := r.separate()
	in.newDispatch(r.launch("pr-opened", "PORT"))
	webhooks := []string{in.webhook, in.newBridge().url("/webhook")}

	changes := []fakegithub.Change{r.web.Open()}
	for _, label := range []string{"a", "b", "c"} {
		changes = append(changes, r.web.Edit(1, "labeled", func(pr *fakegithub.PR) { pr.Labels = append(pr.Labels, label) }))
	}
	var senders sync.WaitGroup
	for i, change := range slices.Concat(changes, changes) {
		senders.Go(func() {
			if err := r.github.Deliver(t.Context(), webhooks[i%2], change); err != nil {
				t.Error(err)
			}
		})
	}
	senders.Wait()
	r.converged()
	if generation := r.record("web-pr-1").Generation; generation != 1 {
		t.Errorf("%d Pods were made, want 1", generation)
	}

	late := r.web.Push(1)
	r.github.Tick()
	in.deliver(r.web.Push(1), late)
	late = r.web.Open()
	r.github.Tick()
	in.deliver(r.web.Close(2), late)
	servers.awaitEmpty()
	r.converged()
	r.awaitState("web-pr-2", preview.Closed, "")
}

func TestFiltersNeverStandInTheWayOfCleanup(t *testing.T) {
	r := newRig(t)
	r.configure(app("web", "acme/web", "filter: {baseBranches: [main]}"))
	in := r.serve()
	in.deliver(r.web.Open(), r.web.Open(), r.web.Open())
	r.converged()

	rebase := func(pr *fakegithub.PR) { pr.Base = "release" }
	r.web.Close(1)
	r.web.Edit(2, "edited", rebase)
	r.web.Close(2)
	r.web.Edit(3, "edited", func(pr *fakegithub.PR) { pr.ForkDeleted, pr.Closed = true, true })
	r.wantChanges(in.resync(), 0, 0, 3)
	r.converged()

	in.deliver(r.web.Open())
	r.converged()
	in.deliver(r.web.Edit(4, "edited", rebase))
	r.awaitServed("web", nil)
	r.awaitState("web-pr-4", preview.Skipped, "baseBranches")
}

func TestCloseWhileTheCreateIsInFlight(t *testing.T) {
	r := newRig(t)
	servers := r.startNATS(1)
	in := r.separate()

	// pr-opened has its answer, open, on the way while pr-closed does all its work.
	opened, reading, release := r.web.Open(), make(chan struct{}), make(chan struct{})
	stale, err := call(t.Context(), http.MethodGet, r.github.URL+"/repos/acme/web/pulls/1", "")
	r.must(err)
	r.github.Break(func(w http.ResponseWriter, request *http.Request) bool {
		r.github.Break(nil)
		close(reading)
		fakegithub.Hang(release)(w, request)
		return fakegithub.Answer(http.StatusOK, stale.body)(w, request)
	})
	in.deliver(opened)
	<-reading
	r.github.Tick()
	in.deliver(r.web.Close(1))
	r.awaitState("web-pr-1", preview.Closed, "")
	close(release)
	servers.awaitEmpty()
	if record := r.record("web-pr-1"); record.State != preview.Closed || record.Generation != 0 || len(r.pods("web", 1)) > 0 {
		t.Errorf("the slower pass got through: %+v", record)
	}
}

func TestForksGetNoPreview(t *testing.T) {
	r := newRig(t)
	r.web.Open(func(pr *fakegithub.PR) { pr.Fork = true })
	r.web.Open(func(pr *fakegithub.PR) { pr.ForkDeleted = true })
	in := r.serve()
	own := r.web.Open()
	in.deliver(r.web.Push(1), r.web.Push(2), own)
	r.awaitServed("web", map[int]string{3: own.SHA})
	if result := in.resync(); len(result.Skipped) != 2 || !strings.Contains(result.Skipped[0].Why, "fork") || len(r.pods("web", 0)) != 1 {
		t.Errorf("got %+v", result)
	}
}

func TestTextFromAPRStaysText(t *testing.T) {
	r := newRig(t)
	r.configure(app("web", "acme/web", `pod: {metadata: {labels: {branch: "{{ .branch_slug }}", sha: "{{ .head_short_sha_7 }}"}, annotations: {title: "{{ .title }}", branch: "{{ .branch }}"}},
    spec: {containers: [{name: app, image: app, env: [{name: TITLE, value: "{{ .title }}"}]}]}}`))
	in := r.serve()
	const title = "\"quotes\", a\nbreak: {{ .x }} <script>alert(1)</script> @team $(SECRET) \x1b[2J"
	branches := []string{"feat/a_b+c", strings.Repeat("long-", 40), "true", "日本語"}
	for i, branch := range branches {
		in.deliver(r.web.Open(func(pr *fakegithub.PR) {
			pr.Title, pr.Branch, pr.Author, pr.SHA = title, branch, "dependabot[bot]", fmt.Sprintf("6801028%033d", i)
		}))
	}
	r.converged()
	for i, branch := range branches {
		pod := r.pods("web", i+1)[0]
		if pod.Annotations["title"] != title || pod.Annotations["branch"] != branch || pod.Labels["sha"] != "6801028" {
			t.Errorf("got %v and %v", pod.Annotations, pod.Labels)
		}
		if got := pod.Spec.Containers[0].Env[0].Value; got != strings.ReplaceAll(title, "$", "$$") {
			t.Errorf("TITLE is %q", got)
		}
	}
	overview := r.awaitStatus(in.dispatch.url("/"), http.StatusOK).body
	r.contains(overview, "&lt;script&gt;alert(1)")
	listed, _ := r.prpod(0, "list")
	if all := listed + in.opened.Output(); strings.Contains(all, "\x1b") || strings.Contains(overview, "<script>alert") {
		t.Errorf("the title got through as code:\n%s", all)
	}
}

// These are the requests of Knative's PingSource and Broker, `kn event send` and `kn func invoke`.
func TestFunctionsTakeWhatKnativeSends(t *testing.T) {
	r := newRig(t)
	opened, closed, resync := r.launch("pr-opened", "PORT"), r.launch("pr-closed", "PORT"), r.launch("resync", "PORT")
	post := func(to *program, want int, body, eventType, source string, headers ...string) string {
		t.Helper()
		if eventType != "" {
			headers = append(headers, "Ce-Specversion", "1.0", "Ce-Id", "1", "Ce-Type", eventType, "Ce-Source", source)
		}
		if body != "" && !slices.Contains(headers, "Content-Type") {
			headers = append(headers, "Content-Type", "application/json")
		}
		answer, err := call(t.Context(), http.MethodPost, to.url("/"), body, headers...)
		if err != nil || answer.status != want || eventType != "" && want == http.StatusOK && answer.body != "" {
			t.Fatalf("%s got %d %q, %v; want %d, and no body for an event", eventType, answer.status, answer.body, err, want)
		}
		return answer.body
	}
	for i, send := range []func(){
		func() {
			post(resync, 200, "", "dev.knative.sources.ping", "/apis/v1/namespaces/prpod/pingsources/resync")
		},
		func() { post(resync, 200, "{}", "dev.knative.cli.plugin.event.generic", "kn-event/v1.20.0") },
		func() { post(resync, 200, `{"message":"Hello World"}`, "boson.fn", "/boson/fn") },
		func() {
			r.wantChanges(decode[summary.Summary](r, post(resync, 200, `{"message":"Hello World"}`, "", "")), 1, 0, 0)
		},
		func() {
			post(opened, 200, `{"repository":"acme/web","number":5}`, "dev.knative.cli.plugin.event.generic", "kn-event/v1.20.0")
		},
		func() {
			post(opened, 200, `{"specversion":"1.0","id":"1","type":"prpod.refresh","source":"https://api.github.com/repos/acme/web","subject":"6"}`,
				"", "", "Content-Type", "application/cloudevents+json")
		},
	} {
		r.web.Open()
		if send(); len(r.pods("web", i+1)) != 1 {
			t.Errorf("request %d was answered before its Pod was made", i+1)
		}
	}

	const gitHubSource = "dev.knative.source.github.pull_request"
	post(closed, 200, `{"repository":"acme/web","number":1}`, events.TypeClosed, "forged")
	if len(r.pods("web", 1)) != 1 {
		t.Error("pr-closed believed an event")
	}
	post(closed, 200, string(r.github.Payload(r.web.Close(1))), gitHubSource, "https://github.com/acme/web", "Ce-Action", "closed", "Ce-Subject", "1")
	post(opened, 200, string(r.github.Payload(r.web.Close(2))), events.TypePullRequestPrefix+"labeled", "https://api.github.com/repos/acme/web")
	if left := len(r.pods("web", 0)); left != 4 {
		t.Errorf("%d Pods are left, want 4", left)
	}
	r.contains(post(opened, 400, `{"message":"Hello World"}`, "boson.fn", "/boson/fn"), `"repository"`)
	r.contains(post(opened, 400, `{}`, "", ""), "CloudEvent")
}
