package config

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/prpod/prpod/test/await"
	"github.com/prpod/prpod/test/e2e/rig"
)

func TestAChangedConfigurationRollsOnlyWhatChanged(t *testing.T) {
	r := rig.New(t)
	r.Configure(rig.App("web", "acme/web"), rig.App("docs", "acme/web"))
	r.Web.Open()
	r.Serve()
	r.Converged()
	r.AwaitServed("docs", r.Web.Heads())
	web, docs := r.PodUIDs("web"), r.PodUIDs("docs")

	r.Configure(rig.App("docs", "acme/web", rig.Container(`args: [new]`)), "# a comment\n", rig.App("web", "ACME/web", "ttl: 7d"))
	await.True(t, "docs to roll", func() bool { return !slices.Contains(r.PodUIDs("docs"), docs[0]) })
	r.AwaitServed("docs", r.Web.Heads())
	if !slices.Equal(r.PodUIDs("web"), web) {
		t.Error("web was rolled too")
	}
}

func TestABrokenConfigurationChangesNothingEvenFromZero(t *testing.T) {
	r := rig.New(t)
	r.StartNATS(1)
	r.Set("PRPOD_CONFIG=configmap:" + r.Namespace + "/prpod")
	install := func(text string) {
		_, err := r.Plane.ConfigMaps(r.Namespace).Update(t.Context(),
			&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "prpod"}, Data: map[string]string{"prpod.yaml": text}}, metav1.UpdateOptions{})
		r.Must(err)
	}
	_, err := r.Plane.ConfigMaps(r.Namespace).Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "prpod"}}, metav1.CreateOptions{})
	r.Must(err)

	r.Web.Open()
	r.Web.Open()
	early := r.Launch("resync", "PORT")
	early.AwaitReady()
	if answer, err := rig.Call(t.Context(), http.MethodPost, early.URL("/"), ""); err != nil || answer.Status != 500 || !strings.Contains(answer.Body, "no key prpod.yaml") {
		t.Errorf("with no good configuration: %+v, %v", answer, err)
	}

	install(r.Configuration(rig.App("web", "acme/web")))
	in := r.Separate()
	r.WantChanges(in.Resync(), 2, 0, 0)
	r.Converged()
	kept := r.Pods("web", 2)[0].UID

	install(r.Configuration(rig.App("web", "acme/web", rig.Container("args: [new]"), "stratgy: Recreate")))
	for _, p := range []*rig.Program{in.Opened, in.Closed, in.Resyncer, in.Dispatch} {
		p.Kill()
		p.Start()
	}
	in.Deliver(r.Web.Close(1), r.Web.Open())
	r.Converged()
	result := in.Resync()
	r.Contains(strings.Join(result.Errors, "\n"), "last good", "prpod.yaml:7", `did you mean "strategy"?`)
	if result.Changes() > 0 || r.Pods("web", 2)[0].UID != kept || len(r.Pods("web", 3)[0].Spec.Containers[0].Args) > 0 {
		t.Errorf("the broken configuration had an effect: %s", result.Headline())
	}
	r.Contains(r.AwaitStatus(in.Dispatch.URL("/"), http.StatusOK).Body, "The configuration is broken")
}

func TestAVanishedAppKeepsItsPreviewsUntilCloseOrRemove(t *testing.T) {
	r := rig.New(t)
	for range 4 {
		r.Web.Open()
	}
	in := r.Serve()
	r.Converged()

	// Nothing in the new configuration leads to the namespace or the repository.
	r.Must(in.Bridge.Stop())
	r.Write("prpod.yaml", "apiVersion: prpod/v1\napps: []\n")
	in = r.Serve()
	if result := in.Resync(); len(result.Retired) != 4 || result.Changes() > 0 {
		t.Fatalf("got %+v", result)
	}
	in.Deliver(r.Web.Close(1))
	r.Converged()

	out, errOut := r.Prpod(1, "remove web")
	r.Contains(out+errOut, "web-pr-2", r.Pods("web", 2)[0].Name, "--yes")
	r.Converged()
	r.Prpod(0, "remove web 2 --yes")
	if len(r.Pods("web", 2)) != 0 || len(r.Pods("web", 0)) != 2 {
		t.Error("want PR 2 alone removed")
	}
	r.Prpod(0, "remove web --yes")
	records, _ := r.Plane.ConfigMaps(r.Namespace).List(t.Context(), metav1.ListOptions{})
	_, err := r.Plane.Services(r.Namespace).Get(t.Context(), "web-preview", metav1.GetOptions{})
	if result := in.Resync(); len(r.Pods("web", 0))+len(records.Items)+len(result.Retired) > 0 || err == nil {
		t.Errorf("something is left: %v, %+v", records.Items, result)
	}
}

func TestAnAppThatMovesToAnotherNamespace(t *testing.T) {
	r := rig.New(t)
	r.Web.Open()
	in := r.Serve()
	r.Converged()
	old := r.Namespace
	r.Namespace += "-new"
	r.Must(r.Plane.CreateNamespace(t.Context(), r.Namespace))
	r.Configure(rig.App("web", "acme/web"))
	if result := in.Resync(); len(result.Retired) != 1 || result.Retired[0].Namespace != old {
		t.Fatalf("got %+v", result)
	}
	current := r.PodUIDs("web")
	if out, _ := r.Prpod(0, "remove web --yes"); len(current) != 1 || !slices.Equal(r.PodUIDs("web"), current) || !strings.Contains(out, "Removed 1 preview.") {
		t.Errorf("want only what was left behind removed:\n%s", out)
	}

	// Deleting the old namespace takes prpod's roles in it too.
	r.API.Forbidden.Store(new("GET /api/v1/namespaces/" + old + "/"))
	if result := in.Resync(); len(result.Errors) > 0 || len(result.Warnings) != 1 {
		t.Errorf("got %q and %q", result.Errors, result.Warnings)
	}
	in.Deliver(r.Web.Close(1))
	r.Converged()
	if strings.Contains(in.Opened.Output(), "the pass is not done") {
		t.Error("a pass failed for the old namespace")
	}
}
