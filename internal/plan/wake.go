package plan

import (
	"slices"
	"time"

	"github.com/prpod/prpod/internal/preview"
)

// noteVisit takes any change of the Lease for a visit, whatever time is in it.
func (p *planner) noteVisit(a asked) {
	record, use := p.record, p.in.Use
	changed := record.AwaitsVisit() && use.Version != "" && use.Version != record.Sleep.Use
	if p.app != nil && p.app.SleepAfter > 0 && (a.start || changed) && (record.Wanted != nil || record.State == preview.Queued) {
		record.Sleep.Visited = true
	}
}

// mayWake reports whether a sleeper wakes in this plan. A rollout that waits to start, as for its
// image, does so while the preview sleeps.
func (p *planner) mayWake() bool {
	if !p.record.Sleep.IsAsleep() {
		return false
	}
	if p.record.Wanted.Unchecked || !p.record.Sleep.Visited { // the check for a late image can wait until after a visit
		p.check()
	}
	return p.hasReasonToWake() && p.takeSlotToWake()
}

// hasReasonToWake is false for a retired app, since only its templates could make a Pod.
func (p *planner) hasReasonToWake() bool {
	sleep := p.record.Sleep
	canStart := sleep.Untried && !p.record.Wanted.Unchecked && p.refusal().IsZero()
	return p.app != nil && (sleep.Visited || canStart || p.app.SleepAfter == 0)
}

// takeSlotToWake is [planner.takeSlot] for a sleeper, which keeps its state in the queue.
func (p *planner) takeSlotToWake() bool {
	record := p.record
	switch {
	case p.app.MaxPreviews == 0:
		return true
	case record.Sleep.Phase == preview.WaitingToWake:
		return p.leavesQueue()
	}
	record.Sleep.Phase, record.Ticket = preview.WaitingToWake, 0
	return false
}

// wake gives each rollout a new Pod. The rollouts themselves go on, so no Job runs again.
func (p *planner) wake() {
	record, sleep := p.record, &p.record.Sleep
	record.Generation++
	sleep.Phase, sleep.Since, sleep.Generation, sleep.Reason = preview.Waking, p.in.Now, record.Generation, preview.Reason{}
	for _, rollout := range p.rollouts() {
		rollout.RetryAt, rollout.HealthySince, rollout.StartedAt = time.Time{}, time.Time{}, time.Time{}
		if !rollout.IsStack() {
			p.renewPod(rollout)
		}
	}
	if sleep.Untried {
		record.State, record.Reason = preview.Starting, preview.Reason{Code: preview.WaitingForPod}
	}
	switch {
	case sleep.Visited:
		p.plan.Why = "it was asked for"
	case p.app.SleepAfter == 0:
		p.plan.Why = "its app no longer has sleepAfter"
	default:
		p.plan.Why = "it has a new commit to start"
	}
}

// awaitWorkloads lets requests and a new rollout go on once the workloads that were ready are so again.
func (p *planner) awaitWorkloads() {
	sleep := &p.record.Sleep
	p.planResumes()
	p.restoreOldPods()
	if !sleep.AwaitsWorkloads() || p.isResuming() {
		return
	}
	if p.reached(sleep.Since.Add(readyDeadline)) || !slices.ContainsFunc(sleep.Awaits, p.isDown) {
		sleep.Awaits = nil
	}
}

// restorable lists the manifests from which a wake can make a bare Pod again. Until the wanted commit
// can start, those are the previous one's.
func (p *planner) restorable() []preview.Manifest {
	if previous := p.record.Previous; p.bundle == nil && previous != nil && p.bundleOf(previous.Pull) != nil {
		return p.bundleOf(previous.Pull).Manifests
	}
	return p.manifests()
}

// restoreOldPods is for the bare Pods that [planner.planObjects] leaves out for lack of a bundle.
func (p *planner) restoreOldPods() {
	for _, m := range p.restorable() {
		if p.bundle == nil && p.record.Sleep.AwaitsWorkloads() && p.awaitsBarePod(m) && p.liveObject(m.Key) == nil && p.unknownKind(m.GroupKind) == nil {
			stamp := p.stampFor(m.Key)
			stamp.Generation, stamp.Spec = p.record.Previous.Order, m.Spec
			p.addStep(ObjectStep{Verb: Add, Key: m.Key, content: m.Content, defaultAnnotations: m.DefaultAnnotations, stamp: stamp})
		}
	}
}

func (p *planner) awaitsBarePod(m preview.Manifest) bool {
	return m.Is(preview.BarePod) && slices.Contains(p.record.Sleep.Awaits, m.String())
}

// isDown reports whether a workload that a wake waits for has yet to come back. Its status may still
// count Pods that are on their way out, so the Pods are looked at.
func (p *planner) isDown(name string) bool {
	objects := p.suspendable()
	at := slices.IndexFunc(objects, func(object preview.Object) bool { return object.String() == name })
	if at < 0 {
		return slices.ContainsFunc(p.restorable(), func(m preview.Manifest) bool {
			return m.String() == name && (m.Is(preview.BarePod) || p.unknownKind(m.GroupKind) != nil)
		})
	}
	live := objects[at]
	switch {
	case p.record.Sleep.Untried && pullsAnew(live):
		return false // it comes back with the new commit's image, which may need the migration
	case live.Suspension.Suspended, live.Health.State != preview.Ready:
		return true
	case live.Is(preview.BarePod):
		return false
	}
	pods, known := p.inspect(preview.Manifest{Key: live.Key, Content: live.Content})
	return known && int64(len(without(pods, func(pod preview.Pod) bool { return !pod.Ready }))) < live.Health.ReadyPods
}

// waitsForWake reports whether an object is to stay as it is until the wake has got further. A
// migration needs its database, and the old commit its old configuration.
func (p *planner) waitsForWake(m preview.Manifest, live *preview.Object) bool {
	sleep := p.record.Sleep
	if live != nil {
		return sleep.AwaitsWorkloads() || live.Suspension.Suspended || p.resumes(*live)
	}
	return sleep.AwaitsWorkloads() && (sleep.Untried || m.Is(preview.Job)) && !p.awaitsBarePod(m)
}

// sparesOldPod reports whether a rollout is the commit that served before a push woke the preview,
// and neither a visitor nor an early Job needs it.
func (p *planner) sparesOldPod(rollout *preview.Rollout) bool {
	record := p.record
	isNeeded := record.Sleep.Visited || record.Wanted.AwaitsJobs || record.State != preview.Starting
	return rollout == record.Previous && record.Sleep.Phase == preview.Waking && !isNeeded
}

// oldPodIsWaking reports whether the Pod that served before is on its way back. It may have the database for a migration.
func (p *planner) oldPodIsWaking() bool {
	previous := p.record.Previous
	if p.record.Sleep.Phase != preview.Waking || previous == nil || previous.IsStack() || !p.record.Wanted.AwaitsJobs {
		return false
	}
	pod := p.podOf(previous)
	return pod == nil && previous.RetryAt.IsZero() || pod != nil && !pod.Ready && pod.Trouble.IsZero()
}

// finishWaking ends a wake once the preview is where it was, or has had its time. Until then it puts
// back the status from before: a Pod that crashes while its database starts is no news for the PR.
func (p *planner) finishWaking(before preview.Status, problems []problem) {
	record, sleep := p.record, &p.record.Sleep
	if sleep.Phase != preview.Waking {
		return
	}
	if !sleep.AwaitsWorkloads() && !p.isResuming() && (p.isBack(before, problems) || p.reached(p.wakeDeadline(before))) {
		*sleep = preview.Sleep{Visited: sleep.Visited, Generation: sleep.Generation}
		return
	}
	if record.State == preview.Failed && record.Reason != before.Reason && sleep.Reason.IsZero() { // a watch and a pass may each find another
		sleep.Reason = record.Reason
	}
	if !sleep.Untried {
		record.State, record.Reason = before.State, before.Reason
	}
	record.Serving = before.Serving
	if sleep.AwaitsWorkloads() || len(p.workloads()) > 0 {
		p.poll(sleep.Since)
	}
}

// wakeDeadline is later for a preview that had failed, since its Pod may take all of [readyDeadline] to fail again.
func (p *planner) wakeDeadline(before preview.Status) time.Time {
	if sleep := p.record.Sleep; before.State == preview.Failed && !sleep.Untried {
		return sleep.Since.Add(2 * readyDeadline)
	}
	return p.record.Sleep.Since.Add(readyDeadline)
}

func (p *planner) isBack(before preview.Status, problems []problem) bool {
	record := p.record
	switch {
	case slices.ContainsFunc(p.workloads(), p.isUnwatched):
		return false
	case record.State == preview.Ready:
		return len(problems) == 0
	case record.Sleep.Untried:
		return record.Previous == nil || record.Serving == before.Serving
	}
	return record.State == before.State && record.Reason == before.Reason && record.Serving == before.Serving
}

// isUnwatched is true only for a watch, which then leaves the object to a timer's pass.
func (p *planner) isUnwatched(m preview.Manifest) bool {
	unknown := p.unknownKind(m.GroupKind)
	return unknown != nil && unknown.Err == nil
}

// IsUrgent reports whether a visitor may be waiting for the preview's next pass.
func IsUrgent(observed *preview.Observed) bool {
	record := observed.Record
	if record.Blank() {
		return false
	}
	if record.AwaitsVisit() {
		return observed.Use.Version != "" && observed.Use.Version != record.Sleep.Use
	}
	return record.Sleep.Visited && (record.IsQueued() || record.Sleep.Phase == preview.Waking)
}
