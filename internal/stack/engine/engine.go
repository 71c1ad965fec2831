// Package engine renders a stack's files, with Helm, Kustomize and compose-go as libraries. The files
// are a stranger's, and those libraries can loop, panic or fill the memory, so only the sandbox's
// process calls it.
package engine

import (
	"github.com/prpod/prpod/internal/stack"
	"github.com/prpod/prpod/internal/stack/engine/compose"
)

// Render answers one request.
func Render(request *stack.Request) *stack.Result {
	reader, result := &stack.Reader{Request: request}, &stack.Result{}
	var err error
	switch spec := request.Spec; {
	case request.Pick != nil:
		result.Picked, err = pick(request.Pick)
	case spec.Helm != nil:
		result, err = renderChart(reader)
	case spec.Kustomize != nil:
		result, err = renderKustomization(reader)
	case spec.Manifests != nil:
		result, err = readManifests(reader)
	default:
		result, err = compose.Render(reader)
	}
	switch {
	case !reader.Needs.Empty():
		return &stack.Result{Needs: reader.Needs} // a failure may have come of what is lacking
	case err != nil:
		return &stack.Result{Failure: err.Error()}
	}
	return result
}
