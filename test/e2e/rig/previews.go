package rig

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/cluster/store"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/pkg/kube"
	"github.com/prpod/prpod/test/await"
	"github.com/prpod/prpod/test/fakegithub"
)

// Pods lists an app's Pods that have not been deleted. Number zero is for all its PRs.
func (r *Rig) Pods(app string, number int) []corev1.Pod {
	r.Helper()
	selector := preview.Selector("default") + "," + kube.LabelApp + "=" + app
	if number != 0 {
		selector += fmt.Sprint(",", kube.LabelPR, "=", number)
	}
	list, err := r.Plane.Pods(r.Namespace).List(r.Context(), metav1.ListOptions{LabelSelector: selector})
	r.Must(err)
	return slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil })
}

// PodUIDs lists the UIDs of an app's Pods.
func (r *Rig) PodUIDs(app string) (uids []types.UID) {
	for _, pod := range r.Pods(app, 0) {
		uids = append(uids, pod.UID)
	}
	return uids
}

// Record reads a preview's record. It is blank if there is none.
func (r *Rig) Record(name string) *preview.Record {
	object, err := r.Plane.ConfigMaps(r.Namespace).Get(r.Context(), name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return &preview.Record{}
	}
	r.Must(err)
	record, err := preview.DecodeRecord(object)
	r.Must(err)
	return record
}

// Serves is nil when each PR in heads has exactly one Pod, ready and at that commit, and no other PR has any.
func (r *Rig) Serves(app string, heads map[int]string) error {
	missing := maps.Clone(heads)
	for _, object := range r.Pods(app, 0) {
		ref, _ := kube.RefOf(&object)
		if pod := preview.ReadPod(&object); missing[ref.Number] != pod.SHA || !pod.Ready {
			return fmt.Errorf("%s is at %.7s, ready=%t; its PR wants one Pod at %.7q", pod.Name, pod.SHA, pod.Ready, heads[ref.Number])
		}
		delete(missing, ref.Number)
	}
	if len(missing) > 0 {
		return fmt.Errorf("%s has no Pod for the PRs %v", app, slices.Sorted(maps.Keys(missing)))
	}
	return nil
}

// AwaitServed also waits for the records to say so, after which prpod has nothing left to write.
func (r *Rig) AwaitServed(app string, heads map[int]string) {
	r.Helper()
	await.NoError(r, func() error {
		if err := r.Serves(app, heads); err != nil {
			return err
		}
		for number := range heads {
			if record := r.Record(fmt.Sprint(app, "-pr-", number)); record.State != preview.Ready {
				return fmt.Errorf("the record of PR %d says %q", number, record.State)
			}
		}
		return nil
	})
}

// Converged waits until the app web matches GitHub.
func (r *Rig) Converged() {
	r.Helper()
	r.AwaitServed("web", r.Web.Heads())
}

// AwaitState waits for a record to have this state, and a reason that contains this text.
func (r *Rig) AwaitState(name string, state preview.State, reason string) {
	r.Helper()
	await.NoError(r, func() error {
		if record := r.Record(name); record.State != state || !strings.Contains(record.Reason.String(), reason) {
			return fmt.Errorf("%s is %q because %q, want %q because %q", name, record.State, record.Reason.String(), state, reason)
		}
		return nil
	})
}

// PushWith pushes a commit whose Pods get this status.
func (r *Rig) PushWith(number int, status func(*corev1.Pod) *corev1.PodStatus) fakegithub.Change {
	change := r.Web.Push(number)
	r.PodStatus.Store(change.SHA, status)
	return change
}

// Pending leaves a Pod as it was created.
func Pending(*corev1.Pod) *corev1.PodStatus { return nil }

// HoldTerminating keeps a Pod terminating once it is deleted, as a lost node does.
func (r *Rig) HoldTerminating(pod corev1.Pod) (release func()) {
	patch := func(finalizers string) {
		_, err := r.Plane.Pods(r.Namespace).Patch(r.Context(), pod.Name, types.MergePatchType, []byte(`{"metadata":{"finalizers":`+finalizers+`}}`), metav1.PatchOptions{})
		r.Must(err)
	}
	patch(`["example.com/hold"]`)
	return func() { patch("null") }
}

// DeleteNow is the options of a plain delete.
var DeleteNow = metav1.DeleteOptions{}

// PodsEver notes the commit of every Pod that is created from now on.
func (r *Rig) PodsEver() (commits func() []string) {
	var seen sync.Map
	r.Must(r.Plane.Follow(r.Context(), "pods", r.Namespace, cache.ResourceEventHandlerFuncs{
		AddFunc: func(pod any) { seen.Store(pod.(*corev1.Pod).Labels[kube.LabelSHA], true) },
	}))
	return func() (all []string) {
		seen.Range(func(sha, _ any) bool { all = append(all, sha.(string)); return true })
		return all
	}
}

// Use reads what the routers have noted of a preview.
func (r *Rig) Use(app string, number int) preview.Use {
	client, err := store.New(&cluster.Target{Core: r.Plane.Core, REST: r.Plane.REST})
	r.Must(err)
	use, err := client.Use(r.Context(), preview.Ref{Instance: preview.DefaultInstance, Namespace: r.Namespace, App: app, Number: number})
	r.Must(err)
	return use
}
