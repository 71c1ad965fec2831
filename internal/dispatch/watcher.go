package dispatch

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	"k8s.io/client-go/util/workqueue"

	"github.com/prpod/prpod/internal/plan"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/queue"
	"github.com/prpod/prpod/internal/source"
	"github.com/prpod/prpod/internal/watch"
	"github.com/prpod/prpod/pkg/events"
	"github.com/prpod/prpod/pkg/kube"
)

const (
	// A pass makes several writes, and records and Pods arrive on two watches. This lets
	// them all come in before the preview is judged.
	settle = 200 * time.Millisecond
	// firstRepeat is when a need that is still there is raised again. The wait then doubles.
	firstRepeat = 5 * time.Second
)

// Watcher publishes an event whenever a preview needs a pass, or the configuration changes.
type Watcher struct {
	index *watch.Index
	queue *queue.Queue
	log   *slog.Logger
	// due holds the previews to look at. The zero Ref stands for the configuration.
	due workqueue.TypedDelayingInterface[kube.Ref]
	// deleted maps a preview to the last version of its record, if that went while the PR was open.
	deleted sync.Map
	raised  map[kube.Ref]raised
}

type raised struct {
	state string
	times int
	again time.Time
}

// NewWatcher must be called before the index is run.
func NewWatcher(index *watch.Index, q *queue.Queue, log *slog.Logger) *Watcher {
	w := &Watcher{index: index, queue: q, log: log, due: workqueue.NewTypedDelayingQueue[kube.Ref](), raised: map[kube.Ref]raised{}}
	index.Listen(&watch.Listener{
		Preview: func(before, after *preview.Objects) {
			if after.Record == nil && !before.Record.Blank() && before.Record.Wanted != nil {
				w.deleted.Store(after.Ref, before.Record.Object.ResourceVersion)
			}
			w.due.AddAfter(after.Ref, settle)
		},
		Config: func(before, after *source.Snapshot) {
			if before != nil && before.Digest != after.Digest {
				w.due.Add(kube.Ref{})
			}
		},
	})
	return w
}

// Run works until ctx ends.
func (w *Watcher) Run(ctx context.Context) {
	defer context.AfterFunc(ctx, w.due.ShutDown)()
	for {
		ref, shutDown := w.due.Get()
		if shutDown || ctx.Err() != nil {
			return
		}
		if err := w.look(ctx, ref); err != nil {
			w.log.Debug("could not raise an event yet", "app", ref.App, "pr", ref.Number, "error", err)
			w.due.AddAfter(ref, time.Second)
		}
		w.due.Done(ref)
	}
}

func (w *Watcher) look(ctx context.Context, ref kube.Ref) error {
	if ref == (kube.Ref{}) {
		return w.publish(ctx, events.Resync())
	}
	snapshot := w.index.Snapshot()
	objects, known := w.index.Get(ref)
	if !known {
		if ref.Instance == snapshot.Config.Instance && slices.Contains(snapshot.Namespaces(), ref.Namespace) {
			w.due.AddAfter(ref, settle)
		}
		return nil
	}
	now, app := time.Now(), snapshot.Config.AppOf(ref)
	needed, next := plan.Attention(snapshot.Config, objects, now)
	deleted, wasDeleted := w.deleted.Load(ref)
	if !next.IsZero() {
		w.due.AddAfter(ref, next.Sub(now)+10*time.Millisecond)
	}
	if !needed && (!wasDeleted || objects.Record != nil || app == nil) {
		delete(w.raised, ref)
		w.deleted.CompareAndDelete(ref, deleted)
		return nil
	}

	last := w.raised[ref]
	if state := fmt.Sprint(ref, deleted, next, versions(objects)); last.state != state {
		last = raised{state: state, again: now.Add(patience(objects))}
	}
	if !now.Before(last.again) {
		name := objects.Repository()
		if app != nil {
			name = cmp.Or(name, app.Repository)
		}
		e := events.Refresh(string(name), ref.Number)
		e.SetType(events.TypePodChanged)
		// Every copy of dispatch makes the same id, so the stream stores the event once.
		e.SetID(fmt.Sprintf("%s-%.6x-%d", ref.Name(), sha256.Sum256([]byte(last.state)), last.times))
		if err := w.publish(ctx, e); err != nil {
			return err
		}
		w.deleted.CompareAndDelete(ref, deleted)
		last.again = now.Add(firstRepeat << min(last.times, 7))
		last.times++
	}
	w.raised[ref] = last
	w.due.AddAfter(ref, last.again.Sub(now))
	return nil
}

// patience is for a record whose Pod has not been noted yet. Most likely the pass that
// wrote it is still at work.
func patience(objects *preview.Objects) time.Duration {
	record := objects.Record
	if record.Blank() || record.State != preview.Starting || record.Wanted.Recreate || !record.Wanted.StartedAt.IsZero() {
		return 0
	}
	return 2 * time.Second
}

func versions(objects *preview.Objects) []string {
	var all []string
	if objects.Record != nil {
		all = append(all, objects.Record.Object.ResourceVersion)
	}
	for _, pod := range objects.Pods {
		all = append(all, pod.ResourceVersion)
	}
	slices.Sort(all)
	return all
}

func (w *Watcher) publish(ctx context.Context, e event.Event) error {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	return w.queue.Publish(ctx, e)
}
