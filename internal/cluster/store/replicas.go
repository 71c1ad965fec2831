package store

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/render"
	"github.com/prpod/prpod/internal/render/replica"
)

// Source reads what an app's bundles are made from, which is nothing unless it replicates a Deployment.
func (c *Client) Source(ctx context.Context, app *config.App) (render.Source, error) {
	if app.Replicate == nil {
		return render.Source{App: app}, nil
	}
	original, err := c.Original(ctx, app.Replicate)
	if err != nil {
		return render.Source{}, err
	}
	return render.Source{App: app, Original: original}, nil
}

// Original reads the Deployment that an app replicates. One that does not exist is a refusal, not an error.
func (c *Client) Original(ctx context.Context, rules *config.Replicate) (*replica.Copy, error) {
	var deployment struct {
		Spec struct {
			Template corev1.PodTemplateSpec `json:"template"`
		} `json:"spec"`
	}
	err := cluster.Decode(ctx, c.core.JSON("GET", "apps/v1").Namespace(rules.Namespace).Resource("deployments").Name(rules.Name), &deployment)
	switch {
	case apierrors.IsNotFound(err):
		return replica.Missing(rules), nil
	case err != nil:
		return nil, fmt.Errorf("reading the Deployment %s: %w", rules, cluster.Explain(err))
	}
	return replica.Of(&deployment.Spec.Template, rules), nil
}

// MissingConfigMaps names the ConfigMaps that a copy needs and the namespace lacks.
func (c *Client) MissingConfigMaps(ctx context.Context, namespace string, original *replica.Copy) (missing []string, _ error) {
	for _, name := range replica.ConfigMaps(&original.Template.Spec) {
		switch _, err := c.core.ConfigMaps(namespace).Get(ctx, name, metav1.GetOptions{}); {
		case apierrors.IsNotFound(err):
			missing = append(missing, name)
		case err != nil:
			return nil, fmt.Errorf("reading the ConfigMap %s/%s: %w", namespace, name, cluster.Explain(err))
		}
	}
	return missing, nil
}

var secretNotFound = regexp.MustCompile(`secret "([a-z0-9.-]+)" not found|retrieve some image pull secrets \(([a-z0-9., -]+)\)`)

// MissingSecrets names the Secrets that the kubelet could not get. prpod may not ask for a
// Secret, not even whether it exists, so it goes by the Pod's events.
func (c *Client) MissingSecrets(ctx context.Context, pod preview.Pod) (missing []string, _ error) {
	events, err := c.core.Events(pod.Namespace).List(ctx, metav1.ListOptions{FieldSelector: "type=Warning,involvedObject.uid=" + string(pod.UID)})
	if err != nil {
		return nil, fmt.Errorf("reading the events of %s: %w", pod.Name, cluster.Explain(err))
	}
	for _, event := range events.Items {
		for _, match := range secretNotFound.FindAllStringSubmatch(event.Message, -1) {
			missing = append(missing, strings.Split(match[1]+match[2], ", ")...)
		}
	}
	slices.Sort(missing)
	return slices.Compact(missing), nil
}
