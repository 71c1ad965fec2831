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

// EnsureService gives the app the headless Service that its previews' DNS names need.
func (c *Client) EnsureService(ctx context.Context, app preview.AppRef) error {
	service, err := c.service(ctx, app)
	api := c.core.Services(app.Namespace)
	switch {
	case apierrors.IsNotFound(err):
		_, err = api.Create(ctx, &corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Name: app.ServiceName(), Labels: app.Labels()},
			Spec:       corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone, Selector: app.Labels()},
		}, metav1.CreateOptions{})
	case err == nil && !maps.Equal(service.Spec.Selector, app.Labels()):
		service.Spec.Selector = app.Labels()
		_, err = api.Update(ctx, service, metav1.UpdateOptions{})
	}
	if apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err) {
		return nil // another pass got there first
	}
	return err
}

// DeleteService deletes the app's headless Service, if it has one.
func (c *Client) DeleteService(ctx context.Context, app preview.AppRef) error {
	service, err := c.service(ctx, app)
	if errors.Is(err, kube.ErrNameTaken) {
		return nil
	}
	if err == nil {
		err = c.core.Services(app.Namespace).Delete(ctx, service.Name, cluster.Pinned(service))
	}
	return cluster.IgnoreGone(err)
}

func (c *Client) service(ctx context.Context, app preview.AppRef) (*corev1.Service, error) {
	service, err := c.core.Services(app.Namespace).Get(ctx, app.ServiceName(), metav1.GetOptions{})
	if err == nil && !labels.SelectorFromSet(app.Labels()).Matches(labels.Set(service.Labels)) {
		return nil, fmt.Errorf("Service %s/%s: %w", app.Namespace, service.Name, kube.ErrNameTaken) //nolint:staticcheck // Service is a kind
	}
	return service, err
}
