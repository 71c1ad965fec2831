package web

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/prpod/prpod/pkg/kube"
	"github.com/prpod/prpod/test/await"
	"github.com/prpod/prpod/test/e2e/rig"
	"github.com/prpod/prpod/test/fakegithub"
	"github.com/prpod/prpod/test/proc"
)

// site is a page with a script, as hard on a proxy as can be: every version has the same
// validators, and asks to be cached for ever.
func site(version string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
		w.Header().Set("ETag", `"same"`)
		name, text := "index.html", `<!doctype html><p id="page">`+version+`</p><p id="script"></p><script src="/app.js"></script>`
		if r.URL.Path == "/app.js" {
			name, text = "app.js", fmt.Sprintf(`document.getElementById("script").textContent = %q`, version)
		}
		http.ServeContent(w, r, name, time.Unix(1, 0), strings.NewReader(text))
	})
}

func withSites(r *rig.Rig) {
	r.Kubelet.App = func(pod *corev1.Pod) http.Handler {
		return site("PR " + pod.Labels[kube.LabelPR] + " at " + pod.Labels[kube.LabelSHA])
	}
}

func TestTheRouterNeedsNothingElseToKeepServing(t *testing.T) {
	r := rig.New(t, withSites)
	servers := r.StartNATS(1)
	in := r.Separate()
	address := proc.FreeAddress()
	router := r.Launch("prpod route", "PRPOD_ADMIN_ADDR", "PRPOD_ROUTER_ADDR="+address, "PRPOD_ROUTER_DIAL=direct")
	opened := in.Deliver(r.Web.Open())
	r.AwaitStatus("http://"+address, http.StatusOK, "Host", "web-pr-1.localhost")

	r.API.Cut()
	servers.Nodes[0].Kill()
	r.GitHub.Break(fakegithub.Answer(503, ""))
	await.True(t, "the watches to be tried again", func() bool { return r.API.Refused.Load() > 8 })
	for range 20 {
		answer, err := rig.Call(t.Context(), http.MethodGet, "http://"+address, "", "Host", "web.localhost", "X-Preview", "1")
		if err != nil || answer.Header.Get("X-Preview-Commit") != opened.SHA {
			t.Fatalf("got %+v, %v", answer, err)
		}
	}
	router.AwaitReady()
}

func TestAnotherSiteCannotUseTheAdminPort(t *testing.T) {
	r := rig.New(t)
	admin := r.Serve().Dispatch
	for _, headers := range [][]string{
		{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"}, {"Origin", "http://web-pr-1.localhost:8081"},
		{"Host", "rebound.example.com", "Sec-Fetch-Site", "same-origin"},
	} {
		if answer, err := rig.Call(t.Context(), http.MethodPost, admin.URL("/resync"), "", headers...); err != nil || answer.Status != http.StatusForbidden {
			t.Errorf("%v gives %d, %v", headers, answer.Status, err)
		}
	}
}
