package plan

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/render/replica"
	"github.com/prpod/prpod/pkg/kube"
)

const (
	// annotationDefaultProbe, set to "false" in a template, leaves out the default readiness probe.
	annotationDefaultProbe = "prpod/default-probe"
	drainSeconds           = 5
)

// MakePod builds a rollout's Pod. The record must have been written, since it owns the Pod.
// The original is nil for an app with a template of its own.
func MakePod(app *config.App, original *replica.Copy, record *preview.Record, rollout *preview.Rollout) (*corev1.Pod, error) {
	if original != nil && original.Refusal != "" {
		return nil, errors.New(original.Refusal)
	}
	template, err := app.Render(&rollout.Pull).Template(original.OrNone())
	if err == nil && rollout.Pull.Fork {
		err = app.CheckPinned(&rollout.Pull, original.OrNone())
	}
	if err != nil {
		return nil, err
	}
	ref := app.Ref(rollout.Pull.Number)
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace, pod.Name = ref.Namespace, record.PodName(rollout)
	pod.OwnerReferences = record.Owner()

	spec := &pod.Spec
	spec.AutomountServiceAccountToken = cmp.Or(spec.AutomountServiceAccountToken, new(false))
	spec.EnableServiceLinks = cmp.Or(spec.EnableServiceLinks, new(false))
	spec.Hostname = cmp.Or(spec.Hostname, ref.Hostname())
	spec.Subdomain = cmp.Or(spec.Subdomain, ref.ServiceName())

	container, port := serving(spec, app.Port)
	if container != nil {
		if container.ReadinessProbe == nil && pod.Annotations[annotationDefaultProbe] != "false" {
			container.ReadinessProbe = defaultProbe(port.ContainerPort)
		}
		addDrain(spec, container)
	}

	pod.Labels = merge(pod.Labels, ref.Labels(), map[string]string{kube.LabelSHA: rollout.Pull.HeadSHA})
	pod.Annotations = merge(pod.Annotations, map[string]string{
		preview.AnnotationFormat:     preview.PodFormat,
		preview.AnnotationRepository: string(rollout.Pull.Repository),
		preview.AnnotationRecord:     string(record.Object.UID),
		preview.AnnotationGeneration: strconv.Itoa(rollout.Generation),
		preview.AnnotationRollout:    strconv.Itoa(rollout.Order),
		preview.AnnotationPort:       strconv.Itoa(int(port.ContainerPort)),
	})
	if port.Name == "h2c" || port.Name == "grpc" {
		pod.Annotations[preview.AnnotationProtocol] = "h2c"
	}
	return pod, nil
}

// serving finds the port that the router sends to, and its container. A configured port
// that no container declares is taken to be the first one's.
func serving(spec *corev1.PodSpec, configured int32) (*corev1.Container, corev1.ContainerPort) {
	for i, container := range spec.Containers {
		at := slices.IndexFunc(container.Ports, func(p corev1.ContainerPort) bool {
			return cmp.Or(p.Protocol, corev1.ProtocolTCP) == corev1.ProtocolTCP && (configured == 0 || p.ContainerPort == configured)
		})
		if at >= 0 {
			return &spec.Containers[i], container.Ports[at]
		}
	}
	if configured == 0 {
		return nil, corev1.ContainerPort{}
	}
	return &spec.Containers[0], corev1.ContainerPort{ContainerPort: configured}
}

// Without a probe, Kubernetes takes a started container for a ready one, and the old Pod
// would go before the new one listens.
func defaultProbe(port int32) *corev1.Probe {
	return &corev1.Probe{
		ProbeHandler:     corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(port)}},
		PeriodSeconds:    1,
		FailureThreshold: 5,
	}
}

// addDrain delays SIGTERM, because requests go on arriving for a moment after a delete. The
// sleep comes out of the grace period, so it takes half of that at most.
func addDrain(spec *corev1.PodSpec, container *corev1.Container) {
	seconds := int64(drainSeconds)
	if grace := spec.TerminationGracePeriodSeconds; grace != nil {
		seconds = min(seconds, *grace/2)
	}
	if seconds <= 0 || container.Lifecycle != nil && container.Lifecycle.PreStop != nil {
		return
	}
	container.Lifecycle = cmp.Or(container.Lifecycle, &corev1.Lifecycle{})
	container.Lifecycle.PreStop = &corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: seconds}}
}

func merge(sets ...map[string]string) map[string]string {
	merged := map[string]string{}
	for _, set := range sets {
		maps.Copy(merged, set)
	}
	return merged
}
