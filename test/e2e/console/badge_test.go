package console

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	corev1 "k8s.io/api/core/v1"

	"github.com/prpod/prpod/test/e2e/browser"
	"github.com/prpod/prpod/test/e2e/rig"
	"github.com/prpod/prpod/test/fakekubelet"
)

const badge = `document.querySelector("prpod-badge")?.shadowRoot`

// shop has a strict policy, a <base>, and styles and scripts that would meddle with anything added to its page.
func shop(name string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		w.Header().Set("Content-Security-Policy", "default-src 'self' 'nonce-a'; require-trusted-types-for 'script'")
		fmt.Fprintf(w, `<!doctype html><html lang="en"><title>Shop</title><base href="http://elsewhere.localhost:1/"><meta name="viewport" content="width=device-width">
<style nonce="a">html > :not(head, body), aside, button { display: none; color: red } body { font: 20px serif; margin: 2rem }</style>
<script nonce="a">window.troubles = []; for (const type of ["error", "securitypolicyviolation", "click", "keydown"]) addEventListener(type, e => troubles.push(type))
window.names = Object.keys(window).length + 1</script><main><h1>%s shows %s</h1></main>`, name, r.URL.Path)
	})
}

func withShops(r *rig.Rig) {
	r.Kubelet.App = func(pod *corev1.Pod) http.Handler { return shop("PR " + pod.Labels["prpod/pr"]) }
}

func badgeSays(b *browser.Browser, parts ...string) {
	b.Helper()
	for _, part := range parts {
		b.Holds(fmt.Sprintf(`%s?.firstChild.innerText.includes(%q)`, badge, part))
	}
}

func pressInBadge(b *browser.Browser, selector, keys string) {
	b.Helper()
	b.Holds(fmt.Sprintf(`%s?.querySelector(%q).focus() ?? %[1]s`, badge, selector))
	b.Do(chromedp.KeyEvent(keys))
}

func TestTheBadgeSaysWhichPreviewThisIsAndWhatHasBecomeOfIt(t *testing.T) {
	w := newWorld(t, withShops)
	b := browser.Open(w)
	staging := httptest.NewServer(shop("staging"))
	defer staging.Close()
	w.configure("badge: true", "fallback: "+staging.URL)
	first, second := w.Web.Open(), w.Web.Open()
	w.serve()
	w.Converged()

	b.Visit(w.link("web") + "/cart?x=1&preview=1")
	b.SignInToGitHub("dev")
	b.Shows("PR 1 shows /cart")
	b.Visit(w.link("web") + "/cart?x=1")
	badgeSays(b, "#1", first.SHA[:7])
	b.Holds(`Object.keys(window).length === names && document.body.children.length === 1 && document.querySelector("prpod-badge").offsetHeight > 20`)
	b.Look("badge")

	coming := w.Deliver(w.PushWith(1, rig.Pending))
	badgeSays(b, coming.SHA[:7]+" is on its way")
	pressInBadge(b, ".dismiss", kb.Enter)
	b.Holds("!" + badge)
	b.Do(chromedp.Reload())
	b.Holds(`performance.getEntriesByType("resource").some(r => r.name.includes("/.prpod/status")) && !` + badge)

	// Other news brings it back.
	w.Must(w.Kubelet.SetStatus(t.Context(), new(w.podOf(coming.SHA)), fakekubelet.Crashing(new(w.podOf(coming.SHA)))))
	badgeSays(b, coming.SHA[:7]+" has failed: a container is crashing with exit code 1")
	pressInBadge(b, ".toggle", kb.Enter)
	badgeSays(b, "Read the end of the log")
	b.Holds(fmt.Sprintf(`%s.querySelector("a").href === %q && troubles.length === 0`, badge, w.page("web-pr-1")))
	b.Look("badge-failed")

	pressInBadge(b, "input", "2"+kb.Enter)
	b.Shows("PR 2 shows /cart")
	badgeSays(b, "#2", second.SHA[:7])
	pressInBadge(b, ".toggle", kb.Enter)
	pressInBadge(b, "a:last-child", kb.Enter)
	b.Shows("staging shows /cart")
	b.Holds(`location.search === "?x=1&preview=off" && !` + badge)
}

func TestAWaitingPageLeavesAnotherTabsChoiceAlone(t *testing.T) {
	w := newWorld(t, withShops)
	waiting := browser.Open(w)
	w.configure("publicPaths: [/**]") // so there is no session
	w.Web.Open()
	slow := w.Web.Open()
	w.PodStatus.Store(slow.SHA, rig.Pending)
	w.serve()
	dev := w.person("dev")
	w.awaitPage(dev, w.link("web-pr-1"), "PR 1 shows")
	w.awaitPage(dev, w.link("web-pr-2"), "is starting")
	waiting.Visit(w.link("web") + "/cart?preview=2")
	waiting.Shows("is starting", "by itself")

	tab, closeTab := chromedp.NewContext(waiting.Tab)
	defer closeTab()
	w.Must(chromedp.Do(tab))
	other := &browser.Browser{TB: t, Tab: tab}
	other.Visit(w.link("web") + "/?preview=1")
	other.Shows("PR 1 shows")
	w.Must(w.Kubelet.SetStatus(t.Context(), new(w.podOf(slow.SHA)), fakekubelet.Ready()))
	waiting.Shows("changes which preview your other tabs show", "!by itself")
	waiting.Holds(`performance.getEntriesByType("resource").every(r => r.name.includes("/.prpod/"))`)
	other.Visit(w.link("web") + "/again")
	other.Shows("PR 1 shows /again")

	closeTab()
	waiting.Look("chosen-elsewhere")
	waiting.Click("Go on with this one")
	waiting.Shows("PR 2 shows /cart")

	// A preview that does not exist is not chosen, and so does not become that by coming to exist.
	waiting.Visit(w.link("web") + "/?preview=3")
	waiting.Shows("no such preview", "!by itself")
	slow = w.Web.Open()
	w.PodStatus.Store(slow.SHA, rig.Pending)
	w.Deliver(slow)
	waiting.Click("Go on with this one")
	waiting.Shows("is starting")
	w.Must(w.Kubelet.SetStatus(t.Context(), new(w.podOf(slow.SHA)), fakekubelet.Ready()))
	waiting.Shows("PR 3 shows /")
}
