package login

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"github.com/prpod/prpod/test/await"
	"github.com/prpod/prpod/test/e2e/browser"
	"github.com/prpod/prpod/test/e2e/rig"
	"github.com/prpod/prpod/test/fakegithub"
	"github.com/prpod/prpod/test/idp"
)

// tab is Chromium, which reaches the router through an ingress with TLS.
type tab struct{ *browser.Browser }

func (w *world) overTLS() *world {
	ingress := httptest.NewUnstartedServer(&httputil.ReverseProxy{ErrorLog: log.New(io.Discard, "", 0), Rewrite: func(p *httputil.ProxyRequest) {
		p.SetURL(&url.URL{Scheme: "http", Host: w.router})
		p.Out.Host = p.In.Host
	}})
	ingress.Config.ErrorLog = log.New(io.Discard, "", 0)
	ingress.StartTLS()
	w.Cleanup(func() { ingress.CloseClientConnections(); ingress.Close() })
	digest := sha256.Sum256(ingress.Certificate().RawSubjectPublicKeyInfo)
	w.ingressKey = base64.StdEncoding.EncodeToString(digest[:])
	w.port = fmt.Sprint(":", ingress.Listener.Addr().(*net.TCPAddr).Port)
	return w
}

// newBrowser trusts the ingress's key. To ignore the certificate's errors instead would switch the cache off.
func (w *world) newBrowser() tab {
	return tab{browser.Open(w.Rig, chromedp.Flag("ignore-certificate-errors-spki-list", w.ingressKey))}
}

// run gives the page an expression, and returns what it comes to, or "failed".
func (b tab) run(format string, args ...any) (result string) {
	b.Helper()
	browser.Ask(b.Browser, chromedp.Evaluate[bool](fmt.Sprintf(`window.result = ""; (async () => %s)().then(r => result = String(r), () => result = "failed"); true`, fmt.Sprintf(format, args...))))
	await.True(b, "the script to end", func() bool {
		result = browser.Ask(b.Browser, chromedp.Evaluate[string]("window.result"))
		return result != ""
	})
	return result
}

// leaveBy runs a script that takes the browser to another page.
func (b tab) leaveBy(format string, args ...any) {
	b.Helper()
	browser.Ask(b.Browser, chromedp.Evaluate[bool](fmt.Sprintf("setTimeout(() => { %s }) > 0", fmt.Sprintf(format, args...))))
}

func mustCall[P, R any](b tab, command cdp.Command[P, R], params P) R {
	b.Helper()
	result, err := chromedp.Call(b.Tab, command, params)
	b.Must(err)
	return result
}

const (
	fetchText = `(await fetch(%q, {credentials: "include"})).text()`
	useSocket = `new Promise((ok, fail) => { const s = new WebSocket("%s/socket".replace("http", "ws")); s.onmessage = m => ok(m.data); s.onerror = fail })`
	runScript = `new Promise((ok, fail) => document.head.append(Object.assign(document.createElement("script"), {src: "%s/a.js?source=1", onload: () => ok("ran"), onerror: fail})))`
	postForm  = `document.body.appendChild(Object.assign(document.createElement("form"), {method: "post", action: %q})).submit()`
)

func TestAPersonSignsInWithGitHubAndOut(t *testing.T) {
	w := newWorld(rig.New(t, withApps)).overTLS()
	b := w.newBrowser()
	w.configure()
	w.serve().awaitReady("web-pr-1", "web-pr-2", "api-pr-1")
	first, second := w.link("web-pr-1"), w.link("web-pr-2")

	b.Visit(first + "/orders/7?tab=items&q=a%20b")
	b.Click("Cancel")
	b.Shows("GitHub did not sign you in")
	b.Look("login-cancelled")
	b.Click("Try again")
	b.SignInToGitHub("dev")
	b.Shows("web-pr-1 shows /orders/7?tab=items&q=a%20b for dev")
	w.Contains(b.run(useSocket, first), "web-pr-1 greets dev")
	if cookies := b.run(`"[" + document.cookie + "]"`); cookies != "[]" {
		t.Errorf("the page sees %s", cookies)
	}

	asked := len(w.GitHub.Requests("/login/"))
	b.Visit(second + "/#part")
	b.Shows("web-pr-2 shows / for dev")
	if at := b.run("location.href"); at != second+"/#part" || len(w.GitHub.Requests("/login/")) != asked {
		t.Errorf("the second preview led through GitHub, or to %s", at)
	}

	b.Visit(w.link("api-pr-1") + "/docs")
	b.Shows("cannot open this address", "signed in as dev")
	b.Look("login-refused")
	b.Visit(w.link("prpod"))
	b.Click("Your roles")
	b.Shows("acme/web, as an operator", "!acme/api")
	b.Look("login-home")

	b.Visit(first + "/.prpod/logout")
	b.Shows("Sign out?", "here and on web-pr-1.")
	b.Look("login-sign-out")
	b.Click("Sign out")
	b.Shows("You are signed out", "until 8 hours after you signed in")
	b.Look("login-signed-out")
	var left []string
	for _, cookie := range mustCall(b, network.GetCookies, network.GetCookiesParams{URLs: []string{first, second, w.link("prpod")}}).Cookies {
		if cookie.Name == sessionCookie || cookie.Name == consoleCookie {
			left = append(left, cookie.Domain)
		}
	}
	if fmt.Sprint(left) != "[web-pr-2."+domain+"]" {
		t.Errorf("there are sessions on %v", left)
	}

	b.Visit(w.link("api-pr-1") + "/docs")
	b.Click("Use another account")
	b.SignInToGitHub("other")
	b.Shows("api-pr-1 shows /docs for other")
}

func TestAPersonChoosesTheOpenIDProvider(t *testing.T) {
	w := newWorld(rig.New(t, withApps)).overTLS()
	b := w.newBrowser()
	provider := idp.Start(w.link("prpod")+"/login/callback", idp.Accounts{
		"colleague": {Email: "colleague@example.com", Verified: true}, "outsider": {Email: "<b>outsider</b>@agency.example", Verified: true},
	})
	t.Cleanup(provider.Close)
	w.ways = fmt.Sprintf(`{github: true, oidc: {issuer: %q, viewers: ["*@example.com"]}}`, provider.URL)
	w.configure()
	w.serve().awaitReady("web-pr-1", "api-pr-1")
	signIn := func(name string) {
		b.Click("Continue with 127.0.0.1")
		b.Shows("Username")
		b.Do(chromedp.SendKeys("//input[@name='username']", name), chromedp.SendKeys("//input[@name='password']", idp.Password))
		b.Click("Login")
	}

	b.Visit(w.link("web-pr-1") + "/deep?x=1")
	b.Shows("Sign in to open previews", "Continue with GitHub")
	b.Look("login-choice")
	signIn("outsider")
	b.Shows("signed in as <b>outsider</b>@agency.example")
	b.Click("Use another account")
	signIn("colleague")
	b.Shows("web-pr-1 shows /deep?x=1 for colleague@example.com")

	provider.Close()
	b.Visit(w.link("api-pr-1"))
	b.Shows("api-pr-1 shows / for colleague@example.com")

	b.Visit(w.link("prpod") + "/login/callback?state=old")
	b.Click("Sign out")
	b.Shows("You are signed out")
	b.Visit(w.link("prpod") + "/login/callback?state=old")
	b.Shows("did not finish")
	b.Look("login-unfinished")
	w.GitHub.Break(fakegithub.Answer(503, "").On("access_token"))
	b.Click("Try again")
	b.Click("Continue with GitHub")
	b.SignInToGitHub("dev")
	b.Shows("Signing in through GitHub failed")
	b.Look("login-provider-away")
}

func TestOnePreviewsPageCannotUseAnotherOrSignThePersonOut(t *testing.T) {
	w := newWorld(rig.New(t, withApps)).overTLS()
	b := w.newBrowser()
	w.configure()
	w.serve().awaitReady("web-pr-1", "web-pr-2")
	target, hostile, console := w.link("web-pr-1"), w.link("web-pr-2"), w.link("prpod")
	b.Visit(target)
	b.SignInToGitHub("dev")
	b.Shows("web-pr-1 shows")
	// The same scripts work on the preview's own page, and leave its answers in the browser's cache.
	data := target + "/data?set.Access-Control-Allow-Origin=" + hostile
	w.Contains(b.run(fetchText, data)+b.run(useSocket, target)+b.run(runScript, target), "shows /data", "greets dev", "ran")

	b.Visit(hostile)
	b.Shows("web-pr-2 shows")
	for _, script := range []string{
		fmt.Sprintf(`(await fetch(%q, {credentials: "include", cache: "force-cache"})).text()`, data),
		fmt.Sprintf(fetchText, data), fmt.Sprintf(useSocket, target), fmt.Sprintf(runScript, target), fmt.Sprintf(fetchText, console),
		fmt.Sprintf(`(await fetch("%s/data", {credentials: "include", method: "POST", headers: {"content-type": "application/json"}})).text()`, target),
	} {
		if got := b.run("%s", script); got != "failed" {
			t.Errorf("%s gives %s", script, got)
		}
	}
	b.leaveBy(postForm, target+"/delete")
	b.Shows("Another site's page may not use this preview")
	b.Look("login-other-site")

	b.Visit(hostile + "/?" + url.Values{"set.Clear-Site-Data": {`"cookies"`}}.Encode())
	for _, address := range []string{console + "/logout", target + "/.prpod/logout", hostile + "/.prpod/logout", hostile + "/.prpod/logout?ticket=x"} {
		for _, method := range []string{"GET", "POST"} {
			b.run(`fetch(%q, {method: %q, mode: "no-cors", credentials: "include"})`, address, method)
		}
	}
	b.run(`["__Host-prpod-session", "__Host-prpod-console", "prpod-session"].map(name => document.cookie = name + "=x; Path=/; Secure; Domain=%s")`, domain)
	b.leaveBy(postForm, console+"/logout")
	b.Shows("!web-pr-2 shows")

	w.GitHub.Break(fakegithub.Answer(503, "")) // or a lost session would come back unnoticed
	b.Visit(console)
	b.Shows("Signed in as dev")
	b.Visit(hostile)
	b.Shows("web-pr-2 shows / for dev")
	b.leaveBy(`location = %q`, target+"/linked")
	b.Shows("web-pr-1 shows /linked for dev")
}

func TestAStacksPageCallsItsOtherHosts(t *testing.T) {
	s := &rig.Stacks{}
	w := newWorld(rig.New(t, rig.WithStacks(s, rig.Standalone), withApps)).overTLS()
	b := w.newBrowser()
	s.Head = w.head()
	expose := func(names ...string) {
		list := "{service: web}"
		for _, name := range names {
			list += ", {name: " + name + ", service: api}"
		}
		s.Shop(`stack: {helm: {path: chart}, images: {shop: "shop:{{ .head_sha }}"}, expose: [` + list + `]}`)
	}
	expose("api")
	w.Web.Open()
	w.Web.Open()
	w.serve().awaitReady("shop-pr-1", "api--shop-pr-1", "shop-pr-2")
	page, api := w.link("shop-pr-1"), w.link("api--shop-pr-1")

	b.Visit(page + "/cart?item=1")
	b.SignInToGitHub("reader")
	b.Shows("the stack's web shows /cart?item=1 for reader")
	post := `(await fetch("%s/order", {credentials: "include", method: "POST", headers: {"content-type": "application/json"}})).text()`
	w.Contains(b.run(post, api)+b.run(useSocket, api)+b.run(runScript, api), "the stack's api shows /order for reader", "api greets reader", "ran")
	b.Visit(w.link("shop-pr-2"))
	b.Shows("the stack's web shows")
	if got := b.run(post, api); got != "failed" {
		t.Errorf("another PR's page gets %s", got)
	}

	// More hosts than a browser would follow redirects for, added while the session lasts.
	more := strings.Fields("a b c d e f g")
	expose(append(more, "api")...)
	await.True(t, "the router to know the new hosts", func() bool {
		return w.stranger().Get(w.link("g--shop-pr-1")+"/.prpod/status", "X-Prpod-Token", w.token("acme/web")).Status == 200
	})
	guest := w.newBrowser()
	for person, visit := range map[tab]string{b: page + "/", guest: w.share("shop 1")} {
		person.Visit(visit)
		person.Shows("the stack's web shows / for")
		for _, name := range more { // these lead to no Pod before the next rollout, so only the router's answer counts
			cookies := mustCall(person, network.GetCookies, network.GetCookiesParams{URLs: []string{w.link(name + "--shop-pr-1")}}).Cookies
			if len(cookies) != 1 || cookies[0].Name != sessionCookie {
				t.Errorf("the host %s has the cookies %v", name, cookies)
			}
		}
	}

	await.True(t, "the guest's page to reach the api", func() bool { return strings.Contains(guest.run(post, api), "for share:shop-pr-1") })
	w.Prpod(0, "share shop 1 --revoke")
	await.True(t, "the api to refuse the guest", func() bool { return guest.run(post, api) == "failed" })
	guest.Visit(page)
	guest.Shows("This link has expired or been revoked")
	guest.Look("login-revoked")
	guest.Click("Sign in")
	guest.SignInToGitHub("dev")
	guest.Shows("shows / for dev")
	w.Contains(guest.run(post, api), "for dev")
}

func TestAnAppsServiceWorkerDoesNotKeepAPersonFromTheLogin(t *testing.T) {
	t.Parallel()
	for name, answer := range map[string]string{
		"it shows its own page for every address": `new Response("<p>the worker's page", {headers: {"content-type": "text/html"}})`,
		"it swallows the callback":                `e.request.url.includes("/deep") ? fetch(e.request) : new Response("<p>the worker's page", {headers: {"content-type": "text/html"}})`,
		"it passes every request on":              `fetch(e.request)`,
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(rig.New(t, withApps)).overTLS()
			b := w.newBrowser()
			w.configure()
			w.serve().awaitReady("web-pr-1")
			link := w.link("web-pr-1")
			b.Visit(link)
			b.SignInToGitHub("dev")
			b.Shows("web-pr-1 shows")
			worker := "/worker.js?source=" + url.QueryEscape(`addEventListener("fetch", e => e.respondWith(`+answer+`))`)
			w.Contains(b.run(`{ localStorage.draft = "kept"; await navigator.serviceWorker.register(%q); return (await navigator.serviceWorker.ready).scope }`, worker), link)

			mustCall(b, network.DeleteCookies, network.DeleteCookiesParams{Name: sessionCookie, URL: link})
			b.leaveBy(`location = "/deep?x=1"`)
			b.Shows("web-pr-1 shows /deep?x=1 for dev")
			w.Contains(b.run("localStorage.draft"), "kept")
		})
	}
}

func TestThePagesOfALoginThatGoesWrong(t *testing.T) {
	w := newWorld(rig.New(t, withApps)).overTLS()
	b := w.newBrowser()
	w.configure()
	w.serve("PRPOD_GITHUB_CLIENT_ID=").awaitReady("web-pr-1", "web-pr-2")
	first := w.link("web-pr-1")
	for _, page := range []struct{ name, address, text string }{
		{"not-set-up", first, "The login is not set up"},
		{"bad-ticket", first + "/.prpod/callback?ticket=x", "The sign-in did not finish"},
		{"bad-return", w.link("prpod") + "/login?to=x", "does not lead back"},
		{"not-covered", strings.Replace(w.share("web 2"), "web-pr-2", "web-pr-1", 1), "does not cover"},
		{"token-in-address", first + "/?prpod_token=" + w.token("acme/web"), "does not work in an address"},
		{"sign-out-failed", first + "/.prpod/logout?ticket=x", "still signed in"},
	} {
		b.Visit(page.address)
		b.Shows(page.text)
		b.Look("login-" + page.name)
	}
	b.leaveBy(postForm, first+"/orders")
	b.Shows("This address needs a login", "Sign in")
	b.Look("login-needed")
}
