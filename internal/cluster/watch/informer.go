package watch

import (
	"context"
	"math"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"
)

// promptRetry is how the watches that the router needs come back after an outage. The default
// waits for up to a minute, and a pass may delete a Pod as soon as the API server is back.
func promptRetry() *wait.Backoff {
	return &wait.Backoff{Duration: 250 * time.Millisecond, Factor: 2, Cap: time.Second, Jitter: 0.5, Steps: math.MaxInt}
}

// inform feeds the index from one list and watch until ctx ends. It calls listed, with the index
// locked, after each list. A nil retry is client-go's default.
func (x *Index) inform(ctx context.Context, s scope, source *cache.ListWatch, example runtime.Object, retry *wait.Backoff, listed func()) {
	quiet := logr.Discard() // the reflector would log each retry
	store := &store{ctx: ctx, index: x, scope: s, listed: listed, known: map[string]*summary{}}
	reflector := cache.NewReflectorWithOptions(source, example, store, cache.ReflectorOptions{Logger: &quiet, Backoff: retry})
	go reflector.RunWithContext(logr.NewContext(ctx, quiet))
}

// store writes what one reflector sees into the index. Unlike an informer's handlers, it gets a new
// list in one piece. An informer reports the list's deletions first, and so would for a moment leave a
// preview without its old Pod and without its new one.
type store struct {
	ctx    context.Context
	index  *Index
	scope  scope
	listed func()
	// known has the objects by their ids. It is guarded by the index's lock.
	known map[string]*summary
}

var _ cache.TransformingStore = (*store)(nil)

// Transformer keeps a list small while the reflector collects it.
func (s *store) Transformer() cache.TransformFunc {
	return func(object any) (any, error) { return s.scope.summarize(object), nil }
}

func (s *store) Add(object any) error { return s.Update(object) }

func (s *store) Update(object any) error {
	updated := s.scope.summarize(object)
	s.locked(func() { s.put(updated) })
	return nil
}

func (s *store) Delete(object any) error {
	deleted := s.scope.summarize(object)
	s.locked(func() { s.remove(deleted.id()) })
	return nil
}

func (s *store) Replace(objects []any, _ string) error {
	list := make(map[string]*summary, len(objects))
	for _, object := range objects {
		listed := s.scope.summarize(object)
		list[listed.id()] = listed
	}
	s.locked(func() {
		for id := range s.known {
			if list[id] == nil {
				s.remove(id)
			}
		}
		for _, listed := range list {
			s.put(listed)
		}
		s.listed()
	})
	return nil
}

func (s *store) Resync() error { return nil }

func (s *store) locked(do func()) {
	s.index.mu.Lock()
	defer s.index.mu.Unlock()
	if s.ctx.Err() == nil {
		do()
	}
}

// put takes in a new or changed object, which may also have been relabeled as another preview's.
func (s *store) put(object *summary) {
	if before := s.known[object.id()]; before != nil && before.ref != object.ref {
		s.remove(object.id())
	}
	s.known[object.id()] = object
	if object.part != nil {
		s.index.change(object.ref, object.part.addTo)
	}
}

func (s *store) remove(id string) {
	if before := s.known[id]; before != nil && before.part != nil {
		s.index.change(before.ref, before.part.removeFrom)
	}
	delete(s.known, id)
}
