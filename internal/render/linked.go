package render

import (
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"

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

// annotationLinked is a digest of the links and addresses that a Pod is given.
const annotationLinked = "prpod/linked"

// markCaller has an object's Pods replaced when a result of url or address that they get changes, and
// labels them for the calls. Other Pods stay as they are, so a link that comes or goes restarts no database.
func (s Source) markCaller(object *unstructured.Unstructured, objects []*unstructured.Unstructured, bundle *preview.Bundle) (mark string) {
	fields := preview.PodFields(object)
	if fields == nil {
		return ""
	}
	results := s.App.NamedResults(&bundle.Pull)
	if len(results) == 0 {
		return ""
	}
	inputs := inputsOf(fields, objects)
	isAbsent := func(result string) bool { return !strings.Contains(inputs, result) }
	given := slices.DeleteFunc(results, isAbsent)
	if len(given) == 0 {
		return ""
	}
	pod, mark := &unstructured.Unstructured{Object: fields}, digest([]byte(strings.Join(given, " ")))
	pod.SetAnnotations(labels.Merge(pod.GetAnnotations(), labels.Set{annotationLinked: mark}))
	calls := slices.DeleteFunc(s.App.Calls(&bundle.Pull), func(call config.Call) bool { return isAbsent(call.Address) })
	if len(calls) > 0 && !bundle.IsStack { // a stack's namespace has the labels
		pod.SetLabels(labels.Merge(pod.GetLabels(), callLabels(calls)))
	}
	return mark
}

// inputsOf returns the text of a Pod's spec, and of the ConfigMaps and Secrets that it names.
func inputsOf(pod map[string]any, objects []*unstructured.Unstructured) string {
	spec, _ := json.Marshal(pod["spec"]) // it was decoded from JSON
	inputs := []string{string(spec)}
	for _, object := range objects {
		key := preview.KeyOf(object)
		if !isInputOf(spec, key) {
			continue
		}
		data, _, _ := unstructured.NestedStringMap(object.Object, "data") // the fence has moved stringData here
		for _, value := range data {
			if key.Is(preview.Secret) {
				decoded, _ := base64.StdEncoding.DecodeString(value) // the API server refuses any other
				value = string(decoded)
			}
			inputs = append(inputs, value)
		}
	}
	return strings.Join(inputs, "\n")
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
