package preview

import (
	"cmp"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The labels by which previews are known in a cluster. pkg/kube documents them.
const (
	LabelManagedBy = "app.kubernetes.io/managed-by"
	LabelInstance  = "prpod/instance"
	LabelApp       = "prpod/app"
	LabelPR        = "prpod/pr"
	LabelSHA       = "prpod/sha"
	LabelResource  = "prpod/resource"

	ManagedBy = "prpod"
)

// Ref identifies one preview: one pull request of one app. pkg/kube exports it, so it is public.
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

// ObjectLabels are the labels of a preview's objects, other than its Pod and its record.
func ObjectLabels(r Ref) map[string]string {
	labels := r.Labels()
	labels[LabelResource] = "true"
	return labels
}

// AppRef identifies one app in one namespace.
type AppRef struct{ Instance, Namespace, App string }

// AppOf returns the app that a preview belongs to.
func AppOf(r Ref) AppRef { return AppRef{Instance: r.Instance, Namespace: r.Namespace, App: r.App} }

// Preview returns the app's preview of a PR.
func (a AppRef) Preview(number int) Ref {
	return Ref{Instance: a.Instance, Namespace: a.Namespace, App: a.App, Number: number}
}

// ServiceName is the name of the app's headless Service.
func (a AppRef) ServiceName() string { return Ref{App: a.App}.ServiceName() }

// Labels select the objects of all the app's previews.
func (a AppRef) Labels() map[string]string { return Ref{Instance: a.Instance, App: a.App}.AppLabels() }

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

// ParseName splits a preview's name, such as "web-pr-12", into its app and PR number.
func ParseName(name string) (app string, number int, ok bool) {
	at := strings.LastIndex(name, "-pr-")
	if at < 1 {
		return "", 0, false
	}
	digits := name[at+len("-pr-"):]
	number, err := strconv.Atoi(digits)
	if err != nil || number < 1 || strconv.Itoa(number) != digits {
		return "", 0, false
	}
	return name[:at], number, true
}

// CompareRefs orders previews by app and PR.
func CompareRefs(a, b Ref) int {
	return cmp.Or(strings.Compare(a.App, b.App), a.Number-b.Number, strings.Compare(a.Namespace, b.Namespace))
}

// InstanceSelector is the label selector for all objects of one installation.
func InstanceSelector(instance string) string {
	return LabelManagedBy + "=" + ManagedBy + "," + LabelInstance + "=" + instance
}

// Selector is the label selector for one installation's records and their Pods.
func Selector(instance string) string {
	return InstanceSelector(instance) + "," + LabelPR + ",!" + LabelResource
}

// ObjectSelector is the label selector for the other objects of one installation's previews.
func ObjectSelector(instance string) string { return InstanceSelector(instance) + "," + LabelResource }
