package replica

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
)

// Reader asks the cluster about an original, and about what its copy needs.
type Reader struct{ Core *cluster.Core }

// Copy reads the original. One that does not exist is a refusal, not an error.
func (r Reader) Copy(ctx context.Context, rules *config.Replicate) (*Copy, error) {
	var deployment struct {
		Spec struct {
			Template corev1.PodTemplateSpec `json:"template"`
		} `json:"spec"`
	}
	err := cluster.Decode(ctx, r.Core.JSON("GET", "apps/v1").Namespace(rules.Namespace).Resource("deployments").Name(rules.Name), &deployment)
	switch {
	case apierrors.IsNotFound(err):
		return refused("the Deployment to copy does not exist: %s", rules), nil
	case err != nil:
		return nil, fmt.Errorf("reading the Deployment %s: %w", rules, cluster.Explain(err))
	}
	return Of(&deployment.Spec.Template, rules), nil
}

// MissingConfigMaps names those that the copy needs and the namespace lacks.
func (r Reader) MissingConfigMaps(ctx context.Context, namespace string, c *Copy) (missing []string, _ error) {
	for _, name := range configMaps(&c.Template.Spec) {
		switch _, err := r.Core.ConfigMaps(namespace).Get(ctx, name, metav1.GetOptions{}); {
		case apierrors.IsNotFound(err):
			missing = append(missing, name)
		case err != nil:
			return nil, fmt.Errorf("reading the ConfigMap %s/%s: %w", namespace, name, cluster.Explain(err))
		}
	}
	return missing, nil
}

var secretNotFound = regexp.MustCompile(`secret "([a-z0-9.-]+)" not found|retrieve some image pull secrets \(([a-z0-9., -]+)\)`)

// MissingSecrets names those that the kubelet could not get. prpod may not ask for a
// Secret, not even whether it exists, so it goes by the Pod's events.
func (r Reader) MissingSecrets(ctx context.Context, pod preview.Pod) (missing []string, _ error) {
	var events corev1.EventList
	request := r.Core.JSON("GET", "v1").Namespace(pod.Namespace).Resource("events").Param("fieldSelector", "type=Warning,involvedObject.uid="+string(pod.UID))
	if err := cluster.Decode(ctx, request, &events); err != nil {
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
