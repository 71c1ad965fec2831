package dispatch

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"

	"github.com/prpod/prpod/internal/cluster/watch"
	"github.com/prpod/prpod/internal/event"
	"github.com/prpod/prpod/internal/plan"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/pkg/events"
)

// Waker calls pr-opened directly for the passes that a visitor waits for. Those then wait neither
// for the watcher's delay, nor for NATS, nor behind a pass that waits for GitHub. It tries each state
// of a preview once, and leaves a failure to the [Watcher].
type Waker struct {
	index  *watch.Index
	sender *Sender
	log    *slog.Logger
	// previews hands each preview to one worker at a time. apps has those whose queue may have moved.
	previews workqueue.TypedInterface[preview.Ref]
	apps     workqueue.TypedInterface[preview.AppRef]
	// tried maps a preview to the state of its last call, while it has one.
	tried sync.Map
}

// NewWaker must be called before the index is run.
func NewWaker(index *watch.Index, sender *Sender, log *slog.Logger) *Waker {
	w := &Waker{index: index, sender: sender, log: log, previews: workqueue.NewTyped[preview.Ref](), apps: workqueue.NewTyped[preview.AppRef]()}
	index.Listen(&watch.Listener{Preview: func(before, after *preview.Observed) {
		if plan.IsUrgent(after) {
			w.previews.Add(after.Ref)
		} else {
			w.tried.Delete(after.Ref)
		}
		if !before.Record.Blank() && !after.Record.Blank() && (plan.IsUrgent(after) && after.Record.IsQueued() || before.Record.TakesSlot() && after.Record.Sleep.IsAsleep()) {
			w.apps.Add(preview.AppOf(after.Ref))
		}
	}})
	return w
}

// Run works until ctx ends.
func (w *Waker) Run(ctx context.Context) {
	defer context.AfterFunc(ctx, func() { w.previews.ShutDown(); w.apps.ShutDown() })()
	var workers sync.WaitGroup
	for range perRepository {
		workers.Go(func() { work(w.previews, func(ref preview.Ref) { w.call(ctx, ref) }) })
	}
	work(w.apps, w.moveQueue)
	workers.Wait()
}

func work[T comparable](queue workqueue.TypedInterface[T], do func(T)) {
	for {
		item, shutDown := queue.Get()
		if shutDown {
			return
		}
		do(item)
		queue.Done(item)
	}
}

// moveQueue looks at the previews that have to make room for a visited one, and at those that get it.
func (w *Waker) moveQueue(ref preview.AppRef) {
	app, queue := w.index.Snapshot().Config.App(ref.App), plan.Queue(w.index.OfApp(ref))
	if app == nil || app.AppRef() != ref || !queue.HasVisitors() {
		return
	}
	for _, idle := range queue.Yielding(app, time.Now()) {
		w.previews.Add(idle.Ref)
	}
	for _, record := range queue.Due(app) {
		w.previews.Add(app.Ref(record.Pull.Number))
	}
}

func (w *Waker) call(ctx context.Context, ref preview.Ref) {
	in, known := watched(w.index, w.index.Snapshot().Config, ref)
	if !known || in.Record.Blank() || !plan.Attention(in).Pass {
		return
	}
	state := stateOf(in)
	if last, _ := w.tried.Swap(ref, state); last == state {
		return
	}
	e := events.Refresh(string(in.Repository()), ref.Number)
	e.SetType(events.TypePodChanged)
	if answer := w.sender.send(ctx, event.Opened, e); answer.verdict != handled && ctx.Err() == nil {
		w.log.Warn("a pass for a wake failed, and is left to an event", "app", ref.App, "pr", ref.Number, "error", answer.cause)
	}
}
