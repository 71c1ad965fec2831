// Package kube holds the labels and names by which previews are known in a cluster, and
// reads and writes their Pods.
package kube

import (
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Labels. Every object has the first three, those of one preview also [LabelPR], and Pods
// [LabelSHA], the full head SHA.
const (
	LabelManagedBy = "app.kubernetes.io/managed-by"
	LabelInstance  = "prpod/instance"
	LabelApp       = "prpod/app"
	LabelPR        = "prpod/pr"
	LabelSHA       = "prpod/sha"

	// LabelResource is on the objects that an app's resources make. A Pod or a ConfigMap
	// that has it is not the preview's own Pod or record.
	LabelResource = "prpod/resource"

	// ManagedBy is the value of [LabelManagedBy].
	ManagedBy = "prpod"
)

// Ref identifies one preview: one pull request of one app.
type Ref struct {
	Instance  string
	Namespace string
	App       string
	Number    int
}

// Name is the name of the preview and of its record, such as "web-pr-12".
func (r Ref) Name() string { return r.App + "-" + r.Hostname() }

// Hostname is the first part of the preview's name in cluster DNS, such as "pr-12".
func (r Ref) Hostname() string { return "pr-" + strconv.Itoa(r.Number) }

// ServiceName is the name of the app's headless Service, such as "web-preview".
func (r Ref) ServiceName() string { return r.App + "-preview" }

// AppLabels select the objects of all the app's previews.
func (r Ref) AppLabels() map[string]string {
	return map[string]string{LabelManagedBy: ManagedBy, LabelInstance: r.Instance, LabelApp: r.App}
}

// Labels select the objects of this preview.
func (r Ref) Labels() map[string]string {
	labels := r.AppLabels()
	labels[LabelPR] = strconv.Itoa(r.Number)
	return labels
}

// RefOf tells which preview an object belongs to. It reports false for an object that
// lacks one of a preview's labels.
func RefOf(object metav1.Object) (Ref, bool) {
	labels := object.GetLabels()
	number, err := strconv.Atoi(labels[LabelPR])
	ref := Ref{Instance: labels[LabelInstance], Namespace: object.GetNamespace(), App: labels[LabelApp], Number: number}
	ok := err == nil && number > 0 && strconv.Itoa(number) == labels[LabelPR] &&
		labels[LabelManagedBy] == ManagedBy && ref.Instance != "" && ref.App != ""
	return ref, ok
}

// Selector is the label selector for all objects of one installation.
func Selector(instance string) string {
	return LabelManagedBy + "=" + ManagedBy + "," + LabelInstance + "=" + instance
}
