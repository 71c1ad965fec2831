//go:build cluster

package cluster

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/prpod/prpod/test/e2e/browser"
	"github.com/prpod/prpod/test/fakegithub"
)

// openBrowser starts Chromium behind an ingress with TLS. It can also reach the stand-in for GitHub.
func openBrowser(t *testing.T) *browser.Browser {
	target, _ := url.Parse(router)
	gitHub, _ := url.Parse(world.github.URL)
	ingress := httptest.NewTLSServer(&httputil.ReverseProxy{Transport: newVisitor(t).Transport, ErrorLog: log.New(io.Discard, "", 0), Rewrite: func(p *httputil.ProxyRequest) {
		p.SetURL(target)
		p.Out.Host = p.In.Host
	}})
	t.Cleanup(func() { ingress.CloseClientConnections(); ingress.Close() })
	rules := fmt.Sprintf("MAP *.previews.test %s, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE %s", ingress.Listener.Addr(), gitHub.Hostname())
	return browser.Open(t, chromedp.Flag("ignore-certificate-errors", true), chromedp.Flag("host-resolver-rules", rules))
}

// consoleInABrowser needs an installation with a login.
func consoleInABrowser(t *testing.T) {
	repository := world.repositories["private"]
	repository.MakePrivate()
	repository.Permit("dev", "write")
	repository.Permit("reader", "read")
	opened := repository.Open(titled("works"))
	must(t, world.github.Deliver(t.Context(), bridge, opened))
	linkInComment := func(label string) (link string) {
		eventually(t, func() error {
			for _, comment := range repository.Comments(opened.Number, fakegithub.TokenUser) {
				if found := regexp.MustCompile(label + `\]\(<(.*?)>\)`).FindStringSubmatch(comment.Body); found != nil {
					link = found[1]
					return nil
				}
			}
			return errors.New("the comment lacks " + label)
		})
		return link
	}
	linkInComment(`Ready · \[Details`)
	must(t, world.github.Deliver(t.Context(), bridge, push("private", opened.Number, "broken")))
	page := linkInComment(`Failed · \[See why`)

	b := openBrowser(t)
	b.Visit(page)
	b.SignInToGitHub("dev")
	b.Shows("this commit is broken", "crashing with exit code 1", "still shows the earlier commit", "Back-off restarting failed container")
	b.Look("cluster-failed")
	logAddress := browser.Ask(b, chromedp.Evaluate[string](`document.getElementById("download").href`))
	eventually(t, func() error { // a container that runs again for a moment has printed nothing yet
		out, err := run(nil, "", filepath.Join(world.dir, "prpod"), "logs", "private", fmt.Sprint(opened.Number))
		if err == nil && !strings.Contains(out, "this commit is broken") {
			err = fmt.Errorf("prpod logs printed %q", out)
		}
		return err
	})

	viewer := newVisitor(t).OnGitHub(world.github, "reader")
	if shown := viewer.Open(page).Body; !strings.Contains(shown, "Logs and actions are for operators") || strings.Contains(shown, "data-source") || strings.Contains(shown, "/stop?") {
		t.Errorf("a viewer is shown: %s", shown)
	}
	if read, stop := viewer.Get(logAddress), viewer.Do(http.MethodPost, page+"/stop?after=0"); read.Status != http.StatusForbidden || stop.Status != http.StatusForbidden {
		t.Errorf("a viewer gets %d for the log, and %d for a stop", read.Status, stop.Status)
	}

	pods := podsOf("previews", "private", opened.Number)
	must(t, world.github.Deliver(t.Context(), bridge, push("private", opened.Number, "fixed")))
	b.Shows("fixed ready")
	before := kubectl(t, pods)
	b.Click("Restart")
	b.Shows("asked for a restart", "It was carried out", "fixed ready")
	awaitOutput(t, pods, func(out string) bool { return len(strings.Fields(out)) == 1 && !strings.Contains(before, out) })
	b.Click("Stop")
	b.Shows("stopped in the console")
	awaitOutput(t, pods, empty)
	b.Click("Start")
	b.Shows("asked for a start", "fixed ready")
	b.Click("Open")
	b.Holds(`location.host.startsWith("private-pr-") && document.body.innerText === "fixed"`)
	if logged := kubectl(t, "-n prpod logs deployment/console"); strings.Count(logged, "an action was asked for") != 3 {
		t.Errorf("the console logged:\n%s", logged)
	}
	must(t, world.github.Deliver(t.Context(), bridge, repository.Close(opened.Number)))
}
