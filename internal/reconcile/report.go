package reconcile

import (
	"fmt"
	"slices"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/plan"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/report"
	"github.com/prpod/prpod/internal/report/text"
)

func (run *resync) note(outcomes []Outcome, err error) {
	run.fail(err)
	run.mu.Lock()
	defer run.mu.Unlock()
	run.outcomes = append(run.outcomes, outcomes...)
}

func (run *resync) fail(err error) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, part := range joined.Unwrap() {
			run.fail(part)
		}
	} else if err != nil {
		run.mu.Lock()
		defer run.mu.Unlock()
		run.summary.Errors = append(run.summary.Errors, err.Error())
	}
}

func (run *resync) warn(text string) {
	run.mu.Lock()
	defer run.mu.Unlock()
	run.summary.Warnings = append(run.summary.Warnings, text)
}

func (run *resync) listed(pulls []preview.Pull, toDo int) {
	configured := func(app *config.App) bool { return app.Repository == pulls[0].Repository }
	if len(pulls) > 0 && pulls[0].RenamedTo != "" && slices.ContainsFunc(run.snapshot.Config.Apps, configured) {
		run.warn(renamed(pulls[0].Repository, pulls[0].RenamedTo))
	}
	run.mu.Lock()
	defer run.mu.Unlock()
	run.summary.OpenPRs += len(pulls)
	run.total += toDo
}

func (run *resync) progress() {
	run.mu.Lock()
	defer run.mu.Unlock()
	run.done++
	if run.scope.Progress != nil {
		run.scope.Progress(run.done, run.total)
	}
}

func (run *resync) finish() report.Summary {
	s := &run.summary
	changes := map[plan.Change]*[]report.Item{
		plan.Create: &s.Created, plan.Replace: &s.Replaced, plan.Delete: &s.Deleted, plan.Clean: &s.Cleaned, plan.Repair: &s.Repaired,
		plan.Sleep: &s.Slept, plan.Wake: &s.Woken,
	}
	slices.SortStableFunc(run.outcomes, func(a, b Outcome) int { return preview.CompareRefs(a.Ref, b.Ref) })
	warned := map[string][]string{}
	for rest := run.outcomes; len(rest) > 0; {
		// A preview is met twice after a race, or when its app has changed repository.
		count := 1
		for count < len(rest) && rest[count].Ref == rest[0].Ref {
			count++
		}
		o := mergeOutcomes(nil, rest[:count]...)[0]
		rest = rest[count:]

		add := func(list *[]report.Item, why string) {
			*list = append(*list, report.Item{
				Name: o.Ref.Name(), Namespace: o.Ref.Namespace, App: o.Ref.App, Repository: string(o.Repository),
				Number: o.Ref.Number, Commit: o.Commit, Why: why,
			})
		}
		if o.State.Runs() {
			s.Previews++
		}
		for _, warning := range o.Warnings {
			if s.DryRun || o.Change != "" { // a resync that says it each minute is soon not read
				warned[warning] = append(warned[warning], o.Ref.Name())
			}
		}
		if !o.ImageWarning.IsZero() && o.Change != "" {
			s.Warnings = append(s.Warnings, fmt.Sprintf("of %s, %s", o.Ref.Name(), o.ImageWarning))
		}
		for _, warning := range o.EmptyDirs {
			if s.DryRun {
				s.Warnings = append(s.Warnings, fmt.Sprintf("of the app %s, %s", o.Ref.App, warning))
			}
		}
		if o.Flips {
			s.Warnings = append(s.Warnings, fmt.Sprintf("of %s, %s", o.Ref.Name(), preview.FlipWarning))
		}
		if o.Change != "" {
			add(changes[o.Change], o.Why)
		}
		switch {
		case o.Retired:
			add(&s.Retired, "its app is not in the configuration: it ends by close or expiry, or now with `prpod remove "+o.Ref.App+"`")
		case o.State == preview.Failed:
			add(&s.Failed, o.Reason.String())
		case o.State == preview.Waiting, o.State == preview.Queued, o.State == preview.Unapproved:
			add(&s.Waiting, o.Reason.String())
		case o.Change == "" && (o.State == preview.Stopped || o.State == preview.Skipped || o.State == preview.Expired):
			add(&s.Skipped, o.Reason.String())
		}
	}
	for warning, names := range warned {
		if len(names) > 1 {
			names[0] += " and " + text.Count(len(names)-1, "other")
		}
		s.Warnings = append(s.Warnings, fmt.Sprintf("of %s, the API server says: %s", names[0], warning))
	}
	slices.Sort(s.Errors)
	slices.Sort(s.Warnings)
	s.Errors, s.Warnings = slices.Compact(s.Errors), slices.Compact(s.Warnings)
	s.Seconds = run.now().Sub(s.StartedAt).Seconds()
	return *s
}
