package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/prpod/prpod/internal/preview"
)

// This file follows reused tags, such as pr-12. Nothing in such an image tells its commit, so it
// counts as a commit's only if it was seen to come after the commit, while no other image was due.

const (
	// longestBuild is for how long after a commit its image may still come.
	longestBuild = time.Hour
	// followEvery is how often a preview that has started is checked for a late image.
	followEvery = time.Minute
	// annotationPulled on a workload's Pod template makes its controller replace the Pods.
	annotationPulled = "prpod/pulled-at-generation"
)

// noteTags takes the registry's answers into the record. It changes nothing while they stay the same.
func (p *planner) noteTags(bundle *preview.Bundle) {
	if !p.app.WaitForImage || len(bundle.Reused) == 0 {
		return
	}
	tags := &p.record.Tags
	if commit := bundle.Pull.HeadSHA; tags.Commit != commit {
		if tags.Outdated || tags.Has(preview.EarlierCommit) {
			tags.SkippedAt = tags.Since
		}
		tags.Outdated = tags.Commit != "" || slices.ContainsFunc(p.in.Pods, func(pod preview.Pod) bool { return pod.SHA != commit })
		tags.Commit, tags.Since = commit, p.in.Now
	}
	if slices.ContainsFunc(bundle.Reused, func(image string) bool { return p.in.Images[image].Trouble != "" }) {
		return
	}
	var seen []preview.Tag
	for _, image := range bundle.Reused {
		seen = append(seen, preview.Tag{Image: image, Digest: p.in.Images[image].Digest, Origin: p.originOf(image)})
	}
	tags.Seen, tags.Outdated = seen, false
}

// originOf judges the image that a tag has now.
func (p *planner) originOf(image string) preview.Origin {
	tags, digest := p.record.Tags, p.in.Images[image].Digest
	last, seen := tags.Find(image)
	switch {
	case digest == "", tags.Outdated && (digest == last.Digest || last.Digest == ""):
		return preview.EarlierCommit
	case tags.Outdated, !seen:
		// It may have come before the commit did: from a build that was run again, or of a commit that prpod never saw.
		return preview.AnyCommit
	case digest == last.Digest:
		return last.Origin
	case p.in.Now.Before(tags.SkippedAt.Add(longestBuild)):
		return preview.AnyCommit // builds need not end in the order of their commits
	}
	return preview.ThisCommit
}

// awaitedTag returns a reused tag that the wanted rollout expects a new image under, or "". The wait
// has an end, since a commit may build the same image again, or none.
func (p *planner) awaitedTag(bundle *preview.Bundle) string {
	tags := p.record.Tags
	if !p.app.WaitForImage || p.record.Wanted.Restart {
		return ""
	}
	for _, image := range bundle.Reused {
		tag, _ := tags.Find(image)
		if (tags.Outdated || tag.Origin == preview.EarlierCommit) && !p.reached(tags.Since.Add(imagePatience)) {
			return image
		}
	}
	return ""
}

// expectsLateImage reports whether the image of a rollout that has started may yet come.
func (p *planner) expectsLateImage() bool {
	tags, wanted := p.record.Tags, p.record.Wanted
	inDoubt := tags.Outdated || tags.Has(preview.EarlierCommit) || tags.Has(preview.AnyCommit)
	return inDoubt && p.app.WaitForImage && !wanted.Unchecked && tags.Commit == wanted.Pull.HeadSHA && p.in.Now.Before(tags.Since.Add(longestBuild))
}

// followTags goes on asking the registry while a late image may come.
func (p *planner) followTags() {
	var images []string
	for _, tag := range p.record.Tags.Seen {
		images = append(images, tag.Image)
	}
	if len(images) > 0 && p.expectsLateImage() {
		p.askFor(images)
		p.pollEvery(followEvery, p.record.Tags.Since)
	}
}

// hasLateImage reports whether a tag has moved since the wanted rollout started. It needs a digest
// for every tag, or the next rollout could not note them, and would be replaced in turn.
func (p *planner) hasLateImage(bundle *preview.Bundle) bool {
	moved := false
	for _, image := range bundle.Reused {
		tag, _ := p.record.Tags.Find(image)
		digest := p.in.Images[image].Digest
		if digest == "" {
			return false
		}
		moved = moved || digest != tag.Digest
	}
	return moved && p.expectsLateImage()
}

// pulledAt is the [preview.Rollout.PulledAt] of a rollout that is about to begin. A change of the
// template alone keeps the last one, and so runs no Job again.
func (p *planner) pulledAt(bundle *preview.Bundle, a asked) int {
	old, next := p.record.Wanted, p.record.Generation+1
	switch {
	case bundle.IsStack && len(bundle.Reused) == 0,
		!bundle.IsStack && !slices.ContainsFunc(bundle.Manifests, func(m preview.Manifest) bool { return m.Pulling != nil }):
		return 0
	case old == nil, old.Pull.HeadSHA != bundle.Pull.HeadSHA, a.restart, p.hasLateImage(bundle):
		return next
	}
	return cmp.Or(old.PulledAt, next)
}

// pulling returns the bundle with those of its objects that have a reused tag changed, so that each
// gets new Pods at this generation. A push leaves their manifests as they were.
func pulling(bundle *preview.Bundle, generation int) *preview.Bundle {
	if generation == 0 {
		return bundle
	}
	changed := *bundle
	changed.Manifests = slices.Clone(bundle.Manifests)
	for i, m := range changed.Manifests {
		if m.Pulling == nil {
			continue
		}
		m.Content, m.Digest = m.Pulling.DeepCopy(), fmt.Sprintf("%s-%d", m.Digest, generation)
		m.Content.SetAnnotations(labels.Merge(m.Content.GetAnnotations(), labels.Set{preview.AnnotationApplied: m.Digest}))
		switch {
		case m.Is(preview.Job, preview.BarePod):
			m.Spec = fmt.Sprintf("%s-%d", m.Spec, generation)
		case m.Is(preview.Deployment, preview.StatefulSet, preview.DaemonSet):
			setPodAnnotation(m.Content, annotationPulled, strconv.Itoa(generation))
		}
		changed.Manifests[i] = m
	}
	return &changed
}

// pullsAnew reports whether a workload has a reused tag. A watch cannot tell, and says no.
func pullsAnew(live preview.Object) bool {
	if live.Content == nil {
		return false
	}
	_, has, _ := unstructured.NestedString(live.Content.Object, "spec", "template", "metadata", "annotations", annotationPulled)
	return has
}

// setPodAnnotation sets an annotation of a workload's Pods. Its manifest may have `annotations: null`.
func setPodAnnotation(workload *unstructured.Unstructured, key, value string) {
	path := []string{"spec", "template", "metadata", "annotations"}
	annotations, _, _ := unstructured.NestedStringMap(workload.Object, path...)
	_ = unstructured.SetNestedStringMap(workload.Object, labels.Merge(annotations, labels.Set{key: value}), path...)
}
