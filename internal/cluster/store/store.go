// Package store reads and writes what only prpod itself should: records and Services.
package store

import (
	"context"
	"errors"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/pkg/kube"
)

// Client adds those to the Pods. Every update and delete names the version that was read,
// and fails with a Kubernetes conflict if the object has changed.
type Client struct {
	*kube.Client
	core *cluster.Core
}

// New does not contact the cluster.
func New(target *cluster.Target) (*Client, error) {
	pods, err := kube.NewClient(target.REST)
	if err != nil {
		return nil, err
	}
	return &Client{Client: pods, core: target.Core}, nil
}

// Record returns the preview's record, or nil if it has none.
func (c *Client) Record(ctx context.Context, ref kube.Ref) (*corev1.ConfigMap, error) {
	record, err := c.core.ConfigMaps(ref.Namespace).Get(ctx, ref.Name(), metav1.GetOptions{})
	switch owner, _ := kube.RefOf(record); {
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, err
	case owner != ref:
		return nil, fmt.Errorf("ConfigMap %s/%s: %w", ref.Namespace, ref.Name(), kube.ErrNameTaken)
	}
	return record, nil
}

// Records returns, as of one moment, all the records of the preview's app.
func (c *Client) Records(ctx context.Context, ref kube.Ref) ([]corev1.ConfigMap, error) {
	list, err := c.core.ConfigMaps(ref.Namespace).List(ctx, metav1.ListOptions{LabelSelector: preview.Selector(ref.Instance) + "," + kube.LabelApp + "=" + ref.App})
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

// SaveRecord creates the record if it has no resourceVersion, and updates it otherwise.
func (c *Client) SaveRecord(ctx context.Context, record *corev1.ConfigMap) (*corev1.ConfigMap, error) {
	if record.ResourceVersion == "" {
		return c.core.ConfigMaps(record.Namespace).Create(ctx, record, metav1.CreateOptions{})
	}
	return c.core.ConfigMaps(record.Namespace).Update(ctx, record, metav1.UpdateOptions{})
}

// DeleteRecord deletes a record as it was read. One that is gone already is no error.
func (c *Client) DeleteRecord(ctx context.Context, record *corev1.ConfigMap) error {
	return cluster.IgnoreGone(c.core.ConfigMaps(record.Namespace).Delete(ctx, record.Name, cluster.Pinned(record)))
}

// TryPod asks whether the server would take a Pod, and creates nothing.
func (c *Client) TryPod(ctx context.Context, pod *corev1.Pod) error {
	_, err := c.core.Pods(pod.Namespace).Create(ctx, pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	return err
}

// EnsureService gives the app the headless Service that its previews' DNS names need.
func (c *Client) EnsureService(ctx context.Context, ref kube.Ref) error {
	service, err := c.service(ctx, ref)
	api := c.core.Services(ref.Namespace)
	switch {
	case apierrors.IsNotFound(err):
		_, err = api.Create(ctx, &corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Name: ref.ServiceName(), Labels: ref.AppLabels()},
			Spec:       corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone, Selector: ref.AppLabels()},
		}, metav1.CreateOptions{})
	case err == nil && !maps.Equal(service.Spec.Selector, ref.AppLabels()):
		service.Spec.Selector = ref.AppLabels()
		_, err = api.Update(ctx, service, metav1.UpdateOptions{})
	}
	if apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err) {
		return nil // another pass got there first
	}
	return err
}

// DeleteService deletes the app's headless Service, if it has one.
func (c *Client) DeleteService(ctx context.Context, ref kube.Ref) error {
	service, err := c.service(ctx, ref)
	if errors.Is(err, kube.ErrNameTaken) {
		return nil
	}
	if err == nil {
		err = c.core.Services(ref.Namespace).Delete(ctx, service.Name, cluster.Pinned(service))
	}
	return cluster.IgnoreGone(err)
}

func (c *Client) service(ctx context.Context, ref kube.Ref) (*corev1.Service, error) {
	service, err := c.core.Services(ref.Namespace).Get(ctx, ref.ServiceName(), metav1.GetOptions{})
	if err == nil && !labels.SelectorFromSet(ref.AppLabels()).Matches(labels.Set(service.Labels)) {
		return nil, fmt.Errorf("Service %s/%s: %w", ref.Namespace, service.Name, kube.ErrNameTaken) //nolint:staticcheck // Service is a kind
	}
	return service, err
}

// List returns all of an installation's records and Pods in a namespace. The Pods are read
// after the records, and both afresh.
func (c *Client) List(ctx context.Context, instance, namespace string) ([]corev1.ConfigMap, []corev1.Pod, error) {
	options := metav1.ListOptions{LabelSelector: preview.Selector(instance)}
	records, err := c.core.ConfigMaps(namespace).List(ctx, options)
	if err != nil {
		return nil, nil, err
	}
	pods, err := c.core.Pods(namespace).List(ctx, options)
	if err != nil {
		return nil, nil, err
	}
	return records.Items, pods.Items, nil
}
