package login

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prpod/prpod/internal/login"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/test/await"
	"github.com/prpod/prpod/test/e2e/rig"
	"github.com/prpod/prpod/test/visitor"
)

// raw sends a request line and headers byte for byte.
func (w *world) raw(line string, headers ...string) visitor.Answer {
	w.Helper()
	conn, err := net.Dial("tcp", w.router)
	w.Must(err)
	defer conn.Close()
	w.Must(conn.SetDeadline(time.Now().Add(await.Patience)))
	fmt.Fprintf(conn, "%s HTTP/1.1\r\n%s\r\nConnection: close\r\n\r\n", line, strings.Join(headers, "\r\n"))
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	w.Must(err)
	body, err := io.ReadAll(response.Body)
	w.Must(err)
	return visitor.Answer{Status: response.StatusCode, Header: response.Header, Body: string(body), Path: []string{fmt.Sprint(line, headers)}}
}

// The tests in this file are of ways round a login that other products have had.

const (
	web  = "web-pr-1." + domain
	api  = "api-pr-1." + domain
	link = "https://" + web
)

// behindAnIngress is a world whose router believes its ingress, and whose app has public paths.
// session is the cookie of dev, who has opened web-pr-1.
func behindAnIngress(t *testing.T) (w *world, session string) {
	w = newWorld(rig.New(t, withApps))
	w.configure(`publicPaths: ["/hooks/**", "/**/*.css"]`)
	w.serve("PRPOD_ROUTER_TRUSTED_PROXIES=127.0.0.1/32").awaitReady("web-pr-1", "api-pr-1")
	return w, sessionCookie + "=" + w.signedIn("dev", "web-pr-1").Cookie(link, sessionCookie)
}

func TestForwardingHeadersChangeNeitherTargetNorDecision(t *testing.T) {
	w, session := behindAnIngress(t)
	w.want(w.raw("GET /", "Host: "+api, "X-Forwarded-Host: "+web, "Forwarded: host="+web, "Cookie: "+session), 401)
	w.want(w.raw("GET /", "Host: "+web, "X-Forwarded-Host: "+api, "Cookie: "+session), 200, "web-pr-1 shows")
	w.want(w.raw("GET /secret", "Host: "+web, "X-Forwarded-Uri: /hooks/a", "X-Forwarded-Prefix: /hooks"), 401)
	w.want(w.raw("GET /hooks/a", "Host: "+web, "X-Original-URL: /secret"), 401)
	w.want(w.raw("GET /hooks/a", "Host: "+web, "x_rewrite_url: /secret"), 401)
	sent := w.stranger().Get(link+"/", append(slices.Clone(visitor.Navigation), "X-Forwarded-Host", "evil.example", "X-Forwarded-Proto", "http")...)
	if location := sent.Header.Get("Location"); !strings.HasPrefix(location, w.link("prpod")+"/login?") || !strings.HasSuffix(location, "to="+url.QueryEscape(link+"/")) {
		t.Errorf("it leads to %s", location)
	}
}

func TestRoutingAndTheLoginReadTheHostAlike(t *testing.T) {
	w, session := behindAnIngress(t)
	for _, host := range []string{strings.ToUpper(web), web + ".", web + ":8443", web + ".:443"} {
		w.want(w.raw("GET /", "Host: "+host), 401)
		w.want(w.raw("GET /", "Host: "+host, "Cookie: "+session), 200, "web-pr-1 shows")
	}
	w.want(w.raw("GET http://"+api+"/", "Host: "+web, "Cookie: "+session), 401)
	w.want(w.raw("GET /", "Host: web-pr-01."+domain, "Cookie: "+session), 401)
	w.want(w.raw("GET /", "Host: "+web+".evil.example", "Cookie: "+session), 404)
	w.want(w.raw("GET /?preview=2", "Host: "+web, "Cookie: "+session), 400)
	w.want(w.raw("GET /", "Host: "+web, "X-Preview: 2", "Cookie: "+session), 400)
}

func TestAReturnAddressCannotLeadElsewhere(t *testing.T) {
	w, _ := behindAnIngress(t)
	v := w.signedIn("dev", "web-pr-1")
	for _, to := range []string{
		"//evil.example/", `/\evil.example/`, "/\t/evil.example/", "/%09/evil.example/", " //evil.example/", "https://evil.example/", "https:evil.example/",
		link + ".evil.example/", link + "@evil.example/", link + `\@evil.example/`, link + `\.evil.example/`, link + ":444/", link + "%2F.evil.example/",
		"https://evil" + domain + "/", "https://evil.example#." + domain + "/", "https://a.b." + domain + "/", "http://" + web + "/", "javascript://" + web + "/%0aalert(1)",
		link + "/\r\nSet-Cookie: a=b",
	} {
		query := "?" + url.Values{"to": {to}}.Encode()
		for _, path := range []string{"/login", "/login/github", "/logout"} {
			w.want(v.Get(w.link("prpod")+path+query, visitor.Navigation...), 400, "does not lead back")
		}
		for _, path := range []string{"/.prpod/login", "/.prpod/callback", "/.prpod/vouch"} {
			if end := v.Open(link + path + query).End(); end != link+"/" {
				t.Errorf("%s with %q leads to %s", path, to, end)
			}
		}
	}
	if end := v.Open(link + "/.prpod/vouch?for=web-pr-2." + domain + "&challenge=x"); len(end.Path) != 2 {
		t.Errorf("one preview vouches for another: %q", end.Path)
	}
}

func TestAPublicPathMatchesOnlyAsAPlainPath(t *testing.T) {
	w, _ := behindAnIngress(t)
	for _, target := range []string{"/hooks/a", "/hooks/a/b?x=/../secret", "/assets/a.css", "/hooks/a%20b"} {
		w.want(w.raw("POST "+target, "Host: "+web), 200, "shows "+target+" for ")
	}
	for _, target := range []string{
		"/secret?/hooks/a", "/secret?a=/b.css", "/secret#/a.css", "/secret%23/a.css", "/secret%3F/a.css", "/secret;/a.css", "/secret%00/a.css", "/hooksx", "/HOOKS/a",
		"/hooks/../secret", "/hooks/%2e%2e/secret", "/hooks/%252e%252e/secret", "/hooks/..;/secret", `/hooks/..\secret`, "/hooks/..%20/secret", "/hooks%2Fa", "//hooks/a", "/.prpod/a.css",
	} {
		w.want(w.raw("GET "+target, "Host: "+web), 401)
	}
	w.want(w.raw("GET /hooks/a", "Host: "+api), 401)
}

func TestAHealthCheckersUserAgentOpensNothing(t *testing.T) {
	w, _ := behindAnIngress(t)
	for _, agent := range []string{"GoogleHC/1.0", "kube-probe/1.34", "ELB-HealthChecker/2.0"} {
		w.want(w.raw("GET /", "Host: "+web, "User-Agent: "+agent), 401)
	}
	w.want(w.raw("GET /", "Host: 10.0.0.1", "X-Forwarded-Host: "+web), 200, "The preview service is ready")
}

func TestTheAppGetsTheUserAndNoneOfPrpodsPasses(t *testing.T) {
	w, session := behindAnIngress(t)
	forged := []string{"X-Prpod-User: admin", "x_prpod_user: admin", "X-Prpod_User: admin", "X.Prpod.User: admin", "X_Prpod_Token: admin", "Connection: X-Prpod-User"}
	for user, request := range map[string][]string{
		"[dev]":            {"GET /echo", "Cookie: a=1; " + session + "; __Host-prpod-nonce=x; b=2"},
		"[token:acme/web]": {"GET /echo", "Cookie: a=1; b=2", "X-Prpod-Token: " + w.token("acme/web")},
		"[]":               {"GET /hooks/echo", "Cookie: " + session + "x; a=1; b=2"},
	} {
		got := w.seen(w.raw(request[0], slices.Concat(request[1:], forged, []string{"Host: " + web, "Authorization: Bearer the-apps"})...)).Header
		if fmt.Sprint(got["X-Prpod-User"]) != user || got.Get("Cookie") != "a=1; b=2" || got.Get("Authorization") != "Bearer the-apps" ||
			strings.Contains(fmt.Sprint(got), "admin") || strings.Contains(fmt.Sprint(got), "eyJ") {
			t.Errorf("for %s the app got %v", user, got)
		}
	}
}

func TestTheAppCanNeitherSetNorClearPrpodsCookies(t *testing.T) {
	w, session := behindAnIngress(t)
	v := w.signedIn("dev", "web-pr-1")
	query := url.Values{
		"set.Set-Cookie":      {session + "; Path=/; Secure", "__HOST-PRPOD-NONCE=x", "=" + session, " prpod-console=x; Domain=" + domain, "own=1"},
		"set.Clear-Site-Data": {`"cache", "cookies"`, `"*"`},
	}
	header := v.Get(link + "/?" + query.Encode()).Header
	if got := fmt.Sprint(header["Set-Cookie"], header["Clear-Site-Data"]); got != `[own=1] ["cache" "cache", "storage", "executionContexts"]` {
		t.Errorf("the browser got %s", got)
	}
}

// A sibling can set a cookie for the parent domain only under a name without the prefix.
func TestASiblingsCookieNeitherReplacesASessionNorStartsOne(t *testing.T) {
	w, session := behindAnIngress(t)
	planted := "prpod-session=" + w.signedIn("reader", "web-pr-1").Cookie(link, sessionCookie)
	w.want(w.raw("GET /", "Host: "+web, "Cookie: "+planted+"; "+session), 200, "for dev")
	for _, cookie := range []string{planted, "__host-" + planted, "\u2000__Host-" + planted, "a=b,__Host-" + planted} {
		w.want(w.raw("GET /", "Host: "+web, "X-Forwarded-Proto: http", "Cookie: "+cookie), 401)
	}
	sibling := w.person("reader")
	callback := sibling.OpenUntil(link+"/", "/.prpod/callback").End()
	w.want(w.stranger().Get(callback, append(slices.Clone(visitor.Navigation), "Cookie", "prpod-nonce="+sibling.Cookie(link, nonceCookie))...), 401)
}

func TestAFrameThatAServiceWorkerPassesOnIsLeftToTheBrowserToRefuse(t *testing.T) {
	w, session := behindAnIngress(t)
	frame := []string{"Host: " + web, "Cookie: " + session, "Sec-Fetch-Site: same-site", "Sec-Fetch-Mode: navigate"}
	w.want(w.raw("GET /", append(frame, "Sec-Fetch-Dest: iframe")...), 403)
	if policy := w.raw("GET /", append(frame, "Sec-Fetch-Dest: empty")...).Header.Get("Content-Security-Policy"); policy != "frame-ancestors 'self'" {
		t.Errorf("the policy is %q", policy)
	}
}

func TestAPreflightTellsOnlyWhatTheAppAllows(t *testing.T) {
	w, _ := behindAnIngress(t)
	preflight := []string{"Host: " + web, "Origin: https://a.example", "Access-Control-Request-Method: PUT"}
	answer := w.raw("OPTIONS /secret?set.X-Secret=1", preflight...)
	if answer.Status != 204 || answer.Body != "" || answer.Header.Get("Access-Control-Allow-Origin") != "https://a.example" || len(answer.Header) != 5 {
		t.Errorf("got %+v", answer)
	}
	w.want(w.raw("OPTIONS /secret", preflight[0]), 401)
	w.want(w.raw("GET /secret", preflight...), 403)
}

func TestPublicAppsTheFallbackAndForksOnASharedHost(t *testing.T) {
	w := newWorld(rig.New(t, withApps))
	fallback := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "staging got %s [%s]", r.RequestURI, r.Header.Get("Cookie"))
	}))
	t.Cleanup(fallback.Close)
	app := rig.App("web", "acme/web", "forks: approve", "publicPaths: [/hooks/**]", "fallback: "+fallback.URL, "hosts: [staging."+domain+"]")
	w.Write("prpod.yaml", w.Configuration(app, rig.App("api", "acme/api", "public: true"))+w.head())
	w.serve()
	fork := w.Deliver(w.Web.Open(rig.FromAFork))
	w.Deliver(w.Web.Say(fork.Number, "dev", "/preview approve "+fork.SHA))
	w.AwaitState("web-pr-3", preview.Ready, "")
	w.awaitReady("web-pr-1", "web-pr-2", "web-pr-3", "api-pr-1")

	if got := w.seen(w.stranger().Get(w.link("api-pr-1")+"/echo", login.HeaderUser, "admin")); got.Header.Get(login.HeaderUser) != "" {
		t.Errorf("the public app got %v", got.Header)
	}
	for _, shared := range []string{w.link("web"), w.link("staging")} {
		w.want(w.stranger().Open(shared+"/"), 200, "staging got /")
		w.want(w.stranger().Get(shared+"/?preview=1"), 401)
		w.want(w.stranger().Get(shared+"/", "X-Preview", "1"), 401)
		w.want(w.person("nobody").Open(shared+"/?preview=1"), 403, shared+"/?preview=off")

		v := w.person("reader")
		w.want(v.Open(shared+"/a?preview=1"), 200, "web-pr-1 shows /a?preview=1 for reader")
		w.want(v.Get(shared+"/"), 200, "web-pr-1 shows")
		w.want(v.Get(shared+"/", "X-Preview", "2"), 200, "web-pr-2 shows")
		w.want(v.Get(shared+"/?preview=off"), 200, "staging got /?preview=off []")

		w.want(v.Get(shared+"/?preview=3"), 403, w.link("web-pr-3"))
		w.want(w.stranger().Get(shared+"/hooks/a?preview=3"), 403, "only on its own host")
		if answer := v.Open(shared + "/a?preview=3"); answer.End() != w.link("web-pr-3")+"/a?preview=3" || answer.Status != 200 {
			t.Errorf("a fork's preview on a shared host leads to %s, %d", answer.End(), answer.Status)
		}
		w.want(v.Get(shared+"/"), 200, "staging got")
	}

	// A guest's session is checked against the preview that each request is routed to.
	_, pass, _ := strings.Cut(w.share("web 1"), "?")
	guest := w.stranger()
	w.want(guest.Open(w.link("web")+"/?preview=1&"+pass), 200, "web-pr-1 shows /?preview=1 for share:web-pr-1")
	w.want(guest.Get(w.link("web")+"/?preview=2"), 403)
	w.want(guest.Get(w.link("web")+"/", "X-Preview", "2"), 403)
	w.want(w.stranger().Open(w.link("web")+"/?"+pass), 200, "staging got / []")
}
