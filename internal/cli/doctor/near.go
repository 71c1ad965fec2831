package doctor

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// maxTypos is how many letters may differ between two words that were meant to be the same.
const maxTypos = 2

// labelled is an object that a selector might have been meant for.
type labelled struct {
	name   string
	labels map[string]string
}

// nearMiss returns the end of a sentence that names the object which a selector misses by a few
// letters, or "" if there is no such object.
func nearMiss(selector map[string]string, candidates []labelled) (words string) {
	least := maxTypos + 1
	for _, candidate := range candidates {
		var has []string
		for _, key := range slices.Sorted(maps.Keys(candidate.labels)) {
			has = append(has, key+"="+candidate.labels[key])
		}
		total, first := 0, ""
		for _, key := range slices.Sorted(maps.Keys(selector)) {
			wanted := key + "=" + selector[key]
			near, distance := nearest(wanted, has)
			total += distance
			if distance > 0 && first == "" {
				first = fmt.Sprintf(": %s has %s, where the selector has %s", strings.TrimSpace(candidate.name), near, wanted)
			}
		}
		if total > 0 && total < least {
			least, words = total, first
		}
	}
	return words
}

// didYouMean returns the end of a sentence about a name that is not among names. It suggests the
// nearest name, or else lists them all.
func didYouMean(name string, names []string) string {
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == "" })
	if near, distance := nearest(name, names); distance <= maxTypos {
		return fmt.Sprintf(": did you mean %q?", near)
	}
	if len(names) == 0 {
		return ", and none has a name"
	}
	return ", only " + strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), ", ")
}

func nearest(word string, words []string) (best string, least int) {
	least = maxTypos + 1
	for _, candidate := range words {
		if distance := levenshtein.ComputeDistance(word, candidate); distance < least {
			best, least = candidate, distance
		}
	}
	return best, least
}
