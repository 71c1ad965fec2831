package plan

import (
	"slices"

	"github.com/prpod/prpod/internal/preview"
)

// This file keeps what a revision runs from writing to a volume beside what an earlier one ran.

// keepWritersApart switches a rollout to Recreate if the Pod that it follows has a claim that it needs.
func (p *planner) keepWritersApart() {
	for _, rollout := range p.rollouts() {
		bundle := p.bundleOf(rollout.Pull)
		if bundle == nil || !rollout.StartedAt.IsZero() {
			continue
		}
		followsSameCommit := slices.ContainsFunc(p.in.Pods, func(pod preview.Pod) bool { return pod.SHA == rollout.Pull.HeadSHA && pod.Ready }) ||
			p.record.Previous != nil && p.record.Previous.Pull.HeadSHA == p.record.Wanted.Pull.HeadSHA
		handsOver := rollout == p.record.Wanted && slices.ContainsFunc(bundle.Manifests, func(m preview.Manifest) bool { return p.oldPodHasClaimOf(bundle, m) })
		if bundle.Volumes == preview.ClaimPerPreview || bundle.Volumes == preview.ClaimPerCommit && followsSameCommit || handsOver {
			rollout.Recreate = true
		}
	}
}

// awaitsOldPod reports whether a Pod or a workload that exists keeps the rollout's Pod from starting.
func (p *planner) awaitsOldPod(rollout *preview.Rollout) bool {
	bundle := p.bundleOf(rollout.Pull)
	if bundle != nil && rollout == p.record.Wanted && p.oldWorkloadHas(bundle.PodClaims) {
		return true
	}
	return slices.ContainsFunc(p.in.Pods, func(pod preview.Pod) bool {
		return rollout.Recreate || bundle != nil && bundle.Volumes != preview.NoSoleClaim && pod.SHA == rollout.Pull.HeadSHA
	})
}

// awaitsOldWriter reports whether something of an earlier revision keeps an object from being written.
func (p *planner) awaitsOldWriter(m preview.Manifest) bool {
	if m.Is(preview.Job) {
		// Two migrations must not overlap, whatever their names.
		return slices.ContainsFunc(p.in.Objects, func(old preview.Object) bool {
			return old.Key != m.Key && old.IsRunningJob() && !p.keepsObject(old)
		})
	}
	return p.oldWorkloadHas(m.Claims) || p.oldPodHasClaimOf(p.bundle, m)
}

// oldWorkloadHas reports whether a workload that the bundle no longer has mounts one of the claims.
func (p *planner) oldWorkloadHas(claims []string) bool {
	return slices.ContainsFunc(p.in.Objects, func(object preview.Object) bool {
		return overlap(object.Claims, claims) && p.bundle != nil && !p.bundle.Wants(object.Key) && !object.HasOtherOwner
	})
}

// oldPodHasClaimOf reports whether a claim moves from the preview's Pod to one of the bundle's workloads.
func (p *planner) oldPodHasClaimOf(bundle *preview.Bundle, m preview.Manifest) bool {
	moved := without(m.Claims, func(claim string) bool {
		return bundle.Pod == nil || slices.Contains(preview.ClaimsOf(&bundle.Pod.Spec), claim)
	})
	return slices.ContainsFunc(p.in.Pods, func(pod preview.Pod) bool { return overlap(pod.Claims, moved) })
}

// isInTheWay reports whether a workload of an earlier revision has a claim that the wanted one writes to.
func (p *planner) isInTheWay(object preview.Object) bool {
	return overlap(object.Claims, p.bundle.PodClaims) ||
		slices.ContainsFunc(p.bundle.Manifests, func(m preview.Manifest) bool { return overlap(object.Claims, m.Claims) })
}

// awaitsOldPods reports whether a Deployment that is absent may still have Pods on its volume.
func (p *planner) awaitsOldPods(m preview.Manifest) bool {
	pods, known := p.in.WorkloadPods[m.Key]
	return m.RunsAlone && (!known || slices.ContainsFunc(pods, func(pod preview.Pod) bool { return !pod.Ended }))
}

func overlap(a, b []string) bool {
	return slices.ContainsFunc(a, func(item string) bool { return slices.Contains(b, item) })
}
