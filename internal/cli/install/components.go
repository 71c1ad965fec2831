package install

import (
	"cmp"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/prpod/prpod/internal/preview"
)

// component is a folder of deploy/knative/components that a person may choose.
type component struct {
	name        string
	knativeOnly bool
	// sign is an object that only this component has, if there is one.
	sign     preview.Kind
	signName string
}

func components() []component {
	return []component{
		{"ingress", false, ingressKind, routeName}, {"gateway", false, routeKind, routeName},
		{"monitor", false, monitorKind, "prpod"}, {"alerts", false, alertsKind, "prpod"}, {"restore", false, cronJobKind, "restore"},
		{"nats-cluster", true, budgetKind, "nats"}, {"eventing", true, brokerKind, "prpod"},
		{name: "warm", knativeOnly: true}, {name: "openshift", knativeOnly: true}, {name: "outside-nats", knativeOnly: true},
	}
}

// componentsIn names those that some objects show.
func componentsIn(objects []*object) (names []string) {
	for _, c := range components() {
		if c.signName != "" && find(objects, c.sign, c.signName) != nil {
			names = append(names, c.name)
		}
	}
	if closed := find(objects, knativeKind, "pr-closed"); closed != nil {
		annotations, _, _ := unstructured.NestedStringMap(closed.Object, "spec", "template", "metadata", "annotations")
		if cmp.Or(annotations["autoscaling.knative.dev/min-scale"], "0") != "0" {
			names = append(names, "warm")
		}
	}
	return names
}
