package dispatch

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"sync"
	"time"

	cloudevent "github.com/cloudevents/sdk-go/v2/event"
	"k8s.io/client-go/util/workqueue"

	"github.com/prpod/prpod/internal/cluster/watch"
	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/config/load"
	"github.com/prpod/prpod/internal/event/stream"
	"github.com/prpod/prpod/internal/feedback"
	"github.com/prpod/prpod/internal/plan"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/preview/repo"
	"github.com/prpod/prpod/pkg/events"
	"github.com/prpod/prpod/pkg/kube"
)

const (
	// A pass makes several writes, and records and Pods arrive on two watches. This lets
	// them all come in before the preview is judged.
	settle = 200 * time.Millisecond
	// firstRepeat is when a need that is still there is raised again. The wait then doubles.
	firstRepeat = 5 * time.Second
	// feedbackTimes covers a claim that runs out and the minute's limit. What waits longer,
	// such as for a permission, is left to resync, so that the functions can scale to zero.
	feedbackTimes = 6
)

// Watcher publishes an event whenever a preview needs a pass or its PR an update, or the
// configuration changes.
type Watcher struct {
	index *watch.Index
	queue *stream.Client
	log   *slog.Logger
	// due holds the previews to look at. Number zero stands for an app's queue, and the zero Ref
	// for the configuration.
	due workqueue.TypedDelayingInterface[kube.Ref]
	// deleted maps a preview to the last version of its record, if that went while the PR was open.
	deleted sync.Map
	raised  map[want]raised
}

type raised struct {
	state string
	times int
	again time.Time
}

// NewWatcher must be called before the index is run.
func NewWatcher(index *watch.Index, q *stream.Client, log *slog.Logger) *Watcher {
	w := &Watcher{index: index, queue: q, log: log, due: workqueue.NewTypedDelayingQueue[kube.Ref](), raised: map[want]raised{}}
	index.Listen(&watch.Listener{
		Preview: func(before, after *preview.Objects) {
			if after.Record == nil && !before.Record.Blank() && before.Record.Wanted != nil {
				w.deleted.Store(after.Ref, before.Record.Object.ResourceVersion)
			}
			queue := after.Ref
			queue.Number = 0
			w.due.AddAfter(after.Ref, settle)
			w.due.AddAfter(queue, settle)
		},
		Config: func(before, after *load.Snapshot) {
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
	cfg := snapshot.Config
	objects, known := w.index.Get(ref)
	switch app := cfg.AppOf(ref); {
	case !known:
		if ref.Instance == cfg.Instance && slices.Contains(snapshot.Namespaces(), ref.Namespace) {
			w.due.AddAfter(ref, settle)
		}
		return nil
	case ref.Number != 0:
		return w.lookAtPreview(ctx, cfg, objects)
	case app != nil && app.MaxPreviews > 0:
		for _, record := range plan.Line(w.index.Records(ref)).Due(app) {
			w.due.Add(app.Ref(record.Pull.Number))
		}
	}
	return nil
}

func (w *Watcher) lookAtPreview(ctx context.Context, cfg *config.Config, objects *preview.Objects) error {
	ref, now := objects.Ref, time.Now()
	var line plan.Line
	if !objects.Record.Blank() && objects.Record.State == preview.Queued {
		line = w.index.Records(ref)
	}
	need := plan.Attention(cfg, objects, line, now)
	if !need.Next.IsZero() {
		w.due.AddAfter(ref, need.Next.Sub(now)+10*time.Millisecond)
	}
	name, app := objects.Repository(), cfg.AppOf(ref)
	if app != nil {
		name = cmp.Or(name, app.Repository)
	}
	deleted, wasDeleted := w.deleted.Load(ref)
	need.Pass = need.Pass || wasDeleted && objects.Record == nil && app != nil

	pass, report := want{ref: ref, repository: name, eventType: events.TypePodChanged}, want{ref: ref, repository: name, eventType: events.TypeFeedbackDue}
	switch {
	case need.Pass:
		pass.state, pass.patience, pass.times = fmt.Sprint(deleted, need.Next, versions(objects), running(line)), patience(objects), math.MaxInt
	case need.Poll:
		// The first look falls just after a pass, which has asked already.
		if pass.state, pass.times = fmt.Sprint(need.Next), 1; w.raised[pass.key()].state == "" {
			pass.patience = time.Until(need.Next) + time.Second
		}
	}
	// What a pass is about to change is not worth showing.
	if !need.Pass && feedback.Due(cfg, objects) {
		report.state, report.times = objects.Record.Object.ResourceVersion, feedbackTimes
	}
	if err := errors.Join(w.raise(ctx, pass), w.raise(ctx, report)); err != nil {
		return err
	}
	if !need.Pass || w.raised[pass.key()].times > 0 {
		w.deleted.CompareAndDelete(ref, deleted)
	}
	return nil
}

// want is one type of event for one preview.
type want struct {
	ref        kube.Ref
	repository repo.Name
	eventType  string
	// state is "" when none is wanted. Each new state is raised after patience, and while it
	// lasts up to times in all.
	state    string
	patience time.Duration
	times    int
}

func (w want) key() want { return want{ref: w.ref, eventType: w.eventType} }

func (w *Watcher) raise(ctx context.Context, wanted want) error {
	last, now := w.raised[wanted.key()], time.Now()
	if wanted.state == "" {
		delete(w.raised, wanted.key())
		return nil
	}
	if last.state != wanted.state {
		last = raised{state: wanted.state, again: now.Add(wanted.patience)}
	}
	if last.times < wanted.times && !now.Before(last.again) {
		e := events.Refresh(string(wanted.repository), wanted.ref.Number)
		e.SetType(wanted.eventType)
		// Every copy of dispatch makes the same id, so the stream stores the event once.
		e.SetID(fmt.Sprintf("%s-%.6x-%d", wanted.ref.Name(), sha256.Sum256(fmt.Append(nil, wanted.key(), last.state)), last.times))
		if err := w.publish(ctx, e); err != nil {
			return err
		}
		last.again = now.Add(firstRepeat << min(last.times, 7))
		last.times++
	}
	if w.raised[wanted.key()] = last; last.times < wanted.times {
		w.due.AddAfter(wanted.ref, last.again.Sub(now))
	}
	return nil
}

// patience is for a record that is half-way: its Pod has not been noted, or it has no ticket.
// Most likely the pass that wrote it is still at work.
func patience(objects *preview.Objects) time.Duration {
	switch record := objects.Record; {
	case record.Blank():
	case record.State == preview.Queued && record.Ticket == 0,
		record.State == preview.Starting && !record.Wanted.Recreate && record.Wanted.StartedAt.IsZero():
		return 2 * time.Second
	}
	return 0
}

// running makes a place that comes free again a new state, with an event of its own.
func running(line plan.Line) (numbers []int) {
	for _, record := range line {
		if record.Wanted != nil {
			numbers = append(numbers, record.Pull.Number)
		}
	}
	slices.Sort(numbers)
	return numbers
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

func (w *Watcher) publish(ctx context.Context, e cloudevent.Event) error {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	return w.queue.Publish(ctx, e)
}
