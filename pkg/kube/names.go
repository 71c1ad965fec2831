// Package kube holds the labels and names by which previews are known in a cluster, and
// reads and writes their Pods.
package kube

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/prpod/prpod/internal/preview"
)

// Labels. Every object has the first three, those of one preview also [LabelPR], and Pods
// [LabelSHA], the full head SHA.
const (
	LabelManagedBy = preview.LabelManagedBy // app.kubernetes.io/managed-by
	LabelInstance  = preview.LabelInstance  // prpod/instance
	LabelApp       = preview.LabelApp       // prpod/app
	LabelPR        = preview.LabelPR        // prpod/pr
	LabelSHA       = preview.LabelSHA       // prpod/sha

	// LabelResource, prpod/resource, is on the objects that an app's resources make. A Pod or a
	// ConfigMap that has it is not the preview's own Pod or record.
	LabelResource = preview.LabelResource

	// ManagedBy is the value of [LabelManagedBy], "prpod".
	ManagedBy = preview.ManagedBy
)

// Ref identifies one preview: one pull request of one app. It has the fields Instance, Namespace,
// App and Number, and these methods:
//
//   - Name is the name of the preview and of its record, such as "web-pr-12".
//   - Hostname is the first part of the preview's name in cluster DNS, such as "pr-12".
//   - ServiceName is the name of the app's headless Service, such as "web-preview".
//   - AppLabels select the objects of all the app's previews.
//   - Labels select the objects of this preview.
type Ref = preview.Ref

// RefOf tells which preview an object belongs to. It reports false for an object that
// lacks one of a preview's labels.
func RefOf(object metav1.Object) (Ref, bool) { return preview.RefOf(object) }

// Selector is the label selector for all objects of one installation.
func Selector(instance string) string { return preview.InstanceSelector(instance) }
