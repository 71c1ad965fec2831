package engine

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/stack"
)

// readManifests reads one file, or the YAML and JSON files in a folder and in the folders below it.
func readManifests(r *stack.Reader) (*stack.Result, error) {
	root := r.Spec.Manifests.Path
	names := []string{root}
	switch file, known := r.Read(stack.Need{Path: root, Whole: true}); {
	case !known:
		return nil, stack.ErrNeeds
	case file.Type == stack.WholeDirectory:
		names = slices.DeleteFunc(r.FilesIn(root), func(name string) bool {
			return !slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(name)))
		})
	}
	result := &stack.Result{}
	for _, name := range names {
		if err := addManifests(result, r, name); err != nil {
			return nil, err
		}
	}
	return result, nil
}

func addManifests(result *stack.Result, r *stack.Reader, name string) error {
	switch base := path.Base(name); {
	case slices.Contains(konfig.RecognizedKustomizationFileNames(), base):
		return stack.Failf("%s is a kustomization: write kustomize in place of manifests", name)
	case base == chartFile:
		return stack.Failf("%s is a Helm chart's: write helm in place of manifests", name)
	}
	data, err := r.ReadFile(name)
	if err != nil {
		return err
	}
	documents, mistake := splitDocuments(string(config.ToUTF8(data)))
	if mistake != nil {
		return mistake.in(name)
	}
	for _, d := range documents {
		source := fmt.Sprintf("%s:%d", name, d.line)
		for _, object := range d.objects() {
			switch {
			case hasKind(object):
				result.Objects = append(result.Objects, stack.Object{Source: source, Content: object})
			case object.Object["metadata"] != nil || object.Object["spec"] != nil:
				return stack.Failf("%s: %s", source, lacksKind)
			default:
				result.Notes = append(result.Notes, source+" is left out, since it is no Kubernetes object")
			}
		}
	}
	return nil
}
