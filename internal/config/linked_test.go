package config

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/prpod/prpod/internal/preview"
)

// naming is a configuration in which web has this template, and the app api these keys.
func naming(template, api string) string {
	return fmt.Sprintf(`{apiVersion: prpod/v1, url: "https://preview.example.com", apps: [
  {name: web, repository: acme/web, linkedPRs: {dependsOn: true}, port: 80, pod: {spec: {containers: [{name: a, image: a, env: [{name: A, value: '%s'}]}]}}},
  {name: api, repository: acme/api, %s}]}`, template, api)
}

const apiPod = `pod: {spec: {containers: [{name: a, image: a, ports: [{containerPort: 53, protocol: UDP}, {containerPort: 8080}, {name: admin, containerPort: 9090}]}]}}`

func TestURLAndAddress(t *testing.T) {
	const both = `{{ url "api" }} {{ address "api" | trimPrefix "http://" }}`
	const fallback = `fallback: "http://api.staging.svc", `
	for _, c := range []struct {
		template, api string
		linked        int
		want          string
	}{
		{both, apiPod, 7, "https://api-pr-7.preview.example.com pr-7.api-preview.previews.svc:8080"},
		{both, "namespace: backend, port: admin, " + apiPod, 7, "https://api-pr-7.preview.example.com pr-7.api-preview.backend.svc:9090"},
		{both, "stack: {manifests: {path: k8s}}", 7, "https://api-pr-7.preview.example.com prpod-preview.api-pr-7.svc:80"},
		{both, fallback + apiPod, 0, "https://api.preview.example.com api.staging.svc"},
		{both, fallback + "hosts: [api.example.com, b.example.com], " + apiPod, 0, "https://api.example.com api.staging.svc"},
		{both, apiPod, 0, "its templates need the address of another app: no PR of api is linked, and that app has no fallback"},
		{`{{ if .labels }}{{ address "api" }}{{ end }}none`, apiPod, 0, "none"},
		{`{{ url "web" }} {{ address "web" }}`, apiPod, 0, "https://web-pr-12.preview.example.com http://pr-12.web-preview.previews.svc:80"},
	} {
		pull := &preview.Pull{Repository: "acme/web", Number: 12, Linked: map[string]int{"api": c.linked}}
		pod, err := mustApp(t, naming(c.template, c.api)).Render(pull).Template(nil)
		got := fmt.Sprint(err)
		if err == nil {
			got = pod.Spec.Containers[0].Env[0].Value
		}
		if got != c.want {
			t.Errorf("%s, with PR %d of {%s}:\n got %s\nwant %s", c.template, c.linked, c.api, got, c.want)
		}
	}
}

func TestMistakesInNamingAnApp(t *testing.T) {
	for _, c := range [][3]string{
		{`{{ url "apl" }}`, apiPod, `prpod.yaml:2: apps[0].pod.spec.containers[0].env[0].value: there is no app "apl": did you mean "api"?`},
		{`{{ url }}`, apiPod, "a variable needs a dot: write {{ .url }}"},
		{`{{ address .branch }}`, apiPod, "address takes the name of an app in quotes"},
		{`{{ .title | url }}`, apiPod, "give its name in quotes"},
		{`{{ address "api" }}`, "pod: {spec: {containers: [{name: a, image: a}]}}", "their Pod has no port: give that app a port"},
		{`{{ address "api" }}`, "port: 80, pod: {spec: {hostname: a, containers: [{name: a, image: a}]}}", "sets hostname or subdomain"},
		{`{{ address "api" }}`, "replicate: {deployment: staging/api, images: {a: a}}", "give that app a port, as a number"},
		{`{{ url "api" }}`, "linkedPRs: {dependOn: true}, " + apiPod, `did you mean "dependsOn"?`},
	} {
		_, err := parseText(naming(c[0], c[1]))
		if problems, _ := errors.AsType[Problems](err); len(problems) != 1 || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s with {%s}: got %v, want %s", c[0], c[1], err, c[2])
		}
	}
	cfg, err := parseText(strings.Replace(naming(`{{ address "api" }}`, apiPod), "linkedPRs: {dependsOn: true},", "", 1))
	if err != nil || !strings.Contains(cfg.Warnings.Error(), "every preview will fail") {
		t.Errorf("an address that can never be given is not warned of: %v", err)
	}
}

func TestOnlyAnAddressOfAPRThatIsNoForksIsCalled(t *testing.T) {
	pull := &preview.Pull{Repository: "acme/web", Number: 12, Linked: map[string]int{"api": 7}}
	web := mustApp(t, naming(`{{ address "api" }}`, apiPod))
	if got := fmt.Sprint(web.Calls(pull)); got != "[{http://pr-7.api-preview.previews.svc:8080 default.calls.prpod/api 7}]" {
		t.Errorf("it calls %s", got)
	}
	if calls := mustApp(t, naming(`{{ url "api" }}`, apiPod)).Calls(pull); calls != nil {
		t.Errorf("url alone calls %v", calls)
	}
	pull.Fork = true
	if calls := web.Calls(pull); calls != nil {
		t.Errorf("a fork calls %v", calls)
	}
}
