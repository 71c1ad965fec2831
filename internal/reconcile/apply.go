package reconcile

import (
	"context"
	"errors"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/plan"
	"github.com/prpod/prpod/internal/preview"
)

// errObjectChanged ends a round early. The objects are then read again, and planned anew.
var errObjectChanged = errors.New("an object has changed since it was read")

// applied is what came of one plan.
type applied struct {
	// anything is true if the next plan may differ, and objects if they must be read again for it.
	anything, objects bool
	// podMadeAt is zero if no Pod was created.
	podMadeAt time.Time
	// stopped is true if a Pod was deleted, or something of a stack.
	stopped bool
	// repairs names each object that was applied or deleted.
	repairs []string
}

// round carries out one plan. It keeps the input's record and Pods up to date as it writes.
type round struct {
	*pass
	in *plan.Input
	applied
	// confirmedAt is when a stack's namespace was last found to be the one that was planned for.
	confirmedAt time.Time
}

// apply carries out a plan, and decides nothing.
func (p *pass) apply(ctx context.Context, in *plan.Input, next plan.Plan) (applied, error) {
	r, before := &round{pass: p, in: in}, in.Record
	err := r.takeSteps(ctx, next)
	outcome := outcomeOf(in, next, r.applied)
	p.note(outcome)
	p.logOutcome(outcome, before, in.Record)
	if err != nil && !errors.Is(err, errObjectChanged) {
		return applied{}, err
	}
	return r.applied, nil
}

// takeSteps writes the record first: it is the write that only one of two racing passes can win,
// and from it any later pass can finish the job. The objects come before the Pod, which may need them.
func (r *round) takeSteps(ctx context.Context, next plan.Plan) error {
	if next.Write {
		if err := r.save(ctx, next.Record); err != nil {
			return err
		}
	}
	for _, step := range next.Apply {
		if err := r.writeObject(ctx, step); err != nil {
			return err
		}
	}
	for _, step := range next.Start {
		r.createPod(ctx, step)
	}
	for _, pod := range next.Delete {
		if err := r.deletePod(ctx, pod); err != nil {
			return err
		}
	}
	for _, object := range next.Prune {
		r.deleteObject(asStack(ctx, r.in.Ref, object.InStack), object)
	}
	if next.Build != nil {
		return r.build(ctx, next.Build)
	}
	return nil
}

func (r *round) save(ctx context.Context, record *preview.Record) error {
	object, err := record.Encode(r.in.Ref)
	if err == nil {
		object, err = r.Cluster.SaveRecord(ctx, object)
	}
	switch {
	case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err), apierrors.IsNotFound(err) && record.Meta != nil:
		return errRaced
	case err != nil:
		return failure("writing the record", r.in.Ref, err)
	}
	r.in.Record, r.anything = record.Clone(), true
	r.in.Record.Meta = &object.ObjectMeta
	return nil
}

// writeObject fails unless the server has taken the object or refused it. The steps that follow
// rest on what is in the cluster, and that is then not known.
func (r *round) writeObject(ctx context.Context, step plan.ObjectStep) error {
	r.anything, r.objects = true, true
	if step.InStack && step.Verb == plan.Add {
		if err := r.confirmNamespace(ctx); err != nil {
			return err
		}
	}
	var warnings cluster.Warnings
	changed, err := r.send(warnings.Collect(asStack(ctx, r.in.Ref, step.InStack)), step)
	if step.InStack {
		warnings, err = hideSecrets(r.in, err, warnings)
	}
	switch {
	case apierrors.IsConflict(err), apierrors.IsNotFound(err) && step.Verb != plan.Add:
		return errObjectChanged
	case err != nil && !isRefusal(err):
		return failure("applying the "+step.Key.String(), r.in.Ref, err)
	case err != nil && (!isOwnFault(err) || step.IsForSleep()):
		r.fail(failure("applying the "+step.Key.String(), r.in.Ref, err))
	case changed:
		r.repairs = append(r.repairs, "apply "+step.Key.String())
	}
	r.noteAnswer(r.in.Ref, step.ID(r.in.Record), step.Verb, err, warnings)
	return nil
}

// send reports whether it has changed more than prpod's own metadata.
func (r *round) send(ctx context.Context, step plan.ObjectStep) (changed bool, _ error) {
	patch, manifest := step.Patch(r.in.Record), step.Manifest(r.in.Record)
	if manifest == nil {
		_, err := r.Cluster.PatchObject(ctx, patch)
		return false, err
	}
	read := manifest.GetResourceVersion()
	if patch != nil {
		patched, err := r.Cluster.PatchObject(ctx, patch)
		if err != nil {
			return false, err
		}
		manifest.SetResourceVersion(patched)
	}
	version, err := r.Cluster.ApplyObject(ctx, manifest)
	if err != nil {
		return false, err
	}
	return version != read, nil
}

func (r *round) createPod(ctx context.Context, step plan.PodStep) {
	var warnings cluster.Warnings
	pod := step.Pod(r.in.Record)
	err := r.Cluster.CreatePod(warnings.Collect(ctx), pod)
	r.noteAnswer(r.in.Ref, step.ID(r.in.Record), "", err, warnings)
	r.anything = true
	switch {
	case err == nil:
		r.in.Pods, r.podMadeAt = append(slices.Clip(r.in.Pods), preview.ReadPod(pod)), r.now()
	case !apierrors.IsAlreadyExists(err) && !isOwnFault(err):
		r.fail(failure("creating the Pod", r.in.Ref, err))
	}
}

func (r *round) deletePod(ctx context.Context, pod preview.Pod) error {
	switch err := r.Cluster.DeletePod(ctx, pod.Identity()); {
	case apierrors.IsConflict(err):
		return errRaced
	case err != nil:
		r.fail(failure("deleting the Pod", r.in.Ref, err))
		return nil
	}
	pods := slices.Clone(r.in.Pods)
	at := slices.IndexFunc(pods, func(other preview.Pod) bool { return other.Name == pod.Name })
	pods[at].Ready, pods[at].Terminating = false, true
	r.in.Pods, r.anything, r.stopped = pods, true, true
	return nil
}

func (r *round) deleteObject(ctx context.Context, object preview.Object) {
	switch err := r.Cluster.DeleteObject(ctx, object.Content); {
	case err == nil:
		r.repairs, r.stopped = append(r.repairs, "delete "+object.String()), r.stopped || object.IsOfStack()
	case !apierrors.IsConflict(err):
		r.fail(failure("deleting the "+object.String(), r.in.Ref, err))
		return
	}
	r.anything, r.objects = true, true
}

// ensureService gives a Pod that the pass has made its name in cluster DNS.
func (p *pass) ensureService(ctx context.Context, in *plan.Input) {
	if !slices.ContainsFunc(p.answersFor(in.Ref), func(a plan.Answer) bool { return a.Verb == "" && a.Accepted }) {
		return
	}
	if err := p.Cluster.EnsureService(ctx, preview.AppOf(in.Ref)); err != nil {
		p.Log.Warn("the preview has no name in cluster DNS until a resync fixes that", "app", in.Ref.App, "pr", in.Ref.Number, "error", cluster.Explain(err))
	}
}
