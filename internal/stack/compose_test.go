package stack_test

import (
	"strings"
	"testing"

	"github.com/prpod/prpod/internal/preview"
)

// composeWith has a service web with further keys, and whatever follows it in the file.
func composeWith(keys, rest string, more files) job {
	text := "services:\n  web:\n    image: shop\n    ports: ['8000:80']\n    " + keys + "\n" + rest
	return job{files: with(files{"app/compose.yaml": text}, more), keys: `compose: {files: [app/compose.yaml], environment: {TAG: "{{ .number }}", TITLE: "{{ .title }}"}}`}
}

func TestComposeAsPeopleWriteIt(t *testing.T) {
	built := func(images string) job {
		return job{files: files{"compose.yaml": "services:\n  web: {build: ., ports: ['80']}\n  worker: {build: .}"}, keys: "compose: {files: [compose.yaml]}, " + images}
	}
	table{
		"a build with images":  {built(`images: {web: "shop:{{ .number }}", worker: "worker:1"}`), list("image: shop:7", "image: worker:1")},
		"builds without":       {built(""), list("error: compose.yaml:2: the service web", "compose.yaml:3: the service worker", "images")},
		"the container's port": {composeWith("", "", nil), list(`prpod/port: "80"`)},
		"variables": {
			composeWith("environment: {A: '${TAG}', B: '${ABSENT:-default}', C: '${FROM_FILE}', D: true}", "", files{"app/.env": "FROM_FILE=dotenv"}),
			list(`value: "7"`, "value: default", "value: dotenv", `value: "true"`),
		},
		"a title stays text":       {composeWith("environment: {A: '${TITLE}'}", "", nil), list(`"{{ fail "x" }}" $$(HOME) `, "{HOME}")},
		"an env_file from Windows": {composeWith("env_file: web.env", "", files{"app/web.env": "\ufeffA=one\r\nB=\"two words\"\r\n"}), list("name: A\n", "value: one\n", "value: two words\n")},
		"an optional env_file":     {composeWith("env_file: [{path: absent.env, required: false}]", "", nil), list("# Deployment web")},
		"a missing env_file":       {composeWith("env_file: absent.env", "", nil), list("error: app/absent.env")},
		"a command":                {composeWith(`command: sh -c "echo $$(date)"`, "", nil), list("args:\n        - sh\n        - -c\n        - echo $$(date)")},
		"a healthcheck":            {composeWith("healthcheck: {test: curl -f localhost, interval: 3s}", "", nil), list("readinessProbe:", "- curl -f localhost")},
		"a named volume":           {composeWith("volumes: ['db_data:/data']", "volumes: {db_data: }", nil), list("# PersistentVolumeClaim db-data", "mountPath: /data", "type: Recreate")},
		"a mounted file": {
			composeWith("volumes: ['./nginx.conf:/etc/nginx.conf:ro']", "", files{"app/nginx.conf": "events {}"}), list("# ConfigMap", "events {}", "mountPath: /etc/nginx.conf", "subPath:"),
		},
		"a mounted folder": {composeWith("volumes: ['./sql:/init']", "", files{"app/sql/a/one.sql": "select 1"}), list("select 1", "path: a/one.sql")},
		"a large file":     {composeWith("volumes: ['./dump:/dump']", "", files{"app/dump": strings.Repeat("a", 600<<10)}), list("error: app/compose.yaml:5", "app/dump is over 512 KiB")},
		"a profile":        {composeWith("", "  debug: {image: a, profiles: [tools]}", nil), list("the service debug is left out", "!# Deployment debug")},
		"extends": {
			composeWith("extends: {file: ../common.yaml, service: base}", "", files{"common.yaml": "services: {base: {environment: {A: inherited}}}"}), list("value: inherited"),
		},
		"a name with an underscore": {
			composeWith("environment: {URL: 'redis://my_cache:6379/0'}", "  my_cache: {image: redis}", nil), list("# Service my-cache", "clusterIP: None", "value: redis://my-cache:6379/0"),
		},
		"a variable named after a service": {composeWith("", "  db: {image: postgres}", nil), list("enableServiceLinks: false")},
		"what cannot work":                 {composeWith("network_mode: host\n    devices: [/dev/snd]", "", nil), list("network_mode", "devices")},
		"a mistake":                        {composeWith("enviroment: {A: b}", "", nil), list("error: app/compose.yaml:5", "enviroment")},
		"two with ports":                   {composeWith("", "  db: {image: a, ports: ['5432']}", nil), list("error: db, web", "expose")},
	}.run(t)
}

func TestAServiceThatAnotherAwaitsIsAnEarlyJob(t *testing.T) {
	t.Parallel()
	made := composeWith("depends_on: {migrate: {condition: service_completed_successfully}, db: {condition: service_healthy}}", "  migrate: {image: a}\n  db: {image: b}", nil).run(t)
	made.want("# Deployment db", "!# Deployment migrate")
	if phase := made.manifest("Job migrate").Phase; phase != preview.Early {
		t.Errorf("its phase is %v", phase)
	}
}

func TestKustomizeAndPlainManifests(t *testing.T) {
	overlay := func(more files) job {
		return job{keys: "kustomize: {path: overlays/preview}", files: with(files{
			"base/kustomization.yaml": "resources: [web.yaml]", "base/web.yaml": web,
			"overlays/preview/kustomization.yaml": "{namespace: staging, namePrefix: p-, resources: [../../base], patches: [{path: patch.yaml}]}",
			"overlays/preview/patch.yaml":         "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 2}}",
		}, more)}
	}
	table{
		"an overlay":         {overlay(nil), list("# Deployment p-web", "replicas: 2", "!staging")},
		"a missing resource": {overlay(files{"base/kustomization.yaml": "resources: [absent.yaml]"}), list("error: absent.yaml")},
		"a broken resource":  {overlay(files{"base/web.yaml": "a: b\nc: [\n"}), list("error: web.yaml", "line")},
		"manifests in folders": {
			job{keys: "manifests: {path: k8s}", files: files{"k8s/web.yml": web, "k8s/more/a.json": `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}`, "k8s/README.md": "# no YAML: ["}},
			list("# Service web", "# ConfigMap a"),
		},
		"a broken manifest": {job{keys: "manifests: {path: k8s}", files: files{"k8s/web.yaml": "a: b\n---\na: b\n c: d\n"}}, list("error: k8s/web.yaml:4")},
	}.run(t)
}
