package plan

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/preview/command"
)

const (
	sleeps  = "sleepAfter: 30m, ttl: never"
	nightly = `{apiVersion: batch/v1, kind: CronJob, metadata: {name: "{{ .name }}-nightly"}, spec: {jobTemplate: {spec: {template: {spec: {containers: [{name: a, image: "a:1"}]}}}}}}`
	scaler  = `{apiVersion: keda.sh/v1alpha1, kind: ScaledObject, metadata: {name: "{{ .name }}-scaler"}, spec: {scaleTargetRef: {name: "{{ .name }}-worker"}}}`
	cache   = `{apiVersion: v1, kind: Pod, metadata: {name: "{{ .name }}-cache"}, spec: {containers: [{name: a, image: "a:1"}]}}`
)

func (s *scene) sleepy(keys ...string) *scene {
	all := sleeps
	for _, key := range keys {
		all += ", " + key
	}
	return s.with(all)
}

func (s *scene) asleep() *scene { return s.wait(time.Hour).apply() }

// used is a router's note.
func (s *scene) used() *scene {
	s.Use = preview.Use{At: s.Now, Version: s.Use.Version + "1"}
	return s
}

// up makes a workload ready, with a Pod to show for it.
func (s *scene) up(name string) {
	s.WorkloadPods = map[preview.Key][]preview.Pod{s.healthy(name).object(name).Key: {{Ready: true}}}
}

func (s *scene) crash(generation int) *scene {
	s.pod(generation).Trouble = preview.Reason{Code: preview.Crashing}
	return s
}

func TestRulesOfSleep(t *testing.T) {
	check(t, []rule{
		{"without sleepAfter nothing sleeps", func(s *scene) { s.serving().wait(24 * time.Hour) }, "", ""},
		{"the time counts from turning ready", func(s *scene) { s.sleepy().apply().wait(time.Hour).ready(1).apply().wait(29 * time.Minute) }, "", ""},
		{"the first step stops nothing", func(s *scene) { s.sleepy().serving().wait(30 * time.Minute) }, "record ready and falling", ""},
		{"the second does", func(s *scene) { s.sleepy().serving().wait(time.Hour).step() }, "record ready and asleep, delete 1", Sleep},
		{"a use between the two keeps it awake, whatever its time", func(s *scene) {
			s.sleepy().serving().wait(time.Hour).step().Use = preview.Use{Version: "1"}
		}, "record ready", ""},
		{"use may go unnoted for one interval", func(s *scene) { s.sleepy().serving().used().wait(30*time.Minute + 59*time.Second) }, "", ""},
		{"a preview whose use is not known stays awake", func(s *scene) { s.sleepy().serving().wait(time.Hour).Use.Unknown = true }, "", ""},
		{"a preview that ran before sleepAfter gets the whole time", func(s *scene) { s.serving().wait(time.Hour).sleepy().apply().wait(29 * time.Minute) }, "", ""},
		{"workloads are suspended after what could bring them back, and data stays", func(s *scene) {
			s.sleepy(resources(settings, claim, worker, database, agent, cache, nightly, scaler, job("seed", ""))).serving().wait(time.Hour).step()
		}, "record ready and asleep, suspend scaler, suspend nightly, suspend worker, suspend db, suspend agent, delete 1, prune cache", Sleep},
		{"a sleeper causes no write", func(s *scene) { s.sleepy(resources(settings, worker, cache, nightly)).serving().asleep().wait(month) }, "", ""},
		{"a workload that someone scales up is suspended again", func(s *scene) {
			s.sleepy(resources(worker)).serving().asleep().set("worker", int64(1), "spec", "replicas")
		}, "suspend worker", ""},
		{"one that has failed sleeps, and keeps its reason", func(s *scene) { s.sleepy().apply().crash(1).apply().wait(time.Hour).step() }, "record failed (Crashing) and asleep, delete 1", Sleep},
		{"a Job that runs keeps it awake", func(s *scene) { s.sleepy(resources(job("seed", ""))).apply().crash(1).apply().wait(59 * time.Minute) }, "", ""},
		{"but a failed preview only for an hour", func(s *scene) {
			s.sleepy(resources(job("seed", ""))).apply().crash(1).apply().asleep().wait(time.Hour).step()
		},
			"record failed (Crashing) and asleep, suspend seed, delete 1", Sleep},
		{"a Job that cannot start does not", func(s *scene) {
			s.sleepy(resources(job("seed", ""))).apply().ready(1)
			s.WorkloadPods = map[preview.Key][]preview.Pod{s.object("seed").Key: {{Trouble: preview.Reason{Code: preview.ImagePullFails}}}}
			s.apply().wait(time.Hour).step()
		}, "record failed (ImagePullFails Job seed) and asleep, suspend seed, delete 1", Sleep},
		{"a changed template wakes nothing", func(s *scene) { s.sleepy().serving().asleep().sleepy("port: 9090") }, "", ""},
		{"a Lease that goes wakes nothing", func(s *scene) { s.sleepy().serving().used().asleep().Use = preview.Use{} }, "", ""},
		{"a close ends a sleeper, and its data", func(s *scene) { s.sleepy(resources(claim)).serving().asleep().Pull.Closed = true }, "record closed (Closed), prune data", ""},
	})
}

func TestRulesOfWake(t *testing.T) {
	migration := job("migrate", "pre-upgrade")
	check(t, []rule{
		{"a visit wakes, with GitHub away, and runs no Job", func(s *scene) {
			s.sleepy(resources(database, migration, nightly)).serving().asleep().used().Pull = nil
		}, "record ready and waking, resume nightly, resume db, start 3 at aaaaaaa", Wake},
		{"so does /preview start", func(s *scene) { s.sleepy().serving().asleep().say(command.Start, "") }, "record ready and waking, start 3 at aaaaaaa", Wake},
		{"so does the end of sleepAfter", func(s *scene) { s.sleepy().serving().asleep().with("ttl: never") }, "record ready and waking, start 3 at aaaaaaa", Wake},
		{"a wake does not wait for minReady", func(s *scene) { s.sleepy("minReady: 1m").serving().asleep().used().apply().ready(3) }, "record ready", ""},
		{"it waits for the workloads", func(s *scene) { s.sleepy(resources(database)).serving().asleep().used().apply().ready(3) }, "", ""},
		{"and does not trust a status that counts a Pod on its way out", func(s *scene) {
			s.sleepy(resources(database)).serving().asleep().used().apply().ready(3).healthy("db")
		}, "", ""},
		{"and ends when they are back", func(s *scene) { s.sleepy(resources(database)).serving().asleep().used().apply().ready(3).up("db") }, "record ready", ""},
		{"a bare Pod is made again", func(s *scene) { s.sleepy(resources(cache)).serving().asleep().used() }, "record ready and waking, add cache, start 3 at aaaaaaa", Wake},
		{"also while the new commit waits for its image", func(s *scene) {
			s.sleepy(resources(cache)).serving().asleep().sleepy("waitForImage: true", resources(cache)).push("bbbbbbb").apply().used()
		}, "record waiting (ImageNotPushed) and waking, add cache, start 5 at aaaaaaa", Wake},
		{"an object that went meanwhile is made at once", func(s *scene) {
			s.sleepy(resources(settings, database)).serving().asleep().used().drop(s.object("settings").Key)
		}, "record ready and waking, resume db, add settings, start 3 at aaaaaaa", Wake},
		{"a crash on the way is no failure", func(s *scene) { s.sleepy().serving().asleep().used().apply().crash(3) }, "record ready and waking", ""},
		{"one that lasts is", func(s *scene) { s.sleepy().serving().asleep().used().apply().crash(3).wait(readyDeadline) }, "record failed (Crashing)", ""},
		{"the Pod that a slow pass has yet to delete is not used", func(s *scene) {
			s.sleepy().serving().wait(time.Hour).step().Record = s.plan().Record
			s.used()
		}, "record ready and waking, start 3 at aaaaaaa, delete 1", Wake},
		{"a workload that a slow pass has yet to suspend is marked", func(s *scene) {
			s.sleepy(resources(worker)).serving().wait(time.Hour).step().Record = s.plan().Record
			s.used()
		}, "record ready and waking, resume worker, start 3 at aaaaaaa, delete 1", Wake},
		{"a rebuilt record resumes the workloads", func(s *scene) { s.sleepy(resources(worker)).serving().asleep().loseRecord() }, "record starting, resume worker, start 2 at aaaaaaa", Create},
		{"with a broken commit, the one before it starts too", func(s *scene) {
			s.sleepy().serving().push("bbbbbbb").apply().crash(2).apply().asleep().used()
		}, "record failed (Crashing) and waking, start 4 at bbbbbbb, start 5 at aaaaaaa", Wake},
		{"a template that changed meanwhile rolls out at the wake", func(s *scene) { s.sleepy().serving().asleep().sleepy("port: 9090").used() },
			"record starting and waking, start 4 at aaaaaaa, start 3 at aaaaaaa", Wake},

		{"a push starts the new commit alone", func(s *scene) { s.sleepy().serving().asleep().push("bbbbbbb") }, "record starting and waking, start 4 at bbbbbbb", Wake},
		{"and the old one for a visitor", func(s *scene) { s.sleepy().serving().asleep().push("bbbbbbb").apply().used() }, "record starting and waking, start 5 at aaaaaaa", Replace},
		{"a push waits for its image asleep", func(s *scene) { s.sleepy().serving().asleep().sleepy("waitForImage: true").push("bbbbbbb") }, "record waiting (ImageNotPushed) and asleep", ""},
		{"and wakes when that comes", func(s *scene) {
			s.sleepy().serving().asleep().sleepy("waitForImage: true").push("bbbbbbb").apply().registry["web:bbbbbbb"] = Image{Digest: "d"}
		}, "record starting and waking, start 4 at bbbbbbb", Wake},
		{"a migration waits for its database to wake", func(s *scene) {
			s.sleepy(resources(settings, database, migration)).serving().asleep().push("bbbbbbb").apply()
		}, "", ""},
		{"and then runs", func(s *scene) {
			s.sleepy(resources(settings, database, migration)).serving().asleep().push("bbbbbbb").apply().ready(5).up("db")
		}, "record starting, update settings, prune migrate", ""},
		{"it also waits for the old Pod, which may have the database", func(s *scene) { s.sleepy(resources(migration)).serving().asleep().push("bbbbbbb") },
			"record starting and waking, start 5 at aaaaaaa", Wake},
		{"unless that cannot start", func(s *scene) { s.sleepy(resources(migration)).serving().asleep().push("bbbbbbb").apply().crash(5) }, "prune migrate", ""},
	})
}

func TestAWakeBringsBackTheCountThatAnAutoscalerChose(t *testing.T) {
	s := newScene(t).sleepy(resources(worker, scaler)).serving().set("worker", int64(3), "spec", "replicas").asleep()
	if replicas, active := s.object("worker").Replicas, s.object("scaler").Active; replicas != 0 || active {
		t.Errorf("asleep, the worker has %d replicas, and the autoscaler is active=%t", replicas, active)
	}
	if replicas, active := s.used().apply().object("worker").Replicas, s.object("scaler").Active; replicas != 3 || !active {
		t.Errorf("awake, the worker has %d replicas, and the autoscaler is active=%t", replicas, active)
	}
}

func TestSleepCostsNoClaimAndMakesUpForNoRun(t *testing.T) {
	s := newScene(t).sleepy(resources(strings.Replace(database, "spec: {template", "spec: {persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}, template", 1), nightly))
	s.ClaimsForbidden = true
	policy, _, _ := unstructured.NestedString(s.serving().asleep().object("db").Content.Object, "spec", "persistentVolumeClaimRetentionPolicy", "whenScaled")
	deadline, _, _ := unstructured.NestedInt64(s.used().apply().object("nightly").Content.Object, "spec", "startingDeadlineSeconds")
	if policy != "Retain" || deadline != 60 {
		t.Errorf("the claims' policy is %q, and the CronJob's deadline %d", policy, deadline)
	}
}

func TestAWakeServesNoBrokenCommitWhileTheOneBeforeItStarts(t *testing.T) {
	s := newScene(t).sleepy("minReady: 5s").serving().push("bbbbbbb").apply().crash(2).apply().asleep().used().apply().ready(4)
	if pod := s.Serving(""); pod != nil {
		t.Errorf("the link leads to %s", pod.SHA)
	}
	if pod := s.ready(5).Serving(""); pod == nil || pod.SHA != "aaaaaaa" {
		t.Errorf("the link leads to %v", pod)
	}
}

// awake is another PR's preview, which was last used so long ago.
func (s *scene) awake(number int, ago time.Duration) *preview.Observed {
	o := other(number, preview.Ready, 0)
	o.Record.Wanted, o.Record.Sleep.SettledAt, o.Use.At = &preview.Rollout{}, s.Now.Add(-time.Hour), s.Now.Add(-ago)
	return o
}

// visitor is another PR's preview, which is queued and has been visited.
func visitor() *preview.Observed {
	o := other(1, preview.Queued, 1)
	o.Record.Sleep.Visited = true
	return o
}

// among has the preview see itself and these others in the queue.
func (s *scene) among(others ...*preview.Observed) *scene {
	s.Queue = append(Queue{{Ref: s.Ref, Record: s.Record, Use: s.Use}}, others...)
	return s
}

func TestRulesOfTheCapWithSleep(t *testing.T) {
	capped := func(s *scene, slots int) *scene { return s.sleepy(fmt.Sprint("maxPreviews: ", slots)).serving() }
	idle := func(s *scene, slots int) *scene { return capped(s, slots).used().wait(10 * time.Minute) }
	inQueue := func(s *scene) *scene { return capped(s, 1).asleep().used().apply().among(s.awake(1, 0)).apply() }
	check(t, []rule{
		{"a sleeper has no slot", func(s *scene) {
			sleeper := s.awake(1, 0)
			sleeper.Record.Sleep.Phase = preview.Sleeping
			s.sleepy("maxPreviews: 1").apply().among(sleeper)
		}, "record starting, start 1 at aaaaaaa", Create},
		{"a wake asks for its slot in writing", func(s *scene) { capped(s, 1).asleep().used().among() }, "record ready and queued", ""},
		{"a push with no free slot waits", func(s *scene) { capped(s, 1).asleep().push("bbbbbbb").apply().among(s.awake(1, time.Hour)) }, "record waiting (NoFreeSlot) and queued", ""},
		{"and takes nobody's", func(s *scene) { idle(s, 1).among(other(1, preview.Queued, 1)) }, "", ""},
		{"an idle preview makes room for a visit", func(s *scene) { idle(s, 1).among(visitor()) }, "record ready and falling", ""},
		{"one in use does not", func(s *scene) { idle(s, 1).used().wait(119 * time.Second).among(visitor()) }, "", ""},
		{"nor one that has just been woken", func(s *scene) {
			capped(s, 1).asleep().used().apply().among().apply().wait(2 * time.Minute).ready(3).apply().among(visitor())
		}, "", ""},
		{"nor one that is starting", func(s *scene) { idle(s, 1).push("bbbbbbb").apply().among(visitor()) }, "", ""},
		{"nor one whose first start has only just failed", func(s *scene) {
			capped(s, 1).push("bbbbbbb").apply().crash(2).apply().wait(readyDeadline - time.Second).among(visitor())
		}, "", ""},
		{"the one that was used longest ago goes", func(s *scene) { idle(s, 2).among(visitor(), s.awake(2, 9*time.Minute)) }, "record ready and falling", ""},
		{"and no other", func(s *scene) { idle(s, 2).among(visitor(), s.awake(2, 11*time.Minute)) }, "", ""},
		{"a visit goes before an earlier ticket", func(s *scene) {
			inQueue(s).among(other(2, preview.Queued, -1)).step().among(other(2, preview.Queued, -1))
		},
			"record ready and waking, start 3 at aaaaaaa", Wake},
		{"unless that one is entering", func(s *scene) {
			rival := other(2, preview.Queued, -1)
			rival.Record.Entering = true
			inQueue(s).among(rival).step().among(rival)
		}, "", ""},
	})
	s := inQueue(newScene(t))
	if state, reason := s.Record.Standing(); state != preview.Queued || !reason.HasCode(preview.SlotsInUse) || s.Record.State != preview.Ready {
		t.Errorf("with every slot in use it is shown as %s (%s), and its PR as %s", state, reason.String(), s.Record.State)
	}
}
