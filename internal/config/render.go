package config

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/prpod/prpod/internal/preview"
)

// Rendered is an app's Pod template filled in for one PR.
type Rendered struct {
	// Revision covers the head SHA and what the user wrote, and none of prpod's defaults, so
	// that an upgrade of prpod rolls nothing.
	Revision string

	json []byte
	err  error
}

// Render fills in the template. One that fails for this PR still has a revision, and
// reports the failure from [Rendered.Template].
func (a *App) Render(pull *preview.Pull) Rendered {
	data, err := a.pod.render(a.variables(pull))
	sum := sha256.Sum256(fmt.Appendf(nil, "%s\n%d\n%s", pull.HeadSHA, a.Port, data))
	return Rendered{Revision: fmt.Sprintf("%x", sum[:8]), json: data, err: err}
}

// Template decodes the result. Most passes need only the revision, so this is left until asked for.
func (r Rendered) Template() (*corev1.PodTemplateSpec, error) {
	if r.err != nil {
		return nil, r.err
	}
	var template corev1.PodTemplateSpec
	if err := json.Unmarshal(r.json, &template); err != nil {
		return nil, fmt.Errorf("the template does not give a Pod for this PR: %w", err)
	}
	return &template, nil
}

// Link is the address to show for a PR's preview.
func (a *App) Link(pull *preview.Pull) string {
	var link string
	if data, err := a.link.render(a.variables(pull)); err != nil || json.Unmarshal(data, &link) != nil {
		return a.config.HostURL(a.Ref(pull.Number).Name())
	}
	return link
}
