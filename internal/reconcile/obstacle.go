package reconcile

import (
	"context"
	"fmt"
	"strings"

	"github.com/prpod/prpod/internal/plan"
	"github.com/prpod/prpod/internal/preview"
)

// answer finds out what is in the way of a rollout. It can return both an obstacle and an error.
func (r *Reconciler) answer(ctx context.Context, s *subject, check *plan.Check) (*preview.Obstacle, error) {
	missing := func(kind string, names []string, err error) (*preview.Obstacle, error) {
		if err != nil {
			return &preview.Obstacle{State: preview.Failed, Reason: "what its Pod needs cannot be checked: " + err.Error()}, err
		}
		if len(names) == 0 {
			return &preview.Obstacle{}, nil
		}
		reason := fmt.Sprintf("its namespace lacks a %s: create %s in %s, since prpod copies none", kind, strings.Join(names, ", "), s.ref.Namespace)
		return &preview.Obstacle{State: preview.Waiting, Reason: reason}, nil
	}
	switch {
	case check.Pod != nil:
		names, err := r.Replicas.MissingSecrets(ctx, *check.Pod)
		return missing("Secret", names, err)
	case s.app.Replicate == nil:
	case s.original == nil:
		return &preview.Obstacle{State: preview.Failed, Reason: "the Deployment to copy cannot be read: check prpod's rights to " + s.app.Replicate.String() + " with `prpod rbac`"}, nil
	case s.original.Refusal != "":
		return &preview.Obstacle{State: preview.Failed, Reason: s.original.Refusal}, nil
	default:
		if names, err := r.Replicas.MissingConfigMaps(ctx, s.ref.Namespace, s.original); err != nil || len(names) > 0 {
			return missing("ConfigMap", names, err)
		}
	}
	return r.awaitedImage(ctx, s, check.Rollout), nil
}

func (r *Reconciler) awaitedImage(ctx context.Context, s *subject, rollout *preview.Rollout) *preview.Obstacle {
	if !s.app.WaitForImage {
		return &preview.Obstacle{}
	}
	for _, image := range s.app.Awaited(&rollout.Pull, s.original.OrNone()) {
		switch there, err := r.Registry.Has(ctx, image); {
		case err != nil:
			return &preview.Obstacle{State: preview.Waiting, Reason: fmt.Sprintf("the registry cannot be asked for its image: %s: %v", image, err)}
		case !there:
			return &preview.Obstacle{State: preview.Waiting, Reason: "its image has not been pushed yet: " + image}
		}
	}
	return &preview.Obstacle{}
}
