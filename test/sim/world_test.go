package sim

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/config/load"
	"github.com/prpod/prpod/internal/event"
	"github.com/prpod/prpod/internal/plan"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/pkg/kube"
	"github.com/prpod/prpod/test/fakekubelet"
)

const (
	repository = "acme/web"
	ttl        = 30 * 24 * time.Hour
	// A read can be this far behind. The closed record guards for an hour.
	longestLag = 30 * time.Minute
)

// configurations holds two editions each of: one app, that app with a second under Recreate,
// and one app with a cap and forks.
var configurations = sync.OnceValue(func() (all [3][2]*load.Snapshot) {
	const app = `
- {name: %s, repository: acme/web, %s, filter: {excludeLabels: [skip]},
   pod: {spec: {containers: [{name: app, image: "edition-%d:{{ .head_sha }}"}]}}}`
	for edition := range 2 {
		web := fmt.Sprintf(app, "web", "strategy: RollingUpdate", edition)
		capped := fmt.Sprintf(app, "web", fmt.Sprint("forks: approve, maxPreviews: ", places), edition)
		for apps, text := range []string{web, web + fmt.Sprintf(app, "db", "strategy: Recreate", edition), capped} {
			cfg, err := config.Parse("prpod.yaml", []byte("apiVersion: prpod/v1\napps:"+text), nil)
			if err != nil {
				panic(err)
			}
			all[apps][edition] = &load.Snapshot{Config: cfg}
		}
	}
	return all
})

// world is one history. Everything in it follows from the seed.
type world struct {
	Cluster
	random *rand.Rand
	now    time.Time
	off    safeguard

	// What this history is like. With noNATS there is only resync.
	lossy, ties, noNATS, quiet bool
	// rules adds forks, /preview commands, and more PRs than there are places.
	rules    bool
	editions [2]*load.Snapshot
	edition  int
	// pace thins out the PR changes. A backlog of events would mend what a race left behind.
	pace float64

	// versions holds every state that each PR has had. A version's title is its index.
	versions [][]preview.Pull
	comments []comment
	commits  int
	events   []delivery
	workers  []*worker
	started  int

	watcher
	judge
	trace []string
}

type delivery struct {
	event.Hint
	function event.Function
	tries    int
}

func newWorld(seed uint64, off safeguard, traced bool) *world {
	w := &world{random: rand.New(rand.NewPCG(seed, 0)), now: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), off: off}
	w.lossy, w.ties, w.noNATS = w.chance(0.4), w.chance(0.4), w.chance(0.1)
	w.pace = []float64{1, 0.4, 0.2}[w.random.IntN(3)]
	w.editions = configurations()[w.random.IntN(3)/2]
	w.versions = make([][]preview.Pull, 1+w.random.IntN(4)/3)
	if w.rules = seed%5 == 0 || seed%7 == 0; w.rules {
		w.editions, w.versions, w.pace = configurations()[2], make([][]preview.Pull, places+1+w.random.IntN(2)), 1
	}
	w.raised, w.hadRecord = map[kube.Ref]int{}, map[kube.Ref]bool{}
	w.facts, w.podFacts = map[kube.Ref]*facts{}, map[types.UID]*podFacts{}
	if traced {
		w.trace = []string{fmt.Sprintf("lossy=%t ties=%t noNATS=%t rules=%t", w.lossy, w.ties, w.noNATS, w.rules)}
	}
	return w
}

func (w *world) chance(p float64) bool { return w.random.Float64() < p }

// fault is chance that ends once the history turns quiet.
func (w *world) fault(p float64) bool { return !w.quiet && w.chance(p) }

func (w *world) note(format string, args ...any) {
	if w.trace != nil {
		w.trace = append(w.trace, w.now.Format("Jan 2 15:04:05 ")+fmt.Sprintf(format, args...))
	}
}

func (w *world) snapshot() *load.Snapshot { return w.editions[w.edition] }

func (w *world) refs() (refs []kube.Ref) {
	for _, app := range w.snapshot().Config.Apps {
		for i := range w.versions {
			refs = append(refs, app.Ref(i+1))
		}
	}
	return refs
}

// step lets one thing happen.
func (w *world) step() {
	switch n := w.random.IntN(1000); {
	case n < 560:
		w.stepWorker()
	case n < 680:
		w.deliver()
	case n < 740:
		if w.chance(w.pace) {
			w.changePR()
		}
	case n < 840:
		if len(w.pods) > 0 {
			w.runPod(w.random.IntN(len(w.pods)))
		}
	case n < 900:
		w.watch()
	case n < 920:
		w.killPod()
	case n < 945:
		w.lagging, w.cachedPods = !w.lagging && w.chance(0.5), slices.Clone(w.pods)
	case n < 975:
		w.now = w.now.Add(time.Duration(w.random.IntN(4)) * time.Second)
	case n < 985:
		w.startWorker(delivery{function: event.Resync})
	case n < 989:
		w.edition = 1 - w.edition
		w.note("the configuration changes to edition %d", w.edition)
		w.publish(delivery{function: event.Resync})
	case n < 992:
		w.deleteRecord()
	case len(w.workers) == 0: // no pass lasts for hours
		w.now, w.lagging = w.now.Add([]time.Duration{2 * time.Hour, ttl + time.Hour}[w.random.IntN(2)]), false
		w.note("a long time passes")
	}
}

// cannotStart marks one commit in four as broken.
func cannotStart(sha string) bool { return strings.HasPrefix(sha, "bad") }

func (w *world) changePR() {
	if !w.ties || w.chance(0.4) {
		w.now = w.now.Add(time.Second)
	}
	at := w.random.IntN(len(w.versions))
	history := w.versions[at]
	pull := preview.Pull{Repository: repository, RepositoryID: 1, Number: at + 1, Fork: w.rules && at%3 == 0}
	if len(history) > 0 {
		pull = history[len(history)-1]
	}
	function, commented := event.Opened, false
	switch n := w.random.IntN(20); {
	case pull.Closed:
		pull.Closed = false
	case w.rules && len(history) > 0 && w.chance(map[bool]float64{true: 0.6, false: 0.3}[pull.Fork]):
		commented = true
	case len(history) == 0, n < 9:
		w.commits++
		pull.HeadSHA = fmt.Sprintf("%s%04d%033d", []string{"bad", "aaa", "bbb", "ccc"}[w.random.IntN(4)], w.commits, 0)
	case n < 12:
		pull.HeadSHA = history[w.random.IntN(len(history))].HeadSHA
	case n < 16:
		pull.Closed, function = true, event.Closed
	case len(pull.Labels) > 0:
		pull.Labels = nil
	case n < 18:
		pull.Labels = []string{"skip"}
	} // or else a comment, which moves only the time
	pull.UpdatedAt, pull.Title = w.now, strconv.Itoa(len(history))
	claim := event.Expected{UpdatedAt: pull.UpdatedAt, HeadSHA: pull.HeadSHA, Closed: pull.Closed}
	if commented {
		claim = w.say(pull)
	}
	w.versions[at] = append(history, pull)
	w.note("GitHub: %s", describe(&pull))
	w.publish(delivery{function: function, Hint: event.Hint{Repository: repository, Number: pull.Number, Expected: claim}})
}

func describe(pull *preview.Pull) string {
	return fmt.Sprintf("PR %d version %s at %.7s closed=%t labels=%v", pull.Number, pull.Title, pull.HeadSHA, pull.Closed, pull.Labels)
}

func (w *world) publish(e delivery) {
	if w.noNATS || w.lossy && w.fault(0.3) {
		return
	}
	w.events = append(w.events, e)
	if w.fault(0.15) {
		w.events = append(w.events, e)
	}
}

// deliver takes any waiting event, so they come late and out of order.
func (w *world) deliver() {
	if len(w.events) > 0 && len(w.workers) < 4 {
		at := w.random.IntN(len(w.events))
		e := w.events[at]
		w.events = slices.Delete(w.events, at, at+1)
		w.startWorker(e)
	}
}

// runPod is the kubelet and the garbage collector.
func (w *world) runPod(at int) {
	pod := w.pods[at]
	owned := slices.ContainsFunc(w.records, func(r *corev1.ConfigMap) bool { return r.UID == pod.OwnerReferences[0].UID })
	switch {
	case pod.DeletionTimestamp != nil:
		w.note("%s is gone", pod.Name)
		w.version++
		w.pods = slices.Delete(w.pods, at, at+1)
	case !owned && w.podFacts[pod.UID].collected:
		w.note("%s is collected", pod.Name)
		w.podFacts[pod.UID].killed = true
		w.terminate(at)
	case pod.Status.Phase != "":
	case cannotStart(pod.Labels[kube.LabelSHA]):
		w.note("%s crashes", pod.Name)
		w.editPod(at, func(pod *corev1.Pod) { pod.Status = *fakekubelet.Crashing(pod) })
	default:
		w.note("%s turns ready", pod.Name)
		w.editPod(at, func(pod *corev1.Pod) { pod.Status = *fakekubelet.Ready() })
	}
}

func (w *world) killPod() {
	if len(w.pods) == 0 {
		return
	}
	at := w.random.IntN(len(w.pods))
	w.podFacts[w.pods[at].UID].killed = true
	w.note("%s is killed", w.pods[at].Name)
	switch n := w.random.IntN(3); {
	case n == 0:
		w.terminate(at)
	case n == 1 || w.pods[at].Status.Phase == corev1.PodFailed:
		w.editPod(at, func(pod *corev1.Pod) { pod.Status = *fakekubelet.Evicted() })
	default: // it stops being ready, until the kubelet next looks at it
		w.editPod(at, func(pod *corev1.Pod) { pod.Status = corev1.PodStatus{} })
	}
}

// deleteRecord is kubectl delete, at times with --cascade=orphan.
func (w *world) deleteRecord() {
	if len(w.records) == 0 {
		return
	}
	at := w.random.IntN(len(w.records))
	record, cascade := w.records[at], w.chance(0.6)
	w.note("someone deletes the record %s, cascade=%t", record.Name, cascade)
	for _, pod := range w.pods {
		if pod.OwnerReferences[0].UID == record.UID {
			w.podFacts[pod.UID].collected = cascade
		}
	}
	ref, _ := kube.RefOf(record)
	w.recordGone(ref)
	w.factsOf(ref).meddled = true
	if decoded, _ := preview.DecodeRecord(record); decoded.Wanted != nil {
		w.hadRecord[ref] = true
	}
	w.version++
	w.records = slices.Delete(w.records, at, at+1)
}

// watcher stands for dispatch's watch, and decides as it does, by plan.Attention.
type watcher struct {
	raised    map[kube.Ref]int
	hadRecord map[kube.Ref]bool
}

func (w *world) objects(ref kube.Ref, pods []*corev1.Pod) *preview.Objects {
	objects := &preview.Objects{Ref: ref}
	if at := find(w.records, ref.Name()); at >= 0 {
		objects.Record, objects.Unreadable = preview.DecodeRecord(w.records[at])
	}
	for _, pod := range pods {
		if belongs(pod, ref) {
			objects.Pods = append(objects.Pods, preview.ReadPod(pod))
		}
	}
	return objects
}

func (w *world) line(ref kube.Ref) (line plan.Line) {
	for _, object := range w.records {
		if record, _ := preview.DecodeRecord(object); object.Labels[kube.LabelApp] == ref.App {
			line = append(line, record)
		}
	}
	return line
}

func (w *world) watch() {
	for _, ref := range w.refs() {
		if w.noNATS || w.raised[ref] == w.version && !w.quiet {
			continue
		}
		objects := w.objects(ref, w.cached())
		var line plan.Line
		if w.rules {
			line = w.line(ref)
		}
		needed := plan.Attention(w.snapshot().Config, objects, line, w.now).Pass
		if needed && w.off == unwantedPodEvents {
			objects.Pods = slices.DeleteFunc(objects.Pods, func(pod preview.Pod) bool { return !slices.Contains(objects.Record.PodNames(), pod.Name) })
			needed = plan.Attention(w.snapshot().Config, objects, line, w.now).Pass
		}
		if needed || w.hadRecord[ref] && objects.Record == nil {
			w.raised[ref] = w.version
			w.publish(delivery{function: event.Opened, Hint: event.Hint{Repository: repository, Number: ref.Number}})
		}
		delete(w.hadRecord, ref)
	}
}
