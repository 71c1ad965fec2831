package explain

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/prpod/prpod/internal/report/text"
)

// WriteText writes the explanation for a person.
func (e Explanation) WriteText(w io.Writer) error {
	var out bytes.Buffer
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "%s: PR %d of %s", e.Name, e.Number, e.Repository)
	if e.Commit != "" {
		fmt.Fprintf(table, ", \"%s\", at %.7s\n\nRules", text.Line(e.Title), e.Commit)
	}
	fmt.Fprintln(table)
	for _, rule := range e.Rules {
		verdict := "ok"
		if !rule.Met {
			verdict = "NO"
		}
		fmt.Fprintf(table, "  %s\t%s\t%s\n", verdict, rule.Key, text.Line(rule.Detail))
	}
	if len(e.Pods) > 0 {
		fmt.Fprintln(table, "\nPods")
	}
	for _, pod := range e.Pods {
		fmt.Fprintf(table, "  %s\t%.7s\t%s\n", text.Line(pod.Name), text.Line(pod.Commit), text.Line(pod.State))
	}
	if e.Stack != nil {
		e.Stack.writeText(table)
	}
	if len(e.Linked) > 0 {
		fmt.Fprintln(table, "\nLinked PRs")
	}
	for _, line := range e.Linked {
		fmt.Fprintf(table, "  %s\n", text.Line(line.String()))
	}
	fmt.Fprintln(table)
	rows := [][2]string{{"State", string(e.State)}, {"Reason", e.Reason}}
	if !e.AsleepSince.IsZero() {
		rows = append(rows, [2]string{"Asleep", "since " + timeText(e.AsleepSince)})
	}
	if !e.SleepsAt.IsZero() {
		rows = append(rows, [2]string{"Sleeps", "at " + timeText(e.SleepsAt) + ", unless it is used"})
	}
	for _, warning := range e.Warnings {
		rows = append(rows, [2]string{"Warning", warning})
	}
	for _, row := range append(rows, [][2]string{{"Link", e.Link}, {"Will", e.Change}, {"Next", e.Next}}...) {
		if row[1] != "" {
			fmt.Fprintf(table, "%s:\t%s\n", row[0], text.Line(row[1]))
		}
	}
	_ = table.Flush() // it writes to memory
	for line := range strings.Lines(out.String()) {
		if _, err := fmt.Fprintln(w, strings.TrimRight(line, " \n")); err != nil {
			return err
		}
	}
	return nil
}

func (s *Stack) writeText(w io.Writer) {
	fmt.Fprintf(w, "\nStack\n  %d objects in the namespace %s\n", len(s.Objects), s.Namespace)
	if s.SourceCommit != "" {
		fmt.Fprintf(w, "  its files are from the commit %.7s of its source\n", s.SourceCommit)
	}
	for _, link := range s.Links {
		fmt.Fprintf(w, "  the link %s is %s\n", link.Name, link.URL)
	}
	for _, change := range s.Changes {
		fmt.Fprintf(w, "  %s\n", text.Line(change))
	}
}
