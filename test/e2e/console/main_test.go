// Package console tests the console's pages, its logs and actions, `prpod logs` and the badge.
package console

import (
	"context"
	"fmt"
	"html"
	"io"
	"net"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/prpod/prpod/test/await"
	"github.com/prpod/prpod/test/e2e/rig"
	"github.com/prpod/prpod/test/fakegithub"
	"github.com/prpod/prpod/test/fakekubelet"
	"github.com/prpod/prpod/test/proc"
	"github.com/prpod/prpod/test/visitor"
)

func TestMain(m *testing.M) { rig.Main(m) }

const (
	domain = "preview.localhost"
	// markup would set a title or add an element, if any page took it for more than text.
	markup    = `<img src=x onerror="document.title='run'"></div></script>{{.}}`
	crashLine = "panic: DATABASE_URL is not set"
)

// world is prpod under a login. On the private acme/web, "dev" may push and "reader" may read. Only
// "other" has a right on acme/api.
type world struct {
	*rig.Installation
	api    *fakegithub.Repository
	router string
	// prints maps a commit to a function that gives its log. Any other container prints a few lines.
	prints sync.Map
}

type printer = func(ctx context.Context, w io.Writer)

func newWorld(t *testing.T, options ...func(*rig.Rig)) *world {
	w := &world{router: proc.FreeAddress()}
	r := rig.New(t, append(options, func(r *rig.Rig) { r.Kubelet.Log = w.print })...)
	w.Installation, w.api = &rig.Installation{Rig: r}, r.GitHub.AddRepository("acme/api")
	r.Web.MakePrivate()
	w.api.MakePrivate()
	r.Web.Permit("dev", "write")
	r.Web.Permit("reader", "read")
	w.api.Permit("other", "write")
	r.GitHub.SetCallback(w.link("prpod") + "/login/callback")
	r.Set("PRPOD_LOGIN_KEY="+strings.Repeat("k", 32), "PRPOD_GITHUB_CLIENT_ID="+fakegithub.ClientID, "PRPOD_GITHUB_CLIENT_SECRET="+fakegithub.ClientSecret)
	return w
}

func (w *world) print(ctx context.Context, out io.Writer, pod *corev1.Pod, run fakekubelet.Run) {
	if special, ok := w.prints.Load(pod.Labels["prpod/sha"]); ok {
		special.(printer)(ctx, out)
		return
	}
	fmt.Fprintf(out, "\x1b[32mINFO\x1b[0m %s starts in %s\nINFO reading the settings\n", run.Container, pod.Name)
	if run.Exit != nil && run.Exit.ExitCode != 0 {
		fmt.Fprintf(out, "%s\n\ngoroutine 1 [running]:\nmain.connect()\n\t/src/db.go:41 +0x1d\n", crashLine)
	}
}

func (w *world) link(label string) string {
	_, port, _ := net.SplitHostPort(w.router)
	return "http://" + label + "." + domain + ":" + port
}

func (w *world) page(name string) string { return w.link("prpod") + "/previews/" + name }

func (w *world) head() string {
	return "url: " + strings.Replace(w.link("prpod"), "prpod.", "", 1) + "\nlogin: {github: true}\n"
}

// configure gives the app web these keys.
func (w *world) configure(keys ...string) {
	w.Write("prpod.yaml", w.Configuration(rig.App("web", "acme/web", keys...), rig.App("api", "acme/api"))+w.head())
}

func (w *world) serve() {
	w.Helper()
	w.Installation = w.Serve("PRPOD_ROUTER_ADDR=" + w.router)
}

// person has signed in to the console.
func (w *world) person(name string) *visitor.Visitor {
	w.Helper()
	v := visitor.New(w, w.router, domain).OnGitHub(w.GitHub, name)
	w.want(v.Open(w.link("prpod")+"/"), http.StatusOK, "Signed in as")
	return v
}

// want checks an answer's status, and that its text has some parts.
func (w *world) want(answer visitor.Answer, status int, parts ...string) {
	w.Helper()
	if answer.Status != status {
		w.Errorf("%s answers %d, want %d: %.1500s", answer.End(), answer.Status, status, textOf(answer))
		return
	}
	w.Contains(textOf(answer), parts...)
}

// awaitPage opens a page until it has some parts.
func (w *world) awaitPage(v *visitor.Visitor, address string, parts ...string) (answer visitor.Answer) {
	w.Helper()
	await.NoError(w, func() error {
		answer = v.Open(address)
		for _, part := range parts {
			if !strings.Contains(textOf(answer), part) {
				return fmt.Errorf("%q is missing from: %s", part, textOf(answer))
			}
		}
		return nil
	})
	return answer
}

var notContent = regexp.MustCompile(`(?s)<style>.*</style>|<script>.*</script>`)

func textOf(answer visitor.Answer) string {
	return html.UnescapeString(notContent.ReplaceAllString(answer.Body, ""))
}

// logOf returns the address of the log that a preview's page opens on.
func (w *world) logOf(v *visitor.Visitor, name string) string {
	w.Helper()
	source := regexp.MustCompile(`data-source="\.\.([^"]+)"`).FindStringSubmatch(textOf(w.awaitPage(v, w.page(name), `data-source="../`)))
	return w.link("prpod") + source[1]
}

// addEvent reports a warning about a Pod, as a node would.
func (w *world) addEvent(pod corev1.Pod, reason, message string) {
	w.Helper()
	w.Must(w.Create(w.Manifests(fmt.Sprintf(`{apiVersion: v1, kind: Event, metadata: {name: %s.%s, namespace: %s}, type: Warning, count: 3, reason: %s, message: %q,
  involvedObject: {kind: Pod, name: %[1]s, namespace: %[3]s}}`, pod.Name, strings.ToLower(reason), pod.Namespace, reason, message))[0], false))
}

func (w *world) podOf(commit string) corev1.Pod {
	w.Helper()
	await.True(w, "the commit's Pod", func() bool { return len(w.PodsWith("prpod/sha="+commit)) > 0 })
	return w.PodsWith("prpod/sha=" + commit)[0]
}

func by(author, title string) func(*fakegithub.PR) {
	return func(pr *fakegithub.PR) { pr.Author, pr.Title = author, title }
}
