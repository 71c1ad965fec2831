package counts

import (
	"context"
	"encoding/json"
	"sync"
	"time"
)

// Store updates a value that processes share. Update reports whether it succeeded.
type Store interface {
	Update(ctx context.Context, key string, change func(old []byte) []byte) bool
}

// Recorder collects counts in memory, so that no event waits for them to be stored. A nil Recorder
// drops them.
type Recorder struct {
	store Store

	mu      sync.Mutex
	pending *Counts
}

// NewRecorder returns a Recorder, which stores nothing until Start or Flush is called.
func NewRecorder(store Store) *Recorder { return &Recorder{store: store} }

// Add adds more to the pending counts. For quotas and the time of the last good resync, the newer
// value wins.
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

// Flush adds the pending counts to the stored totals. If that fails, it keeps them for the next
// flush.
func (r *Recorder) Flush(ctx context.Context) {
	if r == nil {
		return
	}
	r.mu.Lock()
	pending := r.pending
	r.pending = nil
	r.mu.Unlock()
	if pending == nil {
		return
	}
	stored := r.store.Update(ctx, Key, func(old []byte) []byte {
		total := Decode(old)
		total.add(*pending)
		data, _ := json.Marshal(total) // plain fields always encode
		return data
	})
	if !stored {
		r.Add(*pending)
	}
}

// Start flushes every second in the background, and once more when stop is called.
func (r *Recorder) Start() (stop func()) {
	done, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		ticks := time.Tick(time.Second)
		for {
			select {
			case <-done:
				r.Flush(context.Background())
				return
			case <-ticks:
				r.Flush(context.Background())
			}
		}
	}()
	return func() {
		close(done)
		<-stopped
	}
}
