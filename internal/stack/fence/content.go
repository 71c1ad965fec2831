package fence

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/pod-security-admission/api"
	"k8s.io/pod-security-admission/policy"

	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/stack"
)

func (p *passage) checkContent(object stack.Object) bool {
	switch key := preview.KeyOf(object.Content); {
	case strings.HasPrefix(key.Name, preview.ReservedPrefix):
		return p.refuse(object, "has a name that starts with %q, as only prpod's own objects may: rename it", preview.ReservedPrefix)
	case len(key.Name) > validation.DNS1123SubdomainMaxLength:
		return p.refuseKind(object, "has a name of over %d characters: shorten it", validation.DNS1123SubdomainMaxLength)
	case hasFinalizers(object.Content):
		return p.refuse(object, "has finalizers, which could keep its namespace from ever going: remove them")
	case key.Is(preview.Secret):
		return p.checkSecret(object)
	case key.Is(preview.Service):
		return p.checkService(object)
	}
	return p.checkPod(object)
}

// hasFinalizers also looks at the objects that a controller would make from this one.
func hasFinalizers(object *unstructured.Unstructured) (found bool) {
	eachMetadata(object.Object, func(metadata map[string]any) {
		finalizers, _ := metadata["finalizers"].([]any)
		found = found || len(finalizers) > 0
	})
	return found
}

func (p *passage) checkSecret(object stack.Object) bool {
	switch {
	case object.Content.Object["type"] == string(corev1.SecretTypeServiceAccountToken):
		return p.refuse(object, "asks for a service account's token, which a preview cannot have as a Secret")
	case slices.Contains(p.Copies, object.Content.GetName()):
		return p.leaveOut(object, "the Secret of that name is copied from the app's namespace")
	}
	return true
}

// checkService keeps a Service inside the cluster, and frees it of what only one Service at a time can have.
func (p *passage) checkService(object stack.Object) bool {
	spec, _ := object.Content.Object["spec"].(map[string]any)
	if addresses, _ := spec["externalIPs"].([]any); len(addresses) > 0 {
		return p.refuse(object, "has externalIPs, which could take others' traffic: remove them")
	}
	if address, _ := spec["clusterIP"].(string); address != "" && address != corev1.ClusterIPNone {
		delete(spec, "clusterIP")
		delete(spec, "clusterIPs")
		p.changes.add(object, "the fixed clusterIP is removed, since each preview needs its own")
	}
	if spec["type"] != string(corev1.ServiceTypeLoadBalancer) && spec["type"] != string(corev1.ServiceTypeNodePort) {
		return true
	}
	spec["type"] = string(corev1.ServiceTypeClusterIP)
	for _, field := range []string{"loadBalancerIP", "loadBalancerClass", "loadBalancerSourceRanges", "allocateLoadBalancerNodePorts", "externalTrafficPolicy", "healthCheckNodePort"} {
		delete(spec, field)
	}
	for _, port := range preview.ItemsAt(spec, "ports") {
		delete(port, "nodePort")
	}
	p.changes.add(object, "made ClusterIP, since only its links lead into a preview")
	return true
}

var podSecurity = sync.OnceValue(func() policy.Evaluator {
	evaluator, _ := policy.NewEvaluator(policy.DefaultChecks(), nil) // the library's own checks are valid
	return evaluator
})

// checkPod says at once what the API server would tell only the workload's controller.
func (p *passage) checkPod(object stack.Object) bool {
	fields := preview.PodFields(object.Content)
	if fields == nil {
		runsPods := preview.KeyOf(object.Content).Is(preview.Deployment, preview.StatefulSet, preview.DaemonSet, preview.ReplicaSet, preview.Job, preview.BarePod)
		return !runsPods || p.refuse(object, "has no containers: check the spelling and the indentation")
	}
	var pod corev1.PodTemplateSpec
	data, _ := json.Marshal(fields) // it was decoded from JSON
	err := json.Unmarshal(data, &pod)
	switch mistyped, isMistyped := errors.AsType[*json.UnmarshalTypeError](err); {
	case isMistyped:
		return p.refuse(object, "has a value of the wrong type at its Pod's %s: check the indentation, and put quotes around what should be text", mistyped.Field)
	case err != nil:
		return p.refuse(object, "has a Pod that is not valid: %v", err)
	}
	if class := pod.Spec.PriorityClassName; strings.HasPrefix(class, "system-") {
		return p.refuse(object, "has the priority class %s, with which it could push out others' Pods: remove it", class)
	}
	// Labels that cannot be read give the strictest level, as they do in the API server.
	levels, _ := api.PolicyToEvaluate(p.PodSecurity, api.Policy{Enforce: api.LevelVersion{Level: api.LevelBaseline, Version: api.LatestVersion()}})
	if result := policy.AggregateCheckResults(podSecurity().EvaluatePod(levels.Enforce, &pod.ObjectMeta, &pod.Spec)); !result.Allowed {
		return p.refuse(object, "breaks the Pod Security level %s: %s", levels.Enforce.Level, result.ForbiddenDetail())
	}
	return true
}
