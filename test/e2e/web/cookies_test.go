package web

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	corev1 "k8s.io/api/core/v1"

	"github.com/prpod/prpod/pkg/kube"
	"github.com/prpod/prpod/test/await"
	"github.com/prpod/prpod/test/e2e/browser"
	"github.com/prpod/prpod/test/e2e/rig"
)

type statusWriter struct {
	http.ResponseWriter
	status int
}

func (w *statusWriter) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}

func TestABrowserKeepsFilesAndMixesNoCommitsOnItsWayBack(t *testing.T) {
	var scriptsSent atomic.Int32
	r := rig.New(t, func(r *rig.Rig) {
		r.Kubelet.App = func(pod *corev1.Pod) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
				answer := &statusWriter{ResponseWriter: w}
				site(pod.Labels[kube.LabelSHA]).ServeHTTP(answer, request)
				if request.URL.Path == "/app.js" && answer.status == http.StatusOK {
					scriptsSent.Add(1)
				}
			})
		}
	})
	// A browser keeps whole pages only for some minutes, and then builds them again from its cache.
	b := browser.Open(r, chromedp.Flag("disable-back-forward-cache", true))
	old := r.Web.Open().SHA
	in := r.Serve()
	r.AwaitStatus("http://"+in.Router, http.StatusOK, "Host", "web-pr-1.localhost")
	_, port, _ := net.SplitHostPort(in.Router)
	link := "http://web-pr-1.localhost:" + port

	for _, page := range []string{"/first", "/second"} {
		b.Do(chromedp.Navigate(link + page))
		b.Shows(old + " " + old)
	}
	if sent := scriptsSent.Load(); sent != 1 {
		t.Errorf("the app sent the script in full %d times", sent)
	}

	pushed := in.Deliver(r.Web.Push(1)).SHA
	await.True(t, "the link to lead to the new commit", func() bool {
		return r.AwaitStatus("http://"+in.Router, http.StatusOK, "Host", "web-pr-1.localhost").Header.Get("X-Preview-Commit") == pushed
	})
	b.Do(chromedp.Navigate(link + "/third"))
	b.Shows(pushed + " " + pushed)
	browser.Ask(b, chromedp.Evaluate[bool](`setTimeout(() => history.back()) > 0`))
	await.True(t, "the second page", func() bool {
		path, _ := chromedp.Run(b.Tab, chromedp.Evaluate[string](`location.pathname`))
		return path == "/second"
	})
	b.Shows(pushed + " " + pushed)
}

func TestTheChoiceOfAPreviewOutlivesASingleSignOn(t *testing.T) {
	r := rig.New(t, withSites)
	b := browser.Open(r, chromedp.Flag("ignore-certificate-errors", true))
	fallback := httptest.NewServer(site("fallback"))
	defer fallback.Close()
	r.Configure(rig.App("web", "acme/web", "fallback: "+fallback.URL))
	r.Web.Open()
	in := r.Serve("PRPOD_ROUTER_TRUSTED_PROXIES=127.0.0.1/32")
	r.AwaitStatus("http://"+in.Router, http.StatusOK, "Host", "web-pr-1.localhost")

	ingress := httptest.NewTLSServer(&httputil.ReverseProxy{Rewrite: func(p *httputil.ProxyRequest) {
		p.SetURL(&url.URL{Scheme: "http", Host: in.Router})
		p.SetXForwarded()
		p.Out.Host = p.In.Host
	}})
	defer ingress.Close()
	sharedHost := strings.Replace(ingress.URL, "127.0.0.1", "web.localhost", 1)
	signOn := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!doctype html><form method="post" action="%s/signed-in"><button>Sign in</button></form>`, sharedHost)
	}))
	defer signOn.Close()

	b.Do(chromedp.Navigate(sharedHost + "/?preview=1"))
	b.Shows("PR 1")
	b.Do(chromedp.Navigate(signOn.URL), chromedp.Click("//button"))
	b.Shows("!Sign in", "PR 1")
	b.Shows("!fallback")
}
