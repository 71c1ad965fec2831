package render

import (
	"cmp"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/preview"
)

// phaseOf takes any object that names an image for a workload, so that custom kinds have a phase too.
func phaseOf(object *unstructured.Unstructured, h preview.Hook) preview.Phase {
	key := preview.KeyOf(object)
	switch {
	case key.Is(preview.Job) && h.Early:
		return preview.Early
	case key.Is(preview.Job) && h.Late:
		return preview.Late
	case len(config.ImagesIn(object.Object["spec"])) > 0:
		return preview.Workloads
	}
	return preview.Setup
}

// byPhase orders hooks as Helm does, by weight and then by name. Other objects keep their order.
func byPhase(a, b preview.Manifest) int {
	if a.Phase != b.Phase || a.Phase == preview.Setup || a.Phase == preview.Workloads {
		return int(a.Phase - b.Phase)
	}
	return cmp.Or(cmp.Compare(weight(a), weight(b)), strings.Compare(a.Name, b.Name))
}

// weight is zero for what is no number, as in Helm.
func weight(m preview.Manifest) int {
	annotations := m.Content.GetAnnotations()
	n, _ := strconv.Atoi(cmp.Or(annotations["argocd.argoproj.io/sync-wave"], annotations["helm.sh/hook-weight"]))
	return n
}
