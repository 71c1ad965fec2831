package console

import (
	"net/http"
	"strings"
	"testing"

	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/test/e2e/browser"
	"github.com/prpod/prpod/test/fakegithub"
	"github.com/prpod/prpod/test/visitor"
)

func TestRightsAreCheckedForEachPageLogAndAction(t *testing.T) {
	w := newWorld(t)
	w.configure()
	opened := w.Web.Open()
	w.api.Open(by("other", "A secret of the API's"))
	w.serve()
	w.Converged()
	w.addEvent(w.podOf(opened.SHA), "Unhealthy", "Readiness probe failed: the password is hunter2")
	dev, reader, other, stranger := w.person("dev"), w.person("reader"), w.person("other"), visitor.New(t, w.router, domain)
	page, log := w.page("web-pr-1"), w.logOf(dev, "web-pr-1")
	w.want(dev.Get(log), http.StatusOK, "INFO app starts")
	w.awaitPage(dev, page, "hunter2")

	shown := textOf(w.awaitPage(reader, page, "Readiness probe failed", "Logs and actions are for operators"))
	for _, offer := range []string{"/log", "/restart", "/stop", "/reset", "/share", "hunter2"} {
		if strings.Contains(strings.ReplaceAll(shown, "/logout", ""), offer) {
			t.Errorf("a viewer is shown %q", offer)
		}
	}
	requests := [][2]string{{"GET", log}, {"GET", log + "&follow=1"}, {"GET", log + "&download=1"}, {"GET", log + "&q=INFO"}, {"GET", page + "/reset"}}
	for _, verb := range []string{"restart", "stop", "start", "wake", "reset", "share", "revoke"} {
		requests = append(requests, [2]string{"POST", page + "/" + verb + "?after=0&confirmed=1&for=2h"})
	}
	for _, r := range requests {
		w.want(reader.Do(r[0], r[1]), http.StatusForbidden, "for operators")
		w.want(other.Do(r[0], r[1]), http.StatusNotFound)
		w.want(stranger.Do(r[0], r[1]), http.StatusUnauthorized)
		w.want(dev.Do(r[0], r[1], "Sec-Fetch-Site", "same-site", "Sec-Fetch-Dest", "iframe", "Origin", w.link("web-pr-1")), http.StatusForbidden)
	}
	w.want(dev.Do("POST", page+"/approve?after=0"), http.StatusNotFound)
	w.want(dev.Do("POST", page+"/reset?after=0"), http.StatusBadRequest)
	if action := w.Record("web-pr-1").Action; action.Number != 0 {
		t.Errorf("the record has %+v", action)
	}

	// Both apps have their Pods in one namespace.
	w.want(dev.Get(page+"/log?container=app&pod="+w.Pods("api", 1)[0].Name), http.StatusNotFound)
	if list := textOf(dev.Open(w.link("prpod") + "/?app=api")); strings.Contains(list, "secret") || strings.Contains(list, "acme/api") {
		t.Errorf("the list tells of another repository: %s", list)
	}
	if hidden, absent := dev.Open(w.page("api-pr-1")), dev.Open(w.page("nothing-pr-1")); hidden.Status != http.StatusNotFound || hidden.Body != absent.Body {
		t.Errorf("a hidden preview answers %d, and can be told from none", hidden.Status)
	}
	for _, address := range []string{w.link("prpod") + "/", page, log} {
		w.Contains(dev.Get(address).Header.Get("Content-Security-Policy"), "frame-ancestors 'none'")
	}

	b := browser.Open(w)
	b.Visit(page)
	b.SignInToGitHub("reader")
	b.Shows("Logs and actions are for operators", "!Restart", "!Download")
	b.Look("preview-viewer")
	b.Visit(page + "/reset")
	b.Look("viewer-refused")
	b.Visit(w.page("api-pr-1"))
	b.Look("hidden")
}

func TestTheAdminPortHasLogsAndActionsOnlyOnLoopback(t *testing.T) {
	w := newWorld(t)
	w.Web.Open()
	w.serve() // with no login
	w.Converged()
	anyone := visitor.New(t, w.router, domain)
	log := "/previews/web-pr-1/log?container=app&pod=" + w.Pods("web", 1)[0].Name
	w.awaitPage(anyone, w.Dispatch.URL(log), "INFO app starts")
	w.want(anyone.Get(w.Dispatch.URL(log), "Sec-Fetch-Site", "same-site", "Sec-Fetch-Dest", "script"), http.StatusForbidden)
	w.want(anyone.Do("POST", w.Dispatch.URL("/previews/web-pr-1/stop?after=0"), "Sec-Fetch-Site", "same-site"), http.StatusForbidden)
	w.AwaitStatus("http://"+w.router+"/previews/web-pr-1", http.StatusNotFound, "Host", "prpod.localhost")

	// A port-forward to a port that listens on all addresses also arrives on loopback.
	w.Dispatch.Kill()
	w.Begin("serve", "PRPOD_ADMIN_ADDR="+strings.TrimPrefix(w.Dispatch.Address, "127.0.0.1"), "PRPOD_ROUTER_ADDR="+w.router, "PRPOD_WEBHOOK_SECRET=")
	w.Dispatch.AwaitReady()
	w.awaitPage(anyone, w.Dispatch.URL("/previews/web-pr-1"), "only while it listens on loopback", "Objects")
	w.want(anyone.Get(w.Dispatch.URL(log)), http.StatusForbidden)
	w.want(anyone.Do("POST", w.Dispatch.URL("/previews/web-pr-1/stop?after=0")), http.StatusForbidden)
}

func TestAnActionIsObeyedOnceAndWaitsForGitHub(t *testing.T) {
	w := newWorld(t)
	w.configure()
	w.Web.Permit("second", "write")
	w.Web.Open()
	w.serve()
	w.Converged()
	dev, second, page := w.person("dev"), w.person("second"), w.page("web-pr-1")
	generation := w.Record("web-pr-1").Generation

	w.GitHub.Break(fakegithub.Answer(http.StatusServiceUnavailable, ""))
	w.want(dev.Do("POST", page+"/restart?after=0"), http.StatusSeeOther)
	w.want(dev.Do("POST", page+"/restart?after=0"), http.StatusSeeOther)
	w.want(second.Do("POST", page+"/stop?after=1"), http.StatusConflict, "restart that dev asked for has yet to be carried out")
	w.awaitPage(dev, page, "has yet to carry it out")
	w.GitHub.Break(nil)
	w.Resync()
	w.awaitPage(dev, page, "It was carried out")
	w.Converged()

	w.want(dev.Do("POST", page+"/restart?after=0"), http.StatusSeeOther)
	w.want(second.Do("POST", page+"/restart?after=0"), http.StatusConflict, "action has been taken since")
	w.want(second.Do("POST", page+"/start?after=1"), http.StatusConflict, "nothing to start")
	w.WantChanges(w.Resync(), 0, 0, 0)
	if now := w.Record("web-pr-1").Generation; now != generation+1 || strings.Count(w.Opened.Output(), "an action was asked for") != 1 {
		t.Errorf("the generation went from %d to %d", generation, now)
	}

	// The two ways in take turns.
	w.want(second.Do("POST", page+"/stop?after=1"), http.StatusSeeOther)
	w.AwaitState("web-pr-1", preview.Stopped, "in the console")
	w.Deliver(w.Web.Say(1, "dev", "/preview start"))
	w.AwaitState("web-pr-1", preview.Ready, "")
}
