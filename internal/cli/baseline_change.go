package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	psa "k8s.io/pod-security-admission/api"

	"github.com/prpod/prpod/internal/cli/baseline"
	"github.com/prpod/prpod/internal/cli/program"
	"github.com/prpod/prpod/internal/report/text"
)

// changeResult is the JSON form of what happened to one namespace.
type changeResult struct {
	baseline.Status
	Changed  bool             `json:"changed"`
	Check    *baseline.Report `json:"check,omitempty"`
	Warnings []string         `json:"warnings,omitempty"`
}

// change calls edit on each namespace, saves those for which edit returns true, and prints the
// results. It carries on after a namespace fails.
func (b *baselineRun) change(edit func(*corev1.Namespace, *changeResult) (bool, error)) error {
	out := b.cmd.OutOrStdout()
	results := []changeResult{}
	var errs []error
	for _, namespace := range b.namespaces {
		result := changeResult{Status: baseline.StatusOf(&namespace, time.Now())}
		save, err := edit(&namespace, &result)
		if save && err == nil {
			result.Warnings, err = baseline.Save(b.cmd.Context(), b.target.Core, &namespace)
			if err == nil {
				result.Status = baseline.StatusOf(&namespace, time.Now())
				result.Changed = true
			}
		}
		if err == nil {
			results = append(results, result)
		} else if !b.all || !errors.Is(err, baseline.ErrNothingToDo) {
			errs = append(errs, err)
		}
	}
	refused := slices.ContainsFunc(results, func(r changeResult) bool { return r.Check != nil && !r.Changed })
	if b.format.JSON() {
		return cmp.Or(errors.Join(append(errs, program.WriteJSON(out, results))...), exitIfFound(refused))
	}
	var statuses []baseline.Status
	for _, r := range results {
		switch {
		case r.Check != nil && !r.Changed:
			r.Check.WriteText(out)
			fmt.Fprintf(out, "%s was not raised: fix those, or add --force.\n", r.Namespace)
		case r.Check != nil:
			r.Check.WriteText(out)
		default:
			for _, warning := range r.Warnings {
				fmt.Fprintln(out, "The API server says:", text.Line(warning))
			}
		}
		if r.Changed {
			statuses = append(statuses, r.Status)
		}
	}
	if len(statuses) > 0 {
		baseline.WriteStatuses(out, statuses)
	} else if !refused && len(errs) == 0 {
		fmt.Fprintln(out, "There is nothing to change.")
	}
	return cmp.Or(errors.Join(errs...), exitIfFound(refused))
}

func (b *baselineRun) raise() error {
	switch {
	case b.all && b.level == "":
		return errors.New("with -A, a second run would raise each namespace once more: add --level")
	case strings.EqualFold(b.level, string(psa.LevelPrivileged)):
		return errors.New("privileged enforces nothing: raise to baseline or restricted")
	}
	checker, err := b.checker(true)
	if err != nil {
		return err
	}
	return b.change(func(namespace *corev1.Namespace, result *changeResult) (bool, error) {
		report, err := checker.Check(b.cmd.Context(), namespace)
		result.Check = &report
		if err != nil {
			return false, err
		}
		return b.force || len(report.Refused) == 0, baseline.Raise(namespace, report.Mode)
	})
}

func (b *baselineRun) except(reason, untilText string) error {
	level, levelErr := b.parseLevel()
	if b.level == "" {
		levelErr = errors.New("an exception needs its level: add --level privileged, or --level baseline")
	}
	until, untilErr := baseline.ParseUntil(untilText, time.Now())
	if err := errors.Join(levelErr, baseline.CheckReason(reason), untilErr); err != nil {
		return err
	}
	if err := b.readNamespaces(); err != nil {
		return err
	}
	return b.change(func(namespace *corev1.Namespace, _ *changeResult) (bool, error) {
		return true, baseline.Except(namespace, level, reason, until)
	})
}

func (b *baselineRun) restore() error {
	if err := b.readNamespaces(); err != nil {
		return err
	}
	b.all = true // as with -A, a namespace with no exception to end is not an error
	return b.change(func(namespace *corev1.Namespace, _ *changeResult) (bool, error) {
		return true, baseline.Restore(namespace, time.Now())
	})
}
