package reconcile

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/cluster/resources"
	"github.com/prpod/prpod/internal/plan"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/pkg/kube"
)

// Remove deletes a preview at a person's request. The record goes first, so that no pass
// takes the missing Pods for a loss. One that its PR shows is ended instead, and stays until
// the PR says so.
func Remove(ctx context.Context, c Cluster, further resources.Client, objects *preview.Objects) (err error) {
	for range maxTries {
		if err = removeOnce(ctx, c, objects.Ref); !apierrors.IsConflict(err) {
			break
		}
	}
	for _, kind := range resources.Kinds(nil, objects.Record) {
		var list []resources.Object
		if err == nil {
			list, err = further.List(ctx, objects.Ref, kind)
		}
		for i := 0; err == nil && i < len(list); i++ {
			err = further.Delete(ctx, list[i])
		}
	}
	return cluster.Explain(err)
}

func removeOnce(ctx context.Context, c Cluster, ref kube.Ref) error {
	object, err := c.Record(ctx, ref)
	if object != nil {
		err = removeRecord(ctx, c, ref, object)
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

func removeRecord(ctx context.Context, c Cluster, ref kube.Ref, object *corev1.ConfigMap) error {
	record, _ := preview.DecodeRecord(object)
	if record.Blank() || record.Shown == (preview.Shown{}) || record.Wanted == nil {
		return c.DeleteRecord(ctx, object)
	}
	plan.End(record, preview.Skipped, "it was removed with prpod remove", time.Now().UTC())
	object, err := record.Encode(ref)
	if err == nil {
		_, err = c.SaveRecord(ctx, object)
	}
	return err
}
