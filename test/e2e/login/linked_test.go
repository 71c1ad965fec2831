package login

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/prpod/prpod/internal/login"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/test/await"
	"github.com/prpod/prpod/test/e2e/rig"
	"github.com/prpod/prpod/test/fakegithub"
)

const dependsOn = "linkedPRs: {dependsOn: true}"

var namesAPI = rig.Container(`ports: [{containerPort: 8080}], args: ['{{ url "api" }}']`)

// withFrontEnd gives a Pod with an address as its argument a front page that calls it, and shows the answer.
func withFrontEnd(r *rig.Rig) {
	r.Kubelet.App = func(pod *corev1.Pod) http.Handler {
		mux := http.NewServeMux()
		mux.Handle("/", app(pod))
		for _, api := range pod.Spec.Containers[0].Args {
			mux.HandleFunc("/front", func(w http.ResponseWriter, _ *http.Request) {
				fmt.Fprintf(w, `<!doctype html><body><script>
fetch("%s/orders", {method: "POST", credentials: "include", headers: {"content-type": "application/json"}})
  .then(answer => answer.text(), () => "the call failed").then(text => document.body.append(text))</script>`, api)
			})
		}
		return mux
	}
}

func dependingOn(number int) func(*fakegithub.PR) {
	return func(pr *fakegithub.PR) { pr.Body = fmt.Sprint("Depends-On: acme/api#", number) }
}

func (w *world) awaitLinked(name string, number int) {
	w.Helper()
	await.True(w, name+" to be ready with its link", func() bool {
		record := w.Record(name)
		return record.State == preview.Ready && record.Linked.NumberOf("api") == number
	})
}

func TestAPageCallsTheLinkedAPIAfterOneSignInWithBothAsleep(t *testing.T) {
	w := newWorld(rig.New(t, withFrontEnd)).overTLS()
	b := w.newBrowser()
	w.api.Permit("dev", "read")
	w.Write("prpod.yaml", w.Configuration(rig.App("web", "acme/web", namesAPI, dependsOn, "sleepAfter: 5s"), rig.App("api", "acme/api", "sleepAfter: 5s"))+w.head())
	w.api.Open()
	w.api.Open()
	w.Web.Open(dependingOn(2))
	w.serve()
	awaitSleep := func() {
		await.True(t, "all to sleep", func() bool {
			return w.Record("web-pr-1").Sleep.Phase == preview.Sleeping && w.Record("api-pr-2").Sleep.Phase == preview.Sleeping && len(w.Pods("web", 0))+len(w.Pods("api", 0)) == 0
		})
	}
	awaitSleep()

	b.Visit(w.link("web-pr-1") + "/front")
	b.SignInToGitHub("dev")
	b.Shows("api-pr-2 shows /orders for dev")
	if w.Use("api", 1).Version != "" || b.run(fetchText, w.link("api-pr-1")) != "failed" {
		t.Error("the page has woken, or can call, the api with its own number")
	}

	// A new link needs no new sign-in.
	asked := len(w.GitHub.Requests("/login/"))
	w.Deliver(w.Web.Edit(1, "edited", dependingOn(1)))
	w.awaitLinked("web-pr-1", 1)
	awaitSleep()
	b.Visit(w.link("web-pr-1") + "/front")
	b.Shows("api-pr-1 shows /orders for dev")
	if b.run(fetchText, w.link("api-pr-2")) != "failed" || len(w.GitHub.Requests("/login/")) != asked {
		t.Error("the page can still call the PR that is no longer linked, or was led through GitHub again")
	}
}

func TestALinkOpensNoMoreThanTheConfigurationNames(t *testing.T) {
	w := newWorld(rig.New(t, withApps))
	w.api.Permit("dev", "read")
	w.Write("prpod.yaml", w.Configuration(
		rig.App("web", "acme/web", namesAPI, dependsOn, "forks: approve"), rig.App("docs", "acme/web", dependsOn), rig.App("api", "acme/api", dependsOn))+w.head())
	w.api.Open(func(pr *fakegithub.PR) { pr.Body = "Depends-On: acme/web#1" })
	w.Web.Open(dependingOn(1))
	w.Web.Open()
	fork := w.Web.Open(dependingOn(1), rig.FromAFork)
	w.Web.Say(fork.Number, "dev", "/preview approve "+fork.SHA)
	w.serve().awaitReady("web-pr-1", "web-pr-2", "web-pr-3", "docs-pr-1", "api-pr-1")
	for _, name := range []string{"web-pr-1", "web-pr-3", "docs-pr-1"} {
		w.awaitLinked(name, 1)
	}
	from := func(page string) []string { return []string{"Origin", w.link(page), "Sec-Fetch-Site", "same-site"} }
	api := w.link("api-pr-1")

	dev := w.signedIn("dev", "web-pr-2", "web-pr-3", "docs-pr-1")
	if dev.Cookie(api, sessionCookie) != "" {
		t.Error("a preview that may not call api has led through its host")
	}
	w.want(dev.Open(w.link("web-pr-1")+"/deep?x=1"), http.StatusOK, "web-pr-1 shows /deep?x=1 for dev")
	w.want(dev.Get(api, from("web-pr-1")...), http.StatusOK, "api-pr-1 shows / for dev")
	for _, page := range []string{"web-pr-2", "web-pr-3", "docs-pr-1", "web"} {
		w.want(dev.Get(api, from(page)...), http.StatusForbidden, "may not use this preview")
	}
	w.want(dev.Get(w.link("web-pr-1"), from("api-pr-1")...), http.StatusForbidden)

	// Someone with no right on api still gets web, and so does the guest of a share link.
	reader, guest := w.signedIn("reader", "web-pr-1"), w.stranger()
	w.want(reader.Get(api, from("web-pr-1")...), http.StatusUnauthorized)
	if answer := guest.Open(w.share("web 1")); answer.Status != http.StatusOK || strings.Contains(fmt.Sprint(answer.Path), "api-pr") {
		t.Errorf("the guest gets %d by way of %q", answer.Status, answer.Path)
	}
	w.want(guest.Get(api, from("web-pr-1")...), http.StatusUnauthorized)

	// Baggage chooses, and grants nothing.
	call := func(headers ...string) []string { return append(headers, "Baggage", "prpod=web-pr-1") }
	w.want(w.stranger().Get(w.link("api"), call()...), http.StatusUnauthorized)
	w.want(w.stranger().Get(w.link("api"), call(login.HeaderToken, w.token("acme/web"))...), http.StatusForbidden)
	w.want(w.stranger().Get(w.link("api"), call(login.HeaderToken, w.token("acme/api"))...), http.StatusOK, "api-pr-1 shows")
}
