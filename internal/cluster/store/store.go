// Package store reads and writes all that previews have in the cluster.
package store

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/pkg/kube"
)

// Client adds records, Services and objects of any kind to the Pods of [kube.Client].
// Every update and delete names the version that was read,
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
func (c *Client) Record(ctx context.Context, ref preview.Ref) (*corev1.ConfigMap, error) {
	record, err := c.core.ConfigMaps(ref.Namespace).Get(ctx, ref.Name(), metav1.GetOptions{})
	switch owner, _ := preview.RefOf(record); {
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, err
	case owner != ref:
		return nil, fmt.Errorf("ConfigMap %s/%s: %w", ref.Namespace, ref.Name(), kube.ErrNameTaken)
	}
	return record, nil
}

// Records returns, as of one moment, all the records of an app.
func (c *Client) Records(ctx context.Context, app preview.AppRef) ([]corev1.ConfigMap, error) {
	list, err := c.core.ConfigMaps(app.Namespace).List(ctx, metav1.ListOptions{LabelSelector: preview.Selector(app.Instance) + "," + preview.LabelApp + "=" + app.App + ",!" + preview.LabelShare})
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

// RecordsOnBranch returns the records in a namespace that have this [preview.BranchKey].
func (c *Client) RecordsOnBranch(ctx context.Context, instance, namespace, key string) ([]corev1.ConfigMap, error) {
	list, err := c.core.ConfigMaps(namespace).List(ctx, metav1.ListOptions{LabelSelector: preview.Selector(instance) + "," + preview.LabelBranch + "=" + key})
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

// EachRecord visits, as of one moment, all of an installation's records in a namespace.
func (c *Client) EachRecord(ctx context.Context, instance, namespace string, visit func(*corev1.ConfigMap)) error {
	return eachItem(ctx, c.core.ConfigMaps(namespace).List, instance, visit)
}

// EachPod is [Client.EachRecord] for the previews' Pods.
func (c *Client) EachPod(ctx context.Context, instance, namespace string, visit func(*corev1.Pod)) error {
	return eachItem(ctx, c.core.Pods(namespace).List, instance, visit)
}

// eachItem lists in small pages, since whole objects take many times the memory of what prpod keeps of them.
func eachItem[List, Item runtime.Object](ctx context.Context, list func(context.Context, metav1.ListOptions) (List, error), instance string, visit func(Item)) error {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return list(ctx, options)
	})
	pages.PageSize, pages.PageBufferSize = 100, 0
	return pages.EachListItem(ctx, metav1.ListOptions{LabelSelector: preview.Selector(instance)}, func(item runtime.Object) error {
		visit(item.(Item))
		return nil
	})
}
