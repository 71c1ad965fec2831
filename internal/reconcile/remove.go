package reconcile

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/pkg/kube"
)

// Remove deletes a preview at a person's request. The record goes first, so that no pass
// takes the missing Pods for a loss.
func Remove(ctx context.Context, c Cluster, ref kube.Ref) (err error) {
	for range maxTries {
		if err = removeOnce(ctx, c, ref); !apierrors.IsConflict(err) {
			break
		}
	}
	return cluster.Explain(err)
}

func removeOnce(ctx context.Context, c Cluster, ref kube.Ref) error {
	record, err := c.Record(ctx, ref)
	if record != nil {
		err = c.DeleteRecord(ctx, record)
	}
	if err != nil && !errors.Is(err, kube.ErrNameTaken) {
		return err
	}
	pods, err := c.Pods(ctx, ref)
	for i := 0; err == nil && i < len(pods); i++ {
		err = c.DeletePod(ctx, &pods[i])
	}
	return err
}
