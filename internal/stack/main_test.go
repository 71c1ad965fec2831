package stack_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/render"
	"github.com/prpod/prpod/internal/stack"
	"github.com/prpod/prpod/internal/stack/engine"
	"github.com/prpod/prpod/internal/stack/fetch"
	"github.com/prpod/prpod/internal/stack/sandbox"
	"github.com/prpod/prpod/test/fakegithub"
)

// These tests take a stack from its files to its manifests, through the real child process.

func TestMain(m *testing.M) {
	sandbox.RunIfChild(engine.Render)
	m.Run()
}

type files = fakegithub.Files

// web is the least that a stack needs: a workload, and a Service for the link.
const web = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: "shop:1"}]}
---
{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 80}]}}
`

// chartWith is a chart with [web] and one more template.
func chartWith(template string) files {
	return files{"chart/Chart.yaml": "{apiVersion: v2, name: shop, version: 1.0.0}", "chart/templates/web.yaml": web, "chart/templates/more.yaml": template}
}

const inChart = "helm: {path: chart}"

// job is one render of PR 7.
type job struct {
	files files
	// keys are those of the stack, and head the configuration's further top-level keys.
	keys, head string
	generated  stack.Generated
	inputs     fetch.Inputs
	renderer   *sandbox.Process
}

type outcome struct {
	*testing.T
	render.Stack
	generated stack.Generated
	err       error
}

func (j job) run(t *testing.T) outcome {
	t.Helper()
	cfg, err := config.Parse("prpod.yaml", fmt.Appendf(nil, "apiVersion: prpod/v1\n%s\napps: [{name: shop, repository: acme/shop, stack: {%s}}]", j.head, j.keys), nil)
	must(t, err)
	app, pull := cfg.Apps[0], preview.Pull{Repository: "acme/shop", Number: 7, HeadSHA: strings.Repeat("a", 40), Title: `"{{ fail "x" }}" $(HOME) ${HOME}`}
	spec, err := app.Render(&pull).Stack()
	must(t, err)
	if j.renderer == nil {
		j.renderer = sandbox.New(1)
	}
	request := stack.NewRequest(app.Ref(7), spec)
	request.Generated, j.inputs.Tree, j.inputs.ChartSources = j.generated, checkout(t, j.files), app.ChartSources()
	rendered, err := (&fetch.Fetcher{Renderer: j.renderer, Cache: fetch.NewCache(nil)}).Render(t.Context(), request, j.inputs)
	if err != nil {
		return outcome{T: t, err: err}
	}
	made, err := render.Source{App: app}.Stack(pull, spec, rendered, stack.Namespace{PodSecurity: stack.PodSecurityOf(nil), Copies: spec.Secrets})
	return outcome{T: t, Stack: made, generated: rendered.Generated, err: err}
}

// checkout also puts a file beside the repository, which no render may read.
func checkout(t *testing.T, all files) fetch.Checkout {
	parent := t.TempDir()
	must(t, os.WriteFile(filepath.Join(parent, "outside.yaml"), []byte("{apiVersion: v1, kind: ConfigMap, metadata: {name: outside}}"), 0o600))
	must(t, os.Mkdir(filepath.Join(parent, "repository"), 0o700))
	for name, content := range all {
		path := filepath.Join(parent, "repository", name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		if target, isLink := strings.CutPrefix(content, fakegithub.LinkTo); isLink {
			must(t, os.Symlink(strings.ReplaceAll(target, "PARENT", parent), path))
		} else {
			must(t, os.WriteFile(path, []byte(strings.ReplaceAll(content, "PARENT", parent)), 0o600))
		}
	}
	root, err := os.OpenRoot(filepath.Join(parent, "repository"))
	must(t, err)
	t.Cleanup(func() { _ = root.Close() })
	return fetch.Checkout{Dir: root}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// manifest returns the one with a key such as "Secret db".
func (o outcome) manifest(key string) preview.Manifest {
	o.Helper()
	must(o.T, o.err)
	for _, m := range o.Manifests {
		if m.String() == key {
			return m
		}
	}
	o.Fatalf("there is no %s among %v", key, o.Manifests)
	return preview.Manifest{}
}

func (o outcome) field(key string, path ...string) string {
	o.Helper()
	value, _, _ := unstructured.NestedFieldNoCopy(o.manifest(key).Content.Object, path...)
	return fmt.Sprint(value)
}

// text is all the manifests and the changes, or else the error.
func (o outcome) text() string {
	if o.err != nil {
		return "error: " + o.err.Error()
	}
	text := strings.Join(o.Changes, "\n") + "\n"
	for _, m := range o.Manifests {
		data, err := yaml.Marshal(m.Content)
		must(o.T, err)
		text += "# " + m.String() + "\n" + string(data)
	}
	return text
}

// want checks that the text has each part. A part that starts with ! must be absent. There must be an
// error just if the first part starts with "error:".
func (o outcome) want(parts ...string) {
	o.Helper()
	text := o.text()
	first, wantsError := strings.CutPrefix(parts[0], "error: ")
	if wantsError != (o.err != nil) {
		o.Fatalf("want %q, got:\n%.3000s", parts, text)
	}
	for _, part := range append([]string{first}, parts[1:]...) {
		if absent, negated := strings.CutPrefix(part, "!"); strings.Contains(text, absent) == negated {
			o.Errorf("want %q in:\n%.3000s", part, text)
		}
	}
}

// table is a list of renders, by name.
type table map[string]struct {
	job
	want []string
}

func (cases table) run(t *testing.T) {
	t.Parallel()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c.job.run(t).want(c.want...)
		})
	}
}

func list(parts ...string) []string { return parts }

// with adds files to others.
func with(base, more files) files {
	maps.Copy(base, more)
	return base
}
