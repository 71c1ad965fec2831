package kube

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"

	"github.com/prpod/prpod/internal/cluster"
)

// ErrNameTaken means that an object which is not this installation's has a name that a
// preview needs. That object is left alone.
var ErrNameTaken = errors.New("the name is taken by an object that is not this installation's")

// Client reads and writes the objects of previews. Every update and delete names the
// version that was read, and fails with a Kubernetes conflict if the object has changed.
type Client struct {
	core *cluster.Core
}

// NewClient makes a client. It does not contact the cluster.
func NewClient(config *rest.Config) (*Client, error) {
	core, err := cluster.NewCore(config)
	if err != nil {
		return nil, err
	}
	return &Client{core: core}, nil
}

// Record returns the preview's record, or nil if it has none.
func (c *Client) Record(ctx context.Context, ref Ref) (*corev1.ConfigMap, error) {
	record, err := c.core.ConfigMaps(ref.Namespace).Get(ctx, ref.Name(), metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, err
	case !belongs(record, ref):
		return nil, fmt.Errorf("ConfigMap %s/%s: %w", ref.Namespace, ref.Name(), ErrNameTaken)
	}
	return record, nil
}

// Records returns, as of one moment, all the records of the preview's app.
func (c *Client) Records(ctx context.Context, ref Ref) ([]corev1.ConfigMap, error) {
	list, err := c.core.ConfigMaps(ref.Namespace).List(ctx, metav1.ListOptions{LabelSelector: PreviewSelector(ref.Instance) + "," + LabelApp + "=" + ref.App})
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
	return ignoreGone(c.core.ConfigMaps(record.Namespace).Delete(ctx, record.Name, pinned(record)))
}

// Pods returns the preview's Pods. Those named in current are read afresh. The rest come
// from the API server's cache and may lag, because a consistent list costs time in
// proportion to all the Pods in the namespace.
func (c *Client) Pods(ctx context.Context, ref Ref, current ...string) ([]corev1.Pod, error) {
	api := c.core.Pods(ref.Namespace)
	list, err := api.List(ctx, metav1.ListOptions{LabelSelector: labels.FormatLabels(ref.Labels()) + ",!" + LabelResource, ResourceVersion: "0"})
	if err != nil {
		return nil, err
	}
	pods := slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool { return slices.Contains(current, pod.Name) })
	for _, name := range current {
		pod, err := api.Get(ctx, name, metav1.GetOptions{})
		if ignoreGone(err) != nil {
			return nil, err
		}
		if err == nil && belongs(pod, ref) {
			pods = append(pods, *pod)
		}
	}
	return pods, nil
}

// CreatePod creates a preview's Pod. If the preview already has a Pod of that name, the
// error is Kubernetes' AlreadyExists.
func (c *Client) CreatePod(ctx context.Context, pod *corev1.Pod) error {
	api := c.core.Pods(pod.Namespace)
	_, err := api.Create(ctx, pod, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		ref, _ := RefOf(pod)
		if other, err := api.Get(ctx, pod.Name, metav1.GetOptions{}); err == nil && !belongs(other, ref) {
			return fmt.Errorf("Pod %s/%s: %w", pod.Namespace, pod.Name, ErrNameTaken) //nolint:staticcheck // Pod is a kind
		}
	}
	return err
}

// TryPod asks whether the server would take a Pod, and creates nothing.
func (c *Client) TryPod(ctx context.Context, pod *corev1.Pod) error {
	_, err := c.core.Pods(pod.Namespace).Create(ctx, pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	return err
}

// DeletePod deletes a Pod as it was read. One that is gone already is no error.
func (c *Client) DeletePod(ctx context.Context, pod *corev1.Pod) error {
	return ignoreGone(c.core.Pods(pod.Namespace).Delete(ctx, pod.Name, pinned(pod)))
}

// EnsureService gives the app the headless Service that its previews' DNS names need.
func (c *Client) EnsureService(ctx context.Context, ref Ref) error {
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
func (c *Client) DeleteService(ctx context.Context, ref Ref) error {
	service, err := c.service(ctx, ref)
	if errors.Is(err, ErrNameTaken) {
		return nil
	}
	if err == nil {
		err = c.core.Services(ref.Namespace).Delete(ctx, service.Name, pinned(service))
	}
	return ignoreGone(err)
}

func (c *Client) service(ctx context.Context, ref Ref) (*corev1.Service, error) {
	service, err := c.core.Services(ref.Namespace).Get(ctx, ref.ServiceName(), metav1.GetOptions{})
	if err == nil && !labels.SelectorFromSet(ref.AppLabels()).Matches(labels.Set(service.Labels)) {
		return nil, fmt.Errorf("Service %s/%s: %w", ref.Namespace, service.Name, ErrNameTaken) //nolint:staticcheck // Service is a kind
	}
	return service, err
}

// List returns all of an installation's records and Pods in a namespace. The Pods are read
// after the records, and both afresh.
func (c *Client) List(ctx context.Context, instance, namespace string) ([]corev1.ConfigMap, []corev1.Pod, error) {
	options := metav1.ListOptions{LabelSelector: PreviewSelector(instance)}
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

func belongs(object metav1.Object, ref Ref) bool {
	got, ok := RefOf(object)
	return ok && got == ref
}

func pinned(object metav1.Object) metav1.DeleteOptions {
	return metav1.DeleteOptions{Preconditions: &metav1.Preconditions{
		UID:             new(object.GetUID()),
		ResourceVersion: new(object.GetResourceVersion()),
	}}
}

func ignoreGone(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
