package reconcile

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/plan"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/pkg/kube"
)

// mostWarnings is how many of the API server's a record keeps for one object.
const mostWarnings = 5

// apply carries a plan out. The record goes first: it is the write that only one of two
// racing passes can win, and from it any later pass can finish the job.
func (r *Reconciler) apply(ctx context.Context, request Request, s *subject, p *plan.Plan) (Outcome, error) {
	if p.Write {
		if err := r.save(ctx, s, p.Record); err != nil {
			return outcomeOf(s, plan.Plan{Record: s.record}), err
		}
	}
	// These come before the Pod, which may need them to start.
	var t tended
	if !s.inBulk {
		t = r.tendResources(ctx, s, p.Record)
	}
	created, startErr := r.start(ctx, s, p)
	deleted, deleteErr := r.deletePods(ctx, s, p.Delete)
	errs := []error{errors.Join(t.errs...), startErr, deleteErr}
	if !s.inBulk && t.differsFrom(p.Record) && !errors.Is(errors.Join(errs...), errRaced) {
		p.Record.Resources, p.Again = t.after, true
		errs = append(errs, r.save(ctx, s, p.Record))
	}

	// The outcome names only what took place.
	if len(p.Start) > 0 && created == 0 || (p.Change == plan.Delete || p.Change == plan.Clean) && deleted == 0 {
		p.Change = ""
	}
	if p.Change == "" && len(t.changes) > 0 {
		p.Change, p.Why = plan.Repair, t.why()
	}
	outcome, log := outcomeOf(s, *p), r.logger(request, s.ref)
	if created > 0 {
		outcome.PodMadeAt = p.Start[0].StartedAt
	}
	switch {
	case p.Change != "":
		log.Info(string(p.Change), "commit", preview.Short(outcome.Commit), "why", p.Why)
	case p.Empty():
		log.Debug("nothing to write")
	case p.Record.State == preview.Failed:
		log.Warn("the preview is failing", "commit", preview.Short(outcome.Commit), "why", p.Record.Reason)
	case !p.Again && p.Record.State != preview.Ready && p.Record.State != preview.Starting && (s.record == nil || s.record.Reason != p.Record.Reason):
		log.Info(string(p.Record.State), "commit", preview.Short(outcome.Commit), "why", p.Record.Reason)
	}
	return outcome, errors.Join(errs...)
}

func (r *Reconciler) save(ctx context.Context, s *subject, record *preview.Record) error {
	object, err := record.Encode(s.ref)
	if err == nil {
		object, err = r.Cluster.SaveRecord(ctx, object)
	}
	switch {
	case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err), apierrors.IsNotFound(err) && record.Object != nil:
		return errRaced
	case err != nil:
		return s.failed("writing the record", err)
	}
	record.Object = object
	return nil
}

// start creates the plan's Pods, and notes in the record how that went.
func (r *Reconciler) start(ctx context.Context, s *subject, p *plan.Plan) (created int, _ error) {
	var errs []error
	noted := false
	for _, rollout := range p.Start {
		var warnings cluster.Warnings
		switch refusal, err := r.createPod(warnings.Collect(ctx), s, p.Record, rollout); {
		case apierrors.IsAlreadyExists(err): // by a pass beside this one
		case err != nil || refusal != "":
			if err != nil {
				errs = append(errs, s.failed("creating the Pod", err))
			}
			if refusal != "" {
				plan.Refused(p.Record, rollout, refusal, r.now())
				noted = true
			}
		default:
			plan.Started(p.Record, rollout, r.now())
			rollout.Warnings = warnings[:min(len(warnings), mostWarnings)]
			noted = true
			created++
		}
	}
	if noted {
		// If another pass has written since, it or the next one sees the Pod for itself.
		err := r.save(ctx, s, p.Record)
		if errors.Is(err, errRaced) {
			err = r.keepWarnings(ctx, s, p.Record.Wanted)
		}
		errs = append(errs, err)
	}
	if created > 0 && !s.inBulk {
		if err := r.Cluster.EnsureService(ctx, s.ref); err != nil {
			r.Log.Warn("the preview has no name in cluster DNS until a resync mends that", "app", s.ref.App, "pr", s.ref.Number, "error", cluster.Explain(err))
		}
	}
	return created, errors.Join(errs...)
}

// keepWarnings puts them into a record that another has written meanwhile. Unlike the Pod,
// they cannot be seen again.
func (r *Reconciler) keepWarnings(ctx context.Context, s *subject, rollout *preview.Rollout) error {
	for try := 0; try < maxTries && len(rollout.Warnings) > 0; try++ {
		now := &subject{ref: s.ref}
		if err := r.readRecord(ctx, now); err != nil || now.record.Blank() || now.record.Wanted == nil || now.record.Wanted.Generation != rollout.Generation {
			return err
		}
		now.record.Wanted.Warnings = rollout.Warnings
		if err := r.save(ctx, now, now.record); !errors.Is(err, errRaced) {
			return err
		}
	}
	return nil
}

// createPod's refusal is for the record, so that the preview says why it has no Pod. Its error
// is for a fault that is not the preview's own, such as a missing right. There can be both.
func (r *Reconciler) createPod(ctx context.Context, s *subject, record *preview.Record, rollout *preview.Rollout) (refusal string, _ error) {
	pod, err := plan.MakePod(s.app, s.original, record, rollout)
	if err != nil {
		return err.Error(), nil //nolint:nilerr // the fault is the preview's own
	}
	err = r.Cluster.CreatePod(ctx, pod)
	own := cluster.Refused(err) || errors.Is(err, kube.ErrNameTaken)
	// A conflict is two Pods at once updating a ResourceQuota, and no verdict on this one.
	if _, answered := errors.AsType[*apierrors.StatusError](err); own || answered && !apierrors.IsConflict(err) {
		refusal = fmt.Sprintf("the cluster refused the Pod: %.2000s", err)
	}
	if own {
		return refusal, nil
	}
	return refusal, err
}

func (r *Reconciler) deletePods(ctx context.Context, s *subject, pods []preview.Pod) (deleted int, _ error) {
	var errs []error
	for _, pod := range pods {
		switch err := r.Cluster.DeletePod(ctx, pod.Identity()); {
		case apierrors.IsConflict(err):
			errs = append(errs, errRaced)
		case err != nil:
			errs = append(errs, s.failed("deleting the Pod", err))
		default:
			deleted++
		}
	}
	return deleted, errors.Join(errs...)
}
