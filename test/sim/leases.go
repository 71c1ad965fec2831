package sim

import (
	"context"
	"errors"
	"maps"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/prpod/prpod/internal/preview"
)

// Use is zero for a preview that has no Lease.
func (c *Cluster) Use(_ context.Context, ref preview.Ref) (preview.Use, error) {
	return c.uses[ref], nil
}

// Uses never lags.
func (c *Cluster) Uses(context.Context, string, string) (map[preview.Ref]preview.Use, error) {
	uses := map[preview.Ref]preview.Use{}
	maps.Copy(uses, c.uses)
	return uses, nil
}

// NoteUse is pinned.
func (c *Cluster) NoteUse(_ context.Context, seen *preview.Observed, at time.Time) (string, error) {
	ref := seen.Ref
	if seen.Use.Version != c.uses[ref].Version {
		return "", apierrors.NewConflict(corev1.Resource("objects"), ref.Name(), errors.New("the object has changed"))
	}
	c.version++
	uses := map[preview.Ref]preview.Use{}
	maps.Copy(uses, c.uses)
	uses[ref] = preview.Use{At: at, Version: strconv.Itoa(c.version)}
	c.uses = uses
	return uses[ref].Version, nil
}
