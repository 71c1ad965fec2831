package counts

import (
	"context"
	"encoding/json"
	"sync"
	"time"
)

// Store changes a shared value, and reports whether it could.
type Store interface {
	Update(ctx context.Context, key string, change func(old []byte) []byte) bool
}

// Recorder gathers figures in memory, so that no event waits for them. A nil Recorder drops them.
type Recorder struct {
	store Store

	mu      sync.Mutex
	pending *Counts
}

// NewRecorder makes one that must be run.
func NewRecorder(store Store) *Recorder { return &Recorder{store: store} }

// Add adds to the counts, and replaces what is older.
func (r *Recorder) Add(more Counts) {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.pending == nil {
		r.pending = &Counts{}
	}
	r.pending.add(more)
}

// Flush keeps what it cannot store for the next time.
func (r *Recorder) Flush(ctx context.Context) {
	if r == nil {
		return
	}
	r.mu.Lock()
	pending := r.pending
	r.pending = nil
	r.mu.Unlock()
	if pending != nil && !r.store.Update(ctx, Key, func(old []byte) []byte {
		total := Decode(old)
		total.add(*pending)
		data, _ := json.Marshal(total) // plain fields always encode
		return data
	}) {
		r.Add(*pending)
	}
}

// Start flushes each second, and a last time when stop is called.
func (r *Recorder) Start() (stop func()) {
	done, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for ticks, last := time.Tick(time.Second), false; !last; r.Flush(context.Background()) {
			select {
			case <-done:
				last = true
			case <-ticks:
			}
		}
	}()
	return func() { close(done); <-stopped }
}
