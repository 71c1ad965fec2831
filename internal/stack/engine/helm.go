package engine

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"text/template"
	"time"

	"helm.sh/helm/v4/pkg/chart/common"
	commonutil "helm.sh/helm/v4/pkg/chart/common/util"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	helmengine "helm.sh/helm/v4/pkg/engine"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/stack"
)

// release is a chart that is ready to be rendered, any number of times.
type release struct {
	*stack.Reader
	chart        *chart.Chart
	values       map[string]any
	capabilities *common.Capabilities
	now          time.Time
	// validated is true once the values have been held against the chart's schema.
	validated bool
}

func renderChart(r *stack.Reader) (*stack.Result, error) {
	values, valuesErr := loadValues(r)
	loaded, err := loadChart(r)
	switch {
	case err != nil:
		return nil, err
	case valuesErr != nil:
		return nil, valuesErr
	}
	inputs := chartDigest(loaded) + digest(fmt.Sprint(valuesFiles(r)))
	rel := &release{Reader: r, chart: loaded, values: values, now: time.Now()}
	if err := rel.prepare(); err != nil {
		return nil, err
	}
	objects, generated, err := withStableValues(r.Generated, inputs, rel.render)
	if err != nil {
		return nil, stack.Failure(stack.Hide(err.Error(), generated.Texts()))
	}
	result := &stack.Result{Objects: objects, Generated: generated}
	if len(loaded.CRDObjects()) > 0 {
		result.Notes = append(result.Notes, "the chart's folder crds is left out, since a preview cannot define kinds")
	}
	return result, nil
}

func valuesFiles(r *stack.Reader) (texts []string) {
	for _, name := range r.Spec.Helm.ValuesFiles {
		texts = append(texts, string(r.Files[name].Data))
	}
	return texts
}

// loadValues merges the values files in their order, and then the configuration's values.
func loadValues(r *stack.Reader) (map[string]any, error) {
	for _, name := range r.Spec.Helm.ValuesFiles {
		r.Read(stack.Need{Path: name})
	}
	values := map[string]any{}
	for _, name := range r.Spec.Helm.ValuesFiles {
		data, err := r.ReadFile(name)
		if err != nil {
			return nil, err
		}
		more, err := parseValues(name, data)
		if err != nil {
			return nil, err
		}
		values = loader.MergeMaps(values, more)
	}
	own, err := loader.LoadValues(bytes.NewReader(r.Spec.Helm.Values))
	return loader.MergeMaps(values, own), err
}

func parseValues(name string, data []byte) (map[string]any, error) {
	values, err := loader.LoadValues(bytes.NewReader(config.ToUTF8(data)))
	if err != nil {
		return nil, yamlError(err, 1).in(name)
	}
	return values, nil
}

func (rel *release) prepare() error {
	rel.capabilities = common.DefaultCapabilities.Copy()
	rel.capabilities.APIVersions = apiVersions(rel.Cluster.CustomAPIs)
	if version, err := common.ParseKubeVersion(rel.Cluster.KubeVersion); err == nil {
		rel.capabilities.KubeVersion = *version
	}
	switch metadata, version := rel.chart.Metadata, rel.capabilities.KubeVersion.String(); {
	case metadata.Type == "library":
		return stack.Failf("%s is a library chart: name a chart that uses it", metadata.Name)
	case metadata.KubeVersion != "" && !chartutil.IsCompatibleRange(metadata.KubeVersion, version):
		return stack.Failf("the chart %s needs Kubernetes %s, and the cluster has %s: change its kubeVersion", metadata.Name, metadata.KubeVersion, version)
	}
	return chartutil.ProcessDependencies(rel.chart, rel.values)
}

// apiVersions has only the kinds that prpod takes or leaves out by itself. A chart that is told of
// others, such as ServiceMonitor, may add them unasked, and would then be refused.
func apiVersions(custom []string) (versions common.VersionSet) {
	kinds := slices.Clone(custom)
	for _, resource := range slices.Concat(stack.Writable(), stack.ReadOnly()) {
		kinds = append(kinds, resource.APIVersion+"/"+resource.Kind.Kind)
	}
	for _, kind := range kinds {
		versions = append(versions, kind, path.Dir(kind))
	}
	return append(versions, "autoscaling/v1")
}

// schemaQuote is where the check of a schema repeats a value, which may be a secret.
var schemaQuote = regexp.MustCompile(`': '.*?' (does not match|is not valid)`)

// render runs the templates once. Each render is a first install to the chart, as under `helm template`.
func (rel *release) render(random template.FuncMap) (objects []stack.Object, _ error) {
	options := common.ReleaseOptions{Name: rel.Release, Namespace: rel.Namespace, Revision: 1, IsInstall: true}
	values, err := commonutil.ToRenderValuesWithSchemaValidation(rel.chart, rel.values, options, rel.capabilities, rel.validated)
	if err != nil {
		return nil, stack.Failure(oneLine(schemaQuote.ReplaceAllString(err.Error(), "': the value $1")))
	}
	rel.validated = true
	functions := rel.functions()
	maps.Copy(functions, random)
	outputs, err := helmengine.Engine{CustomTemplateFuncs: functions}.RenderWithContext(context.Background(), rel.chart, values)
	if err != nil {
		return nil, stack.Failure(oneLine(rel.inRepository(err.Error())))
	}
	if !rel.Needs.Empty() {
		return nil, stack.ErrNeeds
	}
	for _, name := range slices.Sorted(maps.Keys(outputs)) {
		if path.Base(name) == "NOTES.txt" {
			continue
		}
		source := rel.inRepository(name)
		documents, mistake := splitDocuments(outputs[name] + "\n") // as Helm does, which shows in a block of text at the end
		if mistake != nil {
			return nil, stack.Failf("%s, line %d of its output: %s", source, mistake.line, mistake.cause)
		}
		for _, d := range documents {
			for _, object := range d.objects() {
				if !hasKind(object) {
					return nil, stack.Failf("%s, line %d of its output: %s", source, d.line, lacksKind)
				}
				objects = append(objects, stack.Object{Source: source, Content: object})
			}
		}
	}
	return objects, nil
}

// inRepository turns Helm's names for templates, which start with the chart's name, into paths.
func (rel *release) inRepository(text string) string {
	dir := rel.Spec.Helm.Path
	if dir == "" {
		return text
	}
	names := regexp.MustCompile(`(^|[\s("])` + regexp.QuoteMeta(rel.chart.Name()) + `/(templates|charts)/`)
	return names.ReplaceAllStringFunc(text, func(match string) string {
		parts := names.FindStringSubmatch(match)
		return parts[1] + path.Join(dir, parts[2]) + "/"
	})
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// functions has lookup, and those of Helm's functions that would differ between two renders for no
// reason that a chart can want.
func (rel *release) functions() template.FuncMap {
	return template.FuncMap{
		"lookup": rel.lookup,
		"now":    func() time.Time { return rel.now },
		"keys": func(dicts ...map[string]any) (keys []string) {
			keys = []string{}
			for _, dict := range dicts {
				keys = append(keys, slices.Sorted(maps.Keys(dict))...)
			}
			return keys
		},
		"values": func(dict map[string]any) []any {
			values := []any{}
			for _, key := range slices.Sorted(maps.Keys(dict)) {
				values = append(values, dict[key])
			}
			return values
		},
	}
}

// lookup finds nothing outside the preview's namespace.
func (rel *release) lookup(apiVersion, kind, namespace, name string) (map[string]any, error) {
	if namespace != "" && namespace != rel.Namespace {
		return map[string]any{}, nil
	}
	wanted := preview.Kind{APIVersion: apiVersion, Kind: kind}
	objects, known := rel.Lookups[stack.LookupKey(wanted)]
	if !known && !slices.Contains(rel.Needs.Lookups, wanted) {
		rel.Needs.Lookups = append(rel.Needs.Lookups, wanted)
	}
	items := []any{}
	for _, object := range objects {
		if object.GetName() == name {
			return object.DeepCopy().Object, nil
		}
		items = append(items, object.DeepCopy().Object)
	}
	if name != "" {
		return map[string]any{}, nil
	}
	return map[string]any{"apiVersion": apiVersion, "kind": kind + "List", "items": items}, nil
}
