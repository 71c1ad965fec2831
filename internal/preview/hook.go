package preview

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Hook is what Helm's or Argo CD's annotations say about an object.
type Hook struct {
	Early, Late bool
	// InstallOnly is for a hook that Helm would not run at an upgrade.
	InstallOnly bool
	// LeftOut is for a hook that runs only at a delete, a rollback, a test or a failure.
	LeftOut bool
}

// HookOf is zero for an object that is no hook.
func HookOf(object *unstructured.Unstructured) Hook {
	annotations := object.GetAnnotations()
	// Argo CD, too, ignores Helm's annotation where its own is set.
	text := cmp.Or(annotations["argocd.argoproj.io/hook"], annotations["helm.sh/hook"])
	events := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return r == ',' || r == ' ' })
	at := func(names ...string) bool {
		return slices.ContainsFunc(events, func(event string) bool { return slices.Contains(names, event) })
	}
	h := Hook{
		Early:       at("pre-install", "pre-upgrade", "presync"),
		Late:        at("post-install", "post-upgrade", "postsync"),
		InstallOnly: at("pre-install", "post-install") && !at("pre-upgrade", "post-upgrade"),
	}
	h.LeftOut = !h.Early && !h.Late && !at("sync") &&
		at("pre-delete", "post-delete", "pre-rollback", "post-rollback", "test", "test-success", "test-failure", "syncfail", "predelete", "postdelete", "skip")
	return h
}
