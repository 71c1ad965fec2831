package install

import (
	"context"
	"encoding/json"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/preview"
)

// fieldManager marks what an installation has applied. The first release's script had the same name,
// so its objects are upgraded and pruned like any others.
const fieldManager = "prpod-deploy"

// client reads and writes objects of any kind, in a namespace or not.
type client struct {
	*cluster.Target
	served map[preview.Kind]*metav1.APIResource
}

func newClient(target *cluster.Target) *client {
	return &client{Target: target, served: map[preview.Kind]*metav1.APIResource{}}
}

// lookUp returns nil for a kind that the cluster lacks.
func (c *client) lookUp(ctx context.Context, kind preview.Kind) (*metav1.APIResource, error) {
	if served, known := c.served[kind]; known {
		return served, nil
	}
	served, err := c.LookUp(ctx, kind)
	if err == nil {
		c.served[kind] = served
	}
	return served, err
}

// request starts a call. Its error is NotFound for a kind that the cluster lacks.
func (c *client) request(ctx context.Context, verb string, kind preview.Kind, namespace string) (*rest.Request, error) {
	served, err := c.lookUp(ctx, kind)
	if err != nil {
		return nil, err
	}
	if served == nil {
		return nil, apierrors.NewNotFound(metav1.SchemeGroupVersion.WithResource("kind").GroupResource(), kind.Kind)
	}
	return c.JSON(verb, kind.APIVersion).NamespaceIfScoped(namespace, served.Namespaced && namespace != "").Resource(served.Name), nil
}

// get returns nil for an object that does not exist.
func get[T any](ctx context.Context, c *client, kind preview.Kind, namespace, name string) (*T, error) {
	var found T
	request, err := c.request(ctx, "GET", kind, namespace)
	if err == nil {
		err = cluster.Decode(ctx, request.Name(name), &found)
	}
	if err != nil {
		return nil, cluster.IgnoreGone(err)
	}
	return &found, nil
}

// list takes "" for all namespaces, and finds none of a kind that the cluster lacks.
func list[T any](ctx context.Context, c *client, kind preview.Kind, namespace, selector string) ([]T, error) {
	var reply struct {
		Items []T `json:"items"`
	}
	request, err := c.request(ctx, "GET", kind, namespace)
	if err == nil {
		err = cluster.Decode(ctx, request.Param("labelSelector", selector), &reply)
	}
	return reply.Items, cluster.IgnoreGone(err)
}

// objects is [list] for a kind whose shape is not known.
func (c *client) objects(ctx context.Context, kind preview.Kind, namespace, selector string) (found []*object, _ error) {
	items, err := list[map[string]any](ctx, c, kind, namespace, selector)
	for _, fields := range items {
		o := &unstructured.Unstructured{Object: fields}
		o.SetAPIVersion(kind.APIVersion) // the items of a built-in kind have neither
		o.SetKind(kind.Kind)
		found = append(found, o)
	}
	return found, err
}

// hasAny reports whether a namespace has an object of a resource with these labels.
func (c *client) hasAny(ctx context.Context, apiVersion, resource, namespace, selector string) (bool, error) {
	var reply metav1.PartialObjectMetadataList
	err := cluster.Decode(ctx, c.JSON("GET", apiVersion).Namespace(namespace).Resource(resource).Param("labelSelector", selector).Param("limit", "1"), &reply)
	return len(reply.Items) > 0, cluster.IgnoreGone(err)
}

func (c *client) apply(ctx context.Context, o *object) error {
	return c.send(ctx, "applying", "PATCH", o, o, func(r *rest.Request) *rest.Request {
		return r.Name(o.GetName()).SetHeader("Content-Type", string(types.ApplyPatchType)).Param("fieldManager", fieldManager).Param("force", "true")
	})
}

// create leaves an object that exists as it is.
func (c *client) create(ctx context.Context, o *object) error {
	err := c.send(ctx, "creating", "POST", o, o, func(r *rest.Request) *rest.Request { return r })
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

// merge sends a merge patch.
func (c *client) merge(ctx context.Context, o, patch *object) error {
	return c.send(ctx, "restarting", "PATCH", o, patch.Object, func(r *rest.Request) *rest.Request {
		return r.Name(o.GetName()).SetHeader("Content-Type", string(types.MergePatchType))
	})
}

func (c *client) delete(ctx context.Context, objects ...*object) error {
	for _, o := range objects {
		options := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}
		err := c.send(ctx, "deleting", "DELETE", o, options, func(r *rest.Request) *rest.Request { return r.Name(o.GetName()) })
		// A namespace that is being deleted already answers with a conflict.
		if cluster.IgnoreGone(err) != nil && o.GetDeletionTimestamp() == nil {
			return err
		}
	}
	return nil
}

// deleteAll deletes one by one, since thousands in one call would outlast its time limit.
func (c *client) deleteAll(ctx context.Context, kind preview.Kind, namespace, selector string) error {
	found, err := c.objects(ctx, kind, namespace, selector)
	if err != nil {
		return err
	}
	return c.delete(ctx, found...)
}

func (c *client) send(ctx context.Context, doing, verb string, o *object, body any, finish func(*rest.Request) *rest.Request) error {
	data, _ := json.Marshal(body) // it was decoded from JSON, or has plain fields
	request, err := c.request(ctx, verb, kindOf(o), o.GetNamespace())
	if err == nil {
		err = finish(request).Body(data).Do(ctx).Error()
	}
	if err != nil {
		return fmt.Errorf("%s the %s: %w", doing, nameOf(o), err)
	}
	return nil
}
