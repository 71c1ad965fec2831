package sim

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"maps"
	"runtime/debug"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/prpod/prpod/internal/config/load"
	"github.com/prpod/prpod/internal/event"
	"github.com/prpod/prpod/internal/event/dispatch"
	"github.com/prpod/prpod/internal/github"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/preview/repo"
	"github.com/prpod/prpod/internal/reconcile"
	"github.com/prpod/prpod/internal/stack/fetch"
)

// safeguard is one of the defences against races, or against strangers. A worker can undo one from outside
// the product, by changing what passes between the reconcile and the world.
type safeguard string

const (
	generations       safeguard = "generations"
	pinnedDeletes     safeguard = "pinned deletes"
	closedRecord      safeguard = "the closed record"
	noGoingBack       safeguard = "no going back"
	unwantedPodEvents safeguard = "events for unwanted Pods"
	countingTheQueue  safeguard = "counting the queue"
	askingPermission  safeguard = "asking for permission"
	pinnedApplies     safeguard = "pinned applies"

	// Rule 7.
	healthOfObjects safeguard = "the health of the objects"
	minReady        safeguard = "minReady"
	// Rule 8.
	dataHasNoOwner   safeguard = "data that no record owns"
	resetNotedOnData safeguard = "the last reset being noted on the data"
	endOfDataNoted   safeguard = "the end of the data being noted in the record"
	// Stacks.
	stampOnNamespace safeguard = "the stamp on a stack's namespace"
	pinnedValues     safeguard = "pinned writes of generated values"
	// Sleep.
	secondLook    safeguard = "reading the Lease again before anything stops"
	freshRecord   safeguard = "a router's read of the record after its note"
	pinnedNotes   safeguard = "pinned writes of the Lease"
	markingAtWake safeguard = "marking every workload at a wake"
	entering      safeguard = "counting the previews that are entering"
	// Linked PRs.
	watchingLinks safeguard = "dispatch's look at the other PRs' records"
)

var errFault = errors.New("a fault")

// worker is one run of a function, as a coroutine that pauses before each read and write.
// It is the cluster, GitHub and the configuration to its own reconciler.
type worker struct {
	*world
	id     int
	event  delivery
	resume func() (struct{}, bool)
	pause  func(struct{}) bool
	// stalled counts the turns that it sits out.
	stalled          int
	crashed, givenUp bool
	err              error

	// What it knew, for the judge.
	known map[preview.Ref]*preview.Record
	// Just after a read of a preview's Pods or objects, a read of its record only checks the UID.
	listedPodsOf  preview.Ref
	listedObjects bool
	sawReady      []types.UID
	read          *preview.Pull
	closedAt      map[preview.Ref]time.Time
	endingsKnown  map[preview.Ref]int
	sawNamespace  map[preview.Ref]types.UID
	strayWrites   int
}

func (w *world) startWorker(e delivery) {
	w.started++
	k := &worker{
		world: w, id: w.started, event: e, known: map[preview.Ref]*preview.Record{}, closedAt: map[preview.Ref]time.Time{}, endingsKnown: map[preview.Ref]int{}, sawNamespace: map[preview.Ref]types.UID{},
	}
	for ref, facts := range w.facts {
		k.closedAt[ref] = facts.closeHandled
	}
	if e.tries >= dispatch.DefaultPolicy().LagTries {
		e.Expected = event.Expected{}
	}
	k.say("starts %s for PR %d", e.function, e.Number)
	reconciler := &reconcile.Reconciler{Cluster: k, GitHub: k, Source: k, Stacks: &fetch.Fetcher{Renderer: k}, Log: slog.New(slog.DiscardHandler), Clock: func() time.Time { return w.now }}
	k.resume, _ = iter.Pull(func(pause func(struct{}) bool) {
		k.pause = pause
		defer k.failOnPanic()
		if e.function != event.Resync {
			_, k.err = reconciler.Pass(context.Background(), reconcile.Request{Hint: e.Hint, OnlyClose: e.function == event.Closed, FromRecord: e.fromWatch})
		} else if result := reconciler.Resync(context.Background(), reconcile.Scope{}); len(result.Errors) > 0 {
			k.err = errors.New(result.Errors[0])
		}
	})
	w.workers = append(w.workers, k)
}

// failOnPanic turns a panic into a broken history, so that it is reported with its seed and its stack.
func (k *worker) failOnPanic() {
	if cause := recover(); cause != nil {
		k.crashed = true
		k.fail("worker %d panics: %v\n%s", k.id, cause, debug.Stack())
	}
}

func (w *world) stepWorker() {
	if len(w.workers) == 0 {
		return
	}
	at := w.random.IntN(len(w.workers))
	k := w.workers[at]
	if k.stalled > 0 {
		k.stalled--
		return
	}
	version, read := w.version, k.read
	if _, running := k.resume(); running {
		// The races that matter lie just after a write, or a read of GitHub.
		if w.fault(0.02) || (w.version != version || k.read != read) && w.fault(0.15) {
			k.stalled = w.random.IntN(120)
		}
		return
	}
	w.workers = slices.Delete(w.workers, at, at+1)
	k.say("ends: %v", k.err)
	if k.givenUp {
		return
	}
	if k.err == nil && !k.crashed {
		k.judgeEnd()
		return
	}
	k.event.tries++
	if k.event.tries < dispatch.DefaultPolicy().LagTries+5 && !w.noNATS {
		w.events = append(w.events, k.event)
	}
}

func (k *worker) say(format string, args ...any) {
	if k.trace != nil {
		k.note("  worker %d %s", k.id, fmt.Sprintf(format, args...))
	}
}

// turn waits until the world lets this worker go on. After a crash, nothing it does has any effect.
func (k *worker) turn() error {
	k.listedPodsOf, k.listedObjects = preview.Ref{}, false
	if k.crashed || !k.pause(struct{}{}) || k.fault(0.01) {
		k.crashed = k.crashed || k.givenUp
		return errFault
	}
	return nil
}

// wrote may crash the worker, or lose the answer to a write that took place.
func (k *worker) wrote(err error) error {
	k.crashed = k.fault(0.04) || k.givenUp
	if k.crashed || k.fault(0.01) {
		k.say("crashes, or misses the answer")
		return errFault
	}
	return err
}

func (k *worker) Load(context.Context) (*load.Snapshot, error) {
	err := k.turn()
	return k.snapshot(), err
}

func (k *worker) Reload(ctx context.Context) (*load.Snapshot, error) { return k.Load(ctx) }
func (k *worker) Retire(context.Context, []load.Location) error      { return nil }

func (k *worker) FormerName(context.Context, repo.Name, int64) (repo.Name, error) {
	return repository, nil
}

// visible is nil for a PR that the replica has not heard of.
func (k *worker) visible(number int) *preview.Pull {
	history := k.versions[number-1]
	at := len(history) - 1
	for at >= 0 && k.now.Sub(history[at].UpdatedAt) < longestLag && k.fault(0.25) {
		at--
	}
	if at < 0 {
		return nil
	}
	pull := history[at]
	if k.off == noGoingBack {
		pull.UpdatedAt = k.now // nothing looks old
	}
	return &pull
}

func (k *worker) Pull(_ context.Context, _ repo.Name, number int) (*github.Detail, error) {
	k.singleReads++
	if k.turn() != nil || k.fault(0.05) {
		return nil, errFault
	}
	read := k.visible(number)
	if !k.linked || k.event.Number == number {
		k.read = read
	}
	if read == nil {
		return nil, github.ErrNotFound
	}
	k.say("reads %s", describe(read))
	detail := &github.Detail{Pull: *read}
	for _, c := range k.comments {
		if version, _ := strconv.Atoi(read.Title); c.Number == number && c.version <= version {
			detail.Comments++
		}
	}
	return detail, nil
}

func (k *worker) OpenPulls(_ context.Context, name repo.Name) (pulls []preview.Pull, _ error) {
	if k.turn() != nil || k.fault(0.1) {
		return nil, errFault
	}
	for i := range k.versions {
		if pull := k.visible(i + 1); pull != nil && pull.Repository == name && !pull.Closed && !k.fault(0.2) {
			k.say("lists %s", describe(pull))
			pulls = append(pulls, *pull)
		}
	}
	return pulls, nil
}

func (k *worker) Record(ctx context.Context, ref preview.Ref) (*corev1.ConfigMap, error) {
	onlyChecks := k.listedObjects || k.listedPodsOf == ref
	k.singleReads++
	if err := k.turn(); err != nil {
		return nil, err
	}
	if record := k.recordOf(ref); !onlyChecks || record.UID() != k.known[ref].UID() {
		k.known[ref], k.endingsKnown[ref] = record, k.factsOf(ref).endings
	}
	return k.Cluster.Record(ctx, ref)
}

func (k *worker) Records(ctx context.Context, app preview.AppRef) ([]corev1.ConfigMap, error) {
	if err := k.turn(); err != nil {
		return nil, err
	}
	records, err := k.Cluster.Records(ctx, app)
	if k.off == countingTheQueue {
		records = slices.DeleteFunc(records, func(object corev1.ConfigMap) bool {
			record, _ := preview.DecodeRecord(&object)
			return record.State == preview.Queued && record.Pull.Number != k.event.Number && k.known[app.Preview(record.Pull.Number)] == nil
		})
	}
	for i := range records {
		if record, _ := preview.DecodeRecord(&records[i]); k.off == entering && record.Entering {
			record.Entering = false
			object, _ := record.Encode(preview.Ref{})
			records[i] = *object
		}
	}
	return records, err
}

func (k *worker) SaveRecord(ctx context.Context, object *corev1.ConfigMap) (*corev1.ConfigMap, error) {
	k.inviteAtSave(object)
	if err := k.turn(); err != nil {
		return nil, err
	}
	ref, _ := preview.RefOf(object)
	record, _ := preview.DecodeRecord(object)
	if k.off == closedRecord && record.State == preview.Closed && object.ResourceVersion == "" {
		return object, nil
	}
	if k.off == endOfDataNoted {
		record.DataFrom = 0
		object, _ = record.Encode(ref)
	}
	before := k.recordOf(ref)
	saved, err := k.Cluster.SaveRecord(ctx, object)
	k.say("saves %s: generation %d, %s (%s) %s, version %s: %v", ref.Name(), record.Generation, record.State, record.Reason, record.Sleep.Phase, record.Pull.Title, err)
	if err == nil {
		record.Meta, k.known[ref] = &saved.ObjectMeta, record
		k.judgeSave(ref, before, record)
		k.judgeAction(ref, before, record)
		k.noteEndOfData(ref, before, record)
		k.endingsKnown[ref] = k.factsOf(ref).endings
		k.judgeRules(ref, before, record)
		k.judgeSleep(ref, before, record)
	}
	return saved, k.wrote(err)
}

func (k *worker) DeleteRecord(ctx context.Context, object *corev1.ConfigMap) error {
	if err := k.turn(); err != nil {
		return err
	}
	err := k.Cluster.DeleteRecord(ctx, object)
	if ref, _ := preview.RefOf(object); err == nil {
		k.say("forgets %s", object.Name)
		k.recordGone(ref)
	}
	return k.wrote(err)
}

func (k *worker) Pods(ctx context.Context, ref preview.Ref, current ...string) ([]corev1.Pod, error) {
	if err := k.turn(); err != nil {
		return nil, err
	}
	k.listedPodsOf = ref
	pods, err := k.Cluster.Pods(ctx, ref, current...)
	for i := range pods {
		pod := preview.ReadPod(&pods[i])
		k.say("sees %s ready=%t terminating=%t", pod.Name, pod.Ready, pod.Terminating)
		if pod.Ready {
			k.sawReady = append(k.sawReady, pod.UID)
		}
		if k.off == minReady && pod.Ready {
			pods[i].Status = readySince(time.Time{})
		}
		if record := k.known[ref]; k.off == generations && record.Owns(pod) && pod.Generation > record.Generation {
			pods[i].Annotations = maps.Clone(pods[i].Annotations)
			pods[i].Annotations[preview.AnnotationGeneration], pods[i].Annotations[preview.AnnotationRollout] = "0", "0"
		}
	}
	return pods, err
}

// mayTimeOut can have the next write hang until its pass has been given up. The event is then
// delivered again, and the write lands later, with nobody to follow it up.
func (k *worker) mayTimeOut() {
	if k.lateWrites && !k.crashed && !k.givenUp && k.fault(0.3) {
		k.say("is given up")
		k.givenUp, k.stalled = true, k.random.IntN(120)
		k.publish(k.event)
	}
}

func (k *worker) CreatePod(ctx context.Context, pod *corev1.Pod) error {
	k.mayTimeOut()
	if err := k.turn(); err != nil {
		return err
	}
	pod.CreationTimestamp.Time = k.now
	err := k.Cluster.CreatePod(ctx, pod)
	k.say("creates %s at %.7s: %v", pod.Name, pod.Labels[preview.LabelSHA], err)
	if err == nil {
		k.judgeCreate(k.pods[len(k.pods)-1])
	}
	return k.wrote(err)
}

func (k *worker) DeletePod(ctx context.Context, pod *corev1.Pod) error {
	if err := k.turn(); err != nil {
		return err
	}
	at := find(k.pods, pod.Name)
	if at < 0 {
		return k.wrote(nil)
	}
	stored := k.pods[at]
	if k.off == pinnedDeletes {
		pod = stored
	}
	err := k.Cluster.DeletePod(ctx, pod)
	k.say("deletes %s: %v", pod.Name, err)
	if err == nil {
		k.judgeDelete(stored)
	}
	return k.wrote(err)
}

func (k *worker) EachRecord(ctx context.Context, instance, namespace string, visit func(*corev1.ConfigMap)) error {
	if err := k.turn(); err != nil {
		return err
	}
	return k.Cluster.EachRecord(ctx, instance, namespace, visit)
}

func (k *worker) EachPod(ctx context.Context, instance, namespace string, visit func(*corev1.Pod)) error {
	if err := k.turn(); err != nil {
		return err
	}
	return k.Cluster.EachPod(ctx, instance, namespace, visit)
}
