package engine

import (
	"cmp"
	"strings"

	"github.com/Masterminds/semver/v3"
	"sigs.k8s.io/yaml"

	"github.com/prpod/prpod/internal/stack"
)

// pick returns the tag or the address of the latest version in a range, or "" if there is none.
func pick(p *stack.Pick) (picked string, _ error) {
	wanted, err := semver.NewConstraint(cmp.Or(p.Version, "*"))
	if err != nil {
		return "", stack.Failf("the version %.60q of the chart %s is neither a version nor a range: write one such as 1.4.2 or ^1.4.0", p.Version, p.Name)
	}
	var index struct {
		Entries map[string][]struct {
			Version string
			URLs    []string
		}
	}
	if yaml.Unmarshal(p.Index, &index) != nil {
		return "", stack.Failf("the repository of the chart %s has no valid index.yaml: check its address", p.Name)
	}

	var latest *semver.Version
	offer := func(text, answer string) {
		if version, err := semver.NewVersion(text); err == nil && wanted.Check(version) && (latest == nil || version.GreaterThan(latest)) {
			latest, picked = version, answer
		}
	}
	for _, tag := range p.Tags {
		offer(strings.ReplaceAll(tag, "_", "+"), tag) // a tag cannot have a +
	}
	for _, entry := range index.Entries[p.Name] {
		if len(entry.URLs) > 0 {
			offer(entry.Version, entry.URLs[0])
		}
	}
	return picked, nil
}
