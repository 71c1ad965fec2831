package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/config/load"
	"github.com/prpod/prpod/internal/event"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/preview/repo"
	"github.com/prpod/prpod/internal/render/replica"
	"github.com/prpod/prpod/pkg/kube"
)

// subject is one preview in a pass.
type subject struct {
	ref    kube.Ref
	app    *config.App
	record *preview.Record
	pods   []preview.Pod
	// podsRead is set if the next plan has its Pods already, and podsEarly if they were read
	// while GitHub was being asked.
	podsRead, podsEarly bool
	// touched and original are as in [plan.Input].
	touched  *bool
	original *replica.Copy
	// blocked says why the preview's name cannot be used.
	blocked error
	// inBulk leaves the app's Service to the resync, which sees to it once for all previews.
	inBulk bool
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
func outOfReach(snapshot *load.Snapshot, namespace string, err error) bool {
	return apierrors.IsForbidden(err) && !slices.Contains(snapshot.Config.Namespaces(), namespace)
}

// movedOn is true when the app once had this repository, and the record is now another's.
func (s *subject) movedOn(name repo.Name) bool {
	return s.app == nil && !s.record.Blank() && s.record.Pull.Repository != name
}

func (r *Reconciler) load(ctx context.Context) (*load.Snapshot, error) {
	snapshot, err := r.Source.Load(ctx)
	if err != nil {
		return nil, fmt.Errorf("no usable configuration: %w", err)
	}
	r.lastSeen.Store(snapshot)
	return snapshot, nil
}

func subjectsOf(snapshot *load.Snapshot, request Request) []*subject {
	var refs []kube.Ref
	for _, place := range snapshot.Locations() {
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

// readPodsEarly takes that read off the way from a push to its Pod. One that fails is made again later.
func (r *Reconciler) readPodsEarly(ctx context.Context, claim event.Expected, subjects []*subject) {
	for _, s := range subjects {
		if claim.HeadSHA != "" && !claim.Closed && s.blocked == nil && (s.record.Blank() || s.record.Pull.HeadSHA != claim.HeadSHA) {
			s.podsRead, s.podsEarly = r.readPods(ctx, s) == nil, true
		}
	}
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
