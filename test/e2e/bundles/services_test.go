package bundles

import (
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/prpod/prpod/test/await"
	"github.com/prpod/prpod/test/e2e/rig"
)

// awaitSelection waits until a Service selects the Pod of one PR at its head, and no other Pod.
func awaitSelection(r *rig.Rig, service string, number int) {
	r.Helper()
	await.True(r, service+" to select only its preview's Pod", func() bool {
		selector, _, _ := unstructured.NestedStringMap(r.Object("v1", "Service", service).Object, "spec", "selector")
		var selected []string
		for _, pod := range r.PodsWith(labels.FormatLabels(selector)) {
			selected = append(selected, pod.Name)
		}
		return slices.Equal(selected, []string{r.Pods("web", number)[0].Name})
	})
}

func TestAServiceReachesOnlyItsOwnPreviewsPod(t *testing.T) {
	const labeledPod = `pod: {metadata: {labels: {app: x}}, spec: {containers: [{name: app, image: "app:{{ .head_sha }}"}]}}`
	byApp := strings.Replace(rig.ServiceResource, `prpod/pr: "{{ .number }}"`, "app: x", 1)
	for name, keys := range map[string][]string{
		"with a selector that every PR's Pod matches": {labeledPod, rig.ResourcesKey(byApp)},
		"with a Pod among the resources":              {rig.ResourcesKey(rig.ServiceResource, rig.PodResource)},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t, rig.Configured(keys...))
			in := r.Serve()
			in.Deliver(r.Web.Open(), r.Web.Open())
			r.Converged()
			awaitSelection(r, "web-pr-1", 1)
			in.Deliver(r.Web.Push(2))
			r.Converged()
			awaitSelection(r, "web-pr-2", 2)
		})
	}
}

func TestPlanWarnsOfAServiceThatReachesEveryPR(t *testing.T) {
	byWorker := strings.Replace(rig.ServiceResource, `prpod/pr: "{{ .number }}"`, "worker: any", 1)
	r := rig.New(t, rig.Configured(rig.ResourcesKey(byWorker, strings.ReplaceAll(rig.WorkerResource, `worker: "{{ .name }}"`, "worker: any"))))
	out, errOut := r.Prpod(0, "plan")
	r.Contains(out+errOut, "its Service web-pr-N selects the Pods of every PR")
}
