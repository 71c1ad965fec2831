package watch

import (
	"context"
	"slices"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/pkg/kube"
)

type scope struct{ instance, namespace string }

func scopeOf(ref kube.Ref) scope { return scope{instance: ref.Instance, namespace: ref.Namespace} }

type namespaceWatch struct {
	stop    context.CancelFunc
	records *store[*corev1.ConfigMap]
	pods    *store[*corev1.Pod]
}

func (w *namespaceWatch) synced() bool { return w.records.synced && w.pods.synced }

func (x *Index) startWatch(ctx context.Context, s scope) *namespaceWatch {
	ctx, stop := context.WithCancel(logr.NewContext(ctx, logr.FromSlogHandler(x.log.Handler())))
	w := &namespaceWatch{
		stop:    stop,
		records: &store[*corev1.ConfigMap]{index: x, stopped: ctx.Err, refs: map[string]kube.Ref{}, put: putRecord, remove: removeRecord},
		pods:    &store[*corev1.Pod]{index: x, stopped: ctx.Err, refs: map[string]kube.Ref{}, put: putPod, remove: removePod},
	}
	listWatch := func(resource string) *cache.ListWatch {
		return cache.NewFilteredListWatchFromClient(x.core.Watches(), resource, s.namespace, func(options *metav1.ListOptions) {
			options.LabelSelector = preview.Selector(s.instance)
		})
	}
	go cache.NewReflector(listWatch("configmaps"), &corev1.ConfigMap{}, w.records, 0).RunWithContext(ctx)
	go cache.NewReflector(listWatch("pods"), &corev1.Pod{}, w.pods, 0).RunWithContext(ctx)
	return w
}

func putRecord(objects *preview.Objects, object *corev1.ConfigMap) {
	if object.Name == objects.Ref.Name() {
		objects.Record, objects.Unreadable = preview.DecodeRecord(object)
		object.Data, object.ManagedFields = nil, nil
	}
}

func removeRecord(objects *preview.Objects, name string) {
	if name == objects.Ref.Name() {
		objects.Record, objects.Unreadable = nil, nil
	}
}

func putPod(objects *preview.Objects, object *corev1.Pod) {
	removePod(objects, object.Name)
	objects.Pods = append(objects.Pods, preview.ReadPod(object))
}

func removePod(objects *preview.Objects, name string) {
	objects.Pods = slices.DeleteFunc(objects.Pods, func(pod preview.Pod) bool { return pod.Name == name })
}

// store takes a reflector's objects into the index. An informer would keep each whole.
// Its fields are guarded by the index's lock.
type store[T metav1.Object] struct {
	index   *Index
	stopped func() error
	put     func(*preview.Objects, T)
	remove  func(*preview.Objects, string)

	refs   map[string]kube.Ref
	synced bool
}

func (s *store[T]) Add(object any) error    { return s.locked(func() { s.add(object.(T)) }) }
func (s *store[T]) Update(object any) error { return s.Add(object) }
func (s *store[T]) Delete(object any) error { return s.locked(func() { s.drop(object.(T).GetName()) }) }
func (s *store[T]) Resync() error           { return nil }

func (s *store[T]) Replace(objects []any, _ string) error {
	return s.locked(func() {
		listed := map[string]bool{}
		for _, object := range objects {
			listed[object.(T).GetName()] = true
			s.add(object.(T))
		}
		for name := range s.refs {
			if !listed[name] {
				s.drop(name)
			}
		}
		s.synced = true
	})
}

func (s *store[T]) locked(do func()) error {
	s.index.mu.Lock()
	defer s.index.mu.Unlock()
	if s.stopped() == nil {
		do()
	}
	return nil
}

func (s *store[T]) add(object T) {
	ref, ok := kube.RefOf(object)
	if s.refs[object.GetName()] != ref {
		s.drop(object.GetName()) // it has been relabelled
	}
	if ok {
		s.refs[object.GetName()] = ref
		s.index.change(ref, func(objects *preview.Objects) { s.put(objects, object) })
	}
}

func (s *store[T]) drop(name string) {
	if ref, ok := s.refs[name]; ok {
		delete(s.refs, name)
		s.index.change(ref, func(objects *preview.Objects) { s.remove(objects, name) })
	}
}
