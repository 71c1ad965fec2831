package config

import (
	"encoding/json"
	"math"
	"strings"

	"github.com/prpod/prpod/internal/preview"
)

// otherPull differs from [samplePull] in every variable.
func otherPull() *preview.Pull {
	return &preview.Pull{
		Number: math.MaxInt32, Title: "Another", Author: "stranger", Branch: "other", TargetBranch: "next",
		HeadSHA: strings.Repeat("fedcba9876", 4),
	}
}

// pinnedImages checks each value under a key "image". An approval is for one commit, and
// would mean nothing if the fork could change what the image's name stands for.
func (c *checker) pinnedImages(v *value, app *App) {
	for key, field := range v.fields {
		if key == "image" {
			c.pinned(field, app)
		}
		c.pinnedImages(field, app)
	}
	for _, item := range v.items {
		c.pinnedImages(item, app)
	}
}

func (c *checker) pinned(v *value, app *App) {
	if !app.ApproveForks || !strings.Contains(v.string(), "{{") {
		return
	}
	var quiet checker // the template's own faults are reported where it is compiled
	template := quiet.compile(v, app.variables(samplePull()))
	render := func(pull *preview.Pull) (image string) {
		data, _ := template.render(app.variables(pull))
		_ = json.Unmarshal(data, &image)
		return image
	}
	sample, other, retitled := samplePull(), otherPull(), otherPull()
	retitled.Number, retitled.HeadSHA = sample.Number, sample.HeadSHA
	switch {
	case render(sample) == render(other):
	case !strings.Contains(render(sample), sample.HeadSHA) || !strings.Contains(render(other), other.HeadSHA):
		c.fail(v, "with forks: approve, a later push could move this image's tag and run code that nobody approved: put the full {{ .head_sha }} in it")
	case repositoryOf(render(sample)) != repositoryOf(render(retitled)):
		c.fail(v, "with forks: approve, a fork could choose where this image comes from: use the PR's text in the tag only")
	}
}

func repositoryOf(image string) string {
	if at := strings.LastIndex(image, ":"); at > strings.LastIndex(image, "/") {
		return image[:at]
	}
	return image
}
