package store

import (
	"context"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/stack"
)

var networkPolicyKind = preview.Kind{APIVersion: "networking.k8s.io/v1", Kind: "NetworkPolicy"}

// isolate lets in only a stack's own Pods, the router and its callers. What the app's namespace forbids
// all its Pods to call, the stack may not call either.
func (c *Client) isolate(ctx context.Context, ref preview.Ref, setup stack.Setup) error {
	var home networkingv1.NetworkPolicyList
	if err := cluster.Decode(ctx, c.core.JSON("GET", networkPolicyKind.APIVersion).Namespace(ref.Namespace).Resource("networkpolicies"), &home); err != nil {
		return err
	}
	specs := map[string]networkingv1.NetworkPolicySpec{"network": networkPolicy(home.Items)}
	if setup.StacksCall || len(setup.CallerNamespaces) > 0 {
		specs["callers"] = callersPolicy(ref, setup)
	}
	policies := map[string]fields{}
	for name, spec := range specs {
		policy, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&networkingv1.NetworkPolicy{Spec: spec})
		if err != nil {
			return err
		}
		policies[preview.ReservedPrefix+name] = contentOf(&unstructured.Unstructured{Object: policy})
	}
	_, err := c.keep(ctx, ref, networkPolicyKind, policies)
	return err
}

// callersPolicy lets the previews that are linked to this one reach its exposed Pods. A chart can give
// its own Pods any label, so a stack is known by its namespace's.
func callersPolicy(ref preview.Ref, setup stack.Setup) networkingv1.NetworkPolicySpec {
	caller := &metav1.LabelSelector{MatchLabels: map[string]string{preview.CallLabel(preview.AppOf(ref)): strconv.Itoa(ref.Number)}}
	var from []networkingv1.NetworkPolicyPeer
	if setup.StacksCall {
		from = append(from, networkingv1.NetworkPolicyPeer{NamespaceSelector: caller})
	}
	for _, namespace := range setup.CallerNamespaces {
		from = append(from, networkingv1.NetworkPolicyPeer{NamespaceSelector: namespaceNamed(namespace), PodSelector: caller})
	}
	return networkingv1.NetworkPolicySpec{
		PodSelector: metav1.LabelSelector{MatchLabels: map[string]string{preview.LabelStack: ref.Instance}},
		PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeIngress},
		Ingress:     []networkingv1.NetworkPolicyIngressRule{{From: from}},
	}
}

func networkPolicy(home []networkingv1.NetworkPolicy) networkingv1.NetworkPolicySpec {
	itself := networkingv1.NetworkPolicyPeer{PodSelector: &metav1.LabelSelector{}}
	router := networkingv1.NetworkPolicyPeer{
		NamespaceSelector: namespaceNamed("prpod"),
		PodSelector: &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
			{Key: "app.kubernetes.io/name", Operator: metav1.LabelSelectorOpIn, Values: []string{"prpod", "router"}},
		}},
	}
	spec := networkingv1.NetworkPolicySpec{
		PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeIngress},
		Ingress:     []networkingv1.NetworkPolicyIngressRule{{From: []networkingv1.NetworkPolicyPeer{itself, router}}},
	}
	for _, policy := range home {
		if selector := policy.Spec.PodSelector; len(selector.MatchLabels)+len(selector.MatchExpressions) > 0 || !slices.Contains(policy.Spec.PolicyTypes, networkingv1.PolicyTypeEgress) {
			continue
		}
		if spec.Egress == nil {
			spec.PolicyTypes = append(spec.PolicyTypes, networkingv1.PolicyTypeEgress)
			spec.Egress = []networkingv1.NetworkPolicyEgressRule{{To: []networkingv1.NetworkPolicyPeer{itself}}}
		}
		for _, rule := range policy.Spec.Egress {
			for i, peer := range rule.To {
				if peer.PodSelector != nil && peer.NamespaceSelector == nil { // it means Pods beside the policy
					rule.To[i].NamespaceSelector = namespaceNamed(policy.Namespace)
				}
			}
			spec.Egress = append(spec.Egress, rule)
		}
	}
	return spec
}

func namespaceNamed(name string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: name}}
}
