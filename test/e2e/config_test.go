package e2e

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/prpod/prpod/test/await"
)

func TestAChangedConfigurationRollsOnlyWhatChanged(t *testing.T) {
	r := newRig(t)
	r.configure(app("web", "acme/web"), app("docs", "acme/web"))
	r.web.Open()
	r.serve()
	r.converged()
	r.awaitServed("docs", r.web.Heads())
	web, docs := r.podUIDs("web"), r.podUIDs("docs")

	r.configure(app("docs", "acme/web", container(`args: [new]`)), "# a comment\n", app("web", "ACME/web", "ttl: 7d"))
	await.True(t, "docs to roll", func() bool { return !slices.Contains(r.podUIDs("docs"), docs[0]) })
	if r.awaitServed("docs", r.web.Heads()); !slices.Equal(r.podUIDs("web"), web) {
		t.Error("web was rolled too")
	}
}

func TestABrokenConfigurationChangesNothingEvenFromZero(t *testing.T) {
	r := newRig(t)
	r.startNATS(1)
	r.set("PRPOD_CONFIG=configmap:" + r.namespace + "/prpod")
	install := func(text string) {
		_, err := plane.ConfigMaps(r.namespace).Update(t.Context(),
			&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "prpod"}, Data: map[string]string{"prpod.yaml": text}}, metav1.UpdateOptions{})
		r.must(err)
	}
	_, err := plane.ConfigMaps(r.namespace).Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "prpod"}}, metav1.CreateOptions{})
	r.must(err)

	r.web.Open()
	r.web.Open()
	early := r.launch("resync", "PORT")
	early.awaitReady()
	if answer, err := call(t.Context(), http.MethodPost, early.url("/"), ""); err != nil || answer.status != 500 || !strings.Contains(answer.body, "no key prpod.yaml") {
		t.Errorf("with no good configuration: %+v, %v", answer, err)
	}

	install(r.configuration(app("web", "acme/web")))
	in := r.separate()
	r.wantChanges(in.resync(), 2, 0, 0)
	r.converged()
	kept := r.pods("web", 2)[0].UID

	install(r.configuration(app("web", "acme/web", container("args: [new]"), "stratgy: Recreate")))
	for _, p := range []*program{in.opened, in.closed, in.resyncer, in.dispatch} {
		p.Kill()
		p.start()
	}
	in.deliver(r.web.Close(1), r.web.Open())
	r.converged()
	result := in.resync()
	r.contains(strings.Join(result.Errors, "\n"), "last good", "prpod.yaml:7", `did you mean "strategy"?`)
	if result.Changes() > 0 || r.pods("web", 2)[0].UID != kept || len(r.pods("web", 3)[0].Spec.Containers[0].Args) > 0 {
		t.Errorf("the broken configuration had an effect: %s", result.Headline())
	}
	r.contains(r.awaitStatus(in.dispatch.url("/"), http.StatusOK).body, "The configuration is broken")
}

func TestAVanishedAppKeepsItsPreviewsUntilCloseOrRemove(t *testing.T) {
	r := newRig(t)
	for range 4 {
		r.web.Open()
	}
	in := r.serve()
	r.converged()

	// Nothing in the new configuration leads to the namespace or the repository.
	r.must(in.bridge.Stop())
	r.write("prpod.yaml", "apiVersion: prpod/v1\napps: []\n")
	in = r.serve()
	if result := in.resync(); len(result.Retired) != 4 || result.Changes() > 0 {
		t.Fatalf("got %+v", result)
	}
	in.deliver(r.web.Close(1))
	r.converged()

	out, errOut := r.prpod(1, "remove web")
	r.contains(out+errOut, "web-pr-2", r.pods("web", 2)[0].Name, "--yes")
	r.converged()
	r.prpod(0, "remove web 2 --yes")
	if len(r.pods("web", 2)) != 0 || len(r.pods("web", 0)) != 2 {
		t.Error("want PR 2 alone removed")
	}
	r.prpod(0, "remove web --yes")
	records, _ := plane.ConfigMaps(r.namespace).List(t.Context(), metav1.ListOptions{})
	_, err := plane.Services(r.namespace).Get(t.Context(), "web-preview", metav1.GetOptions{})
	if result := in.resync(); len(r.pods("web", 0))+len(records.Items)+len(result.Retired) > 0 || err == nil {
		t.Errorf("something is left: %v, %+v", records.Items, result)
	}
}

func TestAnAppThatMovesToAnotherNamespace(t *testing.T) {
	r := newRig(t)
	r.web.Open()
	in := r.serve()
	r.converged()
	old := r.namespace
	r.namespace += "-new"
	r.must(plane.CreateNamespace(t.Context(), r.namespace))
	r.configure(app("web", "acme/web"))
	if result := in.resync(); len(result.Retired) != 1 || result.Retired[0].Namespace != old {
		t.Fatalf("got %+v", result)
	}
	current := r.podUIDs("web")
	if out, _ := r.prpod(0, "remove web --yes"); len(current) != 1 || !slices.Equal(r.podUIDs("web"), current) || !strings.Contains(out, "Removed 1 preview.") {
		t.Errorf("want only what was left behind removed:\n%s", out)
	}

	// Deleting the old namespace takes prpod's roles in it too.
	r.api.forbidden.Store(new("GET /api/v1/namespaces/" + old + "/"))
	if result := in.resync(); len(result.Errors) > 0 || len(result.Warnings) != 1 {
		t.Errorf("got %q and %q", result.Errors, result.Warnings)
	}
	in.deliver(r.web.Close(1))
	if r.converged(); strings.Contains(in.opened.Output(), "the pass is not done") {
		t.Error("a pass failed for the old namespace")
	}
}
