// Package report describes previews and resyncs for people and programs, as text and as JSON.
package report

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/prpod/prpod/internal/report/text"
)

// Summary says what a resync did, or would do. Its JSON form is public.
type Summary struct {
	Version   int       `json:"version"`
	DryRun    bool      `json:"dryRun"`
	StartedAt time.Time `json:"startedAt"`
	Seconds   float64   `json:"seconds"`
	OpenPRs   int       `json:"openPRs"`
	Previews  int       `json:"previews"`

	Created  []Item `json:"created"`
	Replaced []Item `json:"replaced"`
	Deleted  []Item `json:"deleted"`
	// Cleaned lists the previews whose old Pods were removed.
	Cleaned []Item `json:"cleaned"`
	// Repaired lists the previews whose resources were applied or deleted, with no new Pod.
	Repaired []Item `json:"repaired"`
	// Slept and Woken list the previews that were put to sleep, and those that were woken.
	Slept []Item `json:"slept"`
	Woken []Item `json:"woken"`
	// Waiting lists the previews that wait for an image, a slot or an approval.
	Waiting []Item `json:"waiting"`
	// Failed lists the previews that fail for a reason of their own.
	Failed  []Item `json:"failed"`
	Skipped []Item `json:"skipped"`
	// Retired lists the previews that still run although their app has left the configuration.
	Retired []Item `json:"retired"`

	Warnings []string `json:"warnings"`
	// Errors say what could not be read or written.
	Errors []string `json:"errors"`
}

// Item is one preview in a [Summary].
type Item struct {
	Name       string `json:"name"`
	Namespace  string `json:"namespace"`
	App        string `json:"app"`
	Repository string `json:"repository"`
	Number     int    `json:"number"`
	Commit     string `json:"commit,omitempty"`
	Why        string `json:"why"`
}

// NewSummary makes an empty summary whose lists encode as [] and not as null.
func NewSummary(startedAt time.Time, dryRun bool) Summary {
	return Summary{
		Version: 1, DryRun: dryRun, StartedAt: startedAt,
		Created: []Item{}, Replaced: []Item{}, Deleted: []Item{}, Cleaned: []Item{}, Failed: []Item{}, Skipped: []Item{}, Retired: []Item{},
		Repaired: []Item{}, Slept: []Item{}, Woken: []Item{}, Waiting: []Item{}, Warnings: []string{}, Errors: []string{},
	}
}

// Changes counts the previews whose objects were changed.
func (s Summary) Changes() int {
	return len(s.Created) + len(s.Replaced) + len(s.Deleted) + len(s.Cleaned) + len(s.Repaired) + len(s.Slept) + len(s.Woken)
}

// ExitCode returns 1 if something could not be read or written, else 2 if a preview is failing,
// else 0.
func (s Summary) ExitCode() int {
	switch {
	case len(s.Errors) > 0:
		return 1
	case len(s.Failed) > 0:
		return 2
	}
	return 0
}

// Headline returns the summary in one line.
func (s Summary) Headline() string {
	line := fmt.Sprintf("Resync: %d created, %d replaced, %d deleted", len(s.Created), len(s.Replaced), len(s.Deleted))
	cleaned, repaired, slept, woken := "cleaned up", "repaired", "put to sleep", "woken"
	if s.DryRun {
		line = fmt.Sprintf("Plan: %d to create, %d to replace, %d to delete", len(s.Created), len(s.Replaced), len(s.Deleted))
		cleaned, repaired, slept, woken = "to clean up", "to repair", "to put to sleep", "to wake"
	}
	if s.Changes() == 0 && len(s.Errors) == 0 {
		line = "No changes"
	}
	count := func(items []Item, what string) {
		if len(items) > 0 {
			line += fmt.Sprintf(", %d %s", len(items), what)
		}
	}
	count(s.Cleaned, cleaned)
	count(s.Repaired, repaired)
	count(s.Slept, slept)
	count(s.Woken, woken)
	count(s.Waiting, "waiting")
	count(s.Failed, "failing")
	if len(s.Errors) > 0 {
		line += ", " + text.Count(len(s.Errors), "error")
	}
	return line + "."
}

// WriteText writes the summary for a person.
func (s Summary) WriteText(w io.Writer) error {
	var out bytes.Buffer
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	rows := func(mark, done, planned string, items []Item) {
		if s.DryRun {
			done = planned
		}
		for _, item := range items {
			fmt.Fprintf(table, "%s %s\t%s\t%.7s\t%s\n", mark, done, text.Line(item.Name), text.Line(item.Commit), text.Line(item.Why))
		}
	}
	rows("+", "created", "create", s.Created)
	rows("~", "replaced", "replace", s.Replaced)
	rows("-", "deleted", "delete", s.Deleted)
	rows("-", "cleaned up", "clean up", s.Cleaned)
	rows("~", "repaired", "repair", s.Repaired)
	rows("-", "put to sleep", "put to sleep", s.Slept)
	rows("+", "woken", "wake", s.Woken)
	rows(".", "waiting", "waiting", s.Waiting)
	rows("!", "failing", "failing", s.Failed)
	rows("?", "retired", "retired", s.Retired)
	if s.DryRun {
		rows(" ", "", "skip", s.Skipped)
	}
	_ = table.Flush() // it writes to memory
	for _, warning := range s.Warnings {
		fmt.Fprintf(&out, "Warning: %s\n", text.Line(warning))
	}
	for _, err := range s.Errors {
		fmt.Fprintf(&out, "Error: %s\n", text.Lines(strings.TrimSpace(err), "  "))
	}
	if out.Len() > 0 {
		out.WriteByte('\n')
	}
	fmt.Fprintln(&out, s.Headline(), text.Count(s.Previews, "preview")+" in all.")
	_, err := out.WriteTo(w)
	return err
}
