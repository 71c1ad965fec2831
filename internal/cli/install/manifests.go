package install

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/resid"
	"sigs.k8s.io/yaml"

	"github.com/prpod/prpod/deploy"
	"github.com/prpod/prpod/internal/cli/rbac"
	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/preview"
)

// exampleWildcard stands in the manifests for the configuration's.
const exampleWildcard = "*.preview.example.com"

// build returns all of an installation but its Secrets and deploy/previews.yaml, in the order in which to apply it.
func (r Request) build(c Choices, images *images, namespaces []string, plural func(preview.Kind) string) ([]*object, error) {
	var documents bytes.Buffer
	rights := rbac.Installation{Namespace: Namespace, Standalone: c.Mode == Standalone, Plural: plural}
	if err := rights.WriteAll(&documents, r.Config, namespaces); err != nil {
		return nil, err
	}
	configMap, err := yaml.Marshal(r.ConfigMap)
	if err != nil {
		return nil, err
	}
	manifests, err := kustomize(r.Config, c)
	if err != nil {
		return nil, err
	}
	manifests, err = images.resolve(bytes.ReplaceAll(manifests, []byte(exampleWildcard), []byte(wildcard(r.Config))))
	if err != nil {
		return nil, err
	}
	fmt.Fprintf(&documents, "---\n%s---\n%s", configMap, manifests)
	objects, err := decode(&documents)
	for _, o := range objects {
		o.SetLabels(labels.Merge(o.GetLabels(), labels.Set{labelPartOf: "prpod"}))
	}
	slices.SortStableFunc(objects, applyOrder)
	return objects, err
}

func previewsObjects() []*object {
	file, _ := deploy.Files.ReadFile("previews.yaml") // it is embedded, and the tests apply it
	objects, _ := decode(bytes.NewReader(file))
	return objects
}

// folders lists the components for the choices and for what the configuration needs. render comes before
// warm, which patches it.
func (c Choices) folders(cfg *config.Config) (names []string) {
	onKnative := c.Mode == Knative
	for _, needed := range []struct {
		name string
		is   bool
	}{
		{"stacks", cfg.HasStacks()}, {"render", onKnative && cfg.HasStacks()}, {"sleep", onKnative && cfg.Sleeps("")},
		{"console", onKnative && cfg.Login != nil}, {"certificate", c.hasIssuer()},
	} {
		if needed.is {
			names = append(names, needed.name)
		}
	}
	return append(names, c.Components...)
}

// patches puts the chosen names into the components that are among folders.
func (c Choices) patches(folders []string) (patches []types.Patch) {
	add := func(isWanted bool, kind preview.Kind, path, value string) {
		if isWanted {
			target := &types.Selector{ResId: resid.ResId{Gvk: resid.Gvk{Kind: kind.Kind}, Name: routeName + "|nats"}}
			patches = append(patches, types.Patch{Target: target, Patch: fmt.Sprintf(`[{"op": "add", "path": %q, "value": %s}]`, path, value)})
		}
	}
	namespace, gateway, _ := strings.Cut(c.Gateway, "/")
	issuerKind, issuer, _ := strings.Cut(c.Issuer, "/")
	add(c.IngressClass != "" && slices.Contains(folders, "ingress"), ingressKind, "/spec/ingressClassName", fmt.Sprintf("%q", c.IngressClass))
	add(c.Gateway != "" && slices.Contains(folders, "gateway"), routeKind, "/spec/parentRefs", fmt.Sprintf(`[{"namespace": %q, "name": %q}]`, namespace, gateway))
	add(c.hasIssuer(), certificateKind, "/spec/issuerRef", fmt.Sprintf(`{"kind": %q, "name": %q}`, issuerKind, issuer))
	add(c.StorageClass != "", statefulSetKind, "/spec/volumeClaimTemplates/0/spec/storageClassName", fmt.Sprintf("%q", c.StorageClass))
	return patches
}

// kustomize builds the embedded manifests. It unpacks them to disk, since an overlay is there.
func kustomize(cfg *config.Config, c Choices) ([]byte, error) {
	dir, err := os.MkdirTemp("", "prpod-install-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	if err := os.CopyFS(filepath.Join(dir, "deploy"), deploy.Files); err != nil {
		return nil, err
	}
	inner := types.Kustomization{Resources: []string{"../deploy/" + c.Mode}}
	outer := types.Kustomization{Resources: []string{"../inner"}}
	folders := c.folders(cfg)
	if c.Overlay != "" {
		o, err := openOverlay(c.Overlay, filepath.Join(dir, "deploy"))
		if err != nil {
			return nil, err
		}
		if o.isComponent {
			outer.Components = []string{o.path}
		} else {
			inner.Resources = []string{o.path}
		}
		folders = slices.DeleteFunc(folders, func(name string) bool { return slices.Contains(o.has, name) })
	}
	for _, name := range folders {
		inner.Components = append(inner.Components, "../deploy/knative/components/"+name)
	}
	inner.Patches = c.patches(folders)
	if err := errors.Join(writeKustomization(filepath.Join(dir, "inner"), inner), writeKustomization(filepath.Join(dir, "outer"), outer)); err != nil {
		return nil, err
	}
	return runKustomize(filepath.Join(dir, "outer"))
}

func writeKustomization(dir string, k types.Kustomization) error {
	data, _ := yaml.Marshal(k) // plain fields always encode
	return errors.Join(os.Mkdir(dir, 0o700), os.WriteFile(filepath.Join(dir, konfig.DefaultKustomizationFileName()), data, 0o600))
}

func runKustomize(dir string) ([]byte, error) {
	built, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(filesys.MakeFsOnDisk(), dir)
	if err != nil {
		return nil, fmt.Errorf("the manifests cannot be built with the overlay: %w", err)
	}
	return built.AsYaml()
}
