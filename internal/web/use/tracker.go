package use

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/config/load"
	"github.com/prpod/prpod/internal/preview"
)

const (
	// longestUse is for how long an open request counts, so that a forgotten tab's WebSocket lets its preview sleep.
	longestUse = 4 * time.Hour
	// checkEvery is well under the shortest [config.App.UseInterval].
	checkEvery  = 250 * time.Millisecond
	noteTimeout = 3 * time.Second
	// A note that has failed is tried again soon, unless the router lacks the right, which a person must give it.
	retrySoon, retryLate = time.Second, 30 * time.Second
	// rereadEvery is the pause between two checks on the watches, while a request is held.
	rereadEvery = 5 * time.Second
)

// Previews is the router's view of the cluster.
type Previews interface {
	Snapshot() *load.Snapshot
	Get(ref preview.Ref) (observed *preview.Observed, known bool)
	// These two ask the API server. Reread also replaces a watch that has fallen behind.
	RereadRecord(ctx context.Context, ref preview.Ref) (*preview.Observed, error)
	Reread(ctx context.Context, ref preview.Ref) (*preview.Observed, error)
}

// Leases is where use is noted. [store.Client] says what each call promises.
type Leases interface {
	Use(ctx context.Context, ref preview.Ref) (preview.Use, error)
	NoteUse(ctx context.Context, seen *preview.Observed, at time.Time) (version string, _ error)
}

// Tracker keeps the notes for the previews that one router serves. It is safe for concurrent use.
type Tracker struct {
	previews Previews
	leases   Leases
	log      *slog.Logger
	warning  rate.Sometimes

	// mu is never held in a call to previews, which calls [Tracker.Changed] under a lock of its own.
	mu      sync.Mutex
	entries map[preview.Ref]*entry
}

// entry is one preview that has been used of late.
type entry struct {
	Notes
	// open counts the requests in flight, by the minute in which they began.
	open map[int64]int
	// noting is closed when the note that is under way has ended. It is nil if there is none.
	noting chan struct{}
	// retryAt is zero unless the last note has failed.
	retryAt time.Time
	// changed is closed at the preview's next change. It is nil if nobody has asked for that.
	changed  chan struct{}
	rereadAt time.Time
}

// NewTracker makes a tracker. It must be run, and told of each change to a preview.
func NewTracker(previews Previews, leases Leases, log *slog.Logger) *Tracker {
	return &Tracker{previews: previews, leases: leases, log: log, warning: rate.Sometimes{Interval: time.Minute}, entries: map[preview.Ref]*entry{}}
}

func (t *Tracker) entry(ref preview.Ref) *entry {
	e := t.entries[ref]
	if e == nil {
		e = &entry{open: map[int64]int{}}
		t.entries[ref] = e
	}
	return e
}

// Begin counts a request as use until end is called. It returns the preview as the request should
// see it, which may take a note first.
func (t *Tracker) Begin(app *config.App, watched *preview.Observed) (view *preview.Observed, end func()) {
	now := time.Now()
	minute := now.Unix() / 60
	t.mu.Lock()
	e := t.entry(watched.Ref)
	e.open[minute]++
	view, noted := t.noteIfDue(app, e, watched, now)
	t.mu.Unlock()

	// The first note may find that the preview has just begun to fall asleep, and then a second wakes it.
	for tries := 0; noted != nil && tries < 2; tries++ {
		<-noted
		watched, _ = t.previews.Get(watched.Ref)
		t.mu.Lock()
		view, noted = t.noteIfDue(app, e, watched, time.Now())
		t.mu.Unlock()
	}
	return view, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		e.open[minute]--
	}
}

// noteIfDue returns a channel if the request has to wait for a note. While notes fail none has to, so
// that the links work without the API server. The caller holds the lock.
func (t *Tracker) noteIfDue(app *config.App, e *entry, watched *preview.Observed, now time.Time) (view *preview.Observed, noted <-chan struct{}) {
	view = e.View(watched)
	step := e.Due(app, view, now)
	if step == Covered {
		e.retryAt = time.Time{}
		return view, nil
	}
	if e.noting == nil && !now.Before(e.retryAt) {
		e.noting = make(chan struct{})
		go t.note(app, e, view)
	}
	if step == NoteFirst && e.retryAt.IsZero() {
		return view, e.noting
	}
	return view, nil
}

func (t *Tracker) note(app *config.App, e *entry, view *preview.Observed) {
	ctx, cancel := context.WithTimeout(context.Background(), noteTimeout)
	defer cancel()
	var fresh *preview.Observed
	use, err := t.write(ctx, app, *view)
	if err == nil {
		fresh, err = t.previews.RereadRecord(ctx, view.Ref)
	}
	if err != nil {
		t.warning.Do(func() {
			t.log.Warn("cannot note the use of a preview, so it may sleep too soon or not wake", "app", view.Ref.App, "pr", view.Ref.Number, "error", cluster.Explain(err))
		})
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	e.Saw(use)
	switch {
	case err == nil:
		e.Read(fresh.Record, use)
		e.retryAt = time.Time{}
	case cluster.LacksRight(err):
		e.retryAt = time.Now().Add(retryLate)
	default:
		e.retryAt = time.Now().Add(retrySoon)
	}
	close(e.noting)
	e.noting = nil
	e.signal()
}

// write returns the use that the Lease is known to have, also with an error. If another router has
// written the Lease meanwhile, that note may do.
func (t *Tracker) write(ctx context.Context, app *config.App, view preview.Observed) (preview.Use, error) {
	for now := time.Now(); NeedsWrite(app, &view, now); now = time.Now() {
		version, err := t.leases.NoteUse(ctx, &view, now)
		if err == nil {
			return preview.Use{At: now, Version: version}, nil
		}
		if !apierrors.IsConflict(err) {
			return view.Use, err
		}
		read, readErr := t.leases.Use(ctx, view.Ref)
		if readErr != nil || read.Version == view.Use.Version { // then the Lease of that name is not the preview's
			return view.Use, cmp.Or(readErr, err)
		}
		view.Use = read
	}
	return view.Use, nil
}

// Watch returns the preview as a request should see it now, and a channel that is closed when that may have changed.
func (t *Tracker) Watch(ref preview.Ref) (view *preview.Observed, changed <-chan struct{}) {
	t.mu.Lock()
	e := t.entry(ref)
	if e.changed == nil {
		e.changed, e.rereadAt = make(chan struct{}), time.Now().Add(rereadEvery)
	}
	changed = e.changed
	t.mu.Unlock()

	watched, _ := t.previews.Get(ref)
	t.mu.Lock()
	defer t.mu.Unlock()
	return e.View(watched), changed
}

// Changed tells those who watch a preview.
func (t *Tracker) Changed(ref preview.Ref) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if e := t.entries[ref]; e != nil {
		e.signal()
	}
}

func (e *entry) signal() {
	if e.changed != nil {
		close(e.changed)
		e.changed = nil
	}
}

// Run goes on noting the requests that stay open, and tries failed notes again, until ctx ends.
func (t *Tracker) Run(ctx context.Context) {
	for ticks := time.Tick(checkEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		t.mu.Lock()
		refs := slices.Collect(maps.Keys(t.entries))
		t.mu.Unlock()
		for _, ref := range refs {
			t.check(ctx, ref)
		}
	}
}

func (t *Tracker) check(ctx context.Context, ref preview.Ref) {
	watched, _ := t.previews.Get(ref)
	app, now := t.previews.Snapshot().Config.AppOf(ref), time.Now()
	t.mu.Lock()
	defer t.mu.Unlock()
	e := t.entries[ref]
	if e.changed != nil && now.After(e.rereadAt) {
		// Nothing has moved for a while, and a watch can hang without an error.
		go t.previews.Reread(ctx, ref) //nolint:errcheck // only its effect on the watches matters
		e.signal()
	}
	maps.DeleteFunc(e.open, func(_ int64, count int) bool { return count == 0 })
	switch sleeps := app != nil && app.SleepAfter > 0; {
	case sleeps && (e.isInUse(now) || !e.retryAt.IsZero()):
		t.noteIfDue(app, e, watched, now)
	case len(e.open) == 0 && e.changed == nil && e.noting == nil && (!sleeps || !e.isSafe(app, now)):
		delete(t.entries, ref)
	}
}

func (e *entry) isInUse(now time.Time) bool {
	for minute := range e.open {
		if now.Sub(time.Unix(60*minute, 0)) < longestUse {
			return true
		}
	}
	return false
}
