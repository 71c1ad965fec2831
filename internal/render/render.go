// Package render turns an app and a PR into the bundle that the PR's preview should run. It does
// no I/O: what it needs from the cluster is passed in.
package render

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/render/replica"
)

// Source is an app, with what has been read about it from the cluster.
type Source struct {
	App *config.App
	// Original is nil unless the app replicates a Deployment, and that has been read.
	Original *replica.Copy

	// sharedClaims names those of the [OutsideClaims] that several Pods may write to.
	sharedClaims []string
}

// Bundles renders each of the commits. It asks isShared about each of their [OutsideClaims].
func (s Source) Bundles(commits []preview.Pull, isShared func(claim string) bool) []*preview.Bundle {
	bundles := s.bundles(commits)
	s = s.withSharedClaims(isShared, bundles...)
	if len(s.sharedClaims) == 0 {
		return bundles
	}
	return s.bundles(commits)
}

func (s Source) withSharedClaims(isShared func(claim string) bool, bundles ...*preview.Bundle) Source {
	s.sharedClaims = slices.DeleteFunc(OutsideClaims(bundles...), func(claim string) bool { return !isShared(claim) })
	return s
}

func (s Source) bundles(commits []preview.Pull) []*preview.Bundle {
	bundles := make([]*preview.Bundle, len(commits))
	for i := range commits {
		bundles[i] = s.Bundle(&commits[i])
	}
	return bundles
}

// Bundle renders one commit. A template that fails for this PR gives a bundle with a refusal.
func (s Source) Bundle(pull *preview.Pull) *preview.Bundle {
	filled := s.App.Render(pull)
	bundle := &preview.Bundle{Pull: *pull, Revision: filled.Revision, IsStack: s.App.Stack != nil}
	objects, err := filled.Resources()
	if err == nil && pull.Fork {
		err = s.App.CheckPinned(pull)
	}
	if err != nil {
		bundle.Refusal = reasonOf(err)
		return bundle
	}
	if bundle.IsStack {
		s.addStack(bundle, filled)
		return bundle
	}
	s.addPod(bundle, filled)
	for i := range objects {
		s.addManifest(bundle, objects, i)
	}
	slices.SortStableFunc(bundle.Manifests, byPhase)
	s.protectClaims(bundle)
	narrowServices(bundle, s.App.Ref(pull.Number))
	s.addImages(bundle, filled)
	return bundle
}

func reasonOf(err error) preview.Reason {
	if reason, ok := errors.AsType[preview.Reason](err); ok {
		return reason
	}
	return preview.Reason{Code: preview.TemplateFails, Detail: err.Error()}
}

func (s Source) addPod(bundle *preview.Bundle, filled config.Rendered) {
	if s.Original != nil {
		bundle.Original, bundle.NoPod = s.Original.Digest, s.Original.Refusal
	}
	if !bundle.NoPod.IsZero() {
		return
	}
	template, err := filled.Template(s.Original.OrNone())
	switch {
	case err == nil:
		bundle.Pod = makePod(s.App, &bundle.Pull, template)
	case s.App.Replicate != nil:
		bundle.NoPod = reasonOf(err)
	default:
		bundle.Refusal = reasonOf(err)
	}
}

// addManifest adds the entry of resources that has this index.
func (s Source) addManifest(bundle *preview.Bundle, objects []*unstructured.Unstructured, index int) {
	object := objects[index]
	hook := preview.HookOf(object)
	if hook.LeftOut {
		return
	}
	linked := s.markCaller(object, objects, bundle)
	data, _ := object.MarshalJSON() // it was decoded from JSON
	m := preview.Manifest{Key: preview.KeyOf(object), APIVersion: object.GetAPIVersion(), Content: object, Digest: digest(data), Phase: phaseOf(object, hook)}
	m.Autoscaled, m.Paused = m.Phase == preview.Workloads && isAutoscaled(m.Name, objects), isPaused(m)
	_, m.SetsReplicas, _ = unstructured.NestedFieldNoCopy(object.Object, "spec", "replicas")
	if !m.Autoscaled {
		m.MinReplicas = preview.ReplicasOf(object)
	}
	if m.Is(preview.Job, preview.BarePod) {
		spec, _ := (&unstructured.Unstructured{Object: map[string]any{"spec": object.Object["spec"]}}).MarshalJSON()
		m.Spec = digest(append(spec, linked...))
	}
	if m.Is(preview.Job) {
		// The finished Job is how prpod knows that it has run. One that cleaned itself away would run for ever.
		unstructured.RemoveNestedField(object.Object, "spec", "ttlSecondsAfterFinished")
		if hook.InstallOnly {
			m.Once = s.onceName(bundle.Pull, objects, index)
		}
	}
	if m.Is(preview.BarePod) && !bundle.IsStack {
		m.DefaultAnnotations = evictable()
	}

	object.SetNamespace(s.App.WorkloadNamespace(bundle.Pull.Number))
	object.SetLabels(labels.Merge(object.GetLabels(), s.labels(bundle)))
	setApplied(m)
	bundle.Manifests = append(bundle.Manifests, m)
}

// labels are those of the bundle's objects.
func (s Source) labels(bundle *preview.Bundle) labels.Set {
	if bundle.IsStack {
		return preview.StackLabels(s.App.Ref(bundle.Pull.Number))
	}
	return preview.ObjectLabels(s.App.Ref(bundle.Pull.Number))
}

func setApplied(m preview.Manifest) {
	m.Content.SetAnnotations(labels.Merge(m.Content.GetAnnotations(), labels.Set{preview.AnnotationApplied: m.Digest}))
}

// isAutoscaled knows a HorizontalPodAutoscaler, and any other kind that names its target in the same way.
func isAutoscaled(workload string, objects []*unstructured.Unstructured) bool {
	return slices.ContainsFunc(objects, func(object *unstructured.Unstructured) bool {
		target, _, _ := unstructured.NestedString(object.Object, "spec", "scaleTargetRef", "name")
		return target == workload
	})
}

func isPaused(m preview.Manifest) bool {
	paused, _, _ := unstructured.NestedBool(m.Content.Object, "spec", "paused")
	suspended, _, _ := unstructured.NestedBool(m.Content.Object, "spec", "suspend")
	return m.Is(preview.Deployment) && paused || m.Is(preview.Job) && m.Phase == preview.Workloads && suspended
}

// onceName names an install-only hook by what it would be called in a made-up state of the PR.
// Where each commit has data of its own, the commit is added.
func (s Source) onceName(pull preview.Pull, objects []*unstructured.Unstructured, index int) string {
	name := objects[index].GetName()
	if s.App.Stack != nil {
		return withoutCommit(name, pull.HeadSHA)
	}
	if sample, err := s.App.Render(s.samplePull(pull.Number)).Resources(); err == nil {
		name = sample[index].GetName()
	}
	if s.hasDataPerCommit(pull, objects) {
		return name + preview.OnceAt + pull.HeadSHA
	}
	return name
}

// hasDataPerCommit reports whether the objects have data, and a push would keep none of it.
func (s Source) hasDataPerCommit(pull preview.Pull, objects []*unstructured.Unstructured) bool {
	others, err := s.atAnotherCommit(pull).Resources()
	if err != nil {
		return false
	}
	hasData, keepsData := false, false
	for i, object := range objects {
		if preview.KeyOf(object).IsData() || len(preview.ClaimTemplates(object)) > 0 {
			hasData, keepsData = true, keepsData || object.GetName() == others[i].GetName()
		}
	}
	return hasData && !keepsData
}

// atAnotherCommit fills in the templates as they would be after a push.
func (s Source) atAnotherCommit(pull preview.Pull) config.Rendered {
	pull.HeadSHA = strings.Repeat("f", len(pull.HeadSHA))
	return s.App.Render(&pull)
}

func digest(data []byte) string { return fmt.Sprintf("%.8x", sha256.Sum256(data)) }
