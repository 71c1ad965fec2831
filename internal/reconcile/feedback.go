package reconcile

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/config/load"
	"github.com/prpod/prpod/internal/event"
	"github.com/prpod/prpod/internal/feedback"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/preview/repo"
	"github.com/prpod/prpod/pkg/kube"
)

// feedbackTime bounds a resync's feedback, since the next resync waits for this one.
const feedbackTime = 20 * time.Second

// Report brings what one PR shows in line with its records. What has to wait for GitHub's
// limits is left to the next event or resync.
func (r *Reconciler) Report(ctx context.Context, h event.Hint) error {
	snapshot, err := r.load(ctx)
	if err != nil || r.Feedback == nil {
		return err
	}
	warnings, err := r.Feedback.Report(ctx, feedbackRequest(snapshot, feedback.PR{Repository: h.Repository, Number: h.Number}, nil))
	for _, warning := range warnings {
		r.Log.Warn(warning)
	}
	if errors.Is(err, feedback.ErrBudget) {
		return nil
	}
	return err
}

func feedbackRequest(snapshot *load.Snapshot, pr feedback.PR, found []kube.Ref) feedback.Request {
	request := feedback.Request{PR: pr, Config: snapshot.Config}
	for _, s := range subjectsOf(snapshot, Request{Hint: event.Hint{Repository: pr.Repository, Number: pr.Number}, found: found}) {
		request.Refs = append(request.Refs, s.ref)
	}
	return request
}

// report comes after all the Pods. It takes the PRs with the latest activity first.
func (run *resync) report(ctx context.Context) {
	cfg := run.snapshot.Config
	on := slices.ContainsFunc(cfg.Apps, func(app *config.App) bool { return app.Feedback != config.Feedback{} })
	for _, objects := range run.objects {
		on = on || objects.Record != nil && objects.Record.Shown != preview.Shown{}
	}
	if run.Feedback == nil || !on {
		return
	}
	unfinished, err := run.Feedback.HalfDone(ctx, cfg)
	run.fail(err)
	due, found := map[feedback.PR]time.Time{}, map[feedback.PR][]kube.Ref{}
	for _, pr := range unfinished {
		due[pr] = time.Unix(0, 0) // last, since it may fail again
	}
	for _, namespace := range run.snapshot.Namespaces() {
		all, _ := Inventory(ctx, run.Cluster, cfg.Instance, namespace) // the first listing has reported it
		for _, objects := range all {
			pr := feedback.PR{Repository: objects.Repository(), Number: objects.Ref.Number}
			if found[pr] = append(found[pr], objects.Ref); feedback.Due(cfg, objects) && due[pr].IsZero() {
				due[pr] = objects.Record.Pull.UpdatedAt
			}
		}
	}

	start, failures := time.Now(), map[repo.Name]int{}
	for _, pr := range slices.SortedFunc(maps.Keys(due), func(a, b feedback.PR) int { return cmp.Or(due[b].Compare(due[a]), b.Number-a.Number) }) {
		if !run.scope.has(pr.Repository, pr.Number) || failures[pr.Repository] >= 3 {
			continue
		}
		if time.Since(start) > feedbackTime {
			run.warn("some PRs do not show their previews yet, since this resync's time for that is up; later resyncs go on with them")
			return
		}
		request := feedbackRequest(run.snapshot, pr, found[pr])
		request.Unfinished = slices.Contains(unfinished, pr)
		warnings, err := run.Feedback.Report(ctx, request)
		for _, warning := range warnings {
			run.warn(warning)
		}
		if errors.Is(err, feedback.ErrBudget) {
			run.warn("some PRs do not show their previews yet, to keep under GitHub's limit on new content; later resyncs go on with them")
			return
		}
		if run.fail(err); err != nil {
			failures[pr.Repository]++
		}
	}
}

// awaitsFeedback keeps an ended record until its PR shows that, or for a week.
func (run *resync) awaitsFeedback(s *subject) bool {
	return run.now().Sub(s.record.EndedAt) < 7*24*time.Hour && run.Feedback != nil &&
		feedback.Due(run.snapshot.Config, &preview.Objects{Ref: s.ref, Record: s.record})
}
