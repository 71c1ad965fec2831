package doctor

import (
	"bytes"
	"fmt"
	"io"
	"strings"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/report/text"
)

// Result is how a check came out.
type Result string

// The results. A Warning is for what works, and may not be what was meant.
const (
	OK         Result = "ok"
	Warning    Result = "warning"
	Fault      Result = "fault"
	NotChecked Result = "not checked"
)

// Finding is public in its JSON form.
type Finding struct {
	Check  string `json:"check"`
	Result Result `json:"result"`
	Detail string `json:"detail"`
	Fix    string `json:"mend,omitempty"`
}

// Report is public in its JSON form.
type Report struct {
	Version  int       `json:"version"`
	Findings []Finding `json:"findings"`
}

// Count counts the findings with one result.
func (r Report) Count(result Result) (n int) {
	for _, finding := range r.Findings {
		if finding.Result == result {
			n++
		}
	}
	return n
}

// WriteText writes the report for a person.
func (r Report) WriteText(w io.Writer) error {
	var out bytes.Buffer
	const indent = "             "
	for _, f := range r.Findings {
		result := string(f.Result)
		if f.Result == Fault {
			result = "FAULT"
		}
		fmt.Fprintf(&out, "%-13s%s: %s\n", result, text.Line(f.Check), text.Lines(f.Detail, indent))
		if f.Fix != "" {
			fmt.Fprintf(&out, "%sMend: %s\n", indent, text.Line(f.Fix))
		}
	}
	fmt.Fprintf(&out, "\n%s, %s, %d not checked.\n", text.Count(r.Count(Fault), "fault"), text.Count(r.Count(Warning), "warning"), r.Count(NotChecked))
	_, err := out.WriteTo(w)
	return err
}

// check files findings under one name.
type check struct {
	report *Report
	name   string
}

func (c check) add(result Result, detail, mend string) {
	c.report.Findings = append(c.report.Findings, Finding{Check: c.name, Result: result, Detail: detail, Fix: mend})
}

func (c check) ok(format string, args ...any) { c.add(OK, fmt.Sprintf(format, args...), "") }
func (c check) warn(detail, mend string)      { c.add(Warning, detail, mend) }
func (c check) fault(detail, mend string)     { c.add(Fault, detail, mend) }
func (c check) skip(detail, mend string)      { c.add(NotChecked, detail, mend) }

// failed is for one of prpod's errors, which end with what to do.
func (c check) failed(err error) {
	detail, mend := err.Error(), "correct what this names, and run prpod doctor again"
	if at := strings.LastIndex(detail, ": "); at > 0 && !strings.Contains(detail, "\n") {
		for _, verb := range []string{"check ", "set ", "write ", "create ", "run ", "log in ", "take ", "remove "} {
			if strings.HasPrefix(detail[at+2:], verb) {
				c.fault(detail[:at], detail[at+2:])
				return
			}
		}
	}
	c.fault(detail, mend)
}

// unread reports whether a call to the cluster failed, and then files that.
func (c check) unread(err error) bool {
	switch {
	case cluster.LacksRight(err):
		c.skip(err.Error(), "run prpod doctor as someone who has that right")
	case err != nil:
		c.failed(cluster.ExplainToPerson(err))
	}
	return err != nil
}

// clean reports whether the check has filed nothing so far.
func (c check) clean() bool {
	all := c.report.Findings
	return len(all) == 0 || all[len(all)-1].Check != c.name
}
