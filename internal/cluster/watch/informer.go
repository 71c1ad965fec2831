package watch

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
)

// inform feeds the index from one list and watch until ctx ends. It calls synced, with the index
// locked, once the first list is in.
func (x *Index) inform(ctx context.Context, source *cache.ListWatch, example runtime.Object, synced func()) {
	locked := func(do func()) {
		x.mu.Lock()
		defer x.mu.Unlock()
		if ctx.Err() == nil {
			do()
		}
	}
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: source, ObjectType: example, Transform: summarize,
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(added any) { locked(func() { x.replace(&summary{}, added.(*summary)) }) },
			UpdateFunc: func(before, after any) { locked(func() { x.replace(before.(*summary), after.(*summary)) }) },
			DeleteFunc: func(deleted any) {
				if missed, ok := deleted.(cache.DeletedFinalStateUnknown); ok {
					deleted = missed.Obj
				}
				locked(func() { x.replace(deleted.(*summary), &summary{}) })
			},
		},
	})
	go informer.RunWithContext(ctx)
	go func() {
		select {
		case <-informer.HasSyncedChecker().Done():
			locked(synced)
		case <-ctx.Done():
		}
	}()
}

// replace takes in one change of an object, which may also have been relabeled as another preview's.
func (x *Index) replace(before, after *summary) {
	if before.part != nil && before.ref != after.ref {
		x.change(before.ref, before.part.removeFrom)
	}
	if after.part != nil {
		x.change(after.ref, after.part.addTo)
	}
}
