package fence

import (
	"fmt"
	"slices"
	"strings"

	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/stack"
)

// These keep a message so short that a comment shows its end, which has the way out.
const (
	mostNamed     = 5
	longestCauses = 700
)

// finding is one thing that is said of some objects.
type finding struct {
	text    string
	objects []stack.Object
}

func addFinding(findings []finding, object stack.Object, text string) []finding {
	at := slices.IndexFunc(findings, func(f finding) bool { return f.text == text })
	if at < 0 {
		return append(findings, finding{text: text, objects: []stack.Object{object}})
	}
	findings[at].objects = append(findings[at].objects, object)
	return findings
}

// changes says how the kept objects differ from those that were written.
type changes []finding

func (c *changes) add(object stack.Object, text string) { *c = addFinding(*c, object, text) }

func (c *changes) lines() (lines []string) {
	for _, f := range *c {
		var names []string
		for _, object := range f.objects {
			names = append(names, preview.KeyOf(object.Content).String())
		}
		lines = append(lines, some(names, mostNamed, ", ")+": "+f.text)
	}
	return lines
}

// refusal has the entry of omit that would leave its object out.
type refusal struct {
	object       stack.Object
	cause, entry string
}

type refusals []refusal

func (r *refusals) add(object stack.Object, cause, entry string) {
	*r = append(*r, refusal{object: object, cause: cause, entry: entry})
}

// String names the first object for each entry of omit.
func (r *refusals) String() string {
	var causes, entries []string
	for _, one := range *r {
		entry := one.entry
		if strings.Contains(entry, "{") {
			entry = fmt.Sprintf("%q", entry)
		}
		if !slices.Contains(entries, entry) {
			causes, entries = append(causes, fmt.Sprintf("%.250s %.400s", one.object, one.cause)), append(entries, entry)
		}
	}
	named := mostNamed
	for named > 1 && len(some(causes, named, ". ")) > longestCauses {
		named--
	}
	return fmt.Sprintf("%s. To go without, add to the stack: omit: [%s]", some(causes, named, ". "), strings.Join(entries[:min(len(entries), 2*mostNamed)], ", "))
}

func some(texts []string, most int, separator string) string {
	if more := len(texts) - most; more > 0 {
		return fmt.Sprintf("%s, and %d more", strings.Join(texts[:most], separator), more)
	}
	return strings.Join(texts, separator)
}
