package linked

import (
	"fmt"
	"net/http"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/test/await"
	"github.com/prpod/prpod/test/e2e/rig"
	"github.com/prpod/prpod/test/fakekubelet"
	"github.com/prpod/prpod/test/visitor"
)

func TestUseWakesTheNamedPreviewsAndWaitsForThem(t *testing.T) {
	r := rig.New(t, func(r *rig.Rig) {
		r.Kubelet.App = func(pod *corev1.Pod) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, pod.Labels[preview.LabelApp]) })
		}
	})
	// web never sleeps, and names api, which names db. docs is linked, and named by none.
	const sleeps = "sleepAfter: 5s"
	r.Configure(
		rig.App("web", "acme/web", callsAPI, dependsOn), rig.App("db", "acme/db", sleeps), rig.App("docs", "acme/web", sleeps),
		rig.App("api", "acme/api", sleeps, dependsOn, rig.Container(`ports: [{containerPort: 8080}], args: ['{{ url "db" }}']`)))
	db := r.GitHub.AddRepository("acme/db").Open()
	r.GitHub.AddRepository("acme/api").Open(described("Depends-On: acme/db#1"))
	r.Web.Open(described("Depends-On: acme/api#1"))
	in := r.Serve()
	for _, app := range []string{"api", "db", "docs"} {
		await.True(t, app+" to sleep", func() bool { return r.Record(app+"-pr-1").Sleep.Phase == preview.Sleeping && len(r.Pods(app, 1)) == 0 })
	}

	r.PodStatus.Store(db.SHA, rig.Pending)
	person, link := visitor.New(t, in.Router, "localhost"), "http://web-pr-1.localhost/"
	r.Contains(person.Open(link).Body, "This preview is waking")
	answered := make(chan string)
	go func() {
		answer, err := person.Try(http.MethodGet, link)
		answered <- fmt.Sprint(answer.Body, " ", err)
	}()
	await.True(t, "api to be back, and db's Pod", func() bool { return r.Record("api-pr-1").Sleep.Phase == preview.Awake && len(r.Pods("db", 1)) == 1 })
	select {
	case answer := <-answered:
		t.Fatalf("before db is back, a program gets %s", answer)
	default:
	}
	r.Must(r.Kubelet.SetStatus(t.Context(), &r.Pods("db", 1)[0], fakekubelet.Ready()))
	if answer := <-answered; answer != "web <nil>" || r.Use("docs", 1).Version != "" {
		t.Errorf("it gets %s, and docs has the use %+v", answer, r.Use("docs", 1))
	}
}
