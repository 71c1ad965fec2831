package baseline

import (
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/prpod/prpod/internal/report/text"
)

// WriteStatuses writes the statuses as a table in kubectl's style, followed by their faults.
func WriteStatuses(w io.Writer, all []Status) {
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "NAMESPACE\tENFORCE\tWARN\tAUDIT\tEXCEPTION")
	for _, s := range all {
		exception := "<none>"
		if e := s.Exception; e != nil {
			exception = fmt.Sprintf("until %s, then %s: %s", Date(e.Until), e.ReturnTo, e.Reason)
		} else if s.Fault != "" {
			exception = "<unreadable>"
		}
		if s.Overdue {
			exception = "OVERDUE, " + exception
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", s.Namespace, s.Enforce, s.Warn, s.Audit, text.Line(exception))
	}
	_ = table.Flush() // a closed pipe has no reader to tell
	for _, s := range all {
		if s.Fault != "" {
			fmt.Fprintln(w, "Fault:", text.Line(s.Fault))
		}
	}
}

// WriteText writes the report for a person.
func (r Report) WriteText(w io.Writer) {
	for _, refusal := range r.Refused {
		fmt.Fprintf(w, "%s %s\n", refusal.Kind, text.Line(refusal.Name))
		for _, field := range refusal.Fields {
			fmt.Fprintln(w, "   ", text.Line(field))
		}
	}
	for _, warning := range r.Server {
		fmt.Fprintln(w, "The API server says:", text.Line(warning))
	}
	if !r.ServerAsked {
		fmt.Fprintln(w, "The API server was not asked, since that takes the right to update the namespace.")
	}
	verdict := "none"
	if len(r.Refused) > 0 {
		verdict = fmt.Sprint("the ", len(r.Refused), " above")
	}
	fmt.Fprintf(w, "%s: of %s and %s, %s would refuse %s.\n", r.Namespace, text.Count(r.Pods, "Pod"), text.Count(r.Apps, "app"), r.Mode, verdict)
}
