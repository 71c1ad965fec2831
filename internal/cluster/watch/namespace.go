package watch

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/preview"
)

// scope is what some informers watch: one namespace of previews or, with no namespace, all stacks.
type scope struct{ instance, namespace string }

func (s scope) isStacks() bool { return s.namespace == "" }

// podSelector picks records too.
func (s scope) podSelector() string {
	if s.isStacks() {
		return preview.LabelStack + "=" + s.instance
	}
	return preview.Selector(s.instance)
}

func (s scope) objectSelector() string {
	if s.isStacks() {
		return preview.StackSelector(s.instance)
	}
	return preview.ObjectSelector(s.instance)
}

func scopeOf(ref preview.Ref) scope { return scope{instance: ref.Instance, namespace: ref.Namespace} }

// namespaceWatch is the informers of one namespace. Its fields are guarded by the index's lock.
type namespaceWatch struct {
	stopInformers context.CancelFunc
	records, pods coreWatch
	kinds         map[schema.GroupKind]*kindWatch
	// leases is nil unless an app in the namespace has sleepAfter.
	leases *kindWatch
}

// coreWatch is the informer for a namespace's records, or for its Pods.
type coreWatch struct {
	synced bool
	// failingSince is set from a failed call until a watch is open again.
	failingSince time.Time
	// open is the latest watch, or nil. listing is true while it still sends the list that it began with.
	open     apiwatch.Interface
	listing  bool
	openedAt time.Time
}

func (w *coreWatch) isFailing() bool { return !w.failingSince.IsZero() }

func (w *coreWatch) noteList() { w.synced, w.listing = true, false }

// renew has the informer go on with a new watch, unless the present one is still catching up.
func (w *coreWatch) renew() {
	if w.open != nil && !w.listing && time.Since(w.openedAt) > time.Second {
		go w.open.Stop()
		w.open = nil
	}
}

func (w *namespaceWatch) synced() bool { return w.records.synced && w.pods.synced }

func (w *namespaceWatch) stop() {
	w.stopInformers()
	if w.leases != nil {
		w.leases.stop()
	}
	for _, kind := range w.kinds {
		kind.stop()
	}
}

func (x *Index) startWatch(ctx context.Context, s scope) *namespaceWatch {
	ctx, stop := context.WithCancel(ctx)
	w := &namespaceWatch{stopInformers: stop, kinds: map[schema.GroupKind]*kindWatch{}}
	x.inform(ctx, s, x.coreSource(s, "configmaps", &w.records), &corev1.ConfigMap{}, promptRetry(), w.records.noteList)
	x.inform(ctx, s, x.coreSource(s, "pods", &w.pods), &corev1.Pod{}, promptRetry(), w.pods.noteList)
	return w
}

// coreSource lists and watches one resource, and notes in w how that goes. It logs an outage once.
func (x *Index) coreSource(s scope, resource string, w *coreWatch) *cache.ListWatch {
	source := cache.NewFilteredListWatchFromClient(x.core.Watches(), resource, s.namespace, func(options *metav1.ListOptions) {
		options.LabelSelector = s.podSelector()
	})
	noteFailure := func(ctx context.Context, err error) {
		x.mu.Lock()
		defer x.mu.Unlock()
		if w.isFailing() {
			return
		}
		w.failingSince = time.Now()
		if ctx.Err() == nil {
			x.log.Warn("cannot watch the previews, and keeps trying", "resource", resource, "namespace", s.namespace, "error", cluster.Explain(err))
		}
	}
	return &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			list, err := source.ListWithContext(ctx, options)
			if err != nil {
				noteFailure(ctx, err)
			}
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (apiwatch.Interface, error) {
			changes, err := source.WatchWithContext(ctx, options)
			if err != nil {
				// An older server refuses a watch that starts with a list, and the informer then lists.
				if !apierrors.IsInvalid(err) && !apierrors.IsBadRequest(err) {
					noteFailure(ctx, err)
				}
				return nil, err
			}
			x.mu.Lock()
			defer x.mu.Unlock()
			w.failingSince, w.open, w.listing, w.openedAt = time.Time{}, changes, options.SendInitialEvents != nil, time.Now()
			return changes, nil
		},
	}
}
