package install

import (
	"errors"
	"io"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/prpod/prpod/internal/preview"
)

type object = unstructured.Unstructured

// labelPartOf is on all of an installation's objects.
const (
	labelPartOf = "app.kubernetes.io/part-of"
	partOfPrpod = labelPartOf + "=prpod"
)

var (
	configMapKind      = preview.Kind{APIVersion: "v1", Kind: "ConfigMap"}
	podKind            = preview.Kind{APIVersion: "v1", Kind: "Pod"}
	serviceKind        = preview.Kind{APIVersion: "v1", Kind: "Service"}
	accountKind        = preview.Kind{APIVersion: "v1", Kind: "ServiceAccount"}
	deploymentKind     = preview.Kind{APIVersion: "apps/v1", Kind: "Deployment"}
	statefulSetKind    = preview.Kind{APIVersion: "apps/v1", Kind: "StatefulSet"}
	cronJobKind        = preview.Kind{APIVersion: "batch/v1", Kind: "CronJob"}
	jobKind            = preview.Kind{APIVersion: "batch/v1", Kind: "Job"}
	budgetKind         = preview.Kind{APIVersion: "policy/v1", Kind: "PodDisruptionBudget"}
	ingressKind        = preview.Kind{APIVersion: "networking.k8s.io/v1", Kind: "Ingress"}
	networkPolicyKind  = preview.Kind{APIVersion: "networking.k8s.io/v1", Kind: "NetworkPolicy"}
	roleKind           = preview.Kind{APIVersion: "rbac.authorization.k8s.io/v1", Kind: "Role"}
	roleBindingKind    = preview.Kind{APIVersion: "rbac.authorization.k8s.io/v1", Kind: "RoleBinding"}
	clusterRoleKind    = preview.Kind{APIVersion: "rbac.authorization.k8s.io/v1", Kind: "ClusterRole"}
	clusterBindingKind = preview.Kind{APIVersion: "rbac.authorization.k8s.io/v1", Kind: "ClusterRoleBinding"}
	policyKind         = preview.Kind{APIVersion: "admissionregistration.k8s.io/v1", Kind: "ValidatingAdmissionPolicy"}
	policyBindingKind  = preview.Kind{APIVersion: "admissionregistration.k8s.io/v1", Kind: "ValidatingAdmissionPolicyBinding"}
	knativeKind        = preview.Kind{APIVersion: "serving.knative.dev/v1", Kind: "Service"}
	brokerKind         = preview.Kind{APIVersion: "eventing.knative.dev/v1", Kind: "Broker"}
	routeKind          = preview.Kind{APIVersion: "gateway.networking.k8s.io/v1", Kind: "HTTPRoute"}
	gatewayKind        = preview.Kind{APIVersion: "gateway.networking.k8s.io/v1", Kind: "Gateway"}
	certificateKind    = preview.Kind{APIVersion: "cert-manager.io/v1", Kind: "Certificate"}
	monitorKind        = preview.Kind{APIVersion: "monitoring.coreos.com/v1", Kind: "ServiceMonitor"}
	alertsKind         = preview.Kind{APIVersion: "monitoring.coreos.com/v1", Kind: "PrometheusRule"}
)

// workloadKinds are those whose Pods keep running.
func workloadKinds() []preview.Kind {
	return []preview.Kind{statefulSetKind, deploymentKind, knativeKind}
}

// rightsKinds are those that prpod has outside its own namespace.
func rightsKinds() []preview.Kind {
	return []preview.Kind{roleBindingKind, clusterBindingKind, networkPolicyKind, roleKind, clusterRoleKind, policyBindingKind, policyKind}
}

// ownKinds are those that the manifests have, or had in a release, but for the namespace.
func ownKinds() []preview.Kind {
	return slices.Concat(workloadKinds(), rightsKinds(), []preview.Kind{
		configMapKind, serviceKind, accountKind, cronJobKind, budgetKind, ingressKind, routeKind, certificateKind, monitorKind, alertsKind, brokerKind,
		{APIVersion: "eventing.knative.dev/v1", Kind: "Trigger"},
		{APIVersion: "sources.knative.dev/v1", Kind: "SinkBinding"}, {APIVersion: "sources.knative.dev/v1", Kind: "PingSource"},
	})
}

func kindOf(o *object) preview.Kind {
	return preview.Kind{APIVersion: o.GetAPIVersion(), Kind: o.GetKind()}
}

// is leaves the version aside.
func is(o *object, kinds ...preview.Kind) bool { return preview.HasKind(kinds, kindOf(o).GroupKind()) }

// nameOf tells an object from all others, in words for people.
func nameOf(o *object) string {
	kind := o.GetKind()
	if is(o, knativeKind) {
		kind = "Knative Service"
	}
	return kind + " " + path.Join(o.GetNamespace(), o.GetName())
}

// find looks for one of the objects in prpod's namespace. It returns nil if there is none.
func find(objects []*object, kind preview.Kind, name string) *object {
	for _, o := range objects {
		if is(o, kind) && o.GetName() == name && o.GetNamespace() == Namespace {
			return o
		}
	}
	return nil
}

func contains(objects []*object, o *object) bool {
	return slices.ContainsFunc(objects, func(other *object) bool {
		return is(other, kindOf(o)) && other.GetNamespace() == o.GetNamespace() && other.GetName() == o.GetName()
	})
}

// only returns those of the objects that have one of the kinds.
func only(objects []*object, kinds ...preview.Kind) []*object {
	return slices.DeleteFunc(slices.Clone(objects), func(o *object) bool { return !is(o, kinds...) })
}

func wasAppliedByUs(o *object) bool {
	return slices.ContainsFunc(o.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == fieldManager })
}

// applyOrder puts the admission policies before the roles that they limit, and all that a Pod needs before the Pod.
func applyOrder(a, b *object) int {
	rank := func(o *object) int {
		switch {
		case is(o, preview.NamespaceKind):
			return 0
		case is(o, policyKind, policyBindingKind):
			return 1
		case is(o, workloadKinds()...), is(o, cronJobKind):
			return 3
		}
		return 2
	}
	return rank(a) - rank(b)
}

// secretsOf lists the Secrets that a workload's variables come from: all of them, and those that it cannot start without.
func secretsOf(workload *object) (all, needed []string) {
	template := preview.PodTemplateOf(workload)
	if template == nil {
		return nil, nil
	}
	add := func(secret corev1.LocalObjectReference, optional *bool) {
		all = append(all, secret.Name)
		if optional == nil || !*optional {
			needed = append(needed, secret.Name)
		}
	}
	for _, container := range template.Spec.Containers {
		for _, from := range container.EnvFrom {
			if from.SecretRef != nil {
				add(from.SecretRef.LocalObjectReference, from.SecretRef.Optional)
			}
		}
		for _, variable := range container.Env {
			if variable.ValueFrom != nil && variable.ValueFrom.SecretKeyRef != nil {
				add(variable.ValueFrom.SecretKeyRef.LocalObjectReference, variable.ValueFrom.SecretKeyRef.Optional)
			}
		}
	}
	return all, needed
}

func decode(documents io.Reader) (objects []*object, _ error) {
	for decoder := yaml.NewYAMLToJSONDecoder(documents); ; {
		o := &object{}
		switch err := decoder.Decode(o); {
		case errors.Is(err, io.EOF):
			return objects, nil
		case err != nil:
			return nil, err
		case o.Object != nil:
			objects = append(objects, o)
		}
	}
}
