package stacks

import (
	"fmt"
	"testing"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/test/await"
	"github.com/prpod/prpod/test/e2e/rig"
	"github.com/prpod/prpod/test/fakegithub"
	"github.com/prpod/prpod/test/samples"
)

func TestTwoStacksThatNameEachOther(t *testing.T) {
	s := newRig(t, rig.Standalone)
	calling := func(app string) string {
		return stack(`helm: {path: chart, values: {greeting: '{{ address "` + app + `" }}'}}, expose: [{service: web}], ` + images)
	}
	front := s.GitHub.AddRepository("acme/front")
	front.Merge(samples.Shop())
	const both = "linkedPRs: {dependsOn: true}, fallback: 'http://staging'"
	s.Shop("linkedPRs: {dependsOn: true}", "fallback: http://staging", calling("front")+"\n- {name: front, repository: acme/front, namespace: "+s.Namespace+", minReady: 0s, "+both+", "+calling("shop")+"}")
	in := s.Serve()
	in.Deliver(
		s.Web.Open(func(pr *fakegithub.PR) { pr.Body = "Depends-On: acme/front#1" }),
		front.Open(func(pr *fakegithub.PR) { pr.Body = "Depends-On: acme/web#1" }))
	s.AwaitReady(1, s.Web.Heads()[1])
	s.AwaitState("front-pr-1", preview.Ready, "")

	greeting, _, _ := unstructured.NestedString(s.Get(1, "v1 ConfigMap", "web").Object, "data", "GREETING")
	if want := "http://prpod-preview." + s.Instance + "-front-pr-1.svc:80"; greeting != want || s.Record("shop-pr-1").Generation != 1 {
		t.Errorf("shop has the address %s, want %s, at generation %d", greeting, want, s.Record("shop-pr-1").Generation)
	}
	service := s.Get(1, "v1 Service", "prpod-preview").Object["spec"].(map[string]any)
	s.Contains(fmt.Sprint(service["selector"], service["ports"]), "app:web", "port:80", "targetPort:http")

	var policy networkingv1.NetworkPolicy
	s.Must(runtime.DefaultUnstructuredConverter.FromUnstructured(s.Get(1, "networking.k8s.io/v1 NetworkPolicy", "prpod.callers").Object, &policy))
	callers, err := metav1.LabelSelectorAsSelector(policy.Spec.Ingress[0].From[0].NamespaceSelector)
	s.Must(err)
	isLetIn := func() bool {
		namespace, err := s.Plane.Namespaces().Get(t.Context(), s.Instance+"-front-pr-1", metav1.GetOptions{})
		s.Must(err)
		return callers.Matches(labels.Set(namespace.Labels))
	}
	if !isLetIn() || callers.Matches(labels.Set(s.StackNamespace(1).Labels)) || policy.Spec.PodSelector.MatchLabels[preview.LabelStack] == "" {
		t.Errorf("the policy is %+v", policy.Spec)
	}
	in.Deliver(front.Describe(1, "Depends-On: acme/web#2"), s.Web.Open())
	await.True(t, "the first to be closed to it", func() bool { return !isLetIn() })

	// web gets the address from a ConfigMap, and api does not get it.
	podsOf := func(name string) string {
		template, _, _ := unstructured.NestedMap(s.Get(1, "apps/v1 Deployment", name).Object, "spec", "template")
		return fmt.Sprint(template)
	}
	web, api := podsOf("web"), podsOf("api")
	in.Deliver(front.MergePR(1))
	await.True(t, "web's Pods to be replaced", func() bool { return podsOf("web") != web })
	s.AwaitReady(1, s.Web.Heads()[1])
	if podsOf("api") != api {
		t.Errorf("api's Pods were replaced too: %s", podsOf("api"))
	}
}
