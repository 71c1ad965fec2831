package doctor

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/report/text"
)

// Result is how a check came out.
type Result string

// The results. A Warning is for something that works but may not be what was meant.
const (
	OK         Result = "ok"
	Warning    Result = "warning"
	Fault      Result = "fault"
	NotChecked Result = "not checked"
)

// Finding is one result of a check. Its JSON form is public.
type Finding struct {
	Check  string `json:"check"`
	Result Result `json:"result"`
	Detail string `json:"detail"`
	Fix    string `json:"mend,omitempty"` // the key has been released
}

// Report holds all the findings. Its JSON form is public.
type Report struct {
	Version  int       `json:"version"`
	Findings []Finding `json:"findings"`
}

// Count returns the number of findings with the given result.
func (r Report) Count(result Result) (n int) {
	for _, finding := range r.Findings {
		if finding.Result == result {
			n++
		}
	}
	return n
}

// LinksWork reports whether a preview's address has been seen to reach the router.
func (r Report) LinksWork() bool {
	return slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Check == checkOfURL && f.Result == OK })
}

// WithoutOK returns the findings that ask for a look.
func (r Report) WithoutOK() Report {
	r.Findings = slices.DeleteFunc(slices.Clone(r.Findings), func(f Finding) bool { return f.Result == OK })
	return r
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
			fmt.Fprintf(&out, "%sFix: %s\n", indent, text.Line(f.Fix))
		}
	}
	fmt.Fprintf(&out, "\n%s, %s, %d not checked.\n", text.Count(r.Count(Fault), "fault"), text.Count(r.Count(Warning), "warning"), r.Count(NotChecked))
	_, err := out.WriteTo(w)
	return err
}

// check adds findings to a report under one name.
type check struct {
	report *Report
	name   string
}

func (c check) add(result Result, detail, fix string) {
	c.report.Findings = append(c.report.Findings, Finding{Check: c.name, Result: result, Detail: detail, Fix: fix})
}

func (c check) ok(format string, args ...any) { c.add(OK, fmt.Sprintf(format, args...), "") }
func (c check) warn(detail, fix string)       { c.add(Warning, detail, fix) }
func (c check) fault(detail, fix string)      { c.add(Fault, detail, fix) }
func (c check) skip(detail, fix string)       { c.add(NotChecked, detail, fix) }

// failed adds a fault for an error. prpod's errors end with what to do, and that part becomes the
// finding's fix.
func (c check) failed(err error) {
	detail, fix := err.Error(), "correct what this names, and run prpod doctor again"
	if at := strings.LastIndex(detail, ": "); at > 0 && !strings.Contains(detail, "\n") {
		for _, verb := range []string{"check ", "set ", "write ", "create ", "run ", "log in ", "take ", "remove "} {
			if strings.HasPrefix(detail[at+2:], verb) {
				c.fault(detail[:at], detail[at+2:])
				return
			}
		}
	}
	c.fault(detail, fix)
}

// unread reports whether a call to the cluster failed. If so, it adds a finding that says why.
func (c check) unread(err error) bool {
	switch {
	case cluster.LacksRight(err):
		c.skip(err.Error(), "run prpod doctor as someone who has that right")
	case err != nil:
		c.failed(cluster.ExplainToPerson(err))
	}
	return err != nil
}

// clean reports whether the check has added no finding so far.
func (c check) clean() bool {
	all := c.report.Findings
	return len(all) == 0 || all[len(all)-1].Check != c.name
}
