package preview

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// LabelShare marks a [ShareObject]. Its value is the version of the object's format.
const LabelShare = "prpod/share"

const shareUntilKey = "until"

// ShareName is the name of a preview's [ShareObject].
func ShareName(ref Ref) string { return ref.Name() + ".share" }

// ShareObject makes the ConfigMap that a preview's share links depend on. Each link has its UID, and
// works only while it exists. No UID is given twice, so nothing that is lost or rebuilt can bring a
// revoked link back. until is when the last of the links expires.
func ShareObject(ref Ref, until time.Time) *corev1.ConfigMap {
	labels := ref.Labels()
	labels[LabelShare] = "1"
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: ref.Namespace, Name: ShareName(ref), Labels: labels},
		Data:       map[string]string{shareUntilKey: until.UTC().Format(time.RFC3339)},
	}
}

// SharedUntil returns when the last link of a [ShareObject] expires, or zero if that cannot be read.
func SharedUntil(object *corev1.ConfigMap) time.Time {
	until, _ := time.Parse(time.RFC3339, object.Data[shareUntilKey])
	return until
}
