package watch

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/prpod/prpod/internal/preview"
)

const (
	// Any visitor of a broken preview brings about a reread, so all of them share one allowance.
	rereadsPerSecond, rereadBurst = 10, 20
	rereadTimeout                 = 5 * time.Second
)

// Reread reads a preview's record and Pods from the API server, with a read that starts after the
// call. Callers that wait for the same preview share that read.
func (x *Index) Reread(ctx context.Context, ref preview.Ref) (*preview.Observed, error) {
	key := fmt.Sprint(ref)
	results := x.rereads.DoChan(key, func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), rereadTimeout)
		defer cancel()
		if err := x.rereadLimit.Wait(ctx); err != nil {
			return nil, err
		}
		x.rereads.Forget(key) // a later caller may know of a change that this read will miss
		return x.read(ctx, ref)
	})
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case result := <-results:
		observed, _ := result.Val.(*preview.Observed)
		return observed, result.Err
	}
}

func selectorOf(ref preview.Ref) string {
	return fmt.Sprintf("%s,%s=%s,%s=%d", preview.Selector(ref.Instance), preview.LabelApp, ref.App, preview.LabelPR, ref.Number)
}

// RereadRecord returns a preview with nothing but its record, as the API server has it now. It lists,
// since the router may not get.
func (x *Index) RereadRecord(ctx context.Context, ref preview.Ref) (*preview.Observed, error) {
	records, err := x.core.ConfigMaps(ref.Namespace).List(ctx, metav1.ListOptions{LabelSelector: selectorOf(ref), FieldSelector: "metadata.name=" + ref.Name()})
	if err != nil {
		return nil, err
	}
	observed := &preview.Observed{Ref: ref}
	if len(records.Items) > 0 {
		observed.Record, observed.Unreadable = preview.DecodeRecord(&records.Items[0])
	}
	return observed, nil
}

// read takes the Pods last, so that they include the record's.
func (x *Index) read(ctx context.Context, ref preview.Ref) (*preview.Observed, error) {
	observed, err := x.RereadRecord(ctx, ref)
	if err != nil {
		return nil, err
	}
	pods, err := x.core.Pods(ref.Namespace).List(ctx, metav1.ListOptions{LabelSelector: selectorOf(ref)})
	if err != nil {
		return nil, err
	}
	for i := range pods.Items {
		observed.Pods = append(observed.Pods, preview.ReadPod(&pods.Items[i]))
	}
	if err := x.readExposed(ctx, observed); err != nil {
		return nil, err
	}
	x.renewIfBehind(observed)
	return observed, nil
}

// renewIfBehind replaces a namespace's watches if a read shows that they have missed a change. A
// watch can hang without an error, as behind a proxy that has lost its server.
func (x *Index) renewIfBehind(actual *preview.Observed) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if w := x.watches[scopeOf(actual.Ref)]; w != nil && servingUID(actual) != servingUID(x.observed(actual.Ref)) {
		w.records.renew()
		w.pods.renew()
		if x.stackWatch != nil {
			x.stackWatch.pods.renew()
		}
	}
}

func servingUID(observed *preview.Observed) types.UID {
	if pod := observed.Serving(""); pod != nil {
		return pod.UID
	}
	return ""
}
