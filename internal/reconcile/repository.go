package reconcile

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/event"
	"github.com/prpod/prpod/internal/plan"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/preview/repo"
)

// pullWork is one PR that the listing or the cluster knows of.
type pullWork struct {
	request Request
	// listed is nil if the listing does not have the PR.
	listed *preview.Pull
}

func (run *resync) repository(ctx context.Context, name repo.Name) {
	work := map[int]*pullWork{}
	of := func(number int) *pullWork {
		if work[number] == nil {
			work[number] = &pullWork{request: Request{Hint: event.Hint{Repository: name, Number: number}, EventID: "resync"}}
		}
		return work[number]
	}
	for ref, objects := range run.objects {
		if run.repositoryOf(objects) == name {
			of(ref.Number).request.found = append(of(ref.Number).request.found, ref)
			slices.SortFunc(of(ref.Number).request.found, preview.CompareRefs)
		}
	}
	if run.scope.Number != 0 {
		run.pass(ctx, of(run.scope.Number).request)
		run.fillPlaces(ctx, name)
		return
	}

	pulls, err := run.GitHub.OpenPulls(ctx, name)
	run.fail(err)
	for i := range pulls {
		of(pulls[i].Number).listed = &pulls[i]
	}
	run.listed(pulls, len(work))
	apps := run.snapshot.Config.AppsOf(name)
	if len(pulls) > 0 && len(apps) > 0 && err == nil && !run.GitHub.Anonymous() {
		run.findCommands(ctx, name, work)
	}
	run.pulls(ctx, apps, work, err == nil)
	run.fillPlaces(ctx, name)
}

// pulls takes those that have yet to join a queue one by one, so that the older is first in it.
func (run *resync) pulls(ctx context.Context, apps []*config.App, work map[int]*pullWork, wholeListing bool) {
	var inTurn, atOnce []int
	for _, number := range slices.Sorted(maps.Keys(work)) {
		if slices.ContainsFunc(apps, func(app *config.App) bool { return app.MaxPreviews > 0 && run.objects[app.Ref(number)] == nil }) {
			inTurn = append(inTurn, number)
		} else {
			atOnce = append(atOnce, number)
		}
	}
	do := func(numbers []int, workers int) {
		run.each(len(numbers), workers, func(i int) {
			run.pull(ctx, work[numbers[i]], wholeListing)
			run.progress()
		})
	}
	do(atOnce, run.Workers)
	do(inTurn, 1)
}

// findCommands is for a comment that left its PR's updated_at as it was, being from the same second.
func (run *resync) findCommands(ctx context.Context, name repo.Name, work map[int]*pullWork) {
	comments, err := run.GitHub.NewestComments(ctx, name)
	run.fail(err)
	for _, comment := range comments {
		if w := work[comment.Number]; w != nil && w.listed != nil && comment.Command != "" {
			w.request.Expected.Comment = max(w.request.Expected.Comment, comment.ID)
		}
	}
}

// fillPlaces comes after the PRs, so that it hands out the places that this resync has freed.
func (run *resync) fillPlaces(ctx context.Context, name repo.Name) {
	for _, app := range run.snapshot.Config.AppsOf(name) {
		if app.MaxPreviews == 0 || slices.Contains(run.unlisted, app.Namespace) {
			continue
		}
		line, err := run.readLine(ctx, &subject{ref: app.Ref(0)})
		run.fail(err)
		for _, record := range line.Due(app) {
			run.pass(ctx, Request{Hint: event.Hint{Repository: name, Number: record.Pull.Number}, EventID: "resync"})
		}
	}
}

// pull acts on the listing only to create a preview that has nothing yet. The listing is
// older than a read of the PR would be, so all else goes through a pass.
func (run *resync) pull(ctx context.Context, work *pullWork, wholeListing bool) {
	if ctx.Err() != nil {
		run.fail(fmt.Errorf("the resync was cut short, and the next one carries on: %w", ctx.Err()))
		return
	}
	subjects := run.subjects(work.request)
	plans := make([]plan.Plan, len(subjects))
	for i, s := range subjects {
		plans[i] = plan.Make(run.input(s, work.listed))
		if differs(s, plans[i], work, wholeListing) || run.missesComments(s, work) || run.resourcesDiffer(s) {
			outcomes := run.pass(ctx, work.request)
			if work.listed == nil && wholeListing && slices.ContainsFunc(outcomes, func(o Outcome) bool { return o.State.Wanted() }) {
				run.warn(fmt.Sprintf("GitHub's list of the open PRs of %s left some out; each was read by itself", work.request.Repository))
			}
			return
		}
	}
	for i, s := range subjects {
		outcome, err := run.apply(ctx, work.request, s, &plans[i])
		if errors.Is(err, errRaced) {
			run.pass(ctx, work.request)
			return
		}
		run.note([]Outcome{outcome}, err)
		if plan.Forgettable(run.input(s, nil)) && !run.awaitsFeedback(s) {
			if err := run.Cluster.DeleteRecord(ctx, s.record.Object); err != nil && !apierrors.IsConflict(err) {
				run.fail(s.failed("deleting the record", err))
			}
		}
	}
}

func (run *resync) subjects(request Request) []*subject {
	return slices.DeleteFunc(subjectsOf(run.snapshot, request), func(s *subject) bool {
		if objects := run.objects[s.ref]; objects != nil {
			s.record, s.pods, s.blocked = objects.Record, objects.Pods, objects.Unreadable
		}
		s.inBulk, s.original = true, run.originals[s.app]
		return slices.Contains(run.unlisted, s.ref.Namespace) || s.movedOn(request.Repository)
	})
}

func differs(s *subject, p plan.Plan, work *pullWork, wholeListing bool) bool {
	listed := work.listed
	switch {
	case listed != nil && plan.NeedsFiles(s.app, listed, s.record):
		return true
	case s.record == nil && s.blocked == nil && !preview.AnyLive(s.pods):
		// The listing does for a Pod that needs nothing else to be read.
		return p.Write && (len(p.Start) == 0 || work.request.Expected.Comment != 0 || len(s.app.Kinds()) > 0)
	case s.blocked != nil, !p.Empty(), p.Check != nil:
		return true
	case listed != nil:
		return older(listed, s.record)
	}
	// Without the whole listing, reading each PR would be a storm just when GitHub is unwell.
	return wholeListing && !plan.Settled(s.app, s.record)
}

func (run *resync) missesComments(s *subject, work *pullWork) bool {
	if s.app == nil || work.listed == nil || !samePR(work.listed, s.record) || run.GitHub.Anonymous() {
		return false
	}
	return s.record.Commands.Behind || work.request.Expected.Comment > s.record.Commands.Newest
}

func (run *resync) pass(ctx context.Context, request Request) []Outcome {
	outcomes, err := run.Pass(ctx, request)
	run.note(outcomes, err)
	return outcomes
}
