package preview

import (
	"cmp"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// linkSeparator comes between a further link's name and its preview's, so that the host has one label.
const linkSeparator = "--"

// LinkHost is the first label of a link's host. The link "" is the preview's own.
func LinkHost(link string, ref Ref) string {
	if link == "" {
		return ref.Name()
	}
	return link + linkSeparator + ref.Name()
}

// CutLink splits "api--shop" into a further link's name and its app's.
func CutLink(name string) (link, app string, ok bool) { return strings.Cut(name, linkSeparator) }

// LinkAnnotation is [AnnotationPort] or [AnnotationProtocol] for one of a stack's links.
func LinkAnnotation(annotation, link string) string {
	return strings.TrimSuffix(annotation+"."+link, ".")
}

// ReadExposed sums up a stack's Pod, once for each link that leads to it.
func ReadExposed(object *corev1.Pod) (pods []Pod) {
	for key, value := range object.Annotations {
		suffix, isPort := strings.CutPrefix(key, AnnotationPort)
		port, err := strconv.Atoi(value)
		if !isPort || err != nil {
			continue
		}
		pod := ReadPod(object)
		pod.Link, pod.Port = strings.TrimPrefix(suffix, "."), port
		pod.H2C = object.Annotations[LinkAnnotation(AnnotationProtocol, pod.Link)] == "h2c"
		pods = append(pods, pod)
	}
	return pods
}

// Serving returns the Pod that one of the preview's links leads to, or nil. For a stack that is the
// oldest ready one: its workload's controller decides when the old Pods go.
func (o *Observed) Serving(link string) *Pod {
	record := o.Record
	switch {
	case record != nil && record.Sleep.HoldsRequests():
		return nil
	case link == "" && (record == nil || !record.Wanted.IsStack()):
		return o.servingPod()
	case record == nil || !record.Wanted.IsStack() || !record.Stack.InUse:
		return nil
	}
	var oldest *Pod
	for i := range o.Exposed {
		pod := &o.Exposed[i]
		if pod.Ready && pod.Link == link && (oldest == nil || cmp.Or(pod.CreatedAt.Compare(oldest.CreatedAt), strings.Compare(pod.Name, oldest.Name)) < 0) {
			oldest = pod
		}
	}
	if oldest == nil {
		return nil
	}
	serving := *oldest
	serving.SHA = record.Serving // a stack's Pods do not have their commit, or each push would restart them all
	return &serving
}

// servingPod has a wake wait for the commit that served before. A broken one may turn ready for a moment.
func (o *Observed) servingPod() *Pod {
	record, pod := o.Record, Serving(o.Record, o.Pods)
	if pod != nil && record != nil && record.Sleep.Phase == Waking && record.Previous != nil && !record.IsPodOf(record.Previous, *pod) {
		return nil
	}
	return pod
}
