package cluster

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// KindError says that objects of a kind cannot be made in a namespace.
type KindError struct{ text string }

func (e *KindError) Error() string { return e.text }

// Plural asks the server under which name it serves a namespaced kind.
func (c *Core) Plural(ctx context.Context, apiVersion, kind string) (string, error) {
	key := apiVersion + " " + kind
	if plural, ok := c.plurals.Load(key); ok {
		return plural.(string), nil
	}
	var served metav1.APIResourceList
	if err := Decode(ctx, c.JSON("GET", apiVersion), &served); err != nil && !apierrors.IsNotFound(err) {
		return "", err
	}
	for _, resource := range served.APIResources {
		switch {
		case resource.Kind != kind || strings.Contains(resource.Name, "/"):
		case !resource.Namespaced:
			return "", &KindError{fmt.Sprintf("a %s belongs to the whole cluster, and a preview can own only what is in its namespace: take it out of resources", kind)}
		default:
			c.plurals.Store(key, resource.Name)
			return resource.Name, nil
		}
	}
	advice := removed(apiVersion, kind)
	if advice == "" {
		advice = c.elsewhere(ctx, apiVersion, kind)
	}
	return "", &KindError{fmt.Sprintf("no matches for kind %q in version %q: %s", kind, apiVersion, advice)}
}

// elsewhere looks for a kind in its group's other versions, which also covers a CRD that has moved on.
func (c *Core) elsewhere(ctx context.Context, apiVersion, kind string) string {
	var group metav1.APIGroup
	if name, _, grouped := strings.Cut(apiVersion, "/"); grouped {
		_ = Decode(ctx, c.JSON("GET", "").AbsPath("/apis", name), &group) // without it, the advice is only less exact
	}
	for _, version := range group.Versions {
		var served metav1.APIResourceList
		_ = Decode(ctx, c.JSON("GET", version.GroupVersion), &served)
		if slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Kind == kind }) {
			return "the cluster serves it as " + version.GroupVersion + ", whose fields `kubectl explain` lists"
		}
	}
	return "check both against `kubectl api-resources`, or install its CRD"
}
