package render

import (
	"bytes"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/stack"
)

// This file has what one preview needs to call another by its address. The caller gets a label, and
// the other's NetworkPolicy lets that label in. So neither's pass has to know when the other's runs.

func callLabels(calls []config.Call) labels.Set {
	set := labels.Set{}
	for _, call := range calls {
		set[call.Label] = call.Value
	}
	return set
}

// labelCaller labels the Pods of an object that has one of the addresses in it. A link that comes or
// goes replaces those anyway, and should not restart a database.
func labelCaller(object *unstructured.Unstructured, written []byte, calls []config.Call) {
	calls = slices.DeleteFunc(calls, func(call config.Call) bool { return !bytes.Contains(written, []byte(call.Address)) })
	if fields := preview.PodFields(object); fields != nil && len(calls) > 0 {
		pod := &unstructured.Unstructured{Object: fields}
		pod.SetLabels(labels.Merge(pod.GetLabels(), callLabels(calls)))
	}
}

// Setup says what the namespace of a PR's stack is to get.
func (s Source) Setup(pull *preview.Pull) stack.Setup {
	setup := stack.Setup{Secrets: s.App.Stack.SecretsFor(pull.Fork), Calls: callLabels(s.App.Calls(pull))}
	for _, caller := range s.App.Callers() {
		if caller.Stack != nil {
			setup.StacksCall = true
		} else if !slices.Contains(setup.CallerNamespaces, caller.Namespace) {
			setup.CallerNamespaces = append(setup.CallerNamespaces, caller.Namespace)
		}
	}
	return setup
}

// addressService makes the Service that a stack's address names. It leads where the stack's own link does.
func addressService(ref preview.Ref, links []stack.Expose, objects []*unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if slices.ContainsFunc(objects, func(object *unstructured.Unstructured) bool {
		return preview.KeyOf(object) == preview.Key{GroupKind: preview.Service, Name: stack.AddressService}
	}) {
		return nil, stack.Failf("the files have a Service %s, which is the name of the one that prpod adds for linked previews: rename it", stack.AddressService)
	}
	service, port, err := endOf(ref, links[0], objects)
	if err != nil {
		return nil, err
	}
	if port.TargetPort.StrVal == "" && port.TargetPort.IntVal == 0 {
		port.TargetPort.IntVal = port.Port
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&corev1.Service{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Service"}, ObjectMeta: metav1.ObjectMeta{Name: stack.AddressService},
		Spec: corev1.ServiceSpec{
			Selector: labels.Merge(service.Spec.Selector, labels.Set{preview.LabelStack: ref.Instance}), // a Job's Pod often has the other labels too
			Ports:    []corev1.ServicePort{{Name: port.Name, AppProtocol: port.AppProtocol, Port: stack.AddressPort, TargetPort: port.TargetPort}},
		},
	})
	delete(fields, "status")
	return &unstructured.Unstructured{Object: fields}, err
}
