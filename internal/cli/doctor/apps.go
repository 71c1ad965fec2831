package doctor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/cluster/resources"
	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/render/sample"
	"github.com/prpod/prpod/pkg/kube"
)

// checkApp sends what a made-up PR would get to the server, as a dry run.
func (d *Doctor) checkApp(ctx context.Context, app *config.App) {
	c := d.check("app %s", app.Name)
	made, err := sample.Of(ctx, d.Target.Core, app)
	if c.unread(err) {
		return
	}
	try := func(what string, send func(context.Context) error) {
		var warnings cluster.Warnings
		if err := send(warnings.Collect(ctx)); cluster.LacksRight(err) {
			c.unread(err)
		} else if err != nil {
			c.failed(fmt.Errorf("the cluster would refuse its %s: %w", what, cluster.Explain(err)))
		}
		for _, warning := range warnings {
			c.warn(fmt.Sprintf("of its %s, the API server says: %s", what, warning), "")
		}
	}
	try("Pod", func(ctx context.Context) error {
		_, err := d.Target.Pods(app.Namespace).Create(ctx, made.Pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err
	})
	for _, object := range made.Resources {
		try(resources.Name(object), func(ctx context.Context) error { return resources.Client{Core: d.Target.Core}.Try(ctx, object) })
	}
	if c.clean() {
		c.ok("the cluster would take a sample PR's Pod and resources")
	}

	services := ofKind[corev1.Service](made.Resources, "v1", "Service")
	for _, service := range services {
		checkSelection(d.check("Service %s of %s", service.Name, app.Name), service, made.Templates())
	}
	for _, monitor := range ofKind[serviceMonitor](made.Resources, monitoring, "ServiceMonitor") {
		d.checkMonitor(ctx, d.check("ServiceMonitor %s of %s", monitor.Name, app.Name), monitor, services)
	}
	d.checkLiveServices(ctx, app)
}

// ofKind leaves out an object that does not fit its type. The dry run has reported that.
func ofKind[T any](objects []resources.Object, apiVersion, kind string) (typed []T) {
	for _, object := range objects {
		var item T
		if object.GetAPIVersion() == apiVersion && object.GetKind() == kind && runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &item) == nil {
			typed = append(typed, item)
		}
	}
	return typed
}

// checkSelection holds a Service against the Pods that its own preview has.
func checkSelection(c check, service corev1.Service, pods []sample.Template) {
	if len(service.Spec.Selector) == 0 {
		c.ok("it selects nothing, on purpose")
		return
	}
	var candidates []labelled
	var ports []string
	var numbers []int32
	for _, pod := range pods {
		if !labels.SelectorFromSet(service.Spec.Selector).Matches(labels.Set(pod.Labels)) {
			candidates = append(candidates, labelled{name: "the Pod " + pod.Of, labels: pod.Labels})
			continue
		}
		for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
			for _, port := range container.Ports {
				ports, numbers = append(ports, port.Name), append(numbers, port.ContainerPort)
			}
		}
	}
	if len(candidates) == len(pods) {
		c.fault("it selects none of the preview's Pods"+nearMiss(service.Spec.Selector, candidates), `correct its selector: prpod/app with prpod/pr: "{{ .number }}" picks the preview's Pod`)
		return
	}
	for _, port := range service.Spec.Ports {
		if name := port.TargetPort.StrVal; port.TargetPort.Type == intstr.String && !slices.Contains(ports, name) {
			c.fault(fmt.Sprintf("its Pods have no port named %q%s", name, didYouMean(name, ports)), "correct its targetPort, or name the container's port so")
		} else if number := cmp.Or(port.TargetPort.IntVal, port.Port); port.TargetPort.Type == intstr.Int && !slices.Contains(numbers, number) {
			c.warn(fmt.Sprintf("it sends to port %d, and its Pods declare only %v", number, numbers), "set its targetPort, unless the app does listen there")
		}
	}
	if c.clean() {
		c.ok("it selects the preview's Pod")
	}
}

// checkLiveServices looks at the app's own Service, and at those of one preview that is ready.
func (d *Doctor) checkLiveServices(ctx context.Context, app *config.App) {
	c := d.check("Services of %s", app.Name)
	ref, err := d.readyPreview(ctx, app)
	if c.unread(err) || ref.Number == 0 {
		return
	}
	var list corev1.ServiceList
	if c.unread(cluster.Decode(ctx, d.Target.JSON("GET", "v1").Namespace(app.Namespace).Resource("services").Param("labelSelector", labels.FormatLabels(ref.AppLabels())), &list)) {
		return
	}
	if !slices.ContainsFunc(list.Items, func(s corev1.Service) bool {
		return s.Name == ref.ServiceName() && maps.Equal(s.Spec.Selector, ref.AppLabels())
	}) {
		c.fault(ref.ServiceName()+" is missing or does not select the previews, so they have no names in cluster DNS", "run a resync, which makes it or says why it cannot")
	}
	for _, service := range list.Items {
		if owner, perPR := kube.RefOf(&service); (perPR && owner != ref) || len(service.Spec.Selector) == 0 {
			continue
		}
		if ready, err := d.hasReadyEndpoint(ctx, service, ""); !c.unread(err) && !ready {
			c.fault(fmt.Sprintf("%s has no ready endpoint, though %s is ready", service.Name, ref.Name()), "check its selector, and that the Pods it selects are ready")
		}
	}
	if c.clean() {
		c.ok("those of %s have ready endpoints", ref.Name())
	}
}

// readyPreview returns the zero Ref if none is.
func (d *Doctor) readyPreview(ctx context.Context, app *config.App) (kube.Ref, error) {
	list, err := d.Target.ConfigMaps(app.Namespace).List(ctx, metav1.ListOptions{LabelSelector: preview.Selector(d.config.Instance) + "," + kube.LabelApp + "=" + app.Name})
	if err != nil {
		return kube.Ref{}, err
	}
	for _, object := range list.Items {
		if record, _ := preview.DecodeRecord(&object); record != nil && record.State == preview.Ready {
			return app.Ref(record.Pull.Number), nil
		}
	}
	return kube.Ref{}, nil
}
