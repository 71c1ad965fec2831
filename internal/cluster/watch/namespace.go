package watch

import (
	"context"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"

	"github.com/prpod/prpod/internal/preview"
)

type scope struct{ instance, namespace string }

func scopeOf(ref preview.Ref) scope { return scope{instance: ref.Instance, namespace: ref.Namespace} }

// namespaceWatch is the informers of one namespace. Its fields are guarded by the index's lock.
type namespaceWatch struct {
	stopInformers             context.CancelFunc
	recordsSynced, podsSynced bool
	kinds                     map[schema.GroupKind]*kindWatch
}

func (w *namespaceWatch) synced() bool { return w.recordsSynced && w.podsSynced }

func (w *namespaceWatch) stop() {
	w.stopInformers()
	for _, kind := range w.kinds {
		kind.stop()
	}
}

func (x *Index) startWatch(ctx context.Context, s scope) *namespaceWatch {
	ctx, stop := context.WithCancel(logr.NewContext(ctx, logr.FromSlogHandler(x.log.Handler())))
	w := &namespaceWatch{stopInformers: stop, kinds: map[schema.GroupKind]*kindWatch{}}
	listWatch := func(resource string) *cache.ListWatch {
		return cache.NewFilteredListWatchFromClient(x.core.Watches(), resource, s.namespace, func(options *metav1.ListOptions) {
			options.LabelSelector = preview.Selector(s.instance)
		})
	}
	x.inform(ctx, listWatch("configmaps"), &corev1.ConfigMap{}, func() { w.recordsSynced = true })
	x.inform(ctx, listWatch("pods"), &corev1.Pod{}, func() { w.podsSynced = true })
	return w
}
