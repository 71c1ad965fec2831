package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/cluster/resources"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/pkg/kube"
)

// tended is what became of a preview's further objects.
type tended struct {
	// changes names each object that was applied or deleted.
	changes []string
	// after is what the record should now say.
	after preview.Resources
	errs  []error
}

// tendResources brings the further objects in line with a written record.
func (r *Reconciler) tendResources(ctx context.Context, s *subject, record *preview.Record) tended {
	kinds := resources.Kinds(s.app, record)
	if record == nil {
		return tended{}
	}
	if len(kinds) == 0 || resources.Frozen(s.app, record) {
		return tended{after: record.Resources}
	}
	var t tended
	if record.Wanted != nil {
		t.after.Kinds = s.app.Kinds()
	}
	wanted, err := resources.Wanted(s.app, record)
	if err != nil {
		return tended{after: preview.Resources{Kinds: record.Resources.Kinds, Fault: err.Error()}}
	}
	for _, warning := range record.Resources.Warnings {
		if slices.ContainsFunc(wanted, func(object resources.Object) bool { return isAbout(object, warning) }) {
			t.after.Warnings = append(t.after.Warnings, warning)
		}
	}
	var live []resources.Object
	for _, kind := range kinds {
		objects, err := r.Resources.List(ctx, s.ref, kind)
		// With the right to a former kind gone, its objects go when the record does.
		if configured := s.app != nil && slices.Contains(s.app.Kinds(), kind); err != nil && (configured || !apierrors.IsForbidden(err)) {
			t.errs = append(t.errs, s.failed("listing the "+kind.Kind+" resources", err))
		}
		live = append(live, objects...)
	}
	if apply, remove := resources.Diff(wanted, resources.Former(s.app, record), live); len(apply)+len(remove) > 0 {
		r.changeResources(ctx, s, record, &t, apply, remove)
	}
	if len(t.errs) > 0 || len(t.after.Kinds) == len(record.Resources.Kinds) {
		t.after.Kinds = record.Resources.Kinds
	}
	return t
}

// changeResources looks at the record before and after. These objects have no generation to
// go by, so that is how a slow pass learns that it would undo a newer one's work, or has.
func (r *Reconciler) changeResources(ctx context.Context, s *subject, record *preview.Record, t *tended, apply, remove []resources.Object) {
	if err := r.stillWants(ctx, s, record); err != nil {
		t.after, t.errs = record.Resources, append(t.errs, err)
		return
	}
	for _, object := range apply {
		var warnings cluster.Warnings
		changed, err := r.Resources.Apply(warnings.Collect(ctx), object)
		t.after.Warnings = slices.DeleteFunc(t.after.Warnings, func(warning string) bool { return isAbout(object, warning) })
		for _, warning := range warnings[:min(len(warnings), mostWarnings)] {
			t.after.Warnings = append(t.after.Warnings, resources.Name(object)+": "+warning)
		}
		_, unknown := errors.AsType[*cluster.KindError](err)
		_, answered := errors.AsType[*apierrors.StatusError](err)
		own := unknown || errors.Is(err, kube.ErrNameTaken) || cluster.Refused(err) || cluster.Mistyped(err)
		if t.after.Fault == "" && (own || answered) {
			t.after.Fault = fmt.Sprintf("the cluster refused one of its resources: %s: %.2000s", resources.Name(object), err)
			if t.after.Refused = fmt.Sprint(resources.Digest(object), own, apierrors.ReasonForError(err)); t.after.Refused == record.Resources.Refused {
				t.after.Fault = record.Resources.Fault
			}
		}
		if changed {
			t.changes = append(t.changes, "apply "+resources.Name(object))
		} else if err != nil && !own {
			t.errs = append(t.errs, s.failed("applying the "+resources.Name(object), err))
		}
	}
	for _, object := range remove {
		if err := r.Resources.Delete(ctx, object); err != nil {
			t.errs = append(t.errs, s.failed("deleting the "+resources.Name(object), err))
		} else {
			t.changes = append(t.changes, "delete "+resources.Name(object))
		}
	}
	if err := r.stillWants(ctx, s, record); err != nil {
		t.errs = append(t.errs, err)
	}
}

func (r *Reconciler) stillWants(ctx context.Context, s *subject, record *preview.Record) error {
	now := subject{ref: s.ref}
	if err := r.readRecord(ctx, &now); err != nil {
		return err
	}
	if now.record.Blank() || now.record.Object.UID != record.Object.UID || now.record.Generation != record.Generation || (now.record.Wanted == nil) != (record.Wanted == nil) {
		return errRaced
	}
	return nil
}

func (t tended) differsFrom(record *preview.Record) bool {
	return record != nil && (t.after.Fault != record.Resources.Fault || t.after.Refused != record.Resources.Refused || !slices.Equal(t.after.Kinds, record.Resources.Kinds) ||
		!slices.Equal(slices.Sorted(slices.Values(t.after.Warnings)), slices.Sorted(slices.Values(record.Resources.Warnings))))
}

func isAbout(object resources.Object, warning string) bool {
	return strings.HasPrefix(warning, resources.Name(object)+": ")
}

func (t tended) why() string { return strings.Join(t.changes, ", ") }

// listResources lists each app's further objects at once, so that a quiet resync makes no call per preview.
func (run *resync) listResources(ctx context.Context) {
	listed := map[kube.Ref][]preview.Kind{}
	for ref, objects := range run.objects {
		ref.Number = 0
		for _, kind := range resources.Kinds(run.snapshot.Config.AppFor(objects), objects.Record) {
			if slices.Contains(listed[ref], kind) {
				continue
			}
			listed[ref] = append(listed[ref], kind)
			all, _ := run.Resources.List(ctx, ref, kind) // each preview then differs, and its pass reports this
			for _, object := range all {
				owner, _ := kube.RefOf(object)
				run.resources[owner] = append(run.resources[owner], object)
			}
		}
	}
}

func (run *resync) resourcesDiffer(s *subject) bool {
	kinds := resources.Kinds(s.app, s.record)
	if len(kinds) == 0 || resources.Frozen(s.app, s.record) {
		return false
	}
	wanted, _ := resources.Wanted(s.app, s.record) // the record has the fault
	apply, remove := resources.Diff(wanted, resources.Former(s.app, s.record), run.resources[s.ref])
	formerKinds := len(s.record.Resources.Kinds) > 0 && (s.record.Wanted == nil || len(kinds) > len(s.app.Kinds()))
	return len(apply)+len(remove) > 0 || formerKinds || s.record.Resources.Fault != ""
}
