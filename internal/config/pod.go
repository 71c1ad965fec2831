package config

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/prpod/prpod/internal/preview"
)

func samplePull() *preview.Pull {
	return &preview.Pull{
		Number: 12, Title: "A sample", Author: "octocat", Branch: "feature", TargetBranch: "main",
		Labels: []string{"preview"}, HeadSHA: strings.Repeat("0123456789", 4), UpdatedAt: time.Unix(0, 0),
	}
}

// pod checks and compiles the app's template, from pod or podFile.
func (c *checker) pod(v *value, keys appKeys, app *App, readFile ReadFile) {
	before := len(c.problems)
	pod := c.podValue(v, keys, readFile)
	if pod == nil || pod.wrong() {
		return
	}
	if kind := pod.field("kind"); kind != nil && kind.text != nil && *kind.text != "Pod" {
		c.problems = c.problems[:before] // those problems are only the other kind's fields
		c.fail(kind, "this is a %.40s: give a Pod, or the part under spec.template alone", *kind.text)
		return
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
	if len(c.problems) == before {
		if _, err := app.Render(samplePull()).Template(nil); err != nil {
			c.fail(pod, "%s: correct the values that use variables", err)
		}
	}
}

func (c *checker) podValue(v *value, keys appKeys, readFile ReadFile) *value {
	inline, file := v.field("pod"), v.field("podFile")
	switch {
	case inline != nil && file != nil:
		c.fail(file, "the app has both pod and podFile: keep one")
	case inline != nil && inline.raw != nil:
		return c.check(inline.raw, reflect.TypeFor[corev1.Pod](), inline.file, inline.key)
	case file != nil && !file.wrong():
		name, data, err := readFile(keys.PodFile)
		if err != nil {
			c.fail(file, "%s", err)
			break
		}
		node, problem := parseYAML(name, data)
		if problem != nil {
			c.problems = append(c.problems, *problem)
			break
		}
		return c.check(node, reflect.TypeFor[corev1.Pod](), name, "")
	case inline == nil && file == nil && !slices.Contains(v.misspelt, "podFile") && !slices.Contains(v.misspelt, "replicate"):
		c.require(v, "pod", "a Pod template, or podFile with the name of a Pod manifest, or replicate with a Deployment to copy")
	}
	return nil
}
