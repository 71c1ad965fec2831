package render

import (
	"cmp"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/preview"
)

const drainSeconds = 5

// makePod adds prpod's defaults, labels and annotations to a template.
func makePod(app *config.App, pull *preview.Pull, template *corev1.PodTemplateSpec) *corev1.Pod {
	ref := app.Ref(pull.Number)
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace = ref.Namespace

	spec := &pod.Spec
	spec.AutomountServiceAccountToken = cmp.Or(spec.AutomountServiceAccountToken, new(false))
	spec.EnableServiceLinks = cmp.Or(spec.EnableServiceLinks, new(false))
	spec.Hostname = cmp.Or(spec.Hostname, ref.Hostname())
	spec.Subdomain = cmp.Or(spec.Subdomain, ref.ServiceName())

	container, port := serving(spec, app.PortIn(spec))
	if container != nil {
		if container.ReadinessProbe == nil && pod.Annotations[preview.AnnotationDefaultProbe] != "false" {
			container.ReadinessProbe = defaultProbe(port.ContainerPort)
		}
		addDrain(spec, container)
	}

	pod.Annotations = labels.Merge(evictable(), pod.Annotations)
	pod.Labels = labels.Merge(labels.Merge(pod.Labels, ref.Labels()), callLabels(app.Calls(pull)))
	pod.Labels[preview.LabelSHA] = pull.HeadSHA
	pod.Annotations = labels.Merge(pod.Annotations, labels.Set{
		preview.AnnotationFormat:     preview.PodFormat,
		preview.AnnotationRepository: string(pull.Repository),
		preview.AnnotationPort:       strconv.Itoa(int(port.ContainerPort)),
	})
	if port.Name == "h2c" || port.Name == "grpc" {
		pod.Annotations[preview.AnnotationProtocol] = "h2c"
	}
	return pod
}

// evictable is the annotation that lets the cluster autoscaler remove a Pod's node. The autoscaler
// cannot know that a Pod which a ConfigMap owns will be made again.
func evictable() labels.Set {
	return labels.Set{"cluster-autoscaler.kubernetes.io/safe-to-evict": "true"}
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
