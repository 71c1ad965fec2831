package feedback

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/prpod/prpod/internal/linked"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/report/text"
)

// maxBody is in bytes, which is under GitHub's limit however that counts.
const maxBody = 65_000

func marker(instance string) string { return "<!-- prpod instance=" + instance + " -->" }

// body starts with the marker, so it is never read as a command, even though it shows some.
func body(instance string, rows []*row) string {
	var out strings.Builder
	out.WriteString(marker(instance) + "\n")
	out.WriteString("| App | State | Link | Serving | On its way | Expires |\n|---|---|---|---|---|---|\n")
	var notes []string
	for _, r := range rows {
		link, expires := "", ""
		if r.link != "" {
			link = "[Open](<" + r.link + ">)"
		}
		for _, further := range r.furtherLinks {
			link += " · [" + further.Name + "](<" + further.URL + ">)"
		}
		if !r.expires.IsZero() {
			expires = r.expires.UTC().Format("2 Jan 2006 15:04 MST")
		}
		fmt.Fprintf(&out, "| %s | %s | %s | %s | %s | %s |\n", r.app, r.stateCell(), link, code(preview.Short(r.serving)), code(preview.Short(r.coming)), expires)
		notes = append(notes, r.note())
		if !r.imageWarning.IsZero() {
			notes = append(notes, "Warning for "+r.explain(r.imageWarning))
		}
		if !r.stuck.IsZero() {
			notes = append(notes, r.explain(r.stuck))
		}
		if r.flips {
			notes = append(notes, fmt.Sprintf("**%s**: %s.", r.app, preview.FlipWarning))
		}
	}
	notes = append(notes, linkNotes(rows)...)
	for _, r := range rows {
		if r.sleeps {
			notes = append(notes, "A preview that is not in use goes to sleep. Opening its link wakes it.")
		}
		if r.approve != "" {
			notes = append(notes, r.approvalNote())
		}
		if !r.hint.Reason.IsZero() {
			notes = append(notes, fmt.Sprintf("To %s: %s", code(r.hint.Author), r.hint.Reason))
		}
	}
	for _, r := range rows {
		notes = append(notes, r.folded("the cluster has warnings", r.warnings), r.folded("how the preview differs from its files", r.changes))
	}
	for i, note := range notes {
		if note != "" && !slices.Contains(notes[:i], note) && out.Len()+len(note) < maxBody {
			out.WriteString("\n" + note + "\n")
		}
	}
	return out.String()
}

func (r *row) approvalNote() string {
	what := "To run its head commit, someone with write permission reviews it"
	if r.approveLinks {
		what = "To run its head commit with the PRs that its Depends-On lines name now, someone with write permission reviews both"
	}
	return "This PR comes from a fork. " + what + " and comments:\n\n```\n/preview approve " + r.approve + "\n```"
}

// linkNotes has one list for all the apps whose links are the same, as a monorepo's often are.
func linkNotes(rows []*row) (notes []string) {
	var lists []string
	apps := map[string][]string{}
	for _, r := range rows {
		list := ""
		for _, line := range r.links {
			list += "\n- " + linkItem(line)
		}
		if list != "" && apps[list] == nil {
			lists = append(lists, list)
		}
		apps[list] = append(apps[list], "**"+r.app+"**")
	}
	for _, list := range lists {
		notes = append(notes, "Linked PRs of "+strings.Join(apps[list], ", ")+":"+list)
	}
	return notes
}

func linkItem(line linked.Line) string {
	item := line.Words
	switch {
	case line.Quote != "":
		item = code(line.Quote) + " " + item
	case line.PR.Number != 0:
		item = code(line.PR.String()) + " " + item
	}
	if line.Warning {
		return "Warning: " + item
	}
	return item
}

func (r *row) stateCell() string {
	switch state := sentence(string(r.state)); {
	case r.console == "":
		return state
	case r.state == preview.Failed:
		return state + " · [See why](<" + r.console + ">)"
	default:
		return state + " · [Details](<" + r.console + ">)"
	}
}

func (r *row) note() string {
	switch r.state {
	case preview.Ready, preview.Closed, preview.Unapproved:
		return ""
	case preview.Starting:
		if r.reason.Object == "" {
			return ""
		}
	case preview.Queued:
		if r.sleeps {
			return r.explain(r.reason) + ". Opening its link puts it first."
		}
	case preview.Stopped:
		return fmt.Sprintf("**%s** was stopped. `/preview start %[1]s` brings it back.", r.app)
	case preview.Expired:
		return fmt.Sprintf("**%s** has expired. A push or `/preview start %[1]s` brings it back.", r.app)
	}
	return r.explain(r.reason)
}

// folded takes one line until it is opened.
func (r *row) folded(summary string, items []string) string {
	const most = 30
	if len(items) == 0 {
		return ""
	}
	var out strings.Builder
	fmt.Fprintf(&out, "<details><summary><b>%s</b>: %s (%d)</summary>\n\n", r.app, summary, len(items))
	for _, item := range items[:min(most, len(items))] {
		out.WriteString("- " + code(item) + "\n")
	}
	if len(items) > most {
		fmt.Fprintf(&out, "- and %d more, which `prpod explain` lists\n", len(items)-most)
	}
	return out.String() + "\n</details>"
}

// explain puts a reason after the app's name, with all but prpod's own words as code.
func (r *row) explain(reason preview.Reason) string {
	words, detail := reason.Public(), reason.Private()
	if !ourWords.MatchString(words) {
		return fmt.Sprintf("**%s**: %s", r.app, code(reason.String()))
	}
	if detail != "" {
		words += ": " + code(detail)
	}
	return fmt.Sprintf("**%s**: %s", r.app, words)
}

// ourWords matches text that has nothing that Markdown or GitHub would act on.
var ourWords = regexp.MustCompile(`^[A-Za-z0-9 ,.'()]+$`)

func sentence(word string) string { return strings.ToUpper(word[:1]) + word[1:] }

// code keeps text from a PR as text: in a code span it mentions nobody, links nowhere and
// is no HTML. The fence is longer than any run of backticks in it.
func code(s string) string {
	s = text.Line(fmt.Sprintf("%.1000s", s))
	if s == "" {
		return ""
	}
	fence := "`"
	for strings.Contains(s, fence) {
		fence += "`"
	}
	if len(fence) > 1 {
		s = " " + s + " "
	}
	return fence + s + fence
}

// plainURL escapes what a link's template may have taken from a branch or a title.
func plainURL(link string) string {
	var out strings.Builder
	for _, b := range []byte(link) {
		if b <= ' ' || b > '~' || strings.IndexByte("<>|\\`\"", b) >= 0 {
			fmt.Fprintf(&out, "%%%02X", b)
		} else {
			out.WriteByte(b)
		}
	}
	return out.String()
}
