package preview

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Bundle is all that one commit of a preview runs. The planner sees nothing of where it came from.
type Bundle struct {
	Pull Pull
	// Revision covers the commit and what the user wrote, and none of prpod's defaults, so that an
	// upgrade of prpod rolls nothing.
	Revision string
	// Original is the digest of the replicated Deployment. It is "" if there is none, or if it was not read.
	Original string
	// Refusal says why no part of the bundle may be applied.
	Refusal Reason

	// IsStack is true for a stack's bundle. That has no Pod, and its manifests are stored apart.
	IsStack bool
	// Source is as in [StackRollout].
	Source string

	// Pod still lacks its name, its owner and its generation. It is nil if NoPod says why.
	Pod   *corev1.Pod
	NoPod Reason
	// Volumes says how far the Pod must keep clear of its predecessor.
	Volumes VolumeUse
	// PodClaims is as [Manifest.Claims], for the Pod.
	PodClaims []string

	// Awaited lists the images that waitForImage asks for.
	Awaited []string
	// Reused lists the containers' images whose tag differs by PR and not by commit.
	Reused []string
	// Unpulled is an image with such a tag that a node may take from its cache, or "".
	Unpulled string

	// Manifests are ordered by phase, and a phase's hooks by weight.
	Manifests []Manifest
}

// VolumeUse says whether a Pod writes to a claim that only one Pod at a time may write to.
type VolumeUse int

const (
	// NoSoleClaim lets the Pod run beside any other.
	NoSoleClaim VolumeUse = iota
	// ClaimPerCommit keeps the Pod from running beside another of the same commit.
	ClaimPerCommit
	// ClaimPerPreview keeps the Pod from running beside any other of its preview.
	ClaimPerPreview
)

// Phase says when an object is applied.
type Phase int

// The phases, in their order.
const (
	// Setup is for what runs no container, such as ConfigMaps, claims and Services.
	Setup Phase = iota
	// Early Jobs finish before the serving workloads are changed.
	Early
	// Workloads include the preview's Pod, and the Jobs that are no hooks.
	Workloads
	// Late Jobs start once the workloads are ready.
	Late
)

// Manifest is one object of a bundle, other than its Pod. A stack's are stored.
type Manifest struct {
	Key
	APIVersion string `json:"apiVersion"`
	Phase      Phase  `json:"phase,omitempty"`
	// Content has the preview's labels, but no stamp and no owner yet. It is nil in a [StackRollout.Outline].
	Content *unstructured.Unstructured `json:"content,omitempty"`
	// Digest stands for all that the user wrote. Spec is as in [Stamp].
	Digest string `json:"digest"`
	Spec   string `json:"spec,omitempty"`
	// DefaultAnnotations are added to those of Content whenever it is applied. An object that lacks
	// them has not drifted, so an upgrade of prpod writes nothing.
	DefaultAnnotations map[string]string `json:"defaultAnnotations,omitempty"`
	// Pulling is Content with its reused tags pulled anew, and nil if it has none. The two are kept
	// apart since a rollout that the first release began must not have its workloads changed.
	Pulling *unstructured.Unstructured `json:"pulling,omitempty"`

	// Once is set for an install-only hook. It names the hook in a way that only new data changes.
	Once string `json:"once,omitempty"`
	// Kept is true for a stack's Secret with a generated value. Like a claim, it stays until its namespace goes.
	Kept bool `json:"kept,omitempty"`
	// Exposed is true for a stack's workload that a link leads to.
	Exposed bool `json:"exposed,omitempty"`
	// MinReplicas is the least that a workload must be scaled to. It is zero where an autoscaler decides.
	MinReplicas int64 `json:"minReplicas,omitempty"`
	// SetsReplicas is true if the count is written out.
	SetsReplicas bool `json:"setsReplicas,omitempty"`
	// Autoscaled is true for a workload that an autoscaler of the bundle targets.
	Autoscaled bool `json:"autoscaled,omitempty"`
	// Paused is true for a Deployment that is written as paused, and for a Job that is written as
	// suspended and is no hook. It is there for a person to start, so nothing waits for it.
	Paused bool `json:"paused,omitempty"`
	// Claims names the claims that a workload must have to itself.
	Claims []string `json:"claims,omitempty"`
	// EmptyDirs lists where a stack's workload mounts an emptyDir that may hold data.
	EmptyDirs []string `json:"emptyDirs,omitempty"`
	// RunsAlone is true for a Deployment that may not be created while Pods of an earlier one remain.
	RunsAlone bool `json:"runsAlone,omitempty"`
	// FollowsServing is true for a Service whose selector also needs the serving commit.
	FollowsServing bool `json:"-"`
}

// OnceAt comes before the commit in a [Manifest.Once] that has one.
const OnceAt = "@"

// KindAndVersion is the manifest's kind.
func (m Manifest) KindAndVersion() Kind {
	return Kind{APIVersion: m.APIVersion, Kind: m.Kind}
}

// Wants reports whether the bundle, which may be nil, has this object or a StatefulSet that makes it.
func (b *Bundle) Wants(key Key) bool {
	return b != nil && slices.ContainsFunc(b.Manifests, func(m Manifest) bool {
		return m.Key == key || key.Is(Claim) && m.Content != nil && MakesClaim(m.Content, key.Name)
	})
}

// HasPhase reports whether the bundle has an object in this phase.
func (b *Bundle) HasPhase(phase Phase) bool {
	return slices.ContainsFunc(b.Manifests, func(m Manifest) bool { return m.Phase == phase })
}
