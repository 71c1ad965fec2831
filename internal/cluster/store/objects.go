package store

import (
	"context"
	"errors"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/pkg/kube"
)

// absentVersion is a resourceVersion that no namespaced object has. An apply that names it can
// create an object, and conflicts with any that exists.
const absentVersion = "1"

// Objects lists the objects of one kind that a label selector picks. A kind that the cluster lacks has none.
func (c *Client) Objects(ctx context.Context, namespace string, kind preview.Kind, selector string) ([]unstructured.Unstructured, error) {
	api, err := c.core.Objects(ctx, namespace, kind)
	if _, unknown := errors.AsType[*cluster.KindError](err); unknown {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	list, err := api.List(ctx, metav1.ListOptions{LabelSelector: selector})
	if apierrors.IsNotFound(err) {
		c.core.Forget(kind)
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

// Claim returns a volume claim, whoever has made it, or nil if there is none of that name.
func (c *Client) Claim(ctx context.Context, namespace, name string) (*unstructured.Unstructured, error) {
	api, err := c.core.Objects(ctx, namespace, preview.ClaimKind)
	if err != nil {
		return nil, err
	}
	claim, err := api.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, cluster.IgnoreGone(err)
	}
	return claim, nil
}

// ApplyObject is a server-side apply that wins over other managers, and returns the new
// resourceVersion. An object without a resourceVersion is created: if its preview already has one
// of that name, the error is a conflict.
func (c *Client) ApplyObject(ctx context.Context, object *unstructured.Unstructured) (version string, _ error) {
	return c.apply(ctx, object, nil)
}

// TryObject asks whether the server would take an [Client.ApplyObject], and stores nothing.
func (c *Client) TryObject(ctx context.Context, object *unstructured.Unstructured) error {
	_, err := c.apply(ctx, object, []string{metav1.DryRunAll})
	return err
}

func (c *Client) apply(ctx context.Context, object *unstructured.Unstructured, dryRun []string) (version string, _ error) {
	api, err := c.clientFor(ctx, object)
	if err != nil {
		return "", err
	}
	isNew := object.GetResourceVersion() == ""
	if isNew {
		object = object.DeepCopy()
		object.SetResourceVersion(absentVersion)
	}
	options := metav1.PatchOptions{FieldManager: preview.ManagedBy, Force: new(true), FieldValidation: metav1.FieldValidationStrict, DryRun: dryRun}
	version, err = patch(ctx, api, types.ApplyPatchType, object, options)
	switch {
	case !isNew || err == nil || strings.HasPrefix(object.GetName(), preview.ReservedPrefix) || !isTaken(ctx, api, object):
		return version, err
	case cluster.StackOf(ctx) == "":
		return "", kube.ErrNameTaken
	}
	// All in a stack's namespace is the stack's, such as the account "default", or an object that has lost its labels.
	object.SetResourceVersion("")
	return patch(ctx, api, types.ApplyPatchType, object, options)
}

// isTaken reports whether an object that is not the preview's has this one's name.
func isTaken(ctx context.Context, api dynamic.ResourceInterface, object *unstructured.Unstructured) bool {
	other, err := api.Get(ctx, object.GetName(), metav1.GetOptions{})
	if err != nil {
		return false
	}
	ours, _ := preview.RefOf(object)
	theirs, _ := preview.RefOf(other)
	return theirs != ours || other.GetLabels()[preview.LabelResource] == ""
}

// PatchObject merges some fields into the object as it was read, and returns the new resourceVersion.
func (c *Client) PatchObject(ctx context.Context, fields *unstructured.Unstructured) (version string, _ error) {
	api, err := c.clientFor(ctx, fields)
	if err != nil {
		return "", err
	}
	return patch(ctx, api, types.MergePatchType, fields, metav1.PatchOptions{FieldManager: preview.ManagedBy})
}

func patch(ctx context.Context, api dynamic.ResourceInterface, how types.PatchType, object *unstructured.Unstructured, options metav1.PatchOptions) (version string, _ error) {
	data, err := object.MarshalJSON()
	if err != nil {
		return "", err
	}
	stored, err := api.Patch(ctx, object.GetName(), how, data, options)
	if err != nil {
		return "", err
	}
	return stored.GetResourceVersion(), nil
}

// DeleteObject deletes an object as it was read, and what it owns, such as a Job's Pods. A running Job
// and a workload with a claim stay until their Pods have gone, so that a successor can wait for
// that. An object that is gone already is no error.
func (c *Client) DeleteObject(ctx context.Context, object *unstructured.Unstructured) error {
	api, err := c.clientFor(ctx, object)
	if err != nil {
		return err
	}
	options := cluster.Pinned(object)
	options.PropagationPolicy = new(metav1.DeletePropagationBackground)
	if read := preview.ReadObject(object); read.IsRunningJob() || len(read.Claims) > 0 {
		options.PropagationPolicy = new(metav1.DeletePropagationForeground)
	}
	return cluster.IgnoreGone(api.Delete(ctx, object.GetName(), options))
}

func (c *Client) clientFor(ctx context.Context, object *unstructured.Unstructured) (dynamic.ResourceInterface, error) {
	return c.core.Objects(ctx, object.GetNamespace(), preview.Kind{APIVersion: object.GetAPIVersion(), Kind: object.GetKind()})
}

// WorkloadPods lists the Pods that a workload's controller runs for it, or ran for an earlier one of its name.
func (c *Client) WorkloadPods(ctx context.Context, workload preview.Manifest) ([]corev1.Pod, error) {
	selector := batchv1.JobNameLabel + "=" + workload.Name
	if !workload.Is(preview.Job) {
		// The server reports a selector of the wrong shape when the workload is applied.
		fields, _, _ := unstructured.NestedMap(workload.Content.Object, "spec", "selector")
		var typed metav1.LabelSelector
		_ = runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &typed)
		selector = metav1.FormatLabelSelector(&typed)
	}
	list, err := c.core.Pods(workload.Content.GetNamespace()).List(ctx, metav1.ListOptions{LabelSelector: selector})
	if apierrors.IsBadRequest(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool { return !preview.IsRunBy(&pod, workload.Key) }), nil
}
