package store

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/pkg/kube"
)

// Share makes sure that the preview's [preview.ShareObject] lasts until a time, and returns its UID.
func (c *Client) Share(ctx context.Context, ref preview.Ref, until time.Time) (uid types.UID, _ error) {
	api := c.core.ConfigMaps(ref.Namespace)
	raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	err := retry.OnError(retry.DefaultRetry, raced, func() error {
		wanted := preview.ShareObject(ref, until)
		object, err := c.shareObject(ctx, ref)
		switch {
		case apierrors.IsNotFound(err):
			object, err = api.Create(ctx, wanted, metav1.CreateOptions{})
		case err == nil && preview.SharedUntil(object).Before(until):
			object.Data = wanted.Data
			object, err = api.Update(ctx, object, metav1.UpdateOptions{})
		}
		if err == nil {
			uid = object.UID
		}
		return err
	})
	return uid, err
}

// Unshare ends all the share links of a preview, and reports whether it had any.
func (c *Client) Unshare(ctx context.Context, ref preview.Ref) (bool, error) {
	object, err := c.shareObject(ctx, ref)
	if err == nil {
		err = c.core.ConfigMaps(ref.Namespace).Delete(ctx, object.Name, metav1.DeleteOptions{})
	}
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	return err == nil, err
}

// DeleteExpiredShares deletes the share objects in a namespace whose links have all expired.
func (c *Client) DeleteExpiredShares(ctx context.Context, instance, namespace string, now time.Time) error {
	api := c.core.ConfigMaps(namespace)
	list, err := api.List(ctx, metav1.ListOptions{LabelSelector: preview.Selector(instance) + "," + preview.LabelShare})
	if err != nil {
		return err
	}
	for i := range list.Items {
		object := &list.Items[i]
		if until := preview.SharedUntil(object); until.IsZero() || until.After(now) {
			continue
		}
		if err := cluster.IgnoreGone(api.Delete(ctx, object.Name, cluster.Pinned(object))); err != nil && !apierrors.IsConflict(err) {
			return err
		}
	}
	return nil
}

func (c *Client) shareObject(ctx context.Context, ref preview.Ref) (*corev1.ConfigMap, error) {
	object, err := c.core.ConfigMaps(ref.Namespace).Get(ctx, preview.ShareName(ref), metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	if owner, _ := preview.RefOf(object); owner != ref || object.Labels[preview.LabelShare] == "" {
		return nil, fmt.Errorf("ConfigMap %s/%s: %w", ref.Namespace, object.Name, kube.ErrNameTaken)
	}
	return object, nil
}
