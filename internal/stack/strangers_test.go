package stack_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/stack"
	"github.com/prpod/prpod/internal/stack/fetch"
	"github.com/prpod/prpod/internal/stack/sandbox"
	"github.com/prpod/prpod/test/fakegithub"
)

func TestARenderHasLimits(t *testing.T) {
	impatient := sandbox.New(1)
	impatient.Timeout = 2 * time.Second
	many := func(count int, format string) string {
		return fmt.Sprintf("{{ range until %d }}\n---\n%s\n{{ end }}", count, format)
	}
	const object = "{apiVersion: v1, kind: ConfigMap, metadata: {name: 'a{{ . }}'}}"
	manyFiles := func(count, size int) files {
		all := chartWith("# nothing")
		for i := range count {
			all[fmt.Sprintf("chart/files/%d/%d", i%40, i)] = strings.Repeat("a", size)
		}
		return all
	}
	table{
		"a template that never ends": {
			job{files: chartWith("{{ range 9999999999999 }}{{ end }}"), keys: inChart, renderer: impatient}, list("error: takes over 2s", "a loop that does not end"),
		},
		"a text that doubles": {
			job{files: chartWith(`{{ $a := "a" }}{{ range 60 }}{{ $a = print $a $a }}{{ end }}`), keys: inChart}, list("error: 384 MiB of memory"),
		},
		"one huge text":          {job{files: chartWith(`{{ repeat 4000000000 "a" }}`), keys: inChart}, list("error: 384 MiB of memory")},
		"an include of itself":   {job{files: chartWith(`{{ define "a" }}{{ include "a" . }}{{ end }}{{ include "a" . }}`), keys: inChart}, list("error: nested reference")},
		"500 objects":            {job{files: chartWith(many(stack.MaxObjects-2, object)), keys: inChart}, list("ConfigMap a497")},
		"more objects":           {job{files: chartWith(many(stack.MaxObjects, object)), keys: inChart}, list("error: 502 objects", "may have 500")},
		"2,000 files with 20 MB": {job{files: manyFiles(2000, 10_000), keys: inChart}, list("Deployment web")},
		"more files":             {job{files: manyFiles(stack.MaxFiles, 1), keys: inChart}, list("error: may have 3000 files")},
		"more bytes":             {job{files: manyFiles(26, 1<<20), keys: inChart}, list("error: and 24 MiB")},
	}.run(t)
}

func TestARenderReadsNothingOutsideTheRepository(t *testing.T) {
	kustomize := func(text string) job {
		return job{files: files{"k/kustomization.yaml": text, "k/web.yaml": web}, keys: "kustomize: {path: k}"}
	}
	compose := func(keys string) job {
		return job{files: files{"compose.yaml": "services: {web: {image: a, ports: ['80'], " + keys + "}}"}, keys: "compose: {files: [compose.yaml]}"}
	}
	linked := func(target string) job {
		return job{files: with(chartWith("# nothing"), files{"chart/templates/link.yaml": fakegithub.LinkTo + target, "common/map.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: inside}}"}), keys: inChart}
	}
	table{
		"a link within it":      {linked("../../common/map.yaml"), list("ConfigMap inside")},
		"a link that climbs":    {linked("../../../outside.yaml"), list("error: chart/templates/link.yaml", "leaves the repository")},
		"an absolute link":      {linked("PARENT/outside.yaml"), list("error: chart/templates/link.yaml", "leaves the repository")},
		"a link to itself":      {linked("link.yaml"), list("error: chart/templates/link.yaml")},
		"a link to its folder":  {linked(".."), list("error: link")},
		"Files.Get with ..":     {job{files: chartWith(`{{ .Files.Get "../../outside.yaml" }}`), keys: inChart}, list("!outside")},
		"a dependency's ..":     {job{files: with(chartWith("# nothing"), files{"chart/Chart.yaml": "{apiVersion: v2, name: shop, version: 1.0.0, dependencies: [{name: a, version: 1.0.0, repository: 'file://../../a'}]}"}), keys: inChart}, list("error: leaves the repository")},
		"a resource's ..":       {kustomize("resources: [web.yaml, ../../outside.yaml]"), list("error: outside")},
		"an absolute resource":  {kustomize("resources: [web.yaml, PARENT/outside.yaml]"), list("error: outside.yaml")},
		"a generator's file":    {kustomize("{resources: [web.yaml], configMapGenerator: [{name: a, files: [PARENT/outside.yaml]}]}"), list("error: outside.yaml")},
		"an env_file's ..":      {compose("env_file: ../outside.yaml"), list("error: outside the repository")},
		"an absolute env_file":  {compose("env_file: PARENT/outside.yaml"), list("error: outside the repository")},
		"an extends with ..":    {compose("extends: {file: ../outside.yaml, service: a}"), list("error: outside the repository")},
		"a mount from the host": {compose("volumes: ['PARENT/outside.yaml:/a']"), list("from outside the repository", "!name: outside")},
	}.run(t)
}

func TestARenderFetchesNothing(t *testing.T) {
	t.Parallel()
	var calls atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		calls.Add(1)
		fmt.Fprint(w, web)
	}))
	defer server.Close()
	for _, text := range []string{
		"resources: [URL/web.yaml]", "resources: ['URL/acme/shop.git//base?ref=main']", "components: [URL/acme/shop.git]",
		"{resources: [web.yaml], patches: [{path: URL/patch.yaml}]}", "helmCharts: [{name: a, repo: URL}]",
	} {
		job{files: files{"kustomization.yaml": strings.ReplaceAll(text, "URL", server.URL), "web.yaml": web}, keys: "kustomize: {path: .}"}.run(t).want("error: kustomization.yaml")
	}
	job{files: files{"compose.yaml": "include: ['" + server.URL + "/compose.yaml']"}, keys: "compose: {files: [compose.yaml]}"}.run(t).want("error: compose.yaml")
	job{files: with(chartWith("# nothing"), files{"chart/values.schema.json": `{"$ref": "` + server.URL + `/schema.json"}`}), keys: inChart}.run(t)
	dependent := "{apiVersion: v2, name: shop, version: 1.0.0, dependencies: [{name: a, version: 1.0.0, repository: '" + server.URL + "/%s'}]}"
	for _, path := range []string{"theirs", "ours-too", "ours/../theirs"} {
		job{files: with(chartWith("# nothing"), files{"chart/Chart.yaml": fmt.Sprintf(dependent, path)}), keys: inChart, head: "chartSources: [" + server.URL + "/ours]"}.
			run(t).want("error: none of chartSources")
	}
	if calls.Load() > 0 {
		t.Errorf("the server got %d calls", calls.Load())
	}
}

func TestARenderHasNoneOfPrpodsEnvironment(t *testing.T) {
	const token = "a-token-of-prpod"
	t.Setenv("PRPOD_GITHUB_TOKEN", token)
	compose := func(environment string) outcome {
		return job{files: files{"compose.yaml": "services: {web: {image: a, ports: ['80'], environment: " + environment + "}}"}, keys: "compose: {files: [compose.yaml]}"}.run(t)
	}
	compose("{A: '${PRPOD_GITHUB_TOKEN}'}").want("PRPOD_GITHUB_TOKEN", "!"+token)
	compose("[PRPOD_GITHUB_TOKEN]").want("!" + token)
	compose("{A: '${PRPOD_GITHUB_TOKEN:?}'}").want("error: PRPOD_GITHUB_TOKEN", "!"+token)
	job{files: chartWith(`{{ env "PRPOD_GITHUB_TOKEN" }}`), keys: inChart}.run(t).want("error: chart/templates/more.yaml:1", "!"+token)
	job{
		files: files{"kustomization.yaml": "{resources: [web.yaml], configMapGenerator: [{name: a, envs: [a.env]}]}", "a.env": "PRPOD_GITHUB_TOKEN\n", "web.yaml": web},
		keys:  "kustomize: {path: .}",
	}.run(t).want("!" + token)
}

func TestWhatAStackMayNotHaveIsNamed(t *testing.T) {
	plain := func(object, keys string) job {
		return job{files: files{"k8s/web.yaml": web, "k8s/more.yaml": "# more\n" + object}, keys: "manifests: {path: k8s}, expose: [{service: web}], " + keys}
	}
	const (
		rbac        = "apiVersion: rbac.authorization.k8s.io/v1"
		certificate = "{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: shop}}"
		role        = "{" + rbac + `, kind: Role, metadata: {name: a}, rules: [{apiGroups: [""], resources: [pods], verbs: [%s]}]}` + "\n---\n" +
			"{" + rbac + ", kind: RoleBinding, metadata: {name: a}, roleRef: {kind: Role, name: a}, subjects: [%s]}"
	)
	configMap := func(metadata string) string { return "{apiVersion: v1, kind: ConfigMap, metadata: {" + metadata + "}}" }
	table{
		"a cluster-wide kind":        {plain("{"+rbac+", kind: ClusterRole, metadata: {name: all}}", ""), list("error: ClusterRole all in k8s/more.yaml:2", "omit: [ClusterRole]")},
		"a custom kind":              {plain(certificate, ""), list("error: Certificate shop", "cert-manager.io/Certificate", "allowKinds", "omit")},
		"an allowed kind":            {plain(certificate, "allowKinds: [cert-manager.io/Certificate]"), list("# Certificate shop")},
		"an omitted object":          {plain(certificate, "omit: [Certificate/shop]"), list("!# Certificate")},
		"another preview's":          {plain(configMap("name: a, namespace: shop-pr-8"), ""), list("error: shop-pr-8", "omit")},
		"the files' own namespace":   {plain(configMap("name: a, namespace: staging"), ""), list("namespace: shop-pr-7", "!staging")},
		"a finalizer":                {plain(configMap("name: a, finalizers: [example.com/hold]"), ""), list("error: ConfigMap a", "finalizer", "omit")},
		"one of prpod's names":       {plain(configMap("name: prpod.generated"), ""), list("error: prpod.generated")},
		"another preview's labels":   {plain(configMap("name: a, labels: {prpod/pr: '8'}"), ""), list(`!prpod/pr: "8"`)},
		"one object twice":           {plain(configMap("name: a")+"\n---\n"+configMap("name: a"), ""), list("error: ConfigMap a", "k8s/more.yaml:4")},
		"an Ingress":                 {plain("{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: a}}", ""), list("Ingress a: left out", "!# Ingress")},
		"a route":                    {plain("{apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute, metadata: {name: a}}", ""), list("HTTPRoute a: left out")},
		"a NetworkPolicy":            {plain("{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: a}}", ""), list("NetworkPolicy a: left out")},
		"a node port":                {plain("{apiVersion: v1, kind: Service, metadata: {name: a}, spec: {type: NodePort, ports: [{port: 1, nodePort: 30001}]}}", ""), list("Service a: made ClusterIP", "!30001")},
		"a Role that reads":          {plain(fmt.Sprintf(role, "get", "{kind: ServiceAccount, name: a}"), ""), list("# Role a", "# RoleBinding a")},
		"a Role that writes":         {plain(fmt.Sprintf(role, "get, delete", "{kind: ServiceAccount, name: a}"), ""), list("Role a: left out", "RoleBinding a: left out")},
		"a binding for everyone":     {plain(fmt.Sprintf(role, "get", "{kind: Group, name: 'system:authenticated'}"), ""), list("RoleBinding a: left out")},
		"a privileged Pod":           {plain("{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {hostPID: true, containers: [{name: a, image: a}]}}", ""), list("error: Pod a", "hostPID")},
		"a Secret that is copied in": {plain("{apiVersion: v1, kind: Secret, metadata: {name: pull}}", "secrets: [pull]"), list("Secret pull: left out")},
	}.run(t)
}

// slowRenderer takes most of the time that a render has, and then asks for more.
type slowRenderer struct{ rounds int }

func (r *slowRenderer) Render(context.Context, *stack.Request) (*stack.Result, error) {
	r.rounds++
	return &stack.Result{Took: stack.MaxTime - time.Second, Needs: stack.Needs{Lookups: []preview.Kind{preview.SecretKind}}}, nil
}

func TestTheRoundsOfARenderShareItsTime(t *testing.T) {
	renderer := &slowRenderer{}
	_, err := (&fetch.Fetcher{Renderer: renderer}).Render(t.Context(), stack.Request{}, fetch.Inputs{})
	if renderer.rounds != 2 || !strings.Contains(fmt.Sprint(err), "takes over 30s") {
		t.Errorf("after %d rounds: %v", renderer.rounds, err)
	}
}
