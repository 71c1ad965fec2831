package reconcile

import (
	"context"
	"errors"
	"log/slog"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/plan"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/pkg/kube"
)

// Remove ends a preview at a person's request, and deletes its data. The record of a running
// preview that its PR shows stays until the PR has been told.
func Remove(ctx context.Context, c Cluster, found *preview.Observed) error {
	keepRecord := !found.Record.Blank() && found.Record.Wanted != nil && found.Record.Shown != preview.Shown{}
	return end(ctx, c, found, preview.Removed, keepRecord)
}

// Uninstall ends a preview because prpod is being removed. Its record stays, so that the PR can be told.
func Uninstall(ctx context.Context, c Cluster, found *preview.Observed) error {
	return end(ctx, c, found, preview.Uninstalled, true)
}

func end(ctx context.Context, c Cluster, found *preview.Observed, why preview.Code, keepRecord bool) error {
	r := &Reconciler{Cluster: c, Log: slog.New(slog.DiscardHandler)}
	p := r.newPass(Request{found: []*preview.Observed{found}})
	p.retry(func() error { return p.remove(ctx, found.Ref, why, keepRecord) })
	_, err := p.result()
	return err
}

func (p *pass) remove(ctx context.Context, ref preview.Ref, why preview.Code, keepRecord bool) error {
	observed, err := p.readRecord(ctx, ref)
	if err != nil {
		return err
	}
	// Even a record that this prpod cannot read is removed.
	in := &plan.Input{Observed: preview.Observed{Ref: ref, Record: observed.Record}, Remove: why}
	noPull := func() *otherPRs { return nil }
	if err := p.reconcile(ctx, in, noPull); err != nil || keepRecord || len(p.problems) > 0 {
		return err
	}
	record, err := p.Cluster.Record(ctx, ref)
	if record == nil && (err == nil || errors.Is(err, kube.ErrNameTaken)) {
		return nil
	}
	if err == nil {
		err = p.deleteRecord(ctx, ref, record)
	}
	return cluster.Explain(err)
}

// deleteRecord deletes a record as it was read.
func (r *Reconciler) deleteRecord(ctx context.Context, ref preview.Ref, record *corev1.ConfigMap) error {
	switch err := r.Cluster.DeleteRecord(ctx, record); {
	case apierrors.IsConflict(err):
		return errRaced
	case err != nil:
		return failure("deleting the record", ref, err)
	}
	return nil
}
