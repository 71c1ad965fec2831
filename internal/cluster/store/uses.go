package store

import (
	"cmp"
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/preview"
)

// Use returns what the routers last noted of a preview, which is zero if they have noted nothing.
func (c *Client) Use(ctx context.Context, ref preview.Ref) (preview.Use, error) {
	api, err := c.core.Objects(ctx, ref.Namespace, preview.LeaseKind)
	if err != nil {
		return preview.Use{}, err
	}
	lease, err := api.Get(ctx, preview.UseName(ref), metav1.GetOptions{})
	if err != nil {
		return preview.Use{}, cluster.IgnoreGone(err)
	}
	if owner, use, _ := preview.ReadUse(lease); owner == ref {
		return use, nil
	}
	return preview.Use{}, nil
}

// Uses is [Client.Use] for all of an installation's previews in a namespace.
func (c *Client) Uses(ctx context.Context, instance, namespace string) (map[preview.Ref]preview.Use, error) {
	leases, err := c.Objects(ctx, namespace, preview.LeaseKind, preview.UseSelector(instance))
	if err != nil {
		return nil, err
	}
	uses := map[preview.Ref]preview.Use{}
	for i := range leases {
		if ref, use, ok := preview.ReadUse(&leases[i]); ok {
			uses[ref] = use
		}
	}
	return uses, nil
}

// NoteUse writes a preview's Lease, and returns its new resourceVersion. It fails with a conflict if the
// Lease has changed since it was seen, so that a slow write cannot put an earlier time over a later one.
func (c *Client) NoteUse(ctx context.Context, seen *preview.Observed, at time.Time) (version string, _ error) {
	api, err := c.core.Objects(ctx, seen.Ref.Namespace, preview.LeaseKind)
	if err != nil {
		return "", err
	}
	lease := preview.UseLease(seen.Ref, seen.Record, at)
	lease.SetResourceVersion(cmp.Or(seen.Use.Version, absentVersion))
	return patch(ctx, api, types.ApplyPatchType, lease, metav1.PatchOptions{FieldManager: preview.ManagedBy, Force: new(true)})
}
