package engine

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/stack"
)

// mountPoint is where Kustomize finds the repository. It is not the root, so that a path with too
// many .. finds nothing.
const mountPoint = "/repository"

func renderKustomization(r *stack.Reader) (*stack.Result, error) {
	root := r.Spec.Kustomize.Path
	walk := &kustomizations{Reader: r, seen: map[string]bool{}}
	if err := walk.visit(root); err != nil {
		return nil, err
	}
	if !r.Needs.Empty() {
		return nil, stack.ErrNeeds
	}
	disk, err := newMemoryDisk(r)
	if err != nil {
		return nil, err
	}
	built, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(disk, path.Join(mountPoint, root))
	if err != nil {
		return nil, walk.explain(root, err)
	}
	text, err := built.AsYaml()
	if err != nil {
		return nil, walk.explain(root, err)
	}
	documents, mistake := splitDocuments(string(text))
	if mistake != nil {
		return nil, stack.Failf("%s, line %d of its output: %s", root, mistake.line, mistake.cause)
	}
	result := &stack.Result{}
	for _, d := range documents {
		for _, object := range d.objects() {
			result.Objects = append(result.Objects, stack.Object{Content: object})
		}
	}
	return result, nil
}

// kustomizations follows the references from one kustomization, before Kustomize does. Kustomize
// would stop at each file that is not there yet, and would try to fetch a remote one.
type kustomizations struct {
	*stack.Reader
	seen map[string]bool
	// resources lists the paths under the key resources.
	resources []string
}

// visit asks for a folder's kustomization, and for all that it refers to.
func (k *kustomizations) visit(dir string) error {
	name, known := k.kustomizationIn(dir)
	switch {
	case !known, k.seen[dir]:
		return nil
	case name == "":
		return stack.Failf("%s has no kustomization.yaml at this commit: add one, or correct the path", dir)
	}
	k.seen[dir] = true
	var content types.Kustomization
	if err := content.Unmarshal(config.ToUTF8(k.Files[name].Data)); err != nil {
		return stack.Failf("%s: %s", name, oneLine(err.Error()))
	}
	content.FixKustomization()
	if len(content.HelmCharts) > 0 {
		return stack.Failf("%s has helmCharts, which would run Helm and fetch: write helm in place of kustomize, or commit what the chart renders to", name)
	}
	for _, resource := range content.Resources {
		k.resources = append(k.resources, path.Join(dir, resource))
	}
	for _, reference := range references(&content) {
		if err := k.follow(name, reference); err != nil {
			return err
		}
	}
	return nil
}

// kustomizationIn returns "" for a folder that has none.
func (k *kustomizations) kustomizationIn(dir string) (name string, known bool) {
	known = true
	for _, base := range konfig.RecognizedKustomizationFileNames() {
		file, answered := k.Read(stack.Need{Path: path.Join(dir, base)})
		known = known && answered
		if file.Type == stack.Regular {
			name = path.Join(dir, base)
		}
	}
	return name, known
}

// remote matches what Kustomize takes for a web address or a git repository.
var remote = regexp.MustCompile(`(?i)^(git::|[a-z+]+://|[\w-]+@[^/]+[:/]|github\.com[/:])`)

func (k *kustomizations) follow(from, reference string) error {
	at := k.lineOf(from, reference)
	target, inside := stack.Join(path.Dir(from), reference)
	switch {
	case remote.MatchString(reference):
		return stack.Failf("%s: %.200s is remote, and a render fetches nothing: copy it into the repository", at, reference)
	case !inside:
		return stack.Failf("%s: %.200s leaves the repository: move it inside", at, reference)
	}
	switch file, known := k.Read(stack.Need{Path: target}); {
	case !known:
		if path.Ext(target) == "" {
			k.kustomizationIn(target) // it is likely a folder, and this saves a round
		}
		return nil
	case file.Type == stack.Absent:
		return stack.Failf("%s: %s is not in the repository at this commit: add it, or correct its path", at, target)
	case file.Type == stack.Regular:
		return nil
	}
	return k.visit(target)
}

// lineOf is the file, with the first line that has the text.
func (k *kustomizations) lineOf(name, text string) string {
	return stack.Place(name, k.Files[name].Data, text)
}

// references lists the paths in a kustomization. Some of its lists may also hold YAML itself.
func references(k *types.Kustomization) []string {
	paths := slices.Concat(k.Resources, k.Components, k.Crds, k.Configurations, k.Generators, k.Transformers, k.Validators, []string{k.OpenAPI["path"]})
	for _, patch := range slices.Concat(k.Patches, k.PatchesJson6902) { //nolint:staticcheck // people still write it
		paths = append(paths, patch.Path)
	}
	for _, patch := range k.PatchesStrategicMerge { //nolint:staticcheck // people still write it
		paths = append(paths, string(patch))
	}
	for _, replacement := range k.Replacements {
		paths = append(paths, replacement.Path)
	}
	var generators []types.GeneratorArgs
	for _, generator := range k.ConfigMapGenerator {
		generators = append(generators, generator.GeneratorArgs)
	}
	for _, generator := range k.SecretGenerator {
		generators = append(generators, generator.GeneratorArgs)
	}
	for _, generator := range generators {
		paths = append(paths, generator.EnvSources...)
		for _, source := range generator.FileSources {
			paths = append(paths, source[strings.Index(source, "=")+1:])
		}
	}
	return slices.DeleteFunc(paths, func(text string) bool { return text == "" || strings.ContainsAny(text, "\n{") })
}

// memoryDisk has the request's files. It notes any other that Kustomize looks for, as it does for the
// configuration of a built-in transformer.
type memoryDisk struct {
	filesys.FileSystem
	reader *stack.Reader
}

func newMemoryDisk(r *stack.Reader) (filesys.FileSystem, error) {
	disk := memoryDisk{FileSystem: filesys.MakeFsInMemory(), reader: r}
	for _, name := range r.FilesIn(".") {
		if err := disk.WriteFile(path.Join(mountPoint, name), r.Files[name].Data); err != nil {
			return nil, stack.Failf("%s has a name that prpod cannot give to Kustomize: use letters, digits and . _ - in it", name)
		}
	}
	return disk, nil
}

func (d memoryDisk) CleanedAbs(name string) (filesys.ConfirmedDir, string, error) {
	if relative, inside := stack.Within(mountPoint, path.Clean(name)); inside && !d.Exists(name) {
		d.reader.Read(stack.Need{Path: relative})
	}
	return d.FileSystem.CleanedAbs(name)
}
