package kube

import (
	"context"
	"errors"
	"fmt"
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

// Client reads and writes the Pods of previews. prpod replaces one that is deleted, and
// deletes one that its record does not want.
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
		if cluster.IgnoreGone(err) != nil {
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

// DeletePod deletes a Pod as it was read, or fails with a Kubernetes conflict.
// One that is gone already is no error.
func (c *Client) DeletePod(ctx context.Context, pod *corev1.Pod) error {
	return cluster.IgnoreGone(c.core.Pods(pod.Namespace).Delete(ctx, pod.Name, cluster.Pinned(pod)))
}

func belongs(object metav1.Object, ref Ref) bool {
	got, ok := RefOf(object)
	return ok && got == ref
}
