// Package login tests the login, share links, tokens and `prpod wait`.
package login

import (
	"encoding/json"
	"fmt"
	"html"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/websocket"
	corev1 "k8s.io/api/core/v1"

	"github.com/prpod/prpod/internal/login"
	"github.com/prpod/prpod/test/await"
	"github.com/prpod/prpod/test/e2e/rig"
	"github.com/prpod/prpod/test/fakegithub"
	"github.com/prpod/prpod/test/idp"
	"github.com/prpod/prpod/test/proc"
	"github.com/prpod/prpod/test/visitor"
)

func TestMain(m *testing.M) { rig.Main(m) }

const (
	domain        = "preview.localhost"
	key           = "0123456789abcdef0123456789abcdef"
	sessionCookie = "__Host-prpod-session"
	nonceCookie   = "__Host-prpod-nonce"
	consoleCookie = "__Host-prpod-console"
)

var secrets = []string{
	"PRPOD_LOGIN_KEY=" + key, "PRPOD_GITHUB_CLIENT_ID=" + fakegithub.ClientID, "PRPOD_GITHUB_CLIENT_SECRET=" + fakegithub.ClientSecret,
	"PRPOD_OIDC_CLIENT_ID=" + idp.ClientID, "PRPOD_OIDC_CLIENT_SECRET=" + idp.ClientSecret,
}

// world is prpod under a login. Both its repositories are private. On acme/web, "dev" may push and
// "reader" may read. Only "other" may read acme/api.
type world struct {
	*rig.Installation
	api *fakegithub.Repository
	// scheme and port are those of the configuration's url. port is "" or starts with a colon.
	scheme, port string
	router       string
	signingKey   string
	// ingressKey is the digest of the public key of the ingress, if there is one.
	ingressKey string
	// ways is the value of the configuration's key login.
	ways string
}

func newWorld(r *rig.Rig) *world {
	w := &world{Installation: &rig.Installation{Rig: r}, api: r.GitHub.AddRepository("acme/api"), scheme: "https", router: proc.FreeAddress(), signingKey: key, ways: "{github: true}"}
	r.Web.MakePrivate()
	w.api.MakePrivate()
	r.Web.Permit("dev", "write")
	r.Web.Permit("reader", "read")
	w.api.Permit("other", "read")
	r.Set(secrets...)
	return w
}

// overPlainHTTP lets the commands reach the router at its links.
func (w *world) overPlainHTTP() *world {
	_, port, _ := net.SplitHostPort(w.router)
	w.scheme, w.port = "http", ":"+port
	return w
}

func (w *world) link(label string) string { return w.scheme + "://" + label + "." + domain + w.port }

func (w *world) head() string {
	return fmt.Sprintf("url: %s://%s%s\nlogin: %s\n", w.scheme, domain, w.port, w.ways)
}

// configure gives the app web these keys.
func (w *world) configure(keys ...string) {
	w.Write("prpod.yaml", w.Configuration(rig.App("web", "acme/web", keys...), rig.App("api", "acme/api"))+w.head())
}

// serve starts prpod with two PRs of web and one of api, unless there are PRs already.
func (w *world) serve(variables ...string) *world {
	w.Helper()
	if len(w.Web.Heads()) == 0 {
		w.Web.Open()
		w.Web.Open()
		w.api.Open()
	}
	w.GitHub.SetCallback(w.link("prpod") + "/login/callback")
	w.Installation = w.Serve(append(variables, "PRPOD_ROUTER_ADDR="+w.router)...)
	return w
}

// start is a world whose previews are ready.
func start(t *testing.T, keys ...string) *world {
	w := newWorld(rig.New(t, withApps))
	w.configure(keys...)
	w.serve().awaitReady("web-pr-1", "web-pr-2", "api-pr-1")
	return w
}

// awaitReady waits until the router has heard that the previews are ready.
func (w *world) awaitReady(names ...string) {
	w.Helper()
	for _, name := range names {
		grant := login.Grant{Repository: "acme/web", Until: login.After(time.Hour)}
		if strings.HasPrefix(name, "api-pr") {
			grant.Repository = "acme/api"
		}
		token := login.Token.Sign(login.Keys{w.signingKey}, domain, grant.Until, grant)
		await.True(w, name+" to be ready", func() bool {
			return strings.Contains(w.stranger().Get(w.link(name)+"/.prpod/status", login.HeaderToken, token).Body, `"ready"`)
		})
	}
}

func (w *world) token(repository string) string {
	out, _ := w.Prpod(0, "token "+repository)
	return strings.TrimSpace(out)
}

func (w *world) share(args string) string {
	w.Helper()
	out, _ := w.Prpod(0, "share "+args)
	link := strings.TrimSpace(out)
	await.True(w, "the router to hear of the link", func() bool { return w.stranger().Get(link).Status == http.StatusTemporaryRedirect })
	return link
}

func (w *world) stranger() *visitor.Visitor { return visitor.New(w, w.router, domain) }

func (w *world) person(name string) *visitor.Visitor { return w.stranger().OnGitHub(w.GitHub, name) }

// signedIn has opened these previews.
func (w *world) signedIn(name string, labels ...string) *visitor.Visitor {
	w.Helper()
	v := w.person(name)
	for _, label := range labels {
		w.want(v.Open(w.link(label)+"/"), http.StatusOK, "for "+name)
	}
	return v
}

// want checks an answer's status, and that its text has some parts.
func (w *world) want(answer visitor.Answer, status int, parts ...string) {
	w.Helper()
	if answer.Status != status {
		w.Errorf("%.100s answers %d, want %d: %.1500s", answer.End(), answer.Status, status, answer.Body[max(0, strings.Index(answer.Body, "<main")):])
		return
	}
	w.Contains(html.UnescapeString(answer.Body), parts...)
}

// seen is what the app got of a request to /echo.
type seen struct {
	Preview, Target string
	Header          http.Header
}

func (w *world) seen(answer visitor.Answer) seen {
	w.Helper()
	return rig.Decode[seen](w.Rig, answer.Body)
}

func withApps(r *rig.Rig) { r.Kubelet.App = app }

// app is as careless as an app can be: it allows every origin, answers every method alike, and sets
// whatever headers its query names after "set.".
func app(pod *corev1.Pod) http.Handler {
	name := pod.Labels["prpod/app"] + "-pr-" + pod.Labels["prpod/pr"]
	if pod.Labels["prpod/stack"] != "" {
		name = "the stack's " + pod.Spec.Containers[0].Name
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Access-Control-Allow-Origin", r.Header.Get("Origin"))
		w.Header().Set("Access-Control-Allow-Credentials", "true")
		w.Header().Set("Access-Control-Allow-Headers", "content-type")
		for key, values := range r.URL.Query() {
			if header, ok := strings.CutPrefix(key, "set."); ok {
				w.Header()[header] = values
			}
		}
		user := r.Header.Get(login.HeaderUser)
		switch {
		case r.URL.Path == "/socket":
			websocket.Server{Handler: func(conn *websocket.Conn) {
				fmt.Fprintf(conn, "%s greets %s", name, user)
				_, _ = io.Copy(conn, conn)
			}}.ServeHTTP(w, r)
		case strings.HasSuffix(r.URL.Path, "/echo"):
			_ = json.NewEncoder(w).Encode(seen{Preview: name, Target: r.RequestURI, Header: r.Header})
		case strings.HasSuffix(r.URL.Path, ".js"):
			w.Header().Set("Content-Type", "text/javascript")
			fmt.Fprint(w, r.URL.Query().Get("source"))
		default:
			w.Header().Set("Content-Type", "text/html")
			fmt.Fprintf(w, "<!doctype html><p>%s shows %s for %s", name, html.EscapeString(r.RequestURI), user)
		}
	})
}
