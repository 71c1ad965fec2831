package stack

import "strings"

// ImageFor returns the entry of images that replaces an image of the files. Names match whatever
// their tags are.
func (s *Spec) ImageFor(image string) (replacement string, found bool) {
	for name, replacement := range s.Images {
		if image != "" && ImageName(name) == ImageName(image) {
			return replacement, true
		}
	}
	return "", false
}

// ImageName leaves out an image's tag and digest, and what Docker Hub's names may be written without.
func ImageName(image string) string {
	name, _, _ := strings.Cut(image, "@")
	if at := strings.LastIndex(name, ":"); at > strings.LastIndex(name, "/") {
		name = name[:at]
	}
	return strings.TrimPrefix(strings.TrimPrefix(name, "docker.io/"), "library/")
}
