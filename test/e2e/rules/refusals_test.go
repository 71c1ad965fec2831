package rules

import (
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/test/await"
	"github.com/prpod/prpod/test/e2e/rig"
	"github.com/prpod/prpod/test/fakegithub"
)

func TestAForkCannotChooseTheImageOfAResource(t *testing.T) {
	job := strings.Replace(rig.MigrationResource, `"migrate:{{ .head_sha }}"`, `'migrate:{{ if eq .branch "mine" }}moving{{ else }}{{ .head_sha }}{{ end }}'`, 1)
	r := rig.New(t, rig.Configured("forks: approve", rig.ResourcesKey(rig.MapResource, job)))
	in := r.Serve()
	opened := in.Deliver(r.Web.Open(rig.FromAFork, func(pr *fakegithub.PR) { pr.Branch = "mine" }))
	in.Deliver(r.Web.Say(1, "maintainer", "/preview approve "+opened.SHA))
	r.AwaitComment(1, "| web | Failed |", "its image is not tied to the approved commit: `migrate:moving")
	in.Resync()
	jobs, err := r.Plane.JSON("GET", "batch/v1").Namespace(r.Namespace).Resource("jobs").DoRaw(t.Context())
	if err != nil || strings.Contains(string(jobs), "migrate") || len(r.PodsWith("")) > 0 {
		t.Errorf("some of it runs: %s, %v", jobs, err)
	}
}

func TestExplainAdvisesByTheReasonAndNotByItsWords(t *testing.T) {
	r := rig.New(t, rig.Configured("filter: {excludeLabels: [fork-sync]}"))
	r.Web.Open(func(pr *fakegithub.PR) { pr.Labels = []string{"fork-sync"} })
	r.Web.Open(rig.FromAFork)
	labeled, _ := r.Prpod(0, "explain web 1")
	r.Contains(labeled, "change the app's filter")
	fork, _ := r.Prpod(0, "explain web 2")
	r.Contains(fork, "Set forks: approve")
}

func TestTwoPrpodsWithOneInstanceBackOff(t *testing.T) {
	r := rig.New(t, rig.Configured())
	r.Write("other.yaml", r.Configuration(rig.App("web", "acme/web", rig.WithFeedback, rig.Container("args: [other]"))))
	one, other := r.Serve(), r.Serve("PRPOD_CONFIG="+r.File("other.yaml"), "PRPOD_DATA_DIR="+r.File("other-data"))
	one.Deliver(r.Web.Open())
	r.AwaitComment(1, "keeps changing back and forth")
	await.True(t, "a warning in a log", func() bool { return strings.Contains(one.Opened.Output()+other.Opened.Output(), preview.FlipWarning) })
	for range 10 {
		r.Contains(strings.Join(append(one.Resync().Warnings, other.Resync().Warnings...), "\n"), "of web-pr-1, "+preview.FlipWarning)
	}
	// Five Pods come before the first wait. The waits of 30 s and 1 minute allow for a slow machine.
	if generation := r.Record("web-pr-1").Generation; generation > 7 {
		t.Errorf("the preview has had %d Pods", generation)
	}
}

func TestAKindWhoseCRDGoesAndComesBack(t *testing.T) {
	r := rig.New(t, rig.Configured(rig.ResourcesKey(`{apiVersion: example.com/v1, kind: Widget, metadata: {name: "{{ .name }}"}}`)))
	crd := r.Manifests(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.example.com}, spec: {
  group: example.com, scope: Namespaced, names: {plural: widgets, kind: Widget},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`)[0]
	r.Apply(crd)
	r.Put("shows-that-the-kind-is-served", "{apiVersion: example.com/v1, kind: Widget}")
	in := r.Serve()
	in.Deliver(r.Web.Open())
	r.AwaitState("web-pr-1", preview.Ready, "")

	r.Must(r.Request("DELETE", crd).Do(t.Context()).Error())
	await.True(t, "the CRD to go", func() bool { return apierrors.IsNotFound(r.Request("GET", crd).Do(t.Context()).Error()) })
	in.Deliver(r.Web.Push(1))
	r.AwaitState("web-pr-1", preview.Failed, "install its CRD")

	r.Apply(crd)
	r.Put("shows-that-the-kind-is-served", "{apiVersion: example.com/v1, kind: Widget}")
	in.Resync()
	r.AwaitState("web-pr-1", preview.Ready, "")
}
