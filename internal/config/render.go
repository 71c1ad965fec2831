package config

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/prpod/prpod/internal/config/tmpl"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/stack"
)

// Rendered is an app's templates filled in for one PR. The errors of its methods are [preview.Reason]s.
type Rendered struct {
	// Revision covers the head SHA and what the user wrote, and none of prpod's defaults, so
	// that an upgrade of prpod rolls nothing.
	Revision string

	replicated bool
	pod        []byte
	resources  [][]byte
	stack      []byte
	err        error
}

// Render fills in the templates. One that fails for this PR still has a revision, and
// reports the failure when it is decoded.
func (a *App) Render(pull *preview.Pull) Rendered { return a.render(pull, new(tmpl.Budget)) }

func (a *App) render(pull *preview.Pull, budget *tmpl.Budget) Rendered {
	vars, r := a.variables(pull), Rendered{replicated: a.Replicate != nil}
	r.pod, r.err = a.pod.render(vars, budget)
	input := fmt.Appendf(nil, "%s\n%d\n%s", pull.HeadSHA, a.Port, r.pod)
	for _, resource := range a.resources {
		data, err := resource.document.render(vars, budget)
		r.resources = append(r.resources, data)
		r.err = cmp.Or(r.err, err)
		if resource.asWritten != nil && err == nil {
			data, err = resource.asWritten.render(vars, budget)
			r.err = cmp.Or(r.err, err)
		}
		input = append(input, data...)
	}
	if a.Replicate != nil {
		input = append(input, a.Replicate.PortName...)
	}
	if a.Stack != nil {
		r.stack, r.err = a.stack.render(vars, budget)
		input = fmt.Appendf(input, "%s %q", r.stack, a.config.ChartSources)
	}
	if a.Stack != nil && len(a.callers) > 0 {
		input = append(input, stack.AddressService...)
	}
	for _, call := range a.Calls(pull) {
		input = append(input, call.Address...)
	}
	sum := sha256.Sum256(input)
	r.Revision = fmt.Sprintf("%x", sum[:8])
	return r
}

// Template decodes the Pod. An app that replicates gets the original, with its own images in it.
func (r Rendered) Template(original *corev1.PodTemplateSpec) (*corev1.PodTemplateSpec, error) {
	switch {
	case r.err != nil:
		return nil, r.err
	case r.replicated:
		return withImages(original, r.pod)
	}
	var template corev1.PodTemplateSpec
	if err := json.Unmarshal(r.pod, &template); err != nil {
		return nil, preview.Reason{Code: preview.NotAPod, Detail: err.Error()}
	}
	return &template, nil
}

// Resources decodes the objects of the key resources.
func (r Rendered) Resources() ([]*unstructured.Unstructured, error) {
	if r.err != nil {
		return nil, r.err
	}
	objects := make([]*unstructured.Unstructured, len(r.resources))
	for i, data := range r.resources {
		objects[i] = &unstructured.Unstructured{}
		if err := objects[i].UnmarshalJSON(data); err != nil {
			return nil, preview.Reason{Code: preview.NotAnObject, Detail: fmt.Sprintf("resources[%d]: %s", i, err)}
		}
	}
	return objects, nil
}

// Stack decodes the key stack.
func (r Rendered) Stack() (*stack.Spec, error) {
	if r.err != nil {
		return nil, r.err
	}
	spec := &stack.Spec{}
	err := json.Unmarshal(r.stack, spec)
	return spec, err
}

// Link is the address to show for a PR's preview.
func (a *App) Link(pull *preview.Pull) string {
	var link string
	if data, err := a.link.render(a.variables(pull), new(tmpl.Budget)); err != nil || json.Unmarshal(data, &link) != nil {
		return a.config.HostURL(a.Ref(pull.Number).Name())
	}
	return link
}
