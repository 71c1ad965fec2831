package login

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/prpod/prpod/internal/login"
	"github.com/prpod/prpod/test/await"
	"github.com/prpod/prpod/test/e2e/rig"
	"github.com/prpod/prpod/test/fakegithub"
	"github.com/prpod/prpod/test/idp"
	"github.com/prpod/prpod/test/visitor"
)

func TestWhoeverMaySeeTheRepositoryMaySeeItsPreviews(t *testing.T) {
	w := newWorld(rig.New(t, withApps))
	open := w.GitHub.AddRepository("acme/open")
	open.Permit("dev", "write")
	open.Permit("reader", "read")
	w.Write("prpod.yaml", w.Configuration(rig.App("web", "acme/web"), rig.App("api", "acme/api"), rig.App("open", "acme/open"))+w.head())
	w.serve().awaitReady("web-pr-1", "api-pr-1")

	quota := w.GitHub.QuotaUsed()
	for name, statuses := range map[string][3]int{"dev": {200, 403, 404}, "reader": {200, 403, 403}, "other": {403, 200, 403}, "nobody": {403, 403, 403}} {
		v := w.person(name)
		for i, label := range []string{"web-pr-1", "api-pr-1", "open-pr-1"} { // the last has no PR
			w.want(v.Open(w.link(label)+"/"), statuses[i])
		}
	}
	if used := w.GitHub.QuotaUsed() - quota; used != 0 {
		t.Errorf("signing in used %d of prpod's quota", used)
	}
	w.want(w.person("dev").Open(w.link("prpod")+"/"), 200, "acme/open, as an operator", "acme/web, as an operator")
	w.want(w.person("reader").Open(w.link("prpod")+"/"), 200, "<ul><li>acme/web, as a viewer</li></ul>")

	for _, target := range []string{"/a/b?c=d&e=%2F+f", "//evil.example/x", "/a%2Fb/../c?x=https://evil.example", "/" + strings.Repeat("long", 1000)} {
		if answer := w.person("reader").Open(w.link("web-pr-1") + target); answer.End() != w.link("web-pr-1")+target || answer.Status != 200 {
			t.Errorf("%.60s leads to %.100s, %d", target, answer.End(), answer.Status)
		}
	}

	// A right that is given later counts once the person has it checked again.
	late := w.person("late")
	w.want(late.Open(w.link("web-pr-1")+"/"), 403, "signed in as late", "Use another account", "Check again")
	w.Web.Permit("late", "read")
	again := strings.Replace(late.Open(w.link("web-pr-1")+"/").End(), "/login?", "/login/github?", 1)
	w.want(late.Open(again), 200, "for late")
}

func TestWithoutASessionNothingTellsWhetherAPreviewExists(t *testing.T) {
	w := start(t)
	random := regexp.MustCompile(`(challenge(=|%3D)|nonce=|Max-Age=)[\w-]+|Date:\[.*?\]|Content-Length:\[\d+\]`)
	outsider := w.person("nobody")
	for what, ask := range map[string]func(link string) visitor.Answer{
		"a program":   func(link string) visitor.Answer { return w.stranger().Get(link + "/") },
		"the status":  func(link string) visitor.Answer { return w.stranger().Get(link + "/.prpod/status") },
		"a browser":   func(link string) visitor.Answer { return w.stranger().Get(link+"/", visitor.Navigation...) },
		"a bad token": func(link string) visitor.Answer { return w.stranger().Get(link+"/", login.HeaderToken, "x") },
		"a bad link":  func(link string) visitor.Answer { return w.stranger().Get(link + "/?prpod_share=x") },
		"a preflight": func(link string) visitor.Answer {
			const allowsAnother = "/?set.Access-Control-Allow-Origin=https://b.example"
			return w.stranger().Do("OPTIONS", link+allowsAnother, "Origin", "https://a.example", "Access-Control-Request-Method", "GET")
		},
		"another repository's job": func(link string) visitor.Answer {
			return w.stranger().Do("POST", link+"/.prpod/token", login.HeaderToken, w.api.IDToken(link, time.Minute))
		},
		"someone with no rights": func(link string) visitor.Answer { return outsider.Open(link + "/") },
	} {
		var first string
		for _, label := range []string{"web-pr-1", "web-pr-9", "xyz-pr-1"} {
			answer := ask(w.link(label))
			text := random.ReplaceAllString(strings.ReplaceAll(fmt.Sprint(answer.Status, answer.Header, answer.Body), label, "LABEL"), "")
			if first == "" {
				first = text
			}
			if text != first || answer.Status == 200 {
				t.Errorf("%s gets for %s:\n%s\nand for one that exists:\n%s", what, label, text, first)
			}
		}
	}
	w.want(w.stranger().Get(w.link("web-pr-1")+"/"), 401, "X-Prpod-Token")
	w.want(w.stranger().Do("POST", w.link("web-pr-1")+"/", visitor.Navigation...), 401, "Sign in")
}

func TestATicketWorksOnceAndOnlyWhereAndWhenItShould(t *testing.T) {
	w := start(t)
	link, host := w.link("web-pr-1"), "web-pr-1."+domain
	// begin returns a browser that has a ticket, and has not handed it in.
	begin := func() (v *visitor.Visitor, callback, ticket string) {
		v = w.person("dev")
		callback = v.OpenUntil(link+"/deep", "/.prpod/callback").End()
		address, err := url.Parse(callback)
		w.Must(err)
		return v, callback, address.Query().Get("ticket")
	}
	refused := func(what string, v *visitor.Visitor, address string) {
		t.Helper()
		if answer := v.Get(address, visitor.Navigation...); answer.Status != 401 || v.Cookie(address, sessionCookie) != "" {
			t.Errorf("%s gets %d, and the session %q", what, answer.Status, v.Cookie(address, sessionCookie))
		}
	}

	v, callback, ticket := begin()
	nonce := v.Cookie(link, nonceCookie)
	refused("a ticket in another browser", w.stranger(), callback)
	elsewhere := w.stranger()
	elsewhere.SetCookie(w.link("web-pr-2"), nonceCookie, nonce)
	refused("a ticket on another host", elsewhere, strings.ReplaceAll(callback, "web-pr-1", "web-pr-2"))

	opened, ok := login.SignIn.Open(login.Keys{key}, host, ticket)
	if !ok || opened.Grant.User != "dev" {
		t.Fatalf("the ticket holds %+v", opened)
	}
	with := func(other string) string { return strings.Replace(callback, ticket, other, 1) }
	refused("an expired ticket", v, with(login.SignIn.Sign(login.Keys{key}, host, login.After(-time.Second), opened)))
	refused("a ticket of another key", v, with(login.SignIn.Sign(login.Keys{key + "x"}, host, login.After(time.Minute), opened)))
	refused("a sign-out ticket", v, with(login.SignOut.Sign(login.Keys{key}, host, login.After(time.Minute), opened)))
	opened.Grant.User = "admin"
	altered := strings.Split(login.SignIn.Sign(login.Keys{key}, host, login.After(time.Minute), opened), ".")
	refused("an altered ticket", v, with(altered[0]+"."+altered[1]+"."+strings.Split(ticket, ".")[2]))
	refused("an unsigned ticket", v, with("eyJhbGciOiJub25lIn0."+altered[1]+"."))
	w.want(w.stranger().Get(link+"/", "Cookie", sessionCookie+"="+ticket), 401)
	w.want(w.stranger().Get(link+"/", login.HeaderToken, ticket), 401)

	w.want(v.Open(callback), 200, "shows /deep for dev")
	if v.Cookie(link, nonceCookie) != "" {
		t.Error("the nonce outlives its ticket")
	}
	copied := w.stranger()
	copied.SetCookie(link, nonceCookie, nonce)
	refused("a replayed ticket, with its nonce", copied, callback)
	w.want(v.Open(callback), 200, "shows /deep for dev") // a second tab, or the Back button

	session := sessionCookie + "=" + v.Cookie(link, sessionCookie)
	w.want(w.stranger().Get(link+"/", "Cookie", session), 200)
	w.want(w.stranger().Get(w.link("web-pr-2")+"/", "Cookie", session), 401)
	w.want(w.stranger().Get(w.link("prpod")+"/", "Cookie", strings.Replace(session, sessionCookie, consoleCookie, 1)), 401)
	w.want(w.stranger().Get(link+"/", login.HeaderToken, v.Cookie(link, sessionCookie)), 401)
	w.want(v.Do("POST", link+"/.prpod/token"), 400)

	// The provider's answer, too, is good only in the browser that asked for it.
	answered := w.person("dev").OpenUntil(link+"/", "/login/callback?").End()
	victim := w.person("reader")
	victim.OpenUntil(link+"/", "/login/oauth/")
	w.want(victim.Open(answered), 400, "did not finish")
}

func TestAKeyIsRotatedWithNoSessionLost(t *testing.T) {
	const newKey = "fedcba9876543210fedcba9876543210"
	w := start(t)
	link := w.link("web-pr-1") + "/"
	before, token, shared := w.signedIn("dev", "web-pr-1"), w.token("acme/web"), w.share("web 1")
	restartWith := func(keys string) {
		w.Must(w.Dispatch.Stop())
		w.Write("keys", keys)
		w.signingKey = newKey
		w.Set("PRPOD_LOGIN_KEY=", "PRPOD_LOGIN_KEY_FILE="+w.File("keys"))
		w.serve().awaitReady("web-pr-1")
	}

	restartWith("\ufeff" + newKey + "\r\n" + key + "\r\n\r\n")
	w.want(before.Get(link), 200)
	w.want(w.stranger().Get(link, login.HeaderToken, token), 200)
	w.want(w.stranger().Open(shared), 200)
	during := w.signedIn("reader", "web-pr-1")

	restartWith(newKey)
	w.want(during.Get(link), 200)
	w.want(before.Get(link), 401)
	w.want(w.stranger().Get(link, login.HeaderToken, token), 401, "key has been replaced")
	w.want(w.stranger().Open(shared), 401)
	w.want(before.Open(link), 200, "for dev")
}

func TestASessionEndsAfterItsDuration(t *testing.T) {
	w := newWorld(rig.New(t, withApps))
	w.ways = "{github: true, duration: 8s}"
	w.configure()
	w.serve().awaitReady("web-pr-1")
	link := w.link("web-pr-1") + "/"
	v := w.signedIn("reader", "web-pr-1")
	copied := sessionCookie + "=" + v.Cookie(link, sessionCookie)
	w.Web.Permit("reader", "none")
	await.True(t, "a copy of the cookie to expire", func() bool { return w.stranger().Get(link, "Cookie", copied).Status == 401 })
	w.want(v.Open(link), 403)
}

func TestSessionsGoOnWhileGitHubIsAway(t *testing.T) {
	w := start(t)
	v := w.signedIn("dev", "web-pr-1")
	late := w.person("dev")
	callback := late.OpenUntil(w.link("web-pr-1")+"/", "/login/callback?").End()
	w.GitHub.Break(fakegithub.Answer(503, fakegithub.ClientSecret))
	calls := len(w.GitHub.Requests(""))
	w.want(v.Open(w.link("web-pr-1")+"/"), 200)
	w.want(v.Open(w.link("web-pr-2")+"/"), 200)
	if made := w.GitHub.Requests("")[calls:]; len(made) > 0 {
		t.Errorf("GitHub was asked %v", made)
	}
	w.want(late.Open(callback), 502, "Signing in through GitHub failed", "Try again")

	// One repository that fails holds up no other.
	w.GitHub.Break(fakegithub.Answer(500, "").On("/repos/acme/api"))
	w.signedIn("dev", "web-pr-1")
	w.want(w.person("other").Open(w.link("api-pr-1")+"/"), 403, "did not answer every question")
}

func TestAChangeOfTheConfigurationHasRightsCheckedAgain(t *testing.T) {
	w := start(t)
	reader := w.signedIn("reader", "web-pr-1")
	w.GitHub.AddRepository("acme/aaa").Permit("other", "write")
	// The app web now has another repository, and its old previews live on.
	w.Write("prpod.yaml", w.Configuration(rig.App("web", "acme/aaa", "public: true"), rig.App("api", "acme/api"))+w.head())
	await.True(t, "the router to follow", func() bool { return w.stranger().Get(w.link("web-pr-9")+"/").Status == 404 })
	w.want(w.stranger().Get(w.link("web-pr-1")+"/"), 401)
	w.want(w.person("other").Open(w.link("web-pr-1")+"/"), 403)
	w.want(reader.Open(w.link("api-pr-1")+"/"), 403)
}

// signInAt fills in the provider's form, and returns where the browser ends up.
func signInAt(w *world, link, name string) visitor.Answer {
	w.Helper()
	v := w.stranger()
	form, err := url.Parse(v.Open(link).End())
	w.Must(err)
	form.RawQuery = url.Values{"id": {form.Query().Get("authRequestID")}, "username": {name}, "password": {idp.Password}}.Encode()
	return v.Open(v.Do(http.MethodPost, form.String()).Header.Get("Location"))
}

func TestAProvidersAccountsGetInByVerifiedAddressOrByGroup(t *testing.T) {
	w := newWorld(rig.New(t, withApps))
	provider := idp.Start(w.link("prpod")+"/login/callback", idp.Accounts{
		"colleague":  {Email: "Colleague@Example.com", Verified: true},
		"designer":   {Email: "designer@agency.example", Groups: []string{"sales", "design"}},
		"developer":  {Email: "developer@agency.example", Verified: true, Groups: []string{"developers"}},
		"unverified": {Email: "unverified@example.com"},
		"two":        {Email: "a@evil.example@example.com", Verified: true},
		"lookalike":  {Email: "a@notexample.com", Verified: true, Groups: []string{"Design", "design-2"}},
	})
	t.Cleanup(provider.Close)
	w.ways = fmt.Sprintf(`{oidc: {issuer: %q, viewers: ["*@example.com", "group:design"], operators: ["group:developers"]}}`, provider.URL)
	w.configure()
	w.serve().awaitReady("web-pr-1", "api-pr-1")

	w.want(signInAt(w, w.link("web-pr-1")+"/deep?x=1", "colleague"), 200, "shows /deep?x=1 for Colleague@Example.com")
	w.want(signInAt(w, w.link("api-pr-1")+"/", "designer"), 200, "for oidc:designer")
	w.want(signInAt(w, w.link("prpod")+"/", "developer"), 200, "acme/web, as an operator")
	w.want(signInAt(w, w.link("prpod")+"/", "designer"), 200, "acme/web, as a viewer")
	for name, shown := range map[string]string{"unverified": "unverified", "two": "two", "lookalike": "a@notexample.com"} {
		w.want(signInAt(w, w.link("web-pr-1")+"/", name), 403, "You are signed in as "+shown+",")
	}
	w.want(w.stranger().Open(w.link("prpod")+"/login/github"), 404)
}
