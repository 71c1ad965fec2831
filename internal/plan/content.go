package plan

import (
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/prpod/prpod/internal/preview"
)

// annotationRestarted on a workload's Pod template makes its controller replace the Pods.
const annotationRestarted = "prpod/restarted-at"

// content is the manifest, with the few fields that depend on what is in the cluster. Setting a
// field fails only if the manifest has the wrong shape, and the server then says so.
func (p *planner) content(m preview.Manifest, live *preview.Object) *unstructured.Unstructured {
	if commit := p.selectedCommit(m); commit != "" {
		content := m.Content.DeepCopy()
		_ = unstructured.SetNestedField(content.Object, commit, "spec", "selector", preview.LabelSHA)
		return content
	}
	if m.Content == nil || !m.Is(preview.Deployment, preview.StatefulSet, preview.DaemonSet, preview.ReplicaSet) {
		return m.Content
	}
	content := m.Content.DeepCopy()
	if len(preview.ClaimTemplates(content)) > 0 && !p.in.ClaimsForbidden {
		// prpod deletes the claims itself. Where it may not, the manifest's policy is all that can.
		retain := map[string]string{"whenDeleted": "Retain", "whenScaled": "Retain"}
		_ = unstructured.SetNestedStringMap(content.Object, retain, "spec", "persistentVolumeClaimRetentionPolicy")
	}
	if live == nil || live.Content == nil {
		return content
	}

	path := []string{"spec", "template", "metadata", "annotations", annotationRestarted}
	restarted, _, _ := unstructured.NestedString(live.Content.Object, path...)
	if p.restarts(m, live) {
		restarted = p.record.Wanted.BeganAt.Format(time.RFC3339Nano)
	}
	if restarted != "" {
		_ = unstructured.SetNestedField(content.Object, restarted, path...)
	}
	if p.scalesUp(m, live) {
		_ = unstructured.SetNestedField(content.Object, m.MinReplicas, "spec", "replicas")
	}
	if m.SetsReplicas && m.Autoscaled {
		_ = unstructured.SetNestedField(content.Object, live.Replicas, "spec", "replicas")
	}
	keepClaimTemplateMetadata(content, live.Content)
	return content
}

// selectedCommit is "" for anything but a Service that follows the serving Pod.
func (p *planner) selectedCommit(m preview.Manifest) string {
	if !m.FollowsServing {
		return ""
	}
	if serving := p.serving(); serving != nil {
		return serving.SHA
	}
	return p.record.Wanted.Pull.HeadSHA
}

// keepClaimTemplateMetadata leaves the labels and stamps of a StatefulSet's claim templates as
// they were at its creation, since the server lets nothing in those templates change.
func keepClaimTemplateMetadata(content, live *unstructured.Unstructured) {
	for _, template := range preview.ClaimTemplates(content) {
		for _, stored := range preview.ClaimTemplates(live) {
			if stored.GetName() == template.GetName() {
				template.SetLabels(stored.GetLabels())
				template.SetAnnotations(stored.GetAnnotations())
			}
		}
	}
}

// keepsItsClaims reports whether a StatefulSet can be deleted without its claims.
func keepsItsClaims(live *preview.Object) bool {
	if live.Content == nil {
		return true
	}
	policy, _, _ := unstructured.NestedString(live.Content.Object, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted")
	return policy != "Delete"
}
