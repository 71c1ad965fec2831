package watch

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/preview"
)

// kindWatch is the informer for the previews' objects of one kind. Its fields are guarded by the index's lock.
type kindWatch struct {
	kind preview.Kind
	stop context.CancelFunc
	// refused is true while the server allows no watch. A list alone would soon be out of date.
	synced, refused bool
}

// WatchObjects has the index also keep the previews' objects of each app's kinds. It must be
// called before the index is run.
func (x *Index) WatchObjects(kindsOf func(*config.App) []preview.Kind) { x.kindsOf = kindsOf }

// GetWithKinds is [Index.Get] with only the objects of the kinds that kindsFor asks for. Those that are
// not being watched are listed as unknown.
func (x *Index) GetWithKinds(ref preview.Ref, kindsFor func(*preview.Observed) []preview.Kind) (preview.Observed, bool) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	w, all := x.watches[scopeOf(ref)], x.observed(ref)
	if w == nil || !w.synced() {
		return *all, false
	}
	observed := *all
	observed.Objects, observed.Use.Unknown = nil, !w.leases.isCurrent()
	addObjects(&observed, all, kindsFor(all), w.kinds, func(object preview.Object) bool { return !object.IsOfStack() })
	x.addStack(&observed, all)
	return observed, true
}

func (w *kindWatch) isCurrent() bool { return w != nil && w.synced && !w.refused }

// addObjects adds those of all a preview's objects that are of some kinds, and that belongs picks.
func addObjects(observed, all *preview.Observed, kinds []preview.Kind, watches map[schema.GroupKind]*kindWatch, belongs func(preview.Object) bool) {
	for _, kind := range kinds {
		if !watches[kind.GroupKind()].isCurrent() {
			observed.Unknown = append(observed.Unknown, preview.UnknownKind{Kind: kind})
			continue
		}
		for _, object := range all.Objects {
			if object.GroupKind == kind.GroupKind() && belongs(object) {
				observed.Objects = append(observed.Objects, object)
			}
		}
	}
}

// followKinds starts and stops a namespace's informers to match the configuration. The caller holds the lock.
func (x *Index) followKinds(ctx context.Context, s scope, cfg *config.Config) {
	var wanted []preview.Kind
	for _, app := range cfg.Apps {
		if x.kindsOf != nil && app.Namespace == s.namespace {
			wanted = preview.AddKinds(wanted, x.kindsOf(app)...)
		}
	}
	running := x.watches[s].kinds
	for key, w := range running {
		if !slices.Contains(wanted, w.kind) {
			w.stop()
			delete(running, key)
			x.changeAll(s, func(o *preview.Observed) {
				o.Objects = slices.DeleteFunc(slices.Clone(o.Objects), func(object preview.Object) bool { return object.GroupKind == key })
			})
		}
	}
	for _, kind := range wanted {
		if running[kind.GroupKind()] == nil {
			running[kind.GroupKind()] = x.startKindWatch(ctx, s, kind)
		}
	}
}

func (x *Index) startKindWatch(ctx context.Context, s scope, kind preview.Kind) *kindWatch {
	// An installation with older roles is refused for good, so this retries slowly.
	return x.startSelectedWatch(ctx, s, kind, s.objectSelector(), nil)
}

func (x *Index) startSelectedWatch(ctx context.Context, s scope, kind preview.Kind, selector string, retry *wait.Backoff) *kindWatch {
	ctx, stop := context.WithCancel(ctx)
	w := &kindWatch{kind: kind, stop: stop}
	source := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			api, err := x.core.WatchedObjects(ctx, s.namespace, kind)
			if err != nil {
				return nil, err
			}
			options.LabelSelector = selector
			return api.List(ctx, options)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (apiwatch.Interface, error) {
			api, err := x.core.WatchedObjects(ctx, s.namespace, kind)
			if err != nil {
				return nil, err
			}
			options.LabelSelector = selector
			changes, err := api.Watch(ctx, options)
			x.noteWatch(s, w, err)
			return changes, err
		},
	}
	x.inform(ctx, s, source, &unstructured.Unstructured{}, retry, func() {
		w.synced = true
		x.changeAll(s, func(*preview.Observed) {})
	})
	return w
}

// noteWatch takes in the server's answer to a request for a watch.
func (x *Index) noteWatch(s scope, w *kindWatch, err error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	refused := cluster.LacksRight(err)
	if refused == w.refused || err != nil && !refused {
		return
	}
	if refused {
		x.log.Warn("cannot watch a kind, so only timers and resyncs notice its changes", "kind", w.kind.Kind, "namespace", s.namespace, "error", cluster.Explain(err))
	}
	w.refused = refused
	x.changeAll(s, func(*preview.Observed) {})
}

// changeAll edits each preview of a scope, and tells the listeners. The caller holds the lock.
func (x *Index) changeAll(s scope, edit func(*preview.Observed)) {
	for ref := range x.previews {
		if scopeOf(ref) == s || s.isStacks() {
			x.change(ref, edit)
		}
	}
}
