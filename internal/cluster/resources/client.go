package resources

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/pkg/kube"
)

// Client reads and writes objects of any namespaced kind.
type Client struct {
	Core *cluster.Core
	// DryRun has the server check each apply and store nothing, and deletes nothing.
	DryRun bool
}

// List returns a preview's objects of one kind, or with number zero those of its whole app.
// A kind that the cluster lacks has none.
func (c Client) List(ctx context.Context, ref kube.Ref, kind preview.Kind) ([]Object, error) {
	selector := ref.Labels()
	if ref.Number == 0 {
		selector = ref.AppLabels()
	}
	request, err := c.request(ctx, "GET", ref.Namespace, kind)
	var list unstructured.UnstructuredList
	if err == nil {
		err = cluster.Decode(ctx, request.Param("labelSelector", labels.FormatLabels(selector)+","+kube.LabelResource), &list)
	}
	if _, unknown := errors.AsType[*cluster.KindError](err); unknown || apierrors.IsNotFound(err) {
		return nil, nil
	}
	objects := make([]Object, len(list.Items))
	for i := range list.Items {
		objects[i] = &list.Items[i]
	}
	return objects, err
}

// Apply is a server-side apply that wins over other managers, but only of the preview's own object.
func (c Client) Apply(ctx context.Context, object Object) (changed bool, err error) {
	if !c.DryRun {
		return c.apply(ctx, object, false)
	}
	if err = c.Try(ctx, object); cluster.LacksRight(err) {
		return true, nil // who may only read can still plan
	}
	return err == nil, err
}

// Try asks whether the server would take an object, and stores nothing.
func (c Client) Try(ctx context.Context, object Object) error {
	_, err := c.apply(ctx, object, true)
	return err
}

func (c Client) apply(ctx context.Context, object Object, dryRun bool) (changed bool, _ error) {
	request, err := c.request(ctx, "GET", object.GetNamespace(), kindOf(object))
	if err != nil {
		return false, err
	}
	var before, after metav1.PartialObjectMetadata
	switch err := cluster.Decode(ctx, request.Name(object.GetName()), &before); {
	case apierrors.IsNotFound(err):
	case err != nil:
		return false, err
	default:
		ours, _ := kube.RefOf(object)
		if theirs, _ := kube.RefOf(&before); theirs != ours || before.Labels[kube.LabelResource] == "" {
			return false, kube.ErrNameTaken
		}
	}
	data, _ := object.MarshalJSON() // it was decoded from JSON
	if request = request.Verb("PATCH"); dryRun {
		request.Param("dryRun", metav1.DryRunAll)
	}
	request.SetHeader("Content-Type", string(types.ApplyPatchType)).Param("fieldManager", kube.ManagedBy).Param("force", "true")
	err = cluster.Decode(ctx, request.Param("fieldValidation", metav1.FieldValidationStrict).Body(data), &after)
	return err == nil && after.ResourceVersion != before.ResourceVersion, err
}

// Delete deletes the object that was listed, and what that owns, such as a Job's Pods.
func (c Client) Delete(ctx context.Context, object Object) error {
	request, err := c.request(ctx, "DELETE", object.GetNamespace(), kindOf(object))
	if err != nil || c.DryRun {
		return err
	}
	options, _ := json.Marshal(metav1.DeleteOptions{ // plain fields always encode
		Preconditions: &metav1.Preconditions{UID: new(object.GetUID())}, PropagationPolicy: new(metav1.DeletePropagationBackground),
	})
	if err = request.Name(object.GetName()).Body(options).Do(ctx).Error(); apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	return err
}

// Name is how messages speak of an object.
func Name(object Object) string { return fmt.Sprintf("%s %s", object.GetKind(), object.GetName()) }

func kindOf(object Object) preview.Kind {
	return preview.Kind{APIVersion: object.GetAPIVersion(), Kind: object.GetKind()}
}

func (c Client) request(ctx context.Context, verb, namespace string, kind preview.Kind) (*rest.Request, error) {
	plural, err := c.Core.Plural(ctx, kind.APIVersion, kind.Kind)
	return c.Core.JSON(verb, kind.APIVersion).Namespace(namespace).Resource(plural), err
}
