package sim

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/prpod/prpod/internal/event"
	"github.com/prpod/prpod/internal/preview"
)

// This file holds the promises of sleep: no request is passed to a preview that has stopped, no wake
// is lost, and a preview that sleeps runs nothing and wakes as it was.

func (k *worker) Use(ctx context.Context, ref preview.Ref) (preview.Use, error) {
	listedPodsOf, listedObjects := k.listedPodsOf, k.listedObjects
	if err := k.turn(); err != nil {
		return preview.Use{}, err
	}
	k.listedPodsOf, k.listedObjects = listedPodsOf, listedObjects
	use, err := k.Cluster.Use(ctx, ref)
	if record := k.known[ref]; k.off == secondLook && record != nil && record.Sleep.Phase == preview.FallingAsleep {
		use.Version = record.Sleep.Use
	}
	return use, err
}

func (k *worker) Uses(ctx context.Context, instance, namespace string) (map[preview.Ref]preview.Use, error) {
	if err := k.turn(); err != nil {
		return nil, err
	}
	return k.Cluster.Uses(ctx, instance, namespace)
}

// invite may hold up a worker's next write while a request for a preview comes in. Chance alone seldom
// puts one just there.
func (k *worker) invite(ref preview.Ref, turns int) {
	if k.isSleepy() && k.fault(0.4) {
		k.requests = append(k.requests, &request{router: k.routers[k.random.IntN(len(k.routers))], ref: ref})
		k.stalled = k.random.IntN(turns)
	}
}

// inviteAtSave is for the writes that begin a sleep, and those that take a slot.
func (k *worker) inviteAtSave(object *corev1.ConfigMap) {
	ref, _ := preview.RefOf(object)
	switch record, _ := preview.DecodeRecord(object); {
	case record.Sleep.Phase == preview.FallingAsleep:
		k.invite(ref, 60)
	case record.TakesSlot() && k.known[ref] != nil && k.known[ref].IsQueued() && k.isSleepy():
		k.invite(k.refs()[k.random.IntN(len(k.refs()))], 400)
	}
}

func (k *worker) writeSleepPatch(ctx context.Context, ref preview.Ref, patch *unstructured.Unstructured) (string, error) {
	version, err := k.Cluster.PatchObject(ctx, patch)
	k.say("patches %s, %s: %v", patch.GetName(), patch.GetAnnotations()[preview.AnnotationSleep], err)
	if err == nil {
		k.judgeSuspend(ref, patch)
	}
	return version, k.wrote(err)
}

// judgeNote takes a note for a preview that sleeps, or is about to, as a wake that is owed.
func (w *world) judgeNote(ref preview.Ref) {
	if record := w.recordOf(ref); !record.Blank() && (record.Sleep.IsAsleep() || record.Sleep.Phase == preview.FallingAsleep) {
		w.factsOf(ref).owesWake = true
	}
}

func (w *world) judgePassedOn(q *request, view *preview.Observed) {
	record := w.recordOf(q.ref)
	if view.Record.Blank() || !view.Record.State.Runs() || record.UID() != view.Record.UID() || record.Blank() || w.wildClocks {
		return
	}
	w.note("router %d passes a request on to %s", q.id, q.ref.Name())
	w.factsOf(q.ref).passedOnAt = w.now
	if record.Sleep.IsAsleep() && !w.factsOf(q.ref).meddled {
		w.fail("a request was passed on to %s, which sleeps", q.ref.Name())
	}
}

// judgeSleep checks a record that has just been written.
func (k *worker) judgeSleep(ref preview.Ref, before, after *preview.Record) {
	facts := k.factsOf(ref)
	if after.Wanted == nil || after.TakesSlot() && after.Sleep.Phase != preview.FallingAsleep {
		facts.owesWake = false
	}
	if before.Blank() || before.Sleep.IsAsleep() || !after.Sleep.IsAsleep() {
		return
	}
	if k.now.Equal(facts.passedOnAt) && !facts.meddled {
		k.fail("%s fell asleep while a request was passed on", ref.Name())
	}
}

// judgeSuspend checks that a slow pass does not stop a workload after its wake is over. It may stop
// one that a reset has doomed, since that is only waiting to be deleted.
func (k *worker) judgeSuspend(ref preview.Ref, object *unstructured.Unstructured) {
	record, known := k.recordOf(ref), k.known[ref]
	hasWoken := record.UID() == known.UID() && record.Sleep.Generation > known.Sleep.Generation && record.Sleep.Phase == preview.Awake
	if live := preview.ReadObject(object); known.Sleep.IsAsleep() && hasWoken && live.Suspension.Suspended && !record.Dooms(live.Stamp) {
		k.fail("%s was suspended after its wake", object.GetName())
	}
}

// judgeJobDelete checks that the visits at the end of a history make no Job anew, unless a new rollout has begun.
func (k *worker) judgeJobDelete(object *unstructured.Unstructured) {
	ref := k.ownerOf(object)
	if object.GetKind() != "Job" || k.factsOf(ref).meddled || k.known[ref].Wanted == nil {
		return
	}
	if k.known[ref].Wanted.BeganAt.Before(k.visitsFrom) {
		k.fail("%s is run again after a wake", object.GetName())
	}
}

// finishSleepy ends a history with sleepAfter. All its previews must come to sleep, and then each is woken in turn.
func (w *world) finishSleepy() {
	resync := func() { w.run(delivery{function: event.Resync}) }
	w.repeatUntilStill(resync)
	for _, ref := range w.refs() {
		w.judgeAsleep(ref)
	}
	w.visitsFrom = w.now
	for _, ref := range w.refs() {
		if len(w.versions[ref.Number-1]) > 0 {
			w.visit(ref, resync)
		}
	}
	w.repeatUntilStill(resync)
	if len(w.requests) > 0 {
		w.fail("a request for %s is held for ever", w.requests[0].ref.Name())
	}
}

// visit keeps a preview in use until it has settled, and then holds it to all that one without sleepAfter promises.
func (w *world) visit(ref preview.Ref, resync func()) {
	w.note("%s is visited", ref.Name())
	for range 30 {
		w.advance(6 * time.Minute)
		r := w.routers[0]
		r.skew, w.requests = 0, append(w.requests, &request{router: r, ref: ref})
		clear(r.notes)
		w.drainRequests()
		before := w.version
		w.drain()
		resync()
		if w.version == before {
			w.judgeSettled("after a visit", func(other preview.Ref) bool { return other != ref })
			if err := w.settledLinks(ref); err != nil {
				w.fail("after a visit: %s %w", ref.Name(), err)
			}
			return
		}
	}
	w.fail("%s never settles while it is visited", ref.Name())
}

func (w *world) judgeAsleep(ref preview.Ref) {
	observed := w.observe(ref, w.pods)
	record := observed.Record
	switch {
	case w.factsOf(ref).owesWake:
		w.fail("a wake of %s was lost", ref.Name())
	case record.Blank():
	case record.IsQueued():
		w.fail("%s stays in the queue, though nothing is in use", ref.Name())
	case record.Wanted == nil:
	case !record.Sleep.IsAsleep():
		w.fail("%s never falls asleep: it is %s (%s)", ref.Name(), record.State, record.Reason.String())
	case len(observed.Pods) > 0, slices.ContainsFunc(observed.Objects, func(object preview.Object) bool { return object.Replicas > 0 }):
		w.fail("%s sleeps, and still runs something", ref.Name())
	}
}
