package render

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/stack"
)

// expose marks the Pods that each link leads to, so that the router needs no Service to find them.
// It returns their workloads.
func expose(ref preview.Ref, links []stack.Expose, objects []*unstructured.Unstructured) (workloads []preview.Key, _ error) {
	for _, link := range links {
		service, port, err := endOf(ref, link, objects)
		if err != nil {
			return nil, err
		}
		before := len(workloads)
		for _, object := range objects {
			if target := targetIn(object, service, port); target != 0 {
				markExposed(object, ref, link.Name, target, speaksH2C(port))
				workloads = append(workloads, preview.KeyOf(object))
			}
		}
		if len(workloads) == before {
			return nil, stack.Failf("the Service %s leads to no workload in the stack's files: check its selector and its targetPort", service.Name)
		}
	}
	return workloads, nil
}

// endOf returns the Service and the port that a link leads to.
func endOf(ref preview.Ref, link stack.Expose, objects []*unstructured.Unstructured) (*corev1.Service, corev1.ServicePort, error) {
	service, err := serviceFor(ref, link.Service, objects)
	if err != nil {
		return nil, corev1.ServicePort{}, err
	}
	port, err := portOf(service, link.Port)
	return service, port, err
}

// serviceFor returns the Service of this name. With no name it returns the only one, headless ones aside.
func serviceFor(ref preview.Ref, name string, objects []*unstructured.Unstructured) (*corev1.Service, error) {
	var services, routed []*corev1.Service
	var names []string
	for _, object := range objects {
		if !preview.KeyOf(object).Is(preview.Service) {
			continue
		}
		service := &corev1.Service{}
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, service); err != nil {
			return nil, stack.Failf("the Service %s is not valid (%s): check the types of its ports and its selector", object.GetName(), err)
		}
		if service.Name == name {
			return service, nil
		}
		if service.Spec.ClusterIP != corev1.ClusterIPNone {
			routed = append(routed, service)
		}
		services, names = append(services, service), append(names, generalName(ref, service))
	}
	switch list := strings.Join(names, ", "); {
	case len(services) == 0:
		return nil, stack.Failure("the files have no Service for the link to lead to: add one")
	case name != "":
		return nil, stack.Failf("the files have no Service %s: in the stack's expose, name one of %.500s", name, list)
	case len(services) == 1:
		return services[0], nil
	case len(routed) == 1:
		return routed[0], nil
	default:
		return nil, stack.Failf("the files have several Services (%.500s): choose the link's in the stack, as in expose: [{service: %q}]", list, generalName(ref, likeliest(services)))
	}
}

func generalName(ref preview.Ref, service *corev1.Service) string {
	return strings.ReplaceAll(service.Name, ref.Name(), "{{ .name }}")
}

var webName = regexp.MustCompile(`(^|-)(web|www|app|ui|front-?end|portal|server)$`)

// likeliest picks the Service for an example. A database's would make a poor one.
func likeliest(services []*corev1.Service) *corev1.Service {
	rank := func(service *corev1.Service) int {
		if webName.MatchString(service.Name) {
			return 0
		}
		if slices.ContainsFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return p.Name == "http" || p.Port == 80 }) {
			return 1
		}
		return 2
	}
	return slices.MinFunc(services, func(a, b *corev1.Service) int { return cmp.Or(rank(a)-rank(b), len(a.Name)-len(b.Name)) })
}

func portOf(service *corev1.Service, wanted string) (corev1.ServicePort, error) {
	ports := slices.DeleteFunc(slices.Clone(service.Spec.Ports), func(p corev1.ServicePort) bool { return cmp.Or(p.Protocol, corev1.ProtocolTCP) != corev1.ProtocolTCP })
	var numbers []string
	for _, port := range ports {
		number := strconv.Itoa(int(port.Port))
		if port.Name == cmp.Or(wanted, "http") || number == wanted {
			return port, nil
		}
		numbers = append(numbers, number)
	}
	switch {
	case len(ports) == 0:
		return corev1.ServicePort{}, stack.Failf("the Service %s has no TCP port for a link to lead to: add one, or expose another", service.Name)
	case wanted != "":
		return corev1.ServicePort{}, stack.Failf("the Service %s has no port %s: in the stack's expose, name one of %s", service.Name, wanted, strings.Join(numbers, ", "))
	}
	return ports[0], nil
}

func speaksH2C(port corev1.ServicePort) bool {
	names := []string{"h2c", "grpc", "kubernetes.io/h2c"}
	return slices.Contains(names, port.Name) || port.AppProtocol != nil && slices.Contains(names, *port.AppProtocol)
}

// targetIn returns the port of a workload's Pods that a Service's port leads to, or zero. A Job often
// has the labels of the app that it migrates, and serves nothing.
func targetIn(object *unstructured.Unstructured, service *corev1.Service, port corev1.ServicePort) int32 {
	pod, selector := preview.PodTemplateOf(object), labels.Set(service.Spec.Selector)
	isWorkload := preview.KeyOf(object).Is(preview.Deployment, preview.StatefulSet, preview.DaemonSet, preview.ReplicaSet, preview.BarePod)
	if !isWorkload || pod == nil || len(selector) == 0 || !selector.AsSelector().Matches(labels.Set(pod.Labels)) {
		return 0
	}
	if port.TargetPort.StrVal == "" {
		return cmp.Or(port.TargetPort.IntVal, port.Port)
	}
	for _, container := range containersOf(&pod.Spec) {
		if at := slices.IndexFunc(container.Ports, func(p corev1.ContainerPort) bool { return p.Name == port.TargetPort.StrVal }); at >= 0 {
			return container.Ports[at].ContainerPort
		}
	}
	return 0
}

// markExposed also gives the serving container the probe and the drain that a preview's own Pod gets.
func markExposed(workload *unstructured.Unstructured, ref preview.Ref, link string, port int32, h2c bool) {
	fields, typed := preview.PodFields(workload), preview.PodTemplateOf(workload)
	pod := &unstructured.Unstructured{Object: fields}
	marks := labels.Set{preview.LinkAnnotation(preview.AnnotationPort, link): strconv.Itoa(int(port))}
	if h2c {
		marks[preview.LinkAnnotation(preview.AnnotationProtocol, link)] = "h2c"
	}
	pod.SetAnnotations(labels.Merge(typed.Annotations, marks))
	pod.SetLabels(labels.Merge(typed.Labels, labels.Set{preview.LabelStack: ref.Instance}))

	container, _ := serving(&typed.Spec, port)
	at := slices.IndexFunc(typed.Spec.Containers, func(c corev1.Container) bool { return c.Name == container.Name })
	written := preview.ItemsAt(fields, "spec", "containers")[at]
	if container.ReadinessProbe == nil && typed.Annotations[preview.AnnotationDefaultProbe] != "false" {
		written["readinessProbe"], _ = runtime.DefaultUnstructuredConverter.ToUnstructured(defaultProbe(port)) // Kubernetes' own types always convert
	}
	if addDrain(&typed.Spec, container); container.Lifecycle != nil {
		written["lifecycle"], _ = runtime.DefaultUnstructuredConverter.ToUnstructured(container.Lifecycle)
	}
}
