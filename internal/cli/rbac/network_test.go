package rbac

import (
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/render"
)

type pod struct {
	namespace string
	labels    labels.Set
}

// mayCall applies Kubernetes' rules to the policies of the callee's namespace.
func mayCall(t *testing.T, cfg *config.Config, from, to pod) bool {
	selects := func(selector *metav1.LabelSelector, set labels.Set) bool {
		parsed, err := metav1.LabelSelectorAsSelector(selector)
		if err != nil {
			t.Fatal(err)
		}
		return selector == nil || parsed.Matches(set)
	}
	namespace := labels.Set{"kubernetes.io/metadata.name": from.namespace}
	if from.namespace == "monitoring" {
		namespace[labelPreviewClient] = "true"
	}
	isolated, allowed, installation := false, false, Installation{Namespace: "prpod"}
	for _, policy := range slices.Concat(installation.networkPolicies(cfg, to.namespace), installation.callersPolicies(cfg, to.namespace)) {
		if selects(&policy.Spec.PodSelector, to.labels) {
			isolated = true
			allowed = allowed || slices.ContainsFunc(policy.Spec.Ingress[0].From, func(p peer) bool {
				return (p.NamespaceSelector != nil || from.namespace == to.namespace) && selects(p.NamespaceSelector, namespace) && selects(p.PodSelector, from.labels)
			})
		}
	}
	return !isolated || allowed
}

func TestUnderALoginOnlyTheRouterAndAnAppsResourcesReachAPreview(t *testing.T) {
	cfg, err := config.Parse("prpod.yaml", []byte(`{apiVersion: prpod/v1, login: {github: true}, apps: [
  {name: plain, repository: a/b, namespace: shop, pod: &pod {spec: {containers: [{name: a, image: a}]}}},
  {name: web, repository: a/b, pod: *pod, resources: [{apiVersion: v1, kind: ConfigMap, metadata: {name: "{{ .name }}-settings"}}]}]}`), nil)
	if err != nil {
		t.Fatal(err)
	}
	own := func(app string) pod {
		made, err := render.PodOf(render.Source{App: cfg.App(app)}.Sample())
		if err != nil {
			t.Fatal(err)
		}
		return pod{made.Namespace, made.Labels}
	}
	plain, web, database, staging := own("plain"), own("web"), pod{namespace: "previews"}, pod{namespace: "shop"}
	router, outside := pod{"prpod", labels.Set{"app.kubernetes.io/name": "router"}}, pod{"other", labels.Set{"app.kubernetes.io/name": "router"}}
	for i, c := range []struct {
		from, to pod
		want     bool
	}{
		{router, plain, true}, {router, web, true}, {pod{namespace: "monitoring"}, web, true}, {web, database, true}, {database, web, true}, {outside, staging, true},
		{plain, plain, false}, {web, web, false}, {staging, plain, false}, {outside, web, false}, {outside, database, false}, {pod{namespace: "prpod"}, web, false},
	} {
		if mayCall(t, cfg, c.from, c.to) != c.want {
			t.Errorf("case %d: from %v to %v, want %t", i, c.from, c.to, c.want)
		}
	}
}

func TestUnderALoginOnlyALinkedPreviewThatNamesTheAddressReachesAnother(t *testing.T) {
	cfg, err := config.Parse("prpod.yaml", []byte(`{apiVersion: prpod/v1, login: {github: true}, apps: [
  {name: web, repository: a/b, namespace: shop, pod: {spec: {containers: [{name: a, image: a, args: ['{{ address "api" }}', '{{ url "docs" }}']}]}},
   resources: [{apiVersion: v1, kind: Pod, metadata: {name: "{{ .name }}-worker"}, spec: {containers: [{name: a, image: a, args: ['{{ address "api" }}']}]}},
               {apiVersion: v1, kind: Pod, metadata: {name: "{{ .name }}-db"}, spec: {containers: [{name: a, image: a}]}}]},
  {name: api, repository: a/b, fallback: "http://api", port: 80, pod: &pod {spec: {containers: [{name: a, image: a}]}}},
  {name: docs, repository: a/b, pod: *pod}]}`), nil)
	if err != nil {
		t.Fatal(err)
	}
	pods := func(app string, pull preview.Pull) (all []pod) {
		pull.Repository, pull.Number = "a/b", 1
		for _, template := range render.Templates(render.Source{App: cfg.App(app)}.Bundle(&pull)) {
			all = append(all, pod{cfg.App(app).Namespace, template.Labels})
		}
		return all
	}
	links := map[string]int{"api": 1, "docs": 1}
	api, docs, web := pods("api", preview.Pull{})[0], pods("docs", preview.Pull{})[0], pods("web", preview.Pull{Linked: links})
	unlinked, fork := pods("web", preview.Pull{})[0], pods("web", preview.Pull{Linked: links, Fork: true})[0]
	for i, c := range []struct {
		from, to pod
		want     bool
	}{
		{web[0], api, true}, {web[1], api, true},
		{web[2], api, false}, {web[0], docs, false}, {api, web[0], false}, {unlinked, api, false}, {fork, api, false}, {pod{"other", web[0].labels}, api, false},
	} {
		if mayCall(t, cfg, c.from, c.to) != c.want {
			t.Errorf("case %d: from %v to %v, want %t", i, c.from, c.to, c.want)
		}
	}
}
