package plan

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/prpod/prpod/internal/preview"
)

// readyDeadline is when a Pod or a workload that shows no other fault is called failed. It is left running.
const readyDeadline = 3 * time.Minute

// problem keeps a preview from being ready. The zero problem is none.
type problem struct {
	state  preview.State
	reason preview.Reason
}

func starting(reason preview.Reason) problem { return problem{preview.Starting, reason} }
func failed(reason preview.Reason) problem   { return problem{preview.Failed, reason} }

// pending is the problem of an object that is yet to be written. It has no reason, since the step
// that writes the object follows at once, or else another object says why not.
var pending = problem{state: preview.Starting}

// judge is the one place where a running preview gets its state. It keeps the rule that ready
// means all of it.
func (p *planner) judge() {
	record, wanted := p.record, p.record.Wanted
	before, problems := record.Status, p.problems()
	p.noteHealthy()

	first := slices.IndexFunc(problems, func(x problem) bool { return x.state == preview.Failed })
	if first < 0 {
		first = slices.IndexFunc(problems, func(x problem) bool { return !x.reason.IsZero() })
	}
	switch {
	case first >= 0:
		record.State, record.Reason = problems[first].state, problems[first].reason
	case record.State == preview.Ready:
	case len(problems) == 0 && p.isSteady():
		record.State, record.Reason, record.Previous = preview.Ready, preview.Reason{}, nil
		if !wanted.WasReady {
			record.Sleep.SettledAt = time.Time{} // it may have been called failed on its way here
		}
		wanted.WasReady, wanted.HealthySince = true, time.Time{}
		p.plan.Start = nil // the previous rollout no longer needs a Pod
	default:
		record.State, record.Reason = preview.Starting, preview.Reason{Code: preview.WaitingForPod}
	}
	p.noteServing()
	p.finishWaking(before, problems)
	p.pollForObjects()
}

// problems lists what keeps the preview from being ready, with the likeliest cause of the rest first.
func (p *planner) problems() []problem {
	wanted := p.record.Wanted
	if refusal := p.refusal(); !refusal.IsZero() {
		return []problem{failed(refusal)}
	}
	if x := p.stackProblem(); x != (problem{}) {
		return []problem{x}
	}
	if obstacle := wanted.Obstacle; !obstacle.Reason.IsZero() {
		return []problem{{obstacle.State, obstacle.Reason}}
	}
	if doomed := p.doomedObject(); doomed != nil {
		return []problem{starting(preview.Reason{Code: preview.WaitingForDeletion}.About(doomed.Key))}
	}
	var all []problem
	if p.app == nil && p.record.Reason.Object != "" {
		all = append(all, p.recordedProblem()) // without its templates, the objects cannot be judged anew
	}
	for _, m := range p.manifests() {
		all = append(all, p.objectProblem(m))
	}
	if p.record.Sleep.AwaitsWorkloads() || p.isResuming() {
		all = append(all, pending)
	}
	switch {
	case !wanted.IsStack():
		all = append(all, p.podProblem())
	case wanted.Unchecked:
		all = append(all, pending)
	}
	return without(all, func(x problem) bool { return x == problem{} })
}

func (p *planner) recordedProblem() problem { return problem{p.record.State, p.record.Reason} }

func (p *planner) podProblem() problem {
	wanted := p.record.Wanted
	switch pod := p.podOf(wanted); {
	case pod != nil && pod.Ready:
		return problem{}
	case pod != nil && !pod.Trouble.IsZero():
		return p.troubleProblem(pod.Trouble)
	case pod != nil && p.isOverdue() && pod.Port != 0:
		return failed(preview.Reason{Code: preview.PortNotReady, Value: strconv.Itoa(pod.Port)})
	case pod != nil && p.isOverdue():
		return failed(preview.Reason{Code: preview.PodNotReady})
	case pod != nil:
	case p.app == nil:
		return failed(preview.Reason{Code: preview.AppGone})
	case !wanted.RetryAt.IsZero():
		return failed(wanted.Failure)
	case !p.isBlocked() && p.awaitsOldPod(wanted):
		return starting(preview.Reason{Code: preview.WaitingForOldPod})
	}
	return starting(preview.Reason{Code: preview.WaitingForPod})
}

// troubleProblem gives CI time to push an image, and a claim time to get its volume. The scheduler
// calls a Pod unschedulable meanwhile.
func (p *planner) troubleProblem(trouble preview.Reason) problem {
	if trouble.HasCode(preview.ImagePullFails) && p.mayYetBePushed() {
		return problem{preview.Waiting, trouble}
	}
	if unbound := p.unboundClaim(); trouble.HasCode(preview.Unschedulable) && unbound != (problem{}) {
		return unbound
	}
	return failed(trouble)
}

func (p *planner) unboundClaim() problem {
	at := slices.IndexFunc(p.in.Objects, func(object preview.Object) bool { return object.Health.Unbound && p.wants(object) })
	switch {
	case at >= 0 && p.isOverdue():
		return failed(preview.Reason{Code: preview.ClaimNotBound}.About(p.in.Objects[at].Key))
	case at >= 0:
		return starting(preview.Reason{Code: preview.ClaimNotBound}.About(p.in.Objects[at].Key))
	case p.unknownKind(preview.Claim) != nil && p.record.Reason.HasCode(preview.ClaimNotBound):
		return p.recordedProblem()
	}
	return problem{}
}

func (p *planner) isOverdue() bool {
	started := p.record.Wanted.StartedAt
	return !started.IsZero() && p.reached(started.Add(readyDeadline))
}

// noteHealthy starts or stops the clock for the workloads beside the Pod. Unlike a Pod, their
// status does not tell since when they have been ready.
func (p *planner) noteHealthy() {
	wanted := p.record.Wanted
	workloads := p.workloads()
	switch {
	case len(workloads) == 0, p.app.MinReady == 0:
	case slices.ContainsFunc(workloads, func(m preview.Manifest) bool { return p.unknownKind(m.GroupKind) != nil }):
	case !p.workloadsHealthy():
		wanted.HealthySince = time.Time{}
	case wanted.HealthySince.IsZero() && p.record.State != preview.Ready:
		wanted.HealthySince = p.in.Now
	}
}

// isSteady reports whether all of a preview that is ready now has been so for minReady. A workload
// may have faltered between two passes, which only its Pods still show.
func (p *planner) isSteady() bool {
	if p.app == nil || p.app.MinReady == 0 {
		return true
	}
	wanted := p.record.Wanted
	if pod := p.podOf(wanted); pod != nil && !p.lastedSince(readySince(*pod)) || !p.lastedSince(wanted.HealthySince) {
		return false
	}
	for _, m := range without(p.workloads(), func(m preview.Manifest) bool { return !hasPods(m) }) {
		pods, known := p.inspect(m)
		pods = without(pods, func(pod preview.Pod) bool { return pod.Terminating || pod.Ended })
		if live := p.liveObject(m.Key); known && live != nil && int64(len(pods)) < live.Health.ReadyPods {
			return false // a Pod has gone, and the workload's status has yet to show it
		}
		for _, pod := range pods {
			if !pod.Ready {
				return false
			}
			if readySince(pod).After(wanted.HealthySince) {
				wanted.HealthySince = readySince(pod)
			}
		}
	}
	return p.lastedSince(wanted.HealthySince)
}

// readySince allows for the Pod's time being rounded down.
func readySince(pod preview.Pod) time.Time { return pod.ReadySince.Add(time.Second).UTC() }

// lastedSince reports whether minReady had passed since a time when the cluster was read.
func (p *planner) lastedSince(t time.Time) bool {
	end := t.Add(p.app.MinReady)
	return p.reached(end) && !cmp.Or(p.in.ReadAt, p.in.Now).Before(end)
}

// noteServing leaves a first Pod out while it only waits for minReady, which spares its PR an edit.
func (p *planner) noteServing() {
	record := p.record
	if record.Wanted.IsStack() {
		record.Serving = p.stackServing()
		return
	}
	record.Serving = ""
	serving := p.serving()
	if serving == nil || !p.keepsPod(*serving) {
		return
	}
	if record.Wanted.WasReady || !record.IsPodOf(record.Wanted, *serving) || !record.Reason.HasCode(preview.WaitingForPod) {
		record.Serving = serving.SHA
	}
}
