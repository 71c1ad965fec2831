package plan

import (
	"slices"
	"strconv"

	"github.com/prpod/prpod/internal/preview"
)

// workloads lists the bundle's objects that run all the time.
func (p *planner) workloads() []preview.Manifest {
	return without(p.manifests(), func(m preview.Manifest) bool { return m.Phase != preview.Workloads || m.Is(preview.Job) || m.Paused })
}

func (p *planner) workloadsHealthy() bool {
	return !slices.ContainsFunc(p.workloads(), func(m preview.Manifest) bool { return !p.isHealthy(m) })
}

// isHealthy reports whether an object is the wanted rollout's, and ready.
//
// A watch that may not see the object's kind takes it for healthy, unless the record says that it
// is not. That errs only towards a pass, and a pass reads every kind.
func (p *planner) isHealthy(m preview.Manifest) bool {
	if unknown := p.unknownKind(m.GroupKind); unknown != nil {
		return unknown.Err == nil && p.record.Reason.Object != m.String()
	}
	live := p.liveObject(m.Key)
	if !p.isCurrent(m, live) || live.Replicas < m.MinReplicas || live.Suspension.Suspended {
		return p.hasRunOnce(m)
	}
	// A ready preview stays so until a controller has looked at a change, which may then change nothing.
	wasReady := p.record.State == preview.Ready && p.record.Sleep.Phase != preview.Waking
	return p.hasRunOnce(m) || m.Paused || live.Health.State == preview.Ready || live.Health.Unobserved && wasReady
}

// objectProblem says what keeps one object of the bundle from being ready.
func (p *planner) objectProblem(m preview.Manifest) problem {
	about := func(code preview.Code, detail string) preview.Reason {
		return preview.Reason{Code: code, Detail: detail}.About(m.Key)
	}
	if refusal := p.refusalOf(m); refusal != nil {
		return failed(about(preview.ObjectRefused, refusal.Message))
	}
	switch live := p.liveObject(m.Key); {
	case p.isHealthy(m):
		return problem{}
	case p.unknownKind(m.GroupKind) != nil:
		return p.recordedProblem()
	case !p.isCurrent(m, live) && !p.record.Wanted.AwaitsJobs && p.awaitsOldWriter(m):
		return starting(about(preview.WaitingForOldPod, ""))
	case live == nil && m.RunsAlone:
		if _, known := p.podsOf(m); known && !p.awaitsOldPods(m) {
			return pending
		}
		return starting(about(preview.WaitingForOldPod, ""))
	case live != nil && live.Terminating:
		return starting(about(preview.WaitingForDeletion, ""))
	case !p.isCurrent(m, live), p.resumes(*live):
		return pending
	case live.Suspension.Suspended:
		return failed(about(preview.ObjectRefused, "it cannot be resumed after its sleep"))
	case live.Replicas < m.MinReplicas:
		return scaledDown(m, live)
	case live.Health.State == preview.Starting:
		return p.progressProblem(m, live)
	case m.Is(preview.Job) && p.retriesJobs(p.record.Wanted.JobRetries):
		return starting(about(preview.JobRetrying, live.Health.Reason.Detail))
	default:
		return p.troubleProblem(live.Health.Reason.About(m.Key))
	}
}

// scaledDown is only starting where the template sets the count, since the next pass then restores it.
func scaledDown(m preview.Manifest, live *preview.Object) problem {
	reason := preview.Reason{Code: preview.ScaledDown, Value: strconv.FormatInt(live.Replicas, 10), Detail: strconv.FormatInt(m.MinReplicas, 10)}
	if m.SetsReplicas {
		return starting(reason.About(m.Key))
	}
	return failed(reason.About(m.Key))
}

// progressProblem is for an object that is on its way. A workload's status does not tell why its
// Pods are not ready, so the Pods are looked at.
func (p *planner) progressProblem(m preview.Manifest, live *preview.Object) problem {
	recorded := p.record.Reason
	if hasPods(m) {
		pods, known := p.podsOf(m)
		switch trouble := troubleOf(m, pods); {
		case !trouble.IsZero():
			return p.troubleProblem(trouble.About(m.Key))
		case !known && recorded.Object == m.String() && recorded.IsPodTrouble():
			return p.recordedProblem()
		case !known && recorded.HasCode(preview.ClaimNotBound) && p.unboundClaim() != (problem{}):
			return p.unboundClaim()
		}
	}
	x := starting(live.Health.Reason.About(m.Key))
	if !m.Is(preview.Job) && p.isOverdue() {
		x.state = preview.Failed
		if x.reason.HasCode(preview.WaitingForObject) {
			x.reason.Code = preview.ObjectNotReady
		}
	}
	if recorded.Object == x.reason.Object && recorded.Code == x.reason.Code {
		x.reason = recorded // a controller's message may change each second, and each change would cost a write
	}
	return x
}

func hasPods(m preview.Manifest) bool {
	return m.Is(preview.Deployment, preview.StatefulSet, preview.DaemonSet, preview.ReplicaSet, preview.Job)
}

// podsOf is [planner.inspect] for a workload's present Pods. Those of a workload that this pass
// has written would be from before that, so it has none yet.
func (p *planner) podsOf(m preview.Manifest) (_ []preview.Pod, known bool) {
	if answer := p.answerTo(m.Key, p.record.Wanted.Order); answer != nil && answer.Verb != Mark {
		return nil, true
	}
	return p.inspect(m)
}

// inspect returns a workload's Pods, or asks for them.
func (p *planner) inspect(m preview.Manifest) (_ []preview.Pod, known bool) {
	pods, known := p.in.WorkloadPods[m.Key]
	if !known {
		p.plan.Inspect = append(p.plan.Inspect, m)
	}
	return pods, known
}

// troubleOf goes by the newest Pod that is not ready, since an older one may be of the last
// revision. A Job whose container exits is tried again by Kubernetes, and has not failed yet.
func troubleOf(m preview.Manifest, pods []preview.Pod) preview.Reason {
	pods = without(pods, func(pod preview.Pod) bool { return pod.Ready || pod.Terminating || pod.Ended })
	if len(pods) == 0 {
		return preview.Reason{}
	}
	trouble := slices.MaxFunc(pods, func(a, b preview.Pod) int { return a.CreatedAt.Compare(b.CreatedAt) }).Trouble
	if m.Is(preview.Job) && trouble.HasCode(preview.Crashing, preview.OutOfMemory) {
		return preview.Reason{}
	}
	return trouble
}

// pollForObjects sets a timer where no watch would tell that the preview has moved on. A preview
// that has failed waits for a person, and the resync after that is soon enough.
func (p *planner) pollForObjects() {
	unseen := func(m preview.Manifest) bool {
		live := p.liveObject(m.Key)
		if live == nil && m.RunsAlone && p.refusalOf(m) == nil && p.unknownKind(m.GroupKind) == nil {
			return true
		}
		return p.record.State == preview.Starting &&
			(p.unknownKind(m.GroupKind) != nil || hasPods(m) && live != nil && live.Health.State == preview.Starting)
	}
	if slices.ContainsFunc(p.manifests(), unseen) {
		p.poll(p.record.Wanted.BeganAt)
	}
}
