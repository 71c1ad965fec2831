package login

import (
	"net/http"
	"testing"

	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/test/await"
	"github.com/prpod/prpod/test/e2e/rig"
	"github.com/prpod/prpod/test/fakekubelet"
)

func TestOnlyARequestThatIsLetInWakes(t *testing.T) {
	w := newWorld(rig.New(t, withApps))
	w.configure("sleepAfter: 5s", "publicPaths: [/hooks/**]")
	w.serve()
	for _, name := range []string{"web-pr-1", "web-pr-2"} {
		await.True(t, name+" to sleep", func() bool { return w.Record(name).Sleep.Phase == preview.Sleeping })
	}
	await.True(t, "the Pods to go", func() bool { return len(w.Pods("web", 0)) == 0 })
	link := w.link("web-pr-1")
	preflight := func() string {
		answer, _ := w.stranger().Try(http.MethodOptions, link+"/api", "Origin", "https://example.com", "Access-Control-Request-Method", "PUT")
		return answer.Header.Get("Access-Control-Allow-Origin")
	}

	w.want(w.stranger().Get(link+"/"), http.StatusUnauthorized)
	w.want(w.person("other").Open(link+"/"), http.StatusForbidden)
	if answer, _ := w.stranger().Try(http.MethodPost, link+"/.prpod/wake"); answer.Status != http.StatusUnauthorized || preflight() != "" || w.Use("web", 1).Version != "" {
		t.Fatalf("a stranger has woken it, and got %d", answer.Status)
	}

	w.PodStatus.Store(w.Web.Heads()[1], rig.Pending)
	w.want(w.person("dev").Open(link+"/"), http.StatusServiceUnavailable, "This preview is waking")
	allowed := make(chan string)
	go func() { allowed <- preflight() }()
	w.want(w.stranger().Get(w.link("web-pr-2")+"/hooks/payment"), http.StatusOK, "web-pr-2 shows")
	await.True(t, "its Pod", func() bool { return len(w.Pods("web", 1)) == 1 })
	w.Must(w.Kubelet.SetStatus(t.Context(), &w.Pods("web", 1)[0], fakekubelet.Ready()))
	if origin := <-allowed; origin != "https://example.com" {
		t.Errorf("a preflight during the wake allows %q", origin)
	}
}
