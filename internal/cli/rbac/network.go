package rbac

import (
	"io"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/preview"
)

// labelPreviewClient lets the Pods of a namespace, such as Prometheus's, call previews without the router.
const labelPreviewClient = "prpod/preview-client"

// NetworkPolicyName names what [Installation.WriteNetworkPolicies] prints.
func (i Installation) NetworkPolicyName() string { return i.Namespace + "-login" }

// WriteNetworkPolicies prints, under a login, what keeps the rest of the cluster from going round the router.
func (i Installation) WriteNetworkPolicies(w io.Writer, cfg *config.Config, namespaces []string) error {
	if cfg.Login == nil {
		return nil
	}
	for _, namespace := range namespaces {
		if err := writeObject(w, i.networkPolicy(cfg, namespace)); err != nil {
			return err
		}
	}
	return nil
}

func (i Installation) networkPolicy(cfg *config.Config, namespace string) *networkingv1.NetworkPolicy {
	router := "router"
	if i.Standalone {
		router = "prpod"
	}
	matching := func(key, value string) *metav1.LabelSelector {
		return &metav1.LabelSelector{MatchLabels: map[string]string{key: value}}
	}
	policy := &networkingv1.NetworkPolicy{
		TypeMeta:   metav1.TypeMeta{APIVersion: networkingv1.SchemeGroupVersion.String(), Kind: "NetworkPolicy"},
		ObjectMeta: metav1.ObjectMeta{Name: i.NetworkPolicyName(), Namespace: namespace, Labels: i.labels()},
		Spec: networkingv1.NetworkPolicySpec{
			PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeIngress},
			Ingress: []networkingv1.NetworkPolicyIngressRule{{From: []networkingv1.NetworkPolicyPeer{
				{PodSelector: &metav1.LabelSelector{}}, // a preview's resources have no label that tells them from another's
				{NamespaceSelector: matching(corev1.LabelMetadataName, i.Namespace), PodSelector: matching("app.kubernetes.io/name", router)},
				{NamespaceSelector: matching(labelPreviewClient, "true")},
			}}},
		},
	}
	// Any other namespace may also run what is not prpod's to close, such as staging.
	if namespace != config.DefaultNamespace {
		policy.Spec.PodSelector.MatchLabels = map[string]string{preview.LabelManagedBy: preview.ManagedBy, preview.LabelInstance: cfg.Instance}
	}
	return policy
}
