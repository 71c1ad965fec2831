package render

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/stack"
	"github.com/prpod/prpod/internal/stack/fence"
)

// A stack's bundle comes in two parts. [Source.Bundle] makes all that follows from the configuration,
// in every pass. [Source.Stack] makes the manifests from the stack's files, once for each rollout.

func (s Source) addStack(bundle *preview.Bundle, filled config.Rendered) {
	spec, err := filled.Stack()
	if err != nil {
		bundle.Refusal = reasonOf(err)
		return
	}
	if source := spec.Source; source != nil {
		bundle.Source = source.Repository + "@" + source.Ref
	}
	bundle.Reused = s.reusedImages(bundle.Pull, filled)
	s.addAwaited(bundle)
}

// Stack is what a stack's files come to.
type Stack struct {
	Manifests []preview.Manifest
	// Changes says how they differ from what the files ask for.
	Changes []string
}

// Stack turns rendered objects, which it changes, into manifests. The error is a [stack.Failure].
func (s Source) Stack(pull preview.Pull, spec *stack.Spec, rendered *stack.Result, namespace stack.Namespace) (Stack, error) {
	around := fence.Fence{Spec: spec, Ref: s.App.Ref(pull.Number), Namespace: namespace}
	kept, changes, err := around.Pass(rendered.Objects)
	if err != nil {
		return Stack{}, err
	}
	var objects []*unstructured.Unstructured
	for _, object := range kept {
		objects = append(objects, object.Content)
	}
	unused, err := setImages(spec, objects)
	if err != nil {
		return Stack{}, err
	}
	addPullSecrets(objects, namespace.PullSecrets)
	links := spec.Expose
	if rendered.Expose != nil {
		links = rendered.Expose
	}
	if len(links) == 0 {
		links = []stack.Expose{{}} // the only Service
	}
	exposed, err := expose(around.Ref, links, objects)
	if err != nil {
		return Stack{}, err
	}
	if len(s.App.Callers()) > 0 {
		service, err := addressService(around.Ref, links, objects)
		if err != nil {
			return Stack{}, err
		}
		objects = append(objects, service)
	}
	bundle := s.stackBundle(pull, objects)
	for i := range bundle.Manifests {
		m := &bundle.Manifests[i]
		m.EmptyDirs = emptyDirsOf(*m)
		m.Exposed, m.Kept = slices.Contains(exposed, m.Key), m.Is(preview.Secret) && rendered.Generated.Reaches(m.Key)
	}
	return Stack{Manifests: bundle.Manifests, Changes: slices.Concat(changes, rendered.Notes, unused)}, nil
}

func (s Source) stackBundle(pull preview.Pull, objects []*unstructured.Unstructured) *preview.Bundle {
	bundle := &preview.Bundle{Pull: pull, IsStack: true}
	reused := s.reusedImages(pull, s.App.Render(&pull))
	for _, object := range objects {
		for _, container := range preview.ContainersOf(object) {
			if image, _ := container["image"].(string); slices.Contains(reused, image) {
				delete(container, "imagePullPolicy") // the files' policy is meant for their own image
			}
		}
	}
	slices.SortStableFunc(objects, func(a, b *unstructured.Unstructured) int { return applyOrder(a) - applyOrder(b) })
	for i := range objects {
		s.addManifest(bundle, objects, i)
	}
	followInputs(bundle)
	slices.SortStableFunc(bundle.Manifests, byPhase)
	s.protectClaims(bundle)
	for i := range bundle.Manifests {
		pullObjectAnew(&bundle.Manifests[i], reused, func(string, bool) {})
	}
	return bundle
}

// applyOrder puts bindings last, since the server takes one only for a Role that it can see.
func applyOrder(object *unstructured.Unstructured) int {
	if preview.KeyOf(object).Is(preview.RoleBinding) {
		return 1
	}
	return 0
}

// setImages replaces images by their names. It says which entries of images no container has.
func setImages(spec *stack.Spec, objects []*unstructured.Unstructured) (unused []string, _ error) {
	var images []string
	for _, object := range objects {
		for _, container := range preview.ContainersOf(object) {
			written, _ := container["image"].(string)
			if image, found := spec.ImageFor(written); found {
				container["image"] = image
			}
		}
		images = append(images, config.ImagesIn(object.Object["spec"])...)
	}
	for _, name := range slices.Sorted(maps.Keys(spec.Images)) {
		if !slices.Contains(images, spec.Images[name]) {
			unused = append(unused, fmt.Sprintf("no container has the image %s, which the stack's images names", name))
		}
	}
	if len(unused) == 0 || len(unused) < len(spec.Images) {
		return unused, nil
	}
	for i, image := range images {
		images[i] = stack.ImageName(image)
	}
	return nil, stack.Failf("%s, so the preview would not show this PR: name one of %.500s", unused[0], strings.Join(slices.Compact(slices.Sorted(slices.Values(images))), ", "))
}

func addPullSecrets(objects []*unstructured.Unstructured, names []string) {
	for _, object := range objects {
		spec, isPod := preview.PodFields(object)["spec"].(map[string]any)
		for _, name := range names {
			has := slices.ContainsFunc(preview.ItemsAt(spec, "imagePullSecrets"), func(secret map[string]any) bool { return secret["name"] == name })
			if secrets, _ := spec["imagePullSecrets"].([]any); isPod && !has {
				spec["imagePullSecrets"] = append(secrets, map[string]any{"name": name})
			}
		}
	}
}

// followInputs runs a hook again when a ConfigMap or a Secret that it names has changed, since that
// is where many charts keep their migrations. A name that matches by chance costs one run more.
func followInputs(bundle *preview.Bundle) {
	for i := range bundle.Manifests {
		job := &bundle.Manifests[i]
		if job.Phase != preview.Early && job.Phase != preview.Late {
			continue
		}
		spec, _ := json.Marshal(job.Content.Object["spec"]) // it was decoded from JSON
		inputs := ""
		for _, m := range bundle.Manifests {
			if isInputOf(spec, m.Key) {
				inputs += digest(fmt.Append(nil, m.Content.Object["data"], m.Content.Object["binaryData"]))
			}
		}
		job.Spec, job.Digest = digest([]byte(job.Spec+inputs)), digest([]byte(job.Digest+inputs))
		setApplied(*job)
	}
}

// isInputOf reports whether an object is a ConfigMap or a Secret that a spec, as JSON, names.
func isInputOf(spec []byte, key preview.Key) bool {
	return key.Is(preview.ConfigMap, preview.Secret) && bytes.Contains(spec, []byte(`"`+key.Name+`"`))
}

var hexDigits = regexp.MustCompile(`[0-9a-f]{7,}`)

// withoutCommit takes the commit, whole or shortened, out of a name.
func withoutCommit(name, commit string) string {
	return hexDigits.ReplaceAllStringFunc(name, func(digits string) string {
		if strings.HasPrefix(commit, digits) {
			return ""
		}
		return digits
	})
}
