package cluster

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/prpod/prpod/internal/preview"
)

// KindError says that objects of a kind cannot be made in a namespace.
type KindError struct{ text string }

func (e *KindError) Error() string { return e.text }

// Objects is the client for a namespace's objects of any kind.
func (c *Core) Objects(ctx context.Context, namespace string, kind preview.Kind) (dynamic.ResourceInterface, error) {
	resource, err := c.Resource(ctx, kind)
	if err != nil {
		return nil, err
	}
	return c.objects.Resource(resource).Namespace(namespace), nil
}

// WatchedObjects is [Core.Objects] with no time limit, for informers.
func (c *Core) WatchedObjects(ctx context.Context, namespace string, kind preview.Kind) (dynamic.ResourceInterface, error) {
	resource, err := c.Resource(ctx, kind)
	if err != nil {
		return nil, err
	}
	return c.watchedObjects.Resource(resource).Namespace(namespace), nil
}

// Resource asks the server under which name it serves a namespaced kind.
func (c *Core) Resource(ctx context.Context, kind preview.Kind) (schema.GroupVersionResource, error) {
	if kind == preview.ClaimKind {
		// Every resync lists claims, and should not need discovery for that.
		return corev1.SchemeGroupVersion.WithResource("persistentvolumeclaims"), nil
	}
	wanted := schema.FromAPIVersionAndKind(kind.APIVersion, kind.Kind)
	mapping, err := c.mapper.RESTMappingWithContext(ctx, wanted.GroupKind(), wanted.Version)
	if meta.IsNoMatchError(err) {
		c.mapper.ResetWithContext(ctx) // its CRD may have been installed since
		mapping, err = c.mapper.RESTMappingWithContext(ctx, wanted.GroupKind(), wanted.Version)
	}
	switch {
	case meta.IsNoMatchError(err):
		err = &KindError{fmt.Sprintf("no matches for kind %q in version %q: %s", kind.Kind, kind.APIVersion, c.adviceFor(ctx, kind))}
	case err != nil:
	case mapping.Scope.Name() != meta.RESTScopeNameNamespace:
		err = &KindError{fmt.Sprintf("a %s belongs to the whole cluster, and a preview can own only what is in its namespace: take it out of resources", kind.Kind)}
	default:
		return mapping.Resource, nil
	}
	return schema.GroupVersionResource{}, err
}

// adviceFor says what to write in place of a kind that the server lacks in that version.
func (c *Core) adviceFor(ctx context.Context, kind preview.Kind) string {
	if advice := removed(kind.APIVersion, kind.Kind); advice != "" {
		return advice
	}
	if mapping, err := c.mapper.RESTMappingWithContext(ctx, kind.GroupKind()); err == nil {
		return "the cluster serves it as " + mapping.GroupVersionKind.GroupVersion().String() + ", whose fields `kubectl explain` lists"
	}
	return "check both against `kubectl api-resources`, or install its CRD"
}
