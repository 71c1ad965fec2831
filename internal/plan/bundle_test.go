package plan

import (
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/preview/command"
)

// Entries for the key resources.
const (
	settings = `{apiVersion: v1, kind: ConfigMap, metadata: {name: "{{ .name }}-settings"}, data: {commit: "{{ .head_sha }}"}}`
	claim    = `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: "{{ .name }}-data"}, spec: {accessModes: [ReadWriteOnce]}}`
	worker   = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: "{{ .name }}-worker"}, spec: {template: {spec: {containers: [{name: a, image: "a:{{ .head_sha }}"}]}}}}`
	agent    = `{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: "{{ .name }}-agent"}, spec: {template: {spec: {containers: [{name: a, image: "a:1"}]}}}}`
	database = `{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: "{{ .name }}-db"},
		spec: {template: {spec: {containers: [{name: a, image: "db:1"}]}}, volumeClaimTemplates: [{metadata: {name: rows}}]}}`
)

// job is a Job that runs the PR's commit. The hook may be "".
func job(name, hook string) string {
	return `{apiVersion: batch/v1, kind: Job, metadata: {name: "{{ .name }}-` + name + `", annotations: {helm.sh/hook: "` + hook + `"}},
		spec: {template: {spec: {containers: [{name: a, image: "a:{{ .head_sha }}"}]}}}}`
}

func resources(all ...string) string { return "resources: [" + strings.Join(all, ", ") + "]" }

func (s *scene) has(all ...string) *scene { return s.with(resources(all...)) }

// mounting is the key pod, for a Pod that writes to this claim.
func mounting(claim string) string {
	return `pod: {spec: {volumes: [{name: v, persistentVolumeClaim: {claimName: "` + claim + `"}}],
		containers: [{name: web, image: "web:{{ .head_sha }}", volumeMounts: [{name: v, mountPath: /v}]}]}}`
}

// writer is a Deployment that writes to the claim of the same name as [claim].
func writer(name string) string {
	return `{apiVersion: apps/v1, kind: Deployment, metadata: {name: "{{ .name }}-` + name + `"}, spec: {template: ` + strings.TrimPrefix(mounting("{{ .name }}-data"), "pod: ") + `}}`
}

// set changes a field of an object in the cluster, and reads the object again.
func (s *scene) set(name string, value any, path ...string) *scene {
	object := s.object(name)
	if err := unstructured.SetNestedField(object.Content.Object, value, path...); err != nil {
		s.t.Fatal(err)
	}
	*object = preview.ReadObject(object.Content)
	return s
}

// runsAgent starts a preview with a DaemonSet whose status has a ready Pod on each node, and lets
// minReady pass. Only so many of those Pods are still there.
func (s *scene) runsAgent(nodes int64, pods int) {
	s.with("minReady: 5s, "+resources(agent)).apply().ready(1).set("agent", int64(1), "metadata", "generation")
	s.set("agent", map[string]any{
		"observedGeneration": int64(1), "desiredNumberScheduled": nodes, "currentNumberScheduled": nodes,
		"updatedNumberScheduled": nodes, "numberAvailable": nodes, "numberReady": nodes,
	}, "status").apply()
	s.WorkloadPods = map[preview.Key][]preview.Pod{s.object("agent").Key: slices.Repeat([]preview.Pod{{Ready: true, ReadySince: s.Now}}, pods)}
	s.wait(6 * time.Second)
}

// copiedBy adds an object to which an operator has copied the labels and annotations of another.
func (s *scene) copiedBy(parent, kind, name string, owned bool) *scene {
	content := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": kind}}
	content.SetName(name)
	content.SetAnnotations(s.object(parent).Content.GetAnnotations())
	if owned {
		content.SetOwnerReferences([]metav1.OwnerReference{{Kind: "Operated", Name: parent}})
	}
	s.Objects = append(s.Objects, preview.ReadObject(content))
	return s
}

func (s *scene) crashWorker() *scene {
	object := s.object("worker")
	object.Health = preview.Health{State: preview.Starting, Reason: preview.Reason{Code: preview.WaitingForObject}}
	s.WorkloadPods = map[preview.Key][]preview.Pod{object.Key: {{Trouble: preview.Reason{Code: preview.Crashing}}}}
	return s
}

// statefulClaim adds the claim that the StatefulSet's controller would make.
func (s *scene) statefulClaim() *scene {
	content := preview.ClaimTemplates(s.object("db").Content)[0].DeepCopy()
	content.SetAPIVersion("v1")
	content.SetKind("PersistentVolumeClaim")
	content.SetName("rows-web-pr-12-db-0")
	s.Objects = append(s.Objects, preview.ReadObject(content))
	return s
}

func TestRulesOfObjects(t *testing.T) {
	check(t, []rule{
		{"objects come before the Pod", func(s *scene) { s.has(worker, settings) }, "record starting, add settings, add worker, start 1 at aaaaaaa", Create},
		{"a second pass is silent", func(s *scene) { s.has(settings, claim, worker, database, job("plain", "")).serving() }, "", ""},
		{"a push updates what changes, and marks the rest", func(s *scene) { s.has(settings, claim).serving().push("bbbbbbb") }, "record starting, update settings, mark data, start 2 at bbbbbbb", Replace},
		{"a deleted object is made again", func(s *scene) { s.has(settings).serving().Objects = nil }, "add settings", ""},
		{"a changed field is put back", func(s *scene) { s.has(settings).serving().set("settings", "edited", "data", "commit") }, "update settings", ""},
		{"an object that leaves resources is deleted", func(s *scene) { s.has(settings).serving().has() }, "record starting, start 2 at aaaaaaa, prune settings", Replace},
		{"an operator's object is left to its owner", func(s *scene) { s.has(settings).serving().copiedBy("settings", "ConfigMap", "theirs", true) }, "", ""},
		{"an autoscaler's count is left alone", func(s *scene) {
			const scaler = `{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: "{{ .name }}-scaler"}, spec: {scaleTargetRef: {name: "{{ .name }}-worker"}}}`
			s.has(scaler, strings.Replace(worker, "spec: {", "spec: {replicas: 1, ", 1)).serving().set("worker", int64(2), "spec", "replicas").healthy("worker")
		}, "", ""},
		{"an object of a later pass is touched only after a write, which that pass's would make fail", func(s *scene) {
			s.has(settings).serving().object("settings").Stamp.Generation = 2
		}, "record ready, mark settings", ""},
		{"a refused object fails the preview", func(s *scene) {
			s.has(settings).step().Objects = nil
			s.Answers[0].Accepted, s.Answers[0].Refusal = false, "no"
		}, "record failed (ObjectRefused ConfigMap settings)", ""},
		{"objects wait with the Pod for its image", func(s *scene) {
			s.has(settings).serving().awaitImage().with("waitForImage: true, " + resources(settings))
		}, "record waiting (ImageNotPushed)", ""},
		{"a vanished app's objects stay", func(s *scene) { s.has(settings).serving().App = nil }, "", ""},
	})
}

func TestRulesOfReady(t *testing.T) {
	check(t, []rule{
		{"a ready Pod waits for minReady", func(s *scene) { s.with("minReady: 5s").apply().ready(1).wait(5 * time.Second) }, "", ""},
		{"and is then ready", func(s *scene) { s.with("minReady: 5s").apply().ready(1).wait(6 * time.Second) }, "record ready", ""},
		{"a Pod that is ready for an instant deletes nothing", func(s *scene) { s.with("minReady: 5s").serving().push("bbbbbbb").apply().ready(2) }, "", ""},
		{"a Pod that falters starts its time anew", func(s *scene) {
			s.with("minReady: 5s").serving().push("bbbbbbb").apply().ready(2).wait(4 * time.Second).ready(2).wait(4 * time.Second)
		}, "", ""},
		{"a workload that flaps starts its time anew", func(s *scene) {
			s.with("minReady: 5s, " + resources(worker)).apply().ready(1).healthy("worker").apply().wait(4 * time.Second)
			s.crashWorker().apply().healthy("worker").apply().wait(4 * time.Second)
		}, "", ""},
		{"also if no pass saw that", func(s *scene) {
			s.with("minReady: 5s, " + resources(worker)).apply().ready(1).healthy("worker").apply().wait(6 * time.Second)
			s.WorkloadPods = map[preview.Key][]preview.Pod{s.object("worker").Key: {{Ready: true, ReadySince: s.Now}}}
		}, "record starting", ""},
		{"or if this pass has written the workload", func(s *scene) {
			s.with("minReady: 5s, " + resources(worker)).apply().ready(1).healthy("worker").apply().wait(6 * time.Second)
			key := s.object("worker").Key
			s.WorkloadPods = map[preview.Key][]preview.Pod{key: {{Ready: true, ReadySince: s.Now}}}
			s.Answers = []Answer{{Step: StepID{Record: s.Record.UID(), Object: key, Generation: 1}, Verb: Update, Accepted: true}}
		}, "record starting", ""},
		{"a workload whose Pod has lasted is ready", func(s *scene) {
			s.with("minReady: 5s, " + resources(worker)).apply().ready(1).healthy("worker").apply()
			s.WorkloadPods = map[preview.Key][]preview.Pod{s.object("worker").Key: {{Ready: true, ReadySince: s.Now}}}
			s.wait(6 * time.Second)
		}, "record ready", ""},
		{"but not one whose Pod has gone since its status was read", func(s *scene) {
			s.with("minReady: 5s, " + resources(worker)).apply().ready(1).healthy("worker").apply().wait(6 * time.Second)
		}, "", ""},
		{"or is going", func(s *scene) {
			s.with("minReady: 5s, " + resources(worker)).apply().ready(1).healthy("worker").apply()
			s.WorkloadPods = map[preview.Key][]preview.Pod{s.object("worker").Key: {{Terminating: true, ReadySince: s.Now}}}
			s.wait(6 * time.Second)
		}, "", ""},
		{"a DaemonSet on two nodes is ready with two Pods", func(s *scene) { s.runsAgent(2, 2) }, "record ready", ""},
		{"but not once one has gone", func(s *scene) { s.runsAgent(2, 1) }, "", ""},
		{"a workload that needs no Pod is ready with none", func(s *scene) { s.runsAgent(0, 0) }, "record ready", ""},
		{"a slow pass counts only the time up to its read", func(s *scene) {
			s.with("minReady: 5s").apply().ready(1).ReadAt = s.Now
			s.wait(time.Minute)
		}, "", ""},
		{"a running Job is not ready", func(s *scene) { s.has(job("plain", "")).step() }, "record starting (WaitingForJob Job plain)", ""},
		{"the old Pod stays until every object is ready", func(s *scene) { s.has(worker).serving().push("bbbbbbb").apply().ready(2) }, "", ""},
		{"and goes then", func(s *scene) { s.has(worker).serving().push("bbbbbbb").apply().ready(2).healthy("worker") }, "record ready, delete 1", Clean},
		{"a change that a controller has yet to see is no news", func(s *scene) {
			s.has(worker).serving().object("worker").Health = preview.Health{State: preview.Starting, Unobserved: true}
		}, "", ""},
		{"a crashing workload fails the preview", func(s *scene) { s.has(worker).serving().crashWorker() }, "record failed (Crashing Deployment worker)", ""},
		{"a workload that never turns ready is called failed", func(s *scene) { s.has(worker).apply().ready(1).wait(readyDeadline) }, "record failed (ObjectNotReady Deployment worker)", ""},
		{"a workload that someone scaled down fails the preview", func(s *scene) { s.has(worker).serving().object("worker").Replicas = 0 }, "record failed (ScaledDown Deployment worker)", ""},
		{"a restart restarts a workload that is not ready", func(s *scene) {
			s.has(worker, database).serving().crashWorker().apply().say(command.Restart, "")
		}, "record starting, update worker, mark db, start 2 at aaaaaaa", Replace},
		{"a StatefulSet that updates on delete needs its Pods too", func(s *scene) {
			s.has(database).serving().set("db", "OnDelete", "spec", "updateStrategy", "type")
		}, "record starting (WaitingForObject StatefulSet db)", ""},
		{"and needs them updated", func(s *scene) {
			s.has(database).serving().set("db", "OnDelete", "spec", "updateStrategy", "type").set("db", int64(1), "status", "readyReplicas")
		}, "record starting (WaitingForObject StatefulSet db)", ""},
		{"which a restart sees to", func(s *scene) {
			s.has(database).serving().set("db", "OnDelete", "spec", "updateStrategy", "type").set("db", int64(1), "status", "readyReplicas")
			s.apply().say(command.Restart, "")
		}, "record starting, start 2 at aaaaaaa, prune db", Replace},
		{"and it is ready once they are", func(s *scene) {
			s.has(database).serving().set("db", "OnDelete", "spec", "updateStrategy", "type")
			s.set("db", int64(1), "status", "readyReplicas").set("db", int64(1), "status", "updatedReplicas")
		}, "", ""},
		{"a Deployment that is written as paused holds nothing up", func(s *scene) { s.has(strings.Replace(worker, "spec: {", "spec: {paused: true, ", 1)).apply().ready(1) }, "record ready", ""},
		{"nor does a Job that is written as suspended", func(s *scene) {
			s.has(strings.Replace(job("plain", ""), "spec: {", "spec: {suspend: true, ", 1)).apply().ready(1)
		}, "record ready", ""},
		{"a push replaces a Pod in resources that has failed", func(s *scene) {
			const mail = `{apiVersion: v1, kind: Pod, metadata: {name: "{{ .name }}-mail"}, spec: {containers: [{name: a, image: a}]}}`
			s.has(mail).serving().set("mail", "Failed", "status", "phase").apply().push("bbbbbbb")
		}, "record starting, start 2 at bbbbbbb, prune mail", Replace},
		{"a claim that waits for its first Pod holds nothing up", func(s *scene) { s.has(claim).apply().ready(1) }, "record ready", ""},
	})
}

func TestRulesOfJobs(t *testing.T) {
	migrate, smoke, seed := job("migrate", "pre-install,pre-upgrade"), job("smoke", "post-install,post-upgrade"), job("seed", "post-install")
	check(t, []rule{
		{"on a first start, early Jobs run beside the workloads", func(s *scene) { s.has(worker, migrate) }, "record starting, add migrate, add worker, start 1 at aaaaaaa", Create},
		{"and one that fails is tried again", func(s *scene) { s.has(migrate).apply().failMigration().apply().wait(firstJobRetry) }, "record starting (JobRetrying Job migrate), prune migrate", ""},
		{"a few times", func(s *scene) {
			for s.has(migrate).apply(); s.Record.Wanted.JobRetries < mostJobRetries; {
				s.failMigration().wait(30 * time.Second).apply()
			}
			s.failMigration().wait(30 * time.Second)
		}, "record failed (JobFailed Job migrate)", ""},
		{"on a push, an early Job goes first", func(s *scene) { s.has(settings, worker, migrate).serving().push("bbbbbbb") }, "record starting, update settings, prune migrate", Replace},
		{"a failed early Job stops the rollout", func(s *scene) {
			s.has(worker, migrate).serving().push("bbbbbbb").apply().failMigration().wait(time.Hour)
		}, "record failed (JobFailed Job migrate)", ""},
		{"also under Recreate", func(s *scene) {
			s.with("strategy: Recreate, " + resources(migrate)).serving().push("bbbbbbb").apply().failMigration()
		}, "record failed (JobFailed Job migrate)", ""},
		{"a restart runs a failed Job again", func(s *scene) {
			s.has(migrate).serving().push("bbbbbbb").apply().failMigration().apply().say(command.Restart, "")
		}, "record starting, prune migrate", Replace},
		{"an early Job that someone suspends has not finished", func(s *scene) {
			s.has(migrate).serving().push("bbbbbbb").apply().set("migrate", true, "spec", "suspend")
		}, "record starting (WaitingForObject Job migrate)", ""},
		{"a Job waits for an older one that is being stopped", func(s *scene) {
			s.has(job("{{ .head_sha }}", "pre-upgrade")).serving().push("bbbbbbb").apply().push("ccccccc")
		}, "record starting, prune bbbbbbb", Replace},
		{"also for one of the commit that it falls back on", func(s *scene) {
			s.has(job("{{ .head_sha }}", "pre-install,pre-upgrade")).apply().ready(1).apply().push("bbbbbbb")
		}, "record starting (WaitingForOldPod Job bbbbbbb), start 2 at bbbbbbb, prune aaaaaaa", Replace},
		{"a workload that is down gets its fix beside the early Jobs", func(s *scene) {
			s.has(worker, migrate).serving().crashWorker().object("worker").Health.Down = true
			s.push("bbbbbbb")
		}, "record starting, update worker, prune migrate", Replace},
		{"and they are tried again once it is up", func(s *scene) {
			s.has(worker, migrate).serving().crashWorker().object("worker").Health.Down = true
			s.push("bbbbbbb").apply().failMigration().healthy("worker").wait(firstJobRetry)
		}, "record starting (JobRetrying Job migrate), prune migrate", ""},
		{"a workload that goes down after an early Job has failed stays at the old commit", func(s *scene) {
			s.has(worker, migrate).serving().push("bbbbbbb").apply().failMigration().apply().wait(time.Hour)
			s.crashWorker().object("worker").Health.Down = true
		}, "", ""},
		{"the workloads follow a finished early Job", func(s *scene) { s.has(worker, migrate).serving().push("bbbbbbb").apply().healthy("migrate") }, "record starting, update worker, start 2 at bbbbbbb", Replace},
		{"a late Job waits for the workloads", func(s *scene) { s.has(worker, smoke).apply().ready(1) }, "record starting (WaitingForObject Deployment worker)", ""},
		{"and then runs", func(s *scene) { s.has(worker, smoke).apply().ready(1).healthy("worker") }, "record starting, add smoke", ""},
		{"or after a while, since they may wait for it", func(s *scene) { s.has(worker, smoke).apply().wait(workloadPatience) }, "add smoke", ""},
		{"an install-only Job runs once", func(s *scene) { s.has(seed).serving().push("bbbbbbb").apply().ready(2) }, "record ready, delete 1", Clean},
		{"also when the record is lost", func(s *scene) {
			s.has(claim, seed).serving().drop(s.object("seed").Key)
			s.loseRecord().apply().ready(2)
		}, "record ready, delete 1", Clean},
		{"also when the data is named for the branch", func(s *scene) {
			s.Pull.Branch = "cart"
			s.has(strings.Replace(claim, "-data", "-{{ .branch_slug }}", 1), seed).serving().push("bbbbbbb").apply().ready(2)
		}, "record ready, delete 1", Clean},
		{"and again for a commit that has data of its own", func(s *scene) {
			s.has(strings.Replace(claim, "-data", "-{{ .head_sha }}", 1), strings.Replace(seed, "a:{{ .head_sha }}", "a", 1)).serving().push("bbbbbbb").apply().ready(2)
		}, "prune seed", ""},
		{"and again after a reset", func(s *scene) { s.has(claim, seed).serving().say(command.Reset, "").apply().ready(2) }, "add seed", ""},
	})
}

func TestRulesOfData(t *testing.T) {
	mounted := mounting("{{ .name }}-data") + ", " + resources(claim)
	perCommit := strings.ReplaceAll(mounted, "-data", "-{{ .head_sha }}")
	check(t, []rule{
		{"a Pod that writes to a claim never runs beside its successor", func(s *scene) { s.with(mounted).serving().push("bbbbbbb") }, "record starting (WaitingForOldPod), mark data, delete 1", Replace},
		{"unless RollingUpdate is written out", func(s *scene) { s.with("strategy: RollingUpdate, " + mounted).serving().push("bbbbbbb") }, "record starting, mark data, start 2 at bbbbbbb", Replace},
		{"or the claim takes many writers", func(s *scene) { s.with(mounting("shared")).serving().push("bbbbbbb") }, "record starting, start 2 at bbbbbbb", Replace},
		{"or each commit has its own claim", func(s *scene) { s.with(perCommit).serving().push("bbbbbbb") }, "record starting, add bbbbbbb, start 2 at bbbbbbb", Replace},
		{"which a restart shares", func(s *scene) { s.with(perCommit).serving().say(command.Restart, "") }, "record starting (WaitingForOldPod), mark aaaaaaa, delete 1", Replace},
		{"an older commit's claim goes once the new one is ready", func(s *scene) { s.with(perCommit).serving().push("bbbbbbb").apply().ready(2) }, "record ready, delete 1, prune aaaaaaa", Clean},
		{"a workload that takes over a claim waits for the old one to go", func(s *scene) { s.has(claim, writer("old")).serving().has(claim, writer("new")) },
			"record starting (WaitingForOldPod Deployment new), mark data, start 2 at aaaaaaa, prune old", Replace},
		{"also if its name is the commit's", func(s *scene) { s.has(claim, writer("{{ .head_sha }}")).serving().push("bbbbbbb") },
			"record starting (WaitingForOldPod Deployment bbbbbbb), mark data, start 2 at bbbbbbb, prune aaaaaaa", Replace},
		{"and for the preview's old Pod", func(s *scene) { s.with(mounted).serving().has(claim, writer("db")) },
			"record starting (WaitingForOldPod Deployment db), mark data, delete 1", Replace},
		{"and the Pod waits for an old workload", func(s *scene) { s.has(claim, writer("db")).serving().lose(1).with(mounted) },
			"record starting (WaitingForOldPod), mark data, prune db", Replace},
		{"a claim that leaves resources goes once the new revision is ready", func(s *scene) { s.has(claim, database).serving().statefulClaim().has().apply().ready(2) },
			"record ready, delete 1, prune data, prune rows-db-0", Clean},
		{"an operator's claim stays while the preview does", func(s *scene) {
			s.has(settings).serving().copiedBy("settings", "PersistentVolumeClaim", "theirs", false).apply().push("bbbbbbb").apply().ready(2)
		},
			"record ready, delete 1", Clean},
		{"a reset that was refused stays so for a rebuilt record", func(s *scene) {
			s.has(claim).serving().say(command.Reset, "").Comments.Commands[0].Refusal = preview.Reason{Code: preview.NoPermission}
			s.apply().lose(1).loseRecord().Comments.Commands[0].Refusal = preview.Reason{}
		}, "record starting, mark data, start 2 at aaaaaaa", Create},
		{"a reset that could not delete the claims is refused", func(s *scene) { s.has(database).serving().say(command.Reset, "").ClaimsForbidden = true }, "record ready", ""},
		{"a stop keeps the claims", func(s *scene) { s.has(settings, claim, database).serving().statefulClaim().say(command.Stop, "") }, "record stopped (Stopped), mark data, mark rows-db-0, delete 1, prune settings, prune db", Delete},
		{"a start finds them", func(s *scene) { s.has(claim).serving().say(command.Stop, "").apply().say(command.Start, "") }, "record starting, mark data, start 2 at aaaaaaa", Create},
		{"a lost record keeps them", func(s *scene) { s.has(claim).serving().loseRecord() }, "record starting, mark data, start 2 at aaaaaaa", Replace},
		{"a wait in the queue keeps them", func(s *scene) {
			s.with("maxPreviews: 1, " + resources(settings, claim)).serving().loseRecord().step().Queue = Queue{other(1, preview.Ready, 0)}
		}, "record queued (NoFreeSlot), delete 1, prune settings", Delete},
		{"a close deletes them", func(s *scene) { s.has(claim, database).serving().statefulClaim().Pull.Closed = true }, "record closed (Closed), delete 1, prune db, prune data, prune rows-db-0", Delete},
		{"also those of a stopped preview", func(s *scene) { s.has(claim).serving().say(command.Stop, "").apply().Pull.Closed = true }, "record closed (Closed), prune data", ""},
		{"also when the record is lost", func(s *scene) { s.has(claim).serving().lose(1).loseRecord().Pull.Closed = true }, "record closed (Closed), prune data", ""},
		{"but not by a read from before they were made", func(s *scene) {
			s.Pull.UpdatedAt = s.Now
			s.has(claim).serving().loseRecord().Pull.Closed = true
			s.Pull.UpdatedAt = s.Pull.UpdatedAt.Add(-time.Second)
		}, "", ""},
		{"expiry deletes them", func(s *scene) { s.has(claim).serving().wait(month) }, "record expired (Expired), delete 1, prune data", Delete},
		{"a reset deletes them, and makes nothing until they are gone", func(s *scene) {
			s.has(settings, claim).serving().say(command.Reset, "")
		}, "record starting (WaitingForDeletion ConfigMap settings), delete 1, prune settings, prune data", Replace},
		{"a reset is not repeated by a rebuilt record", func(s *scene) { s.has(claim).serving().say(command.Reset, "").apply().loseRecord() }, "record starting, mark data, start 3 at aaaaaaa, delete 2", Replace},
		{"a reset that a lost record had not finished is finished", func(s *scene) {
			s.has(claim).serving().say(command.Reset, "").loseRecord()
		}, "record starting (WaitingForDeletion PersistentVolumeClaim data), delete 1, prune data", Replace},
		{"a claim that a close has doomed is not used again", func(s *scene) {
			before := s.has(claim).serving().Objects
			s.Pull.Closed = true
			s.apply().Objects, s.Pull.Closed = before, false
		}, "record starting (WaitingForDeletion PersistentVolumeClaim data), prune data", Create},
		{"a claim whose stamp is damaged is kept", func(s *scene) {
			s.has(claim).say(command.Reset, "").serving().object("data").Stamp, s.object("data").Unstamped = preview.Stamp{}, true
		}, "mark data", ""},
		{"a claim is freed from the record that owns it", func(s *scene) { s.has(claim).serving().object("data").RecordUID = "record-1" }, "mark data", ""},
	})
}

// The record was lost, and has been rebuilt from an old read. A slow pass of the lost one made the claim.
func TestAStaleCloseSparesAClaimThatIsNewerThanTheRecord(t *testing.T) {
	for _, generation := range []int{1, 5} {
		s := newScene(t)
		opened := s.Now
		s.Pull.UpdatedAt = opened
		data := s.has(claim).serving().object("data")
		data.Stamp.Generation, data.Stamp.UpdatedAt = generation, opened.Add(time.Minute)
		s.Pull.Closed, s.Pull.UpdatedAt = true, opened.Add(time.Second)
		if s.apply(); s.Record.State != preview.Ready || len(s.Objects) != 1 {
			t.Errorf("with a claim of generation %d, the preview is %s and has %d objects", generation, s.Record.State, len(s.Objects))
		}
		s.Pull.UpdatedAt = opened.Add(time.Hour)
		if s.apply(); len(s.Objects) != 0 {
			t.Errorf("a later close left the claim of generation %d", generation)
		}
	}
}

// The record was lost, and a slow pass has rebuilt it from an old read, without seeing the claim.
func TestAnEndSparesAClaimThatIsFromALaterStateOfThePR(t *testing.T) {
	ends := map[string]func(*preview.Pull){
		"a close":       func(pull *preview.Pull) { pull.Closed = true },
		"a filter miss": func(pull *preview.Pull) { pull.Labels = []string{"skip"} },
	}
	sequels := []struct {
		name  string
		apply func(*scene)
		kept  bool
	}{
		{"no word from GitHub", func(s *scene) { s.Pull = nil }, true},
		{"the PR as it is", func(s *scene) { s.Pull.Closed, s.Pull.Labels, s.Pull.UpdatedAt = false, nil, s.Now }, true},
		{"the same end again, but later", func(s *scene) { s.Pull.UpdatedAt = s.Now }, false},
		{"a removal", func(s *scene) { s.Pull, s.Remove = nil, preview.Removed }, false},
		{"a removal, and the old read again", func(s *scene) {
			pull, objects := s.Pull, s.Objects
			s.Pull, s.Remove = nil, preview.Removed
			s.step().Objects = objects // the claim's deletion has failed
			s.Pull, s.Remove = pull, ""
		}, false},
		{"a claim of another repository's PR", func(s *scene) { s.object("data").Stamp.Repository = "acme/other" }, false},
		{"a reset in the console", func(s *scene) {
			s.Pull.Closed, s.Pull.Labels, s.Pull.UpdatedAt = false, nil, s.Now
			s.apply().ask(command.Reset)
		}, false},
		{"an expiry", func(s *scene) {
			s.Pull.Closed, s.Pull.Labels, s.Pull.UpdatedAt = false, nil, s.Now
			s.apply().wait(month)
		}, false},
	}
	for name, end := range ends {
		for _, sequel := range sequels {
			s := newScene(t).with("filter: {excludeLabels: [skip]}, " + resources(claim))
			s.Pull.UpdatedAt = s.Now
			unseen := s.serving().Objects
			end(s.Pull)
			s.Pull.UpdatedAt, s.Objects = s.Pull.UpdatedAt.Add(-time.Minute), nil
			s.Record = &preview.Record{Meta: &metav1.ObjectMeta{UID: "damaged"}}
			if s.apply().Objects = unseen; !s.HasNewerData() {
				t.Fatalf("after %s, the record is %s and spares no data", name, s.Record.State)
			}
			sequel.apply(s)
			if kept := !slices.ContainsFunc(s.plan().Prune, func(o preview.Object) bool { return o.IsData() }); kept != sequel.kept {
				t.Errorf("after %s and %s, the plan is: %s", name, sequel.name, steps(s.plan()))
			}
		}
	}
}

func TestAnotherRepositorysClaimMakesNoReadStale(t *testing.T) {
	s := newScene(t)
	s.Pull.UpdatedAt = s.Now
	before := s.has(claim).serving().Objects
	s.Pull.RepositoryID, s.Pull.UpdatedAt = 2, s.Now.Add(-time.Hour)
	s.step().Objects = before // a claim stays for as long as a Pod uses it
	if s.Record.Pull.RepositoryID != 2 || IsStale(&s.Input) {
		t.Errorf("the record is of repository %d, and the read is stale: %t", s.Record.Pull.RepositoryID, IsStale(&s.Input))
	}
}

func TestAStatefulSetKeepsItsOwnPolicyOnlyWherePrpodCannotDeleteClaims(t *testing.T) {
	for forbidden, want := range map[bool]string{false: "Retain", true: "Delete"} {
		s := newScene(t).has(strings.Replace(database, "spec: {", "spec: {persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}, ", 1))
		s.ClaimsForbidden = forbidden
		if got, _, _ := unstructured.NestedString(s.apply().object("db").Content.Object, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAServiceFollowsTheServingPod(t *testing.T) {
	const (
		service = `{apiVersion: v1, kind: Service, metadata: {name: "{{ .name }}-link"}, spec: {selector: {prpod/pr: "{{ .number }}"}}}`
		helper  = `{apiVersion: v1, kind: Pod, metadata: {name: "{{ .name }}-helper"}, spec: {containers: [{name: a, image: a}]}}`
	)
	selected := func(s *scene) string {
		commit, _, _ := unstructured.NestedString(s.object("link").Content.Object, "spec", "selector", preview.LabelSHA)
		return commit
	}
	t.Run("in the pass that has written it for the old one", func(t *testing.T) {
		s := newScene(t).has(service, helper).serving().push("bbbbbbb").step()
		if got := selected(s); got != "aaaaaaa" {
			t.Errorf("before the new Pod is ready it selects %q", got)
		}
		if got := selected(s.ready(2).apply()); got != "bbbbbbb" {
			t.Errorf("after the new Pod is ready it selects %q", got)
		}
	})
	t.Run("and a watch sees that a slow pass has put it back", func(t *testing.T) {
		s := newScene(t).has(service, helper).serving().push("bbbbbbb").apply()
		old := *s.object("link")
		s.ready(2).apply()
		old.Content = nil
		*s.object("link") = old
		if got := steps(s.plan()); got != "update link" {
			t.Errorf("got %q", got)
		}
	})
	t.Run("only while there is another Pod that it could select", func(t *testing.T) {
		s := newScene(t).has(service, helper).serving().has(service).apply()
		if got := selected(s); got != "" {
			t.Errorf("it still selects %q", got)
		}
	})
	t.Run("also while the Deployment to replicate is unread", func(t *testing.T) {
		s := newScene(t).copying("one").with(replicateShop + ", " + resources(service, helper)).serving().push("bbbbbbb").apply()
		s.original = nil
		if got := selected(s.ready(2).apply()); got != "bbbbbbb" {
			t.Errorf("after the new Pod is ready it selects %q", got)
		}
	})
}

func TestAPodFromBeforeAResetNeverServes(t *testing.T) {
	s := newScene(t).has(claim).serving()
	if preview.Serving(s.Record, s.Pods) == nil {
		t.Fatal("nothing serves before the reset")
	}
	reset := s.say(command.Reset, "").plan().Record
	if pod := preview.Serving(reset, s.Pods); pod != nil {
		t.Errorf("%s still serves", pod.Name)
	}
}

// The autoscaler keeps the node of a Pod whose owner is of a kind that it does not know.
func TestTheClusterAutoscalerMayEvictAPodUnlessItsTemplateSaysOtherwise(t *testing.T) {
	const key = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	for annotations, want := range map[string]string{"": "true", key + `: "false"`: "false"} {
		rest := `annotations: {` + annotations + `}}, spec: {containers: [{name: a, image: a}]}}`
		s := newScene(t).with(`pod: {metadata: {` + rest + `, ` + resources(`{apiVersion: v1, kind: Pod, metadata: {name: "{{ .name }}-db", `+rest))
		own := s.plan().Start[0].template.Annotations[key]
		if other := s.serving().object("db").Content.GetAnnotations()[key]; own != want || other != want {
			t.Errorf("with {%s} the preview's Pod has %q and the one in resources %q, want %q", annotations, own, other, want)
		}
	}
}
