// Package watch keeps the configuration and all previews in memory, for the parts that run
// all the time. What it last saw stays available while the API server is away.
package watch

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/config/load"
	"github.com/prpod/prpod/internal/preview"
)

const configPoll = time.Second

// Index is safe for concurrent use. The objects that it returns are never changed afterwards.
type Index struct {
	core   *cluster.Core
	source *load.Source
	log    *slog.Logger
	// kindsOf is nil for an index of records and Pods alone.
	kindsOf func(*config.App) []preview.Kind
	// routes is true if the index also keeps the Pods that stacks' links lead to.
	routes bool
	// uses is true if it also keeps the previews' last uses.
	uses bool

	snapshot atomic.Pointer[load.Snapshot]

	rereads     singleflight.Group
	rereadLimit flowcontrol.RateLimiter

	mu       sync.RWMutex
	previews map[preview.Ref]*preview.Observed
	byBranch map[string]map[preview.Ref]bool
	watches  map[scope]*namespaceWatch
	// stackWatch is nil while there are no stacks.
	stackWatch *stackWatch
	loadError  error
	listeners  map[*Listener]bool
}

// Listener is told of changes. Its functions must not block, or call the index. Either may be nil.
type Listener struct {
	Preview func(before, after *preview.Observed)
	// Config's before is nil the first time.
	Config func(before, after *load.Snapshot)
}

// New makes an index that is empty until it is run.
func New(core *cluster.Core, src *load.Source, log *slog.Logger) *Index {
	return &Index{
		core: core, source: src, log: log, loadError: errors.New("the configuration has not been read yet"),
		previews: map[preview.Ref]*preview.Observed{}, watches: map[scope]*namespaceWatch{}, listeners: map[*Listener]bool{},
		byBranch: map[string]map[preview.Ref]bool{}, rereadLimit: flowcontrol.NewTokenBucketRateLimiter(rereadsPerSecond, rereadBurst),
	}
}

// Listen adds a listener until stop is called.
func (x *Index) Listen(listener *Listener) (stop func()) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.listeners[listener] = true
	return func() {
		x.mu.Lock()
		defer x.mu.Unlock()
		delete(x.listeners, listener)
	}
}

// Run follows the configuration, and the namespaces that it names, until ctx ends.
func (x *Index) Run(ctx context.Context) {
	for {
		if snapshot, err := x.source.Load(ctx); err == nil {
			x.follow(ctx, snapshot)
		} else if ctx.Err() == nil {
			x.failed(err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(configPoll):
		}
	}
}

func (x *Index) failed(err error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.loadError == nil || x.loadError.Error() != err.Error() {
		x.log.Warn("cannot read the configuration", "error", err)
	}
	x.loadError = err
}

func (x *Index) follow(ctx context.Context, snapshot *load.Snapshot) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.loadError = nil
	x.followStacks(ctx, snapshot.Config)
	before := x.snapshot.Swap(snapshot)
	if before == snapshot {
		return
	}
	wanted := map[scope]bool{}
	for _, namespace := range snapshot.Namespaces() {
		s := scope{instance: snapshot.Config.Instance, namespace: namespace}
		wanted[s] = true
		if x.watches[s] == nil {
			x.watches[s] = x.startWatch(ctx, s)
		}
		x.followKinds(ctx, s, snapshot.Config)
		x.followUses(ctx, s, snapshot.Config)
	}
	for s, w := range x.watches {
		if !wanted[s] {
			w.stop()
			delete(x.watches, s)
			maps.DeleteFunc(x.previews, func(ref preview.Ref, _ *preview.Observed) bool { return scopeOf(ref) == s })
		}
	}
	for listener := range x.listeners {
		if listener.Config != nil {
			listener.Config(before, snapshot)
		}
	}
}

// Snapshot is the configuration in force, or nil before there is one.
func (x *Index) Snapshot() *load.Snapshot { return x.snapshot.Load() }

// Get returns what a preview has, which may be nothing. It reports false while the preview's
// namespace has not been read, and so nothing is known.
func (x *Index) Get(ref preview.Ref) (*preview.Observed, bool) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	w, observed := x.watches[scopeOf(ref)], x.observed(ref)
	return observed, w != nil && w.synced() && x.knowsStack(observed)
}

// Knows reports whether an app's namespace has been read.
func (x *Index) Knows(app preview.AppRef) bool {
	x.mu.RLock()
	defer x.mu.RUnlock()
	w := x.watches[scope{instance: app.Instance, namespace: app.Namespace}]
	return w != nil && w.synced()
}

func (x *Index) observed(ref preview.Ref) *preview.Observed {
	if observed := x.previews[ref]; observed != nil {
		return observed
	}
	return &preview.Observed{Ref: ref}
}

// All lists the previews by app and PR.
func (x *Index) All() []*preview.Observed {
	x.mu.RLock()
	defer x.mu.RUnlock()
	all := slices.SortedFunc(maps.Values(x.previews), func(a, b *preview.Observed) int { return preview.CompareRefs(a.Ref, b.Ref) })
	return slices.DeleteFunc(all, isGone)
}

// isGone reports whether a preview has nothing left but perhaps its share links and its Lease.
func isGone(o *preview.Observed) bool {
	return o.Record == nil && o.Unreadable == nil && len(o.Pods)+len(o.Objects) == 0
}

// OfApp lists those of an app's previews that have a record, in no order.
func (x *Index) OfApp(app preview.AppRef) (previews []*preview.Observed) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	for ref, observed := range x.previews {
		if preview.AppOf(ref) == app && observed.Record != nil {
			previews = append(previews, observed)
		}
	}
	return previews
}

// Configured returns nil once there is a configuration.
func (x *Index) Configured(context.Context) error {
	x.mu.RLock()
	defer x.mu.RUnlock()
	if x.snapshot.Load() == nil {
		return x.loadError
	}
	return nil
}

// Ready waits for one namespace, not for all: one that cannot be read must hold up no other.
func (x *Index) Ready(ctx context.Context) error {
	if err := x.Configured(ctx); err != nil {
		return err
	}
	x.mu.RLock()
	defer x.mu.RUnlock()
	if w := x.stackWatch; x.routes && w != nil && !w.pods.synced && !w.pods.isFailing() {
		return errors.New("the Pods of the stacks have not been read yet")
	}
	var err error
	for s, w := range x.watches {
		if w.synced() {
			return nil
		}
		err = fmt.Errorf("namespace %s has not been read yet: if this lasts, check the account's rights with `prpod rbac`", s.namespace)
	}
	return err
}

// change replaces one preview with an edited copy. The caller holds the lock.
func (x *Index) change(ref preview.Ref, edit func(*preview.Observed)) {
	if scopeOf(ref).isStacks() {
		x.changeStack(ref, edit)
		return
	}
	before := x.observed(ref)
	after := *before
	edit(&after)
	x.joinStack(&after)
	x.noteBranch(ref, before.Record, after.Record)
	if isGone(&after) && after.Share == "" && after.Use.Version == "" {
		delete(x.previews, ref)
	} else {
		x.previews[ref] = &after
	}
	for listener := range x.listeners {
		if listener.Preview != nil {
			listener.Preview(before, &after)
		}
	}
}
