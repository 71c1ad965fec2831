package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/stack"
)

// KindError says that objects of a kind cannot be made in a namespace.
type KindError struct{ text string }

func (e *KindError) Error() string { return e.text }

// Objects is the client for a namespace's objects of any kind. With no namespace, it also serves the namespaces themselves.
func (c *Core) Objects(ctx context.Context, namespace string, kind preview.Kind) (dynamic.ResourceInterface, error) {
	return c.objectsOf(ctx, c.objects, namespace, kind)
}

// WatchedObjects is [Core.Objects] with no time limit, for informers.
func (c *Core) WatchedObjects(ctx context.Context, namespace string, kind preview.Kind) (dynamic.ResourceInterface, error) {
	return c.objectsOf(ctx, c.watchedObjects, namespace, kind)
}

func (c *Core) objectsOf(ctx context.Context, client *dynamic.DynamicClient, namespace string, kind preview.Kind) (dynamic.ResourceInterface, error) {
	if kind == preview.NamespaceKind && namespace == "" {
		return client.Resource(corev1.SchemeGroupVersion.WithResource("namespaces")), nil
	}
	resource, err := c.Resource(ctx, kind)
	if err != nil {
		return nil, err
	}
	return client.Resource(resource).Namespace(namespace), nil
}

// Resource asks the server under which name it serves a namespaced kind.
func (c *Core) Resource(ctx context.Context, kind preview.Kind) (schema.GroupVersionResource, error) {
	// Every resync lists claims, and a new stack has a dozen kinds. Those should need no discovery.
	if at := slices.IndexFunc(stack.Writable(), func(r stack.Resource) bool { return r.Kind == kind }); at >= 0 {
		return schema.FromAPIVersionAndKind(kind.APIVersion, kind.Kind).GroupVersion().WithResource(stack.Writable()[at].Plural), nil
	}
	if kind == preview.LeaseKind {
		return schema.FromAPIVersionAndKind(kind.APIVersion, kind.Kind).GroupVersion().WithResource("leases"), nil
	}
	if known, ok := c.resources.Load(kind); ok {
		return known.(schema.GroupVersionResource), nil
	}
	var resource schema.GroupVersionResource
	served, err := c.LookUp(ctx, kind)
	switch {
	case err != nil:
	case served == nil:
		err = &KindError{fmt.Sprintf("no matches for kind %q in version %q: %s", kind.Kind, kind.APIVersion, c.adviceFor(ctx, kind))}
	case !served.Namespaced:
		err = &KindError{fmt.Sprintf("a %s belongs to the whole cluster, and a preview can own only what is in its namespace: take it out of resources, or add it to a stack's omit", kind.Kind)}
	default:
		resource = schema.FromAPIVersionAndKind(kind.APIVersion, kind.Kind).GroupVersion().WithResource(served.Name)
		c.resources.Store(kind, resource)
	}
	return resource, err
}

// Plural is the name in [Core.Resource]. The kind may have a group and no version, as in "example.com/".
func (c *Core) Plural(ctx context.Context, kind preview.Kind) (string, error) {
	if strings.HasSuffix(kind.APIVersion, "/") {
		versions, err := c.Versions(ctx, kind.GroupKind())
		if len(versions) == 0 {
			return "", cmp.Or[error](err, &KindError{"the cluster has no kind " + kind.Kind})
		}
		kind.APIVersion = versions[0]
	}
	resource, err := c.Resource(ctx, kind)
	return resource.Resource, err
}

// Forget has [Core.Resource] ask about a kind again. It is for one that has gone, with its CRD.
func (c *Core) Forget(kind preview.Kind) { c.resources.Delete(kind) }

// LookUp asks how the server serves a kind. It returns nil if the server lacks the kind in that version.
func (c *Core) LookUp(ctx context.Context, kind preview.Kind) (*metav1.APIResource, error) {
	var served metav1.APIResourceList
	if err := Decode(ctx, c.JSON("GET", kind.APIVersion), &served); err != nil && !apierrors.IsNotFound(err) {
		return nil, err
	}
	for _, resource := range served.APIResources {
		if isSubresource := strings.Contains(resource.Name, "/"); resource.Kind == kind.Kind && !isSubresource {
			return &resource, nil
		}
	}
	return nil, nil
}

// adviceFor says what to write in place of a kind that the server lacks in that version. If one of
// its reads fails, the advice is only less exact.
func (c *Core) adviceFor(ctx context.Context, kind preview.Kind) string {
	if advice := removed(kind.APIVersion, kind.Kind); advice != "" {
		return advice
	}
	if versions, _ := c.Versions(ctx, kind.GroupKind()); len(versions) > 0 {
		return "the cluster serves it as " + versions[0] + ", whose fields `kubectl explain` lists"
	}
	return "check both against `kubectl api-resources`, or install its CRD"
}

// Versions lists the apiVersions in which the server has a kind, the preferred one first.
func (c *Core) Versions(ctx context.Context, kind schema.GroupKind) (versions []string, _ error) {
	var group metav1.APIGroup
	if kind.Group == "" {
		group.Versions = []metav1.GroupVersionForDiscovery{{GroupVersion: "v1"}}
	} else if err := Decode(ctx, c.JSON("GET", "").AbsPath("/apis", kind.Group), &group); err != nil {
		return nil, IgnoreGone(err)
	}
	for _, version := range group.Versions {
		served, err := c.LookUp(ctx, preview.Kind{APIVersion: version.GroupVersion, Kind: kind.Kind})
		if err != nil {
			return nil, err
		}
		if served != nil {
			versions = append(versions, version.GroupVersion)
		}
	}
	return versions, nil
}
