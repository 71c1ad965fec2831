package cluster

import (
	"slices"
	"strings"
)

// removal is a namespaced kind that Kubernetes no longer serves in some API versions.
type removal struct{ kinds, versions, since, successor, changes string }

func removals() []removal {
	const selector = "spec.selector is required, and cannot be changed later"
	const targets = "a metric's target is given under target, with a type such as Utilization"
	return []removal{
		{"Ingress", "extensions/v1beta1 networking.k8s.io/v1beta1", "1.22", "networking.k8s.io/v1",
			"each path needs a pathType such as Prefix, a backend's serviceName and servicePort become service.name and service.port.number or service.port.name, and spec.backend becomes spec.defaultBackend"},
		{"Deployment DaemonSet ReplicaSet StatefulSet", "extensions/v1beta1 apps/v1beta1 apps/v1beta2", "1.16", "apps/v1", selector},
		{"ControllerRevision", "apps/v1beta1 apps/v1beta2", "1.16", "apps/v1", ""},
		{"NetworkPolicy", "extensions/v1beta1", "1.16", "networking.k8s.io/v1", ""},
		{"PodPreset", "settings.k8s.io/v1alpha1", "1.20", "", ""},
		{"CronJob", "batch/v2alpha1", "1.21", "batch/v1", ""},
		{"Role RoleBinding", "rbac.authorization.k8s.io/v1beta1", "1.22", "rbac.authorization.k8s.io/v1", ""},
		{"Lease", "coordination.k8s.io/v1beta1", "1.22", "coordination.k8s.io/v1", ""},
		{"CronJob", "batch/v1beta1", "1.25", "batch/v1", ""},
		{"PodDisruptionBudget", "policy/v1beta1", "1.25", "policy/v1", "an empty selector now selects every Pod in the namespace, and not none"},
		{"EndpointSlice", "discovery.k8s.io/v1beta1", "1.25", "discovery.k8s.io/v1", "an endpoint's topology becomes nodeName and zone"},
		{"Event", "events.k8s.io/v1beta1", "1.25", "events.k8s.io/v1", "eventTime, action, reason and the reporting fields are required"},
		{"HorizontalPodAutoscaler", "autoscaling/v2beta1", "1.25", "autoscaling/v2", targets},
		{"HorizontalPodAutoscaler", "autoscaling/v2beta2", "1.26", "autoscaling/v2", ""},
		{"CSIStorageCapacity", "storage.k8s.io/v1beta1", "1.27", "storage.k8s.io/v1", ""},
	}
}

// removed says what became of a kind, or returns "".
func removed(apiVersion, kind string) string {
	for _, r := range removals() {
		if !slices.Contains(strings.Fields(r.kinds), kind) || !slices.Contains(strings.Fields(r.versions), apiVersion) {
			continue
		}
		switch gone := "it is gone since Kubernetes " + r.since; {
		case r.successor == "":
			return gone + ", and nothing replaces it"
		case r.changes == "":
			return gone + ": write apiVersion: " + r.successor
		default:
			return gone + ": write apiVersion: " + r.successor + ", where " + r.changes
		}
	}
	return ""
}
