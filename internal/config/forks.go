package config

import (
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/prpod/prpod/internal/preview"
)

// otherPull differs from [samplePull] in every variable. Its text is what a stranger might
// choose: a digest overrides a tag, and a long name pushes the commit out of a trunc.
func otherPull() *preview.Pull {
	text := "a/b:c@sha256:" + strings.Repeat("d", 200)
	return &preview.Pull{
		Number: math.MaxInt32, Title: text, Author: "stranger", Branch: text, TargetBranch: "next", Labels: []string{"other"},
		HeadSHA: strings.Repeat("fedcba9876", 4),
	}
}

// pinnedImages checks each value under a key "image". An approval is for one commit, and
// would mean nothing if the fork could change what the image's name stands for.
func (c *checker) pinnedImages(v *value, app *App) {
	for key, field := range v.fields {
		if key == "image" {
			c.pinned(field, app)
		} else {
			c.pinnedImages(field, app)
		}
	}
	for _, item := range v.items {
		c.pinnedImages(item, app)
	}
}

// pinned also takes an image that is given in parts, as a volume or a Helm chart gives it.
func (c *checker) pinned(v *value, app *App) {
	if !app.ApproveForks {
		return
	}
	before := len(c.problems)
	template := c.compile(v, app.variables(samplePull()))
	if len(c.problems) > before {
		return
	}
	render := func(pull *preview.Pull) string { return c.tryDocument(template, app, pull) }
	sample, other, retitled := samplePull(), otherPull(), otherPull()
	retitled.Number, retitled.HeadSHA = sample.Number, sample.HeadSHA
	switch image := render(sample); {
	case image == render(other):
	case !strings.Contains(image, sample.HeadSHA) || !strings.Contains(render(other), other.HeadSHA):
		c.fail(v, "with forks: approve, a later push could move this image's tag and run code that nobody approved: put the full {{ .head_sha }} in it")
	case repositoryOf(image) != repositoryOf(render(retitled)):
		c.fail(v, "with forks: approve, a fork could choose which image this names: of the PR's text use only a slug, and only in the tag")
	}
}

func repositoryOf(image string) string {
	if at := strings.LastIndex(image, ":"); at > strings.LastIndex(image, "/") {
		return image[:at]
	}
	return image
}

// CheckPinned checks every image that a fork's commit would run, in the Pod and in the resources.
// A template with conditions can pass for the samples, and still leave the commit out for this PR.
func (a *App) CheckPinned(pull *preview.Pull) error {
	fixed := a.Render(otherPull()).imageValues()
	for _, image := range a.Render(pull).imageValues() {
		if !slices.Contains(fixed, image) && (!strings.Contains(image, pull.HeadSHA) || strings.Contains(image, "@")) {
			return preview.Reason{Code: preview.UnpinnedImage, Value: image}
		}
	}
	return nil
}

// imageValues lists the images that the templates name. It lists none of a template that fails.
func (r Rendered) imageValues() (images []string) {
	if spec, err := r.Stack(); err == nil {
		var values map[string]any
		if spec.Helm != nil {
			_ = json.Unmarshal(spec.Helm.Values, &values)
		}
		return append(slices.Sorted(maps.Values(spec.Images)), ImagesIn(values)...)
	}
	documents := r.resources
	if r.replicated {
		var byContainer map[string]string
		_ = json.Unmarshal(r.pod, &byContainer)
		images = slices.Sorted(maps.Values(byContainer))
	} else {
		documents = append([][]byte{r.pod}, documents...)
	}
	for _, data := range documents {
		var fields map[string]any
		_ = json.Unmarshal(data, &fields)
		images = append(images, ImagesIn(fields)...)
	}
	return images
}
