package preview

import (
	"cmp"
	"slices"
	"strings"

	"github.com/prpod/prpod/internal/preview/repo"
	"github.com/prpod/prpod/pkg/kube"
)

// Objects are what one preview has in the cluster.
type Objects struct {
	Ref kube.Ref
	// Record is nil if there is none, or if Unreadable says why it cannot be used.
	Record     *Record
	Unreadable error
	Pods       []Pod
}

// Repository is "" if neither the record nor a Pod tells it.
func (o *Objects) Repository() repo.Name {
	if !o.Record.Blank() {
		return o.Record.Pull.Repository
	}
	for _, pod := range o.Pods {
		if pod.Repository != "" {
			return pod.Repository
		}
	}
	return ""
}

// AnyLive reports whether one of the Pods has not been deleted.
func AnyLive(pods []Pod) bool {
	return slices.ContainsFunc(pods, func(pod Pod) bool { return !pod.Terminating })
}

// CompareRefs orders previews by app and PR.
func CompareRefs(a, b kube.Ref) int {
	return cmp.Or(strings.Compare(a.App, b.App), a.Number-b.Number, strings.Compare(a.Namespace, b.Namespace))
}
