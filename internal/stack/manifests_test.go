package stack_test

import "testing"

func TestKustomizeAndPlainManifests(t *testing.T) {
	overlay := func(more files) job {
		return job{keys: "kustomize: {path: overlays/preview}", files: with(files{
			"base/kustomization.yaml": "resources: [web.yaml]", "base/web.yaml": web,
			"overlays/preview/kustomization.yaml": "{namespace: staging, namePrefix: p-, resources: [../../base], patches: [{path: patch.yaml}]}",
			"overlays/preview/patch.yaml":         "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 2}}",
		}, more)}
	}
	manifests := func(more string) job {
		return job{keys: "manifests: {path: k8s}", files: files{"k8s/web.yaml": web, "k8s/more.yaml": more}}
	}
	externalName := func(name, host string) job {
		j := manifests("{apiVersion: v1, kind: Service, metadata: {name: " + name + "}, spec: {type: ExternalName, externalName: " + host + "}}")
		j.keys += ", expose: [{service: web}]"
		return j
	}
	podWith := func(variables string) string {
		return "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: a, image: a, env: [" + variables + "]}]}}"
	}
	table{
		"an overlay":         {overlay(nil), list("# Deployment p-web", "replicas: 2", "!staging")},
		"a missing resource": {overlay(files{"base/kustomization.yaml": "resources: [absent.yaml]"}), list("error: absent.yaml")},
		"a broken resource":  {overlay(files{"base/web.yaml": "a: b\nc: [\n"}), list("error: base/web.yaml:2")},
		"a mistyped literal": {
			overlay(files{"base/kustomization.yaml": "{resources: [web.yaml], secretGenerator: [{name: a, literals: ['a=hunter2', 'b:hunter2']}]}"}),
			list("error: overlays/preview/kustomization.yaml", "key=value", "!hunter2"),
		},
		"a broken patch": {overlay(files{"overlays/preview/kustomization.yaml": `{resources: [../../base], patches: [{patch: "a:\n  p: hunter2\n q: x"}]}`}), list("error: patch", "!hunter2")},
		"a merge into nothing": {
			overlay(files{"base/kustomization.yaml": "{resources: [web.yaml], secretGenerator: [{name: a, behavior: merge}]}"}), list("error: no base has the Secret a"),
		},
		"a forgotten ---":  {manifests(mapWith("a: b\n") + mapWith("a: c\n")), list("error: k8s/more.yaml:1", "---")},
		"two JSON objects": {manifests(`{"kind": "ConfigMap"}` + "\n" + `{"kind": "Secret"}`), list("error: k8s/more.yaml:1", "---")},
		"an end mark":      {manifests("---\n{apiVersion: v1, kind: Secret, metadata: {name: a}}\n...\n" + mapWith("a: b")), list("# Secret a", "# ConfigMap a")},
		"a number for a text": {
			manifests("{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: a, env: [{name: PORT, value: 80}]}]}}"),
			list("error: Pod a in k8s/more.yaml:1", "spec.containers.env.value"),
		},
		"no containers": {manifests("{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {container: []}}"), list("error: no containers")},
		"addresses in the default namespace": {
			manifests(mapWith("{a: web.default.svc.cluster.local, b: 'http://web.default/api', c: web.default, d: db.default.svc}")),
			list("a: web.shop-pr-7.svc.cluster.local", "b: http://web.shop-pr-7/api", "c: web.default", "d: db.default.svc"),
		},
		"a Service that stands for its namesake elsewhere": {
			externalName("db", "db.default.svc.cluster.local"),
			list("externalName: db.default.svc.cluster.local"),
		},
		"a Service that stands for another of the stack's": {
			externalName("api", "web.default.svc.cluster.local"),
			list("externalName: web.shop-pr-7.svc.cluster.local"),
		},
		"a variable that is set twice": {manifests(podWith("{name: A, value: first}, {name: A, value: second}")), list("value: second", "!value: first")},
		"a variable that adds to itself": {
			manifests(podWith("{name: A, value: -a}, {name: B, value: $(A) $$(A)}, {name: A, value: $(A) -b}, {name: A, value: $(A) -c}, {name: C, value: $(A)}")),
			list("name: PRPOD_1_A\n      value: -a\n", "name: B\n      value: $(PRPOD_1_A) $$(A)\n", "name: PRPOD_3_A\n      value: $(PRPOD_1_A) -b\n",
				"name: A\n      value: $(PRPOD_3_A) -c\n", "name: C\n      value: $(A)\n", "an earlier value of the variable A is now in PRPOD_1_A"),
		},
		"one name in two namespaces": {
			overlay(files{
				"overlays/preview/kustomization.yaml": "resources: [../../base, more.yaml]",
				"overlays/preview/more.yaml":          "{apiVersion: v1, kind: Service, metadata: {name: web, namespace: shop}, spec: {ports: [{port: 80}]}}",
			}),
			list("error: Service web", "is written twice"),
		},
		"a Secret from kubectl get": {
			manifests("{apiVersion: v1, kind: Secret, metadata: {name: a, annotations: {kubectl.kubernetes.io/last-applied-configuration: hunter2}}}"), list("# Secret a", "!hunter2"),
		},
		"manifests in folders": {
			job{keys: "manifests: {path: k8s}", files: files{"k8s/web.yml": web, "k8s/more/a.json": `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}`, "k8s/README.md": "# no YAML: ["}},
			list("# Service web", "# ConfigMap a"),
		},
		"a broken manifest": {job{keys: "manifests: {path: k8s}", files: files{"k8s/web.yaml": "a: b\n---\na: b\n c: d\n"}}, list("error: k8s/web.yaml:4")},
	}.run(t)
}
