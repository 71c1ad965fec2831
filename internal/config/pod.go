package config

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/prpod/prpod/internal/preview"
)

// samplePull, like [otherPull], has no repository. That marks it as made up.
func samplePull() *preview.Pull {
	return &preview.Pull{
		Number: 12, Title: "A sample", Author: "octocat", Branch: "feature", TargetBranch: "main",
		Labels: []string{"preview"}, HeadSHA: strings.Repeat("0123456789", 4), UpdatedAt: time.Unix(0, 0),
	}
}

// pod checks and compiles the app's template, from pod or podFile. It returns a sample PR's Pod, or
// nil if there is a problem.
func (c *checker) pod(v *value, app *App, readFile ReadFile) *corev1.PodTemplateSpec {
	before := len(c.problems)
	pod := c.podValue(v, readFile)
	if pod == nil || pod.wrong() {
		return nil
	}
	if c.require(pod, "spec", "the Pod's spec") && c.require(pod.field("spec"), "containers", "at least one container") {
		containers := pod.field("spec").field("containers")
		if len(containers.items) == 0 {
			c.fail(containers, "the list is empty: add a container")
		}
		for _, container := range containers.items {
			if !container.wrong() {
				c.require(container, "name", "a name for the container")
				c.require(container, "image", `an image, such as "ghcr.io/acme/web:{{ .head_sha }}"`)
				c.probePorts(container)
			}
		}
	}

	// A manifest may have a name, a status and more. The template keeps only the spec, the labels
	// and the annotations.
	maps.DeleteFunc(pod.fields, func(key string, _ *value) bool { return key != "metadata" && key != "spec" })
	if metadata := pod.field("metadata"); metadata != nil {
		maps.DeleteFunc(metadata.fields, func(key string, _ *value) bool { return key != "labels" && key != "annotations" })
		if len(metadata.fields) == 0 {
			delete(pod.fields, "metadata")
		}
	}
	app.pod = c.compile(pod, app.variables(samplePull()))
	c.pinnedImages(pod, app)
	if len(c.problems) > before {
		return nil
	}
	if file := v.field("podFile"); file != nil && !app.pod.hasTemplates() && v.field("resources") == nil {
		c.warn(file, `the Pod uses no variable, so every PR runs the same code: name the commit in its image, as in "ghcr.io/acme/web:{{ .head_sha }}"`)
	}
	if probe := pod.field("metadata").field("annotations").field("prpod/default-probe"); probe != nil && probe.string() != "false" && probe.string() != "true" {
		c.warn(probe, `%.40q has no effect: write "false" to leave the probe out`, probe.string())
	}
	rendered := c.tryRender(app)
	if rendered.err != nil {
		return nil // tryApp reports it
	}
	sample, err := rendered.Template(nil)
	if err != nil {
		c.fail(pod, "%s: correct the values that use variables", err)
	}
	return sample
}

func (c *checker) podValue(v *value, readFile ReadFile) *value {
	inline, file := v.field("pod"), v.field("podFile")
	switch {
	case inline != nil && file != nil:
		c.fail(file, "the app has both pod and podFile: keep one")
	case inline != nil && inline.raw != nil:
		return c.workloadPod([]manifest{{node: inline.raw, file: inline.file, key: inline.key}})
	case file != nil && !file.wrong():
		return c.podFile(file, readFile)
	case inline == nil && file == nil && !slices.Contains(v.misspelt, "podFile") && !slices.Contains(v.misspelt, "replicate") && !slices.Contains(v.misspelt, "stack"):
		c.require(v, "pod", "a Pod template, or podFile with the name of a manifest, or replicate with a Deployment to copy, or stack with a chart")
	}
	return nil
}

// podFile checks the Pod in the file that a podFile names. It returns nil if there is none.
func (c *checker) podFile(at *value, readFile ReadFile) *value {
	name, data, err := readFile(at.string())
	if err != nil {
		c.fail(at, "%s", err)
		return nil
	}
	before := len(c.problems)
	var manifests []manifest
	for _, document := range c.parseYAML(name, data) {
		manifests = append(manifests, manifest{node: document, file: name})
	}
	var pod *value
	if len(manifests) > 0 {
		pod = c.workloadPod(manifests)
	}
	if len(c.problems) > before && isHelmTemplate(data) {
		c.problems = c.problems[:before] // their advice, to add quotes, would not help
		c.fail(at, "%s is a Helm chart's template: give what `helm template` makes of it", name)
		return nil
	}
	return pod
}

func isHelmTemplate(data []byte) bool {
	return regexp.MustCompile(`\{\{[^}]*(\.Values\.|\.Release\.|include ")`).Match(data)
}
