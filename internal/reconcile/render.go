package reconcile

import (
	"context"
	"errors"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/plan"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/render"
)

// source reads what the app's bundles are made from. If the Deployment to copy cannot be read, the
// pass goes on without it, and the preview says why it cannot start.
func (p *pass) source(ctx context.Context, in *plan.Input) render.Source {
	source := render.Source{App: in.App}
	if in.App != nil && in.App.Replicate != nil && (in.Pull == nil || !in.Pull.Closed) {
		original, err := p.Cluster.Original(ctx, in.App.Replicate)
		p.fail(err)
		source.Original = original
	}
	return source
}

// render makes the bundles that the plan needs.
func (p *pass) render(ctx context.Context, source render.Source, in *plan.Input) ([]*preview.Bundle, error) {
	in.Now = p.now()
	var errs []error
	bundles := source.Bundles(plan.Commits(*in), func(claim string) bool {
		shared, err := p.isShared(ctx, in.Ref.Namespace, claim)
		errs = append(errs, err)
		return shared
	})
	if err := errors.Join(errs...); err != nil {
		return nil, failure("reading the volume claims", in.Ref, err)
	}
	return bundles, nil
}

// isShared reports whether several Pods may write to a claim that prpod has not made. Without the
// right to read the claim it reports false, since the other guess could destroy data.
func (r *Reconciler) isShared(ctx context.Context, namespace, name string) (bool, error) {
	claim, err := r.Cluster.Claim(ctx, namespace, name)
	if err != nil && !cluster.LacksRight(err) {
		return false, err
	}
	return render.IsShared(claim), nil
}
