package stack_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/stack"
)

func mapWith(data string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n  " + data
}

func TestAChartRendersAsWithHelm(t *testing.T) {
	chart := func(template string) job { return job{files: chartWith(template), keys: inChart} }
	table{
		"the release": {chart(mapWith(`a: {{ .Release.Name }} {{ .Release.Namespace }} {{ .Release.IsInstall }}`)), list("a: shop-pr-7 shop-pr-7 true")},
		"the order of values": {job{
			files: with(chartWith(mapWith("a: {{ .Values.a }}{{ .Values.b }}{{ .Values.c }} {{ kindOf .Values.n }}")), files{"chart/values.yaml": "{a: x, b: x, c: x}", "preview.yaml": "{b: f, c: f}"}),
			keys:  `helm: {path: chart, valuesFiles: [preview.yaml], values: {c: "{{ .number }}", n: 2}}`,
		}, list("a: xf7 float64")},
		"a title stays text": {
			job{files: chartWith(mapWith("a: {{ .Values.title | quote }}")), keys: `helm: {path: chart, values: {title: "{{ .title }}"}}`}, list(`"{{ fail "x" }}" $(HOME) ${HOME}`),
		},
		"a block of text that ends a file": {chart(mapWith("a: |\n    last")), list("a: |\n    last\n")},
		"files from Windows": {
			job{files: with(chartWith("\ufeff"+strings.ReplaceAll(mapWith("a: {{ .Values.a }}\n---\n"), "\n", "\r\n")), files{"chart/values.yaml": "\ufeffa: b\r\n"}), keys: inChart}, list("a: b\n"),
		},
		"an ignored file":        {job{files: with(chartWith("{{ broken"), files{"chart/.helmignore": "more.yaml"}), keys: inChart}, list("# Service web")},
		"a template that fails":  {chart("\n\n{{ required \"set it\" .Values.a }}"), list("error: chart/templates/more.yaml:3", "set it")},
		"output that is no YAML": {chart(mapWith("a: [\n")), list("error: chart/templates/more.yaml, line", "not valid YAML")},
		"a schema": {
			job{files: with(chartWith("# nothing"), files{"chart/values.schema.json": `{"required": ["domain"]}`}), keys: inChart}, list("error: domain"),
		},
		"a secret against the schema": {job{
			files: with(chartWith("# nothing"), files{"chart/values.schema.json": `{"properties": {"password": {"pattern": "^x$"}}}`}), keys: "helm: {path: chart, values: {password: hunter2}}",
		}, list("error: /password", "does not match", "!hunter2")},
		"broken values": {job{files: with(chartWith("# nothing"), files{"chart/values.yaml": "a: b\nc: d\n e: f\n"}), keys: inChart}, list("error: chart/values.yaml:3")},
		"a dependency in the repository": {job{files: with(chartWith("# nothing"), files{
			"chart/Chart.yaml":    "{apiVersion: v2, name: shop, version: 1.0.0, dependencies: [{name: db, version: 1.x, repository: 'file://../db'}]}",
			"chart/values.yaml":   "db: {a: set}",
			"db/Chart.yaml":       "{apiVersion: v2, name: db, version: 1.2.0}",
			"db/templates/a.yaml": mapWith("a: {{ .Values.a }}"),
		}), keys: inChart}, list("a: set")},
		"a missing chart":       {job{files: chartWith("# nothing"), keys: "helm: {path: charts/shop}"}, list("error: charts/shop/Chart.yaml is not in the repository")},
		"a missing values file": {job{files: chartWith("# nothing"), keys: "helm: {path: chart, valuesFiles: [preview.yaml]}"}, list("error: preview.yaml")},
		"an image by its name":  {job{files: chartWith("# nothing"), keys: inChart + `, images: {docker.io/library/shop: "shop:{{ .head_sha }}", other: "a:1"}`}, list("image: shop:aaaa", "no container has the image other")},
		"several Services": {
			chart("{apiVersion: v1, kind: Service, metadata: {name: '{{ .Release.Name }}-db'}, spec: {ports: [{port: 5432}]}}"), list("error: {{ .name }}-db, web", `expose: [{service: "web"}]`),
		},
	}.run(t)
}

func TestHooksGetTheirPhases(t *testing.T) {
	t.Parallel()
	var template strings.Builder
	for name, hook := range map[string]string{"migrate": "pre-install,pre-upgrade", "seed": "post-install", "check": "test", "tidy": "pre-delete"} {
		fmt.Fprintf(&template, "---\n{apiVersion: batch/v1, kind: Job, metadata: {name: %s, annotations: {helm.sh/hook: %q}}, "+
			"spec: {template: {spec: {containers: [{name: a, image: a, envFrom: [{configMapRef: {name: a}}]}]}}}}\n", name, hook)
	}
	render := func(sql string) outcome {
		return job{files: chartWith(template.String() + "---\n" + mapWith("sql: "+sql)), keys: inChart}.run(t)
	}
	first := render("one")
	first.want("Job check", "Job tidy", "left out", "!# Job check", "!# Job tidy")
	if migrate, seed := first.manifest("Job migrate"), first.manifest("Job seed"); migrate.Phase != preview.Early || migrate.Once != "" || seed.Phase != preview.Late || seed.Once == "" {
		t.Errorf("the migration has the phase %v and once %q, and the seed %v and %q", migrate.Phase, migrate.Once, seed.Phase, seed.Once)
	}
	if spec := first.manifest("Job migrate").Spec; spec != render("one").manifest("Job migrate").Spec || spec == render("two").manifest("Job migrate").Spec {
		t.Error("a migration should run again just when its ConfigMap changes")
	}
}

// Each render has some of the calls, in a new order. A key must keep the value that it first had.
func TestGeneratedValuesSurviveAnyChangeToTheOtherCalls(t *testing.T) {
	t.Parallel()
	calls := []string{"randAlphaNum 16", "randAlphaNum 16", "randAlphaNum 16", "uuidv4", `htpasswd "a" "b"`, `genPrivateKey "ecdsa"`}
	random, first := rand.New(rand.NewPCG(1, 2)), map[string]string{}
	var generated stack.Generated
	for range 4 {
		template := "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\ndata:\n"
		chosen := random.Perm(len(calls))[:4]
		for _, i := range chosen {
			template += fmt.Sprintf("  key%d: {{ %s | b64enc }}\n", i, calls[i])
		}
		made := job{files: chartWith(template), keys: inChart, generated: generated}.run(t)
		values := map[string]bool{}
		for _, i := range chosen {
			key := fmt.Sprint("key", i)
			value := made.field("Secret a", "data", key)
			if was, known := first[key]; known && was != value || values[value] {
				t.Fatalf("%s was %q, and is %q in:\n%s", key, was, value, made.text())
			}
			first[key], values[value] = value, true
		}
		stored, err := made.generated.Encode()
		must(t, err)
		generated, err = stack.DecodeGenerated(stored)
		must(t, err)
	}
}

func TestAPasswordStaysWhenACallComesBeforeIt(t *testing.T) {
	t.Parallel()
	const secret = "{apiVersion: v1, kind: Secret, metadata: {name: %s}, stringData: {password: {{ randAlphaNum 16 }} }}\n---\n"
	switched := "{{ if .Values.more }}" + fmt.Sprintf(secret, "a") + "{{ end }}" + fmt.Sprintf(secret, "db") + "{{ if not .Values.more }}" + fmt.Sprintf(secret, "b") + "{{ end }}"
	for name, c := range map[string]struct{ template, password string }{
		"switched by values": {switched, `(?s)# Secret db.*?password: (\S+)`},
		"in one line":        {mapWith("a: run {{ if .Values.more }}--token={{ randAlphaNum 16 }}{{ end }} --pass={{ randAlphaNum 16 }}"), `--pass=(\w+)`},
		"under one key": {
			mapWith("a: |\n    {{ if .Values.more }}cache:\n      password: {{ randAlphaNum 16 }}{{ end }}\n    db:\n      password: {{ randAlphaNum 16 }}"), `db:(?:\s|\\n)+password: (\w+)`,
		},
	} {
		first := job{files: chartWith(c.template), keys: inChart}.run(t)
		second := job{files: chartWith(c.template), keys: "helm: {path: chart, values: {more: true}}", generated: first.generated}.run(t)
		password := regexp.MustCompile(c.password)
		if was, is := password.FindStringSubmatch(first.text()), password.FindStringSubmatch(second.text()); was == nil || is == nil || was[1] != is[1] {
			t.Errorf("%s: it was %q, and is %q", name, was, is)
		}
	}
}

func TestTwoAliasesOfADependencyKeepTheirVersions(t *testing.T) {
	t.Parallel()
	const named = "{apiVersion: v1, kind: ConfigMap, metadata: {name: '{{ .Chart.Name }}-{{ .Chart.Version }}'}}"
	job{keys: inChart, files: with(chartWith("# nothing"), files{
		"chart/Chart.yaml": "{apiVersion: v2, name: shop, version: 1.0.0, dependencies: [" +
			"{name: db, alias: old, version: 1.0.0, repository: 'file://../one'}, {name: db, alias: new, version: 2.0.0, repository: 'file://../two'}]}",
		"one/Chart.yaml": "{apiVersion: v2, name: db, version: 1.0.0}", "one/templates/a.yaml": named,
		"two/Chart.yaml": "{apiVersion: v2, name: db, version: 2.0.0}", "two/templates/a.yaml": named,
	})}.run(t).want("# ConfigMap old-1.0.0", "# ConfigMap new-2.0.0")
}

func TestACertificateStaysWithItsAuthority(t *testing.T) {
	t.Parallel()
	const template = `{{ $ca := genCAWithKey "ca" 30 (genPrivateKey "ecdsa") }}{{ $cert := genSignedCertWithKey "web" nil nil 30 $ca (genPrivateKey "ecdsa") }}
{apiVersion: v1, kind: Secret, metadata: {name: tls}, data: {ca: {{ $ca.Cert | b64enc }}, cert: {{ $cert.Cert | b64enc }}, key: {{ $cert.Key | b64enc }} }}`
	first := job{files: chartWith(template), keys: inChart}.run(t)
	second := job{files: chartWith(mapWith(`a: {{ genPrivateKey "ecdsa" | b64enc }}`) + "\n---\n" + template), keys: inChart, generated: first.generated}.run(t)
	another := job{files: chartWith(template), keys: inChart}.run(t)
	if data := first.field("Secret tls", "data"); data != second.field("Secret tls", "data") || data == another.field("Secret tls", "data") {
		t.Error("a preview should keep its certificate, and have one of its own")
	}
}

func TestLookupSeesThePreviewsNamespaceAndAnErrorDoesNotQuoteIt(t *testing.T) {
	t.Parallel()
	const password = "the-stored-password"
	lookUp := func(template string) outcome {
		j := job{files: chartWith(template), keys: inChart}
		j.inputs.LookUp = func(_ context.Context, kind preview.Kind) ([]unstructured.Unstructured, error) {
			return []unstructured.Unstructured{{Object: map[string]any{
				"apiVersion": kind.APIVersion, "kind": kind.Kind, "metadata": map[string]any{"name": "db", "namespace": "shop-pr-7"},
				"data": map[string]any{"password": base64.StdEncoding.EncodeToString([]byte(password))},
			}}}, nil
		}
		return j.run(t)
	}
	const own = `(lookup "v1" "Secret" .Release.Namespace "db").data.password`
	lookUp(mapWith(`a: {{ ` + own + ` | b64dec }} {{ len (lookup "v1" "Secret" "prpod" "db") }} {{ (lookup "v1" "Service" .Release.Namespace "db").kind }}`)).want("a: " + password + " 0 Service")
	lookUp(`{{ fail (print `+own+` (`+own+` | b64dec)) }}`).want("error: "+stack.Hidden, "!"+password, "!"+base64.StdEncoding.EncodeToString([]byte(password)))
}

func packaged(t *testing.T, version string) []byte {
	var data bytes.Buffer
	compressor := gzip.NewWriter(&data)
	archive := tar.NewWriter(compressor)
	for _, file := range [][2]string{{"Chart.yaml", "{apiVersion: v2, name: db, version: " + version + "}"}, {"templates/web.yaml", web}, {"templates/a.yaml", mapWith("version: v{{ .Chart.Version }}")}} {
		must(t, archive.WriteHeader(&tar.Header{Name: "db/" + file[0], Mode: 0o644, Size: int64(len(file[1]))}))
		_, err := io.WriteString(archive, file[1])
		must(t, err)
	}
	must(t, archive.Close())
	must(t, compressor.Close())
	return data.Bytes()
}

func TestAChartComesFromARepositoryOrAPrivateRegistry(t *testing.T) {
	versions := []string{"1.0.0", "1.1.0", "2.0.0"}
	mux, images := http.NewServeMux(), registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	mux.HandleFunc("/charts/index.yaml", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "apiVersion: v1\nentries:\n  db:")
		for _, version := range versions {
			fmt.Fprintf(w, "  - {name: db, version: %s, urls: [files/%[1]s]}\n", version)
		}
	})
	mux.HandleFunc("/charts/files/{version}", func(w http.ResponseWriter, r *http.Request) { _, _ = w.Write(packaged(t, r.PathValue("version"))) })
	mux.HandleFunc("/v2/", func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "pull" {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		images.ServeHTTP(w, r)
	})
	server := httptest.NewServer(mux)
	defer server.Close()
	host := server.Listener.Addr().String()
	for _, version := range versions {
		chart, err := mutate.AppendLayers(mutate.MediaType(empty.Image, types.OCIManifestSchema1), static.NewLayer(packaged(t, version), "application/vnd.cncf.helm.chart.content.v1.tar+gzip"))
		must(t, err)
		tag, err := name.NewTag(host + "/charts/db:" + version)
		must(t, err)
		must(t, remote.Write(tag, mutate.ConfigMediaType(chart, "application/vnd.cncf.helm.config.v1+json"), remote.WithAuth(&authn.Basic{Username: "ci", Password: "pull"})))
	}
	own := func(address, version string) outcome {
		return job{keys: fmt.Sprintf("helm: {chart: %q, version: %q}", address+"/db", version)}.run(t)
	}

	t.Setenv("DOCKER_CONFIG", t.TempDir())
	own("oci://"+host+"/charts", "1.0.0").want("error: oci://"+host, "credential")
	must(t, os.WriteFile(filepath.Join(os.Getenv("DOCKER_CONFIG"), "config.json"), fmt.Appendf(nil, `{"auths": {%q: {"username": "ci", "password": "pull"}}}`, host), 0o600))

	for _, source := range []string{server.URL + "/charts", "oci://" + host + "/charts"} {
		own(source, "1.0.0").want("version: v1.0.0")
		own(source, "3.0.0").want("error: no such version")
		parent := files{"chart/Chart.yaml": "{apiVersion: v2, name: shop, version: 1.0.0, dependencies: [{name: db, version: ^1, repository: '" + source + "'}]}"}
		dependent := job{files: parent, keys: inChart, head: "chartSources: ['" + source + "']"}
		dependent.run(t).want("version: v1.1.0")
		parent["chart/Chart.lock"] = "dependencies: [{name: db, version: 1.0.0, repository: '" + source + "'}]"
		dependent.run(t).want("version: v1.0.0")
		parent["chart/charts/db/Chart.yaml"], parent["chart/charts/db/templates/a.yaml"] = "{apiVersion: v2, name: db, version: 0.9.0}", "{{ fail `outdated` }}"
		dependent.run(t).want("version: v1.0.0")
	}
}
