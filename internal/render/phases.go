package render

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/preview"
)

// hook is what Helm's or Argo CD's annotations say about an object.
type hook struct {
	early, late bool
	// installOnly is for a hook that Helm would not run at an upgrade.
	installOnly bool
	// leftOut is for a hook that runs only at a delete, a rollback, a test or a failure.
	leftOut bool
}

func hookOf(object *unstructured.Unstructured) hook {
	annotations := object.GetAnnotations()
	// Argo CD, too, ignores Helm's annotation where its own is set.
	text := cmp.Or(annotations["argocd.argoproj.io/hook"], annotations["helm.sh/hook"])
	events := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return r == ',' || r == ' ' })
	at := func(names ...string) bool {
		return slices.ContainsFunc(events, func(event string) bool { return slices.Contains(names, event) })
	}
	h := hook{
		early:       at("pre-install", "pre-upgrade", "presync"),
		late:        at("post-install", "post-upgrade", "postsync"),
		installOnly: at("pre-install", "post-install") && !at("pre-upgrade", "post-upgrade"),
	}
	h.leftOut = !h.early && !h.late && !at("sync") &&
		at("pre-delete", "post-delete", "pre-rollback", "post-rollback", "test", "test-success", "syncfail", "predelete", "postdelete", "skip")
	return h
}

// phaseOf takes any object that names an image for a workload, so that custom kinds have a phase too.
func phaseOf(object *unstructured.Unstructured, h hook) preview.Phase {
	key := preview.KeyOf(object)
	switch {
	case key.Is(preview.Job) && h.early:
		return preview.Early
	case key.Is(preview.Job) && h.late:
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
