package reconcile

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/hint"
	"github.com/prpod/prpod/internal/plan"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/replica"
	"github.com/prpod/prpod/internal/repo"
	"github.com/prpod/prpod/internal/source"
	"github.com/prpod/prpod/pkg/kube"
)

const maxTries = 6

// errRaced means that something changed between a read and the write that rested on it.
var errRaced = errors.New("other passes keep changing the preview")

// Request asks for a pass over one PR.
type Request struct {
	hint.Hint
	EventID string
	// OnlyClose does nothing unless GitHub confirms that the PR is closed.
	OnlyClose bool

	// found adds previews that a resync came across and the configuration does not lead to.
	found []kube.Ref
}

// subject is one preview in a pass.
type subject struct {
	ref    kube.Ref
	app    *config.App
	record *preview.Record
	pods   []preview.Pod
	// touched and original are as in [plan.Input].
	touched  *bool
	original *replica.Copy
	// blocked says why the preview's name cannot be used.
	blocked error
	// inBulk leaves the app's Service to the resync, which sees to it once for all previews.
	inBulk bool
}

// Pass brings all the previews of one PR in line with GitHub. A preview that fails for a
// reason of its own is an outcome, not an error.
func (r *Reconciler) Pass(ctx context.Context, request Request) ([]Outcome, error) {
	var outcomes []Outcome
	var err error
	for range maxTries {
		var latest []Outcome
		latest, err = r.try(ctx, request)
		outcomes = mergeOutcomes(outcomes, latest)
		if !errors.Is(err, errRaced) {
			break
		}
	}
	return outcomes, err
}

// try reads the records first. Whatever is read after them is at least as new as what they
// were made from, and a write fails if they have changed since.
func (r *Reconciler) try(ctx context.Context, request Request) ([]Outcome, error) {
	subjects, err := r.readRecords(ctx, &request)
	if len(subjects) == 0 {
		return nil, err
	}
	pull, readErr := r.readPull(ctx, request.Hint, subjects)
	errs := []error{err, readErr}
	if request.OnlyClose && (pull == nil || !pull.Closed) {
		return nil, errors.Join(errs...)
	}
	var in plan.Input
	var commentsErr error
	if pull != nil {
		in.Pull = &pull.Pull
		in.Comments, commentsErr = r.readComments(ctx, request.Hint, pull, subjects)
		errs = append(errs, commentsErr, r.readFiles(ctx, pull, subjects))
	}

	// Side by side, so that one app's slow registry holds up no other.
	outcomes, failures := make([][]Outcome, len(subjects)), make([]error, len(subjects))
	r.each(len(subjects), len(subjects), func(i int) {
		in := in
		if commentsErr != nil && pull.Fork && subjects[i].record.Blank() {
			in.Pull = nil // with no record, only the comments tell what was approved
		}
		outcomes[i], failures[i] = r.settle(ctx, request, subjects[i], in)
	})
	return slices.Concat(outcomes...), errors.Join(append(errs, failures...)...)
}

// settle plans and applies for one preview, whose input so far is what GitHub said. Getting
// a place in the queue takes more than one step.
func (r *Reconciler) settle(ctx context.Context, request Request, s *subject, in plan.Input) (outcomes []Outcome, _ error) {
	if s.blocked != nil {
		return []Outcome{blockedOutcome(s, in.Pull)}, nil //nolint:nilerr // the fault is the preview's own
	}
	var errs []error
	if s.app != nil && s.app.Replicate != nil && (in.Pull == nil || !in.Pull.Closed) {
		var err error
		s.original, err = r.Replicas.Copy(ctx, s.app.Replicate)
		errs = append(errs, err)
	}
	for range maxTries {
		p, err := r.plan(ctx, s, in)
		if errs = append(errs, err); p == nil {
			break
		}
		outcome, err := r.apply(ctx, request, s, p)
		if outcomes, errs = mergeOutcomes(outcomes, []Outcome{outcome}), append(errs, err); err != nil || !p.Again {
			break
		}
		s.record, in.Comments = p.Record, nil
	}
	return outcomes, errors.Join(errs...)
}

// plan reads the rest of the input. It can return both a plan and an error.
func (r *Reconciler) plan(ctx context.Context, s *subject, from plan.Input) (_ *plan.Plan, err error) {
	if err := r.readPods(ctx, s); err != nil {
		return nil, err
	}
	in := r.input(s, from.Pull)
	if in.Comments = from.Comments; s.app != nil && !s.record.Blank() && s.record.State == preview.Queued && (in.Pull == nil || !in.Pull.Closed) {
		if in.Line, err = r.readLine(ctx, s); err != nil {
			return nil, err
		}
	}
	p := plan.Make(in)
	if p.Check != nil {
		in.Obstacle, err = r.answer(ctx, s, p.Check)
		p = plan.Make(in)
	}
	return &p, err
}

func (r *Reconciler) input(s *subject, pull *preview.Pull) plan.Input {
	return plan.Input{App: s.app, Pull: pull, Record: s.record, Pods: s.pods, Touched: s.touched, Original: s.original, Now: r.now()}
}

// readRecords needs a configuration to find the records, but must act on one that was read
// after them. So it goes by the last one seen, and then checks that this still holds.
func (r *Reconciler) readRecords(ctx context.Context, request *Request) ([]*subject, error) {
	snapshot := r.lastSeen.Load()
	if snapshot == nil {
		var err error
		if snapshot, err = r.load(ctx); err != nil {
			return nil, err
		}
	}
	var renameErr error
	if len(subjectsOf(snapshot, *request)) == 0 {
		request.Repository, renameErr = r.formerName(ctx, snapshot, request.Hint)
	}

	errs := []error{renameErr}
	subjects := slices.DeleteFunc(subjectsOf(snapshot, *request), func(s *subject) bool {
		err := r.readRecord(ctx, s)
		if !outOfReach(snapshot, s.ref.Namespace, err) {
			errs = append(errs, err)
		}
		return err != nil || s.movedOn(request.Repository)
	})
	switch current, err := r.load(ctx); {
	case err != nil:
		return nil, err
	case current != snapshot:
		return nil, errRaced
	case len(subjects) == 0:
		r.Log.Debug("no preview to look at", "repository", request.Repository, "event", request.EventID)
	}
	return subjects, errors.Join(errs...)
}

// outOfReach is true for a namespace that only retired apps used and that we may no longer
// read. Deleting it takes our roles too, and that must not fail every pass from then on.
func outOfReach(snapshot *source.Snapshot, namespace string, err error) bool {
	return apierrors.IsForbidden(err) && !slices.Contains(snapshot.Config.Namespaces(), namespace)
}

// movedOn is true when the app once had this repository, and the record is now another's.
func (s *subject) movedOn(name repo.Name) bool {
	return s.app == nil && !s.record.Blank() && s.record.Pull.Repository != name
}

func (r *Reconciler) load(ctx context.Context) (*source.Snapshot, error) {
	snapshot, err := r.Source.Load(ctx)
	if err != nil {
		return nil, fmt.Errorf("no usable configuration: %w", err)
	}
	r.lastSeen.Store(snapshot)
	return snapshot, nil
}

func subjectsOf(snapshot *source.Snapshot, request Request) []*subject {
	var refs []kube.Ref
	for _, place := range snapshot.Places() {
		if place.Repository == request.Repository {
			refs = append(refs, kube.Ref{Instance: snapshot.Config.Instance, Namespace: place.Namespace, App: place.App, Number: request.Number})
		}
	}
	for _, ref := range request.found {
		if !slices.Contains(refs, ref) {
			refs = append(refs, ref)
		}
	}
	subjects := make([]*subject, len(refs))
	for i, ref := range refs {
		subjects[i] = &subject{ref: ref, app: appOf(snapshot.Config, ref, request.Repository)}
	}
	return subjects
}

func appOf(cfg *config.Config, ref kube.Ref, name repo.Name) *config.App {
	if app := cfg.AppOf(ref); app != nil && app.Repository == name {
		return app
	}
	return nil
}

func (r *Reconciler) readRecord(ctx context.Context, s *subject) error {
	object, err := r.Cluster.Record(ctx, s.ref)
	switch {
	case errors.Is(err, kube.ErrNameTaken):
		s.blocked = fmt.Errorf("%w: rename the app, or give it another namespace", err)
	case err != nil:
		return s.failed("reading the record", err)
	case object != nil:
		s.record, s.blocked = preview.DecodeRecord(object)
	}
	return nil
}

func (r *Reconciler) readPods(ctx context.Context, s *subject) error {
	objects, err := r.Cluster.Pods(ctx, s.ref, s.record.PodNames()...)
	if err != nil {
		return s.failed("listing the Pods", err)
	}
	s.pods = nil
	for i := range objects {
		s.pods = append(s.pods, preview.ReadPod(&objects[i]))
	}
	if !slices.ContainsFunc(s.pods, func(pod preview.Pod) bool { return !s.record.Owns(pod) && !pod.Terminating }) {
		return nil
	}
	// The plan takes a Pod of another record for a leftover. That is so only if ours has not
	// been deleted and rebuilt meanwhile.
	again := subject{ref: s.ref}
	if err := r.readRecord(ctx, &again); err != nil {
		return err
	}
	if (again.record == nil) != (s.record == nil) || s.record != nil && again.record.Object.UID != s.record.Object.UID {
		return errRaced
	}
	return nil
}

func (s *subject) failed(doing string, err error) error {
	return fmt.Errorf("%s of %s: %w", doing, s.ref.Name(), cluster.Explain(err))
}

func (r *Reconciler) logger(request Request, ref kube.Ref) *slog.Logger {
	return r.Log.With("app", ref.App, "pr", ref.Number, "event", request.EventID)
}
