package sim

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/stack"
)

// namespace is nil if there is none of that name.
func (c *Cluster) namespace(name string) *unstructured.Unstructured {
	if at := c.locate("", name); at >= 0 {
		return c.objects[at]
	}
	return nil
}

// Namespace is nil for a preview that has none.
func (c *Cluster) Namespace(_ context.Context, ref preview.Ref) (*unstructured.Unstructured, error) {
	return c.namespace(preview.StackNamespace(ref)), nil
}

// Namespaces never lags.
func (c *Cluster) Namespaces(ctx context.Context, instance, _ string) ([]unstructured.Unstructured, error) {
	return c.Objects(ctx, "", preview.NamespaceKind, preview.StackSelector(instance))
}

// CreateNamespace fails while one of that name exists, also one that is terminating.
func (c *Cluster) CreateNamespace(ctx context.Context, ref preview.Ref, stamp preview.Stamp) error {
	if err := c.addNamespace(ref, stamp); err != nil {
		return err
	}
	return c.Enter(ctx, ref)
}

func (c *Cluster) addNamespace(ref preview.Ref, stamp preview.Stamp) error {
	name := preview.StackNamespace(ref)
	if c.namespace(name) != nil {
		return apierrors.NewAlreadyExists(corev1.Resource("namespaces"), name)
	}
	namespace := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "Namespace"}}
	namespace.SetName(name)
	namespace.SetLabels(preview.NamespaceLabels(ref))
	namespace.SetAnnotations(map[string]string{preview.AnnotationStamp: stamp.String()})
	c.stamp(namespace)
	c.objects = append(c.objects, namespace)
	return nil
}

// Enter stands for the bindings, which go with their namespace.
func (c *Cluster) Enter(_ context.Context, ref preview.Ref) error {
	name := preview.StackNamespace(ref)
	if err := c.admit(name); err != nil {
		return err
	}
	if uid := c.namespace(name).GetUID(); !slices.Contains(c.entered, uid) {
		c.version++
		c.entered = append(c.entered, uid)
	}
	return nil
}

// admit refuses a new object in a stack's namespace that is gone or terminating.
func (c *Cluster) admit(name string) error {
	switch namespace := c.namespace(name); {
	case namespace == nil:
		return apierrors.NewNotFound(corev1.Resource("namespaces"), name)
	case namespace.GetDeletionTimestamp() != nil:
		return apierrors.NewForbidden(corev1.Resource("objects"), "", fmt.Errorf("unable to create new content in namespace %s because it is being terminated", name))
	}
	return nil
}

// authorize refuses a stack's account outside its namespace, and there too until that has been entered.
func (c *Cluster) authorize(ctx context.Context, name string) error {
	own := cluster.StackOf(ctx)
	var uid types.UID
	if namespace := c.namespace(own); namespace != nil {
		uid = namespace.GetUID()
	}
	if own == "" || own == name && slices.Contains(c.entered, uid) {
		return nil
	}
	return apierrors.NewForbidden(corev1.Resource("objects"), "", fmt.Errorf("User %q cannot do that", stack.ApplyUser(own))) //nolint:staticcheck // the server's words
}

// Prepare writes nothing: no rule that the simulation checks rests on a quota or a copied Secret.
func (c *Cluster) Prepare(ctx context.Context, ref preview.Ref, setup stack.Setup) (stack.Namespace, error) {
	if err := c.admit(preview.StackNamespace(ref)); err != nil {
		return stack.Namespace{}, err
	}
	return c.Expect(ctx, ref, setup.Secrets)
}

// Expect has the level that a namespace without labels leads to.
func (c *Cluster) Expect(context.Context, preview.Ref, []string) (stack.Namespace, error) {
	return stack.Namespace{PodSecurity: stack.PodSecurityOf(nil)}, nil
}

// Capabilities has none, since no app of the model has a chart.
func (c *Cluster) Capabilities(context.Context, *stack.Spec) (stack.Capabilities, error) {
	return stack.Capabilities{}, nil
}
