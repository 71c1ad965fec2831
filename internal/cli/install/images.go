package install

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/prpod/prpod/internal/cli/version"
	"github.com/prpod/prpod/internal/cluster/registry"
)

// koScheme starts an image in the manifests. As a prefix, it leaves those as they are, for ko to build.
const koScheme = "ko://"

var koReference = regexp.MustCompile(koScheme + `[\w./-]+`)

// images turns the manifests' ko:// references into images.
type images struct {
	prefix string
	pinned map[string]string
	// used lists the images that have come from the prefix.
	used []string
}

func (r Request) imagesFor(c Choices, problems *Problems) *images {
	i := &images{prefix: cmp.Or(c.Images, version.Images()), pinned: r.Pinned}
	if r.Images != nil && *r.Images == koScheme {
		i.prefix = koScheme
	}
	switch _, err := name.NewTag(i.prefix + "/prpod:" + version.Tag()); {
	case i.prefix == koScheme, i.prefix == "" && len(i.pinned) > 0:
	case i.prefix == "":
		problems.add("this build of prpod is no release, so it has no published images: %s, and add --images PREFIX here", howToMake("PREFIX"))
	case err != nil:
		problems.add("--images is %q: write a registry and a path with no tag, such as registry.example.com/prpod", i.prefix)
	}
	for reference, image := range i.pinned {
		if _, err := name.ParseReference(image); err != nil || !strings.HasPrefix(reference, koScheme) {
			problems.add("--image has %s=%s: write it as ko://PACKAGE=IMAGE", reference, image)
		}
	}
	return i
}

func howToMake(prefix string) string {
	return fmt.Sprintf("run `KO_DOCKER_REPO=%s VERSION=%s task images` in a clone of prpod at that version", prefix, version.Tag())
}

// resolve replaces the references in some YAML.
func (i *images) resolve(manifests []byte) (_ []byte, err error) {
	resolved := koReference.ReplaceAllFunc(manifests, func(reference []byte) []byte {
		program := path.Base(strings.TrimSuffix(string(reference), "/v2"))
		isOurs := strings.HasPrefix(string(reference), koScheme+"github.com/prpod/prpod/") || program == "nats-server"
		switch pinned := i.pinned[string(reference)]; {
		case pinned != "":
			return []byte(pinned)
		case i.prefix == koScheme:
			return reference
		case i.prefix == "" || !isOurs:
			err = fmt.Errorf("there is no image for %s: build one, and add --image %[1]s=IMAGE", reference)
		}
		image := i.prefix + "/" + program + ":" + version.Tag()
		if !slices.Contains(i.used, image) {
			i.used = append(i.used, image)
		}
		return []byte(image)
	})
	return resolved, err
}

// check names an image that its registry is sure not to have. The nodes may reach a registry that this machine cannot.
func (i *images) check(ctx context.Context, problems *Problems) error {
	var client registry.Client
	for _, image := range i.used {
		if digest, err := client.Digest(ctx, image); err == nil && digest == "" {
			problems.add("the image %s has not been pushed: %s, or give another --images", image, howToMake(i.prefix))
			break
		}
	}
	return ctx.Err()
}
