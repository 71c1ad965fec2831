package plan

import (
	"cmp"
	"fmt"
	"time"

	"github.com/prpod/prpod/internal/preview"
)

const (
	// readyDeadline is when a Pod that shows no other fault is called failed. It is left running.
	readyDeadline = 3 * time.Minute
	// A Pod that lasted this long wipes its rollout's failures.
	steadyAfter = 10 * time.Minute
	maxBackOff  = 5 * time.Minute
)

func backOff(failures int) time.Duration {
	return min(time.Second<<min(failures, 10), maxBackOff)
}

func (p *planner) isPodOf(rollout *preview.Rollout, pod preview.Pod) bool {
	return rollout != nil && p.record.Owns(pod) && pod.Generation == rollout.Generation
}

func (p *planner) podOf(rollout *preview.Rollout) *preview.Pod {
	for i, pod := range p.Pods {
		if p.isPodOf(rollout, pod) {
			return &p.Pods[i]
		}
	}
	return nil
}

// notePods comes before the PR is followed, since a rollout that was ready becomes the one
// to fall back on.
func (p *planner) notePods() {
	for _, rollout := range []*preview.Rollout{p.record.Previous, p.record.Wanted} {
		pod := p.podOf(rollout)
		if pod == nil {
			continue
		}
		if rollout.StartedAt.IsZero() {
			// Its maker may have died long ago. Counting from now would restart its back-off.
			started(rollout, cmp.Or(pod.CreatedAt, p.Now).UTC())
		}
		rollout.WasReady = rollout.WasReady || pod.Ready
		if pod.Ready && rollout == p.record.Wanted {
			p.record.Previous = nil
		}
	}
}

// running lists the rollouts that should have a Pod. The previous one is started again
// only when nothing else serves.
func (p *planner) running() []*preview.Rollout {
	switch {
	case p.record.Wanted == nil:
		return nil
	case p.record.Previous != nil && len(preview.ReadyPods(p.record, p.Pods)) == 0:
		return []*preview.Rollout{p.record.Wanted, p.record.Previous}
	}
	return []*preview.Rollout{p.record.Wanted}
}

// replaceLost moves a rollout whose Pod is dead or gone on to a new generation, and so to a
// new name, which a Pod that is stuck terminating cannot block.
func (p *planner) replaceLost() {
	for _, rollout := range p.running() {
		pod := p.podOf(rollout)
		switch {
		case pod != nil && pod.Ended != "" && !pod.Terminating:
			rollout.Failure = pod.Ended
		case pod != nil && pod.Terminating, pod == nil && !rollout.StartedAt.IsZero():
			rollout.Failure = "the Pod was deleted"
		default:
			continue
		}
		if p.Now.Sub(rollout.StartedAt) >= steadyAfter {
			rollout.Failures = 0
		}
		// The wait counts from the last start, so a loss that is noticed late has served it.
		if retryAt := rollout.StartedAt.Add(backOff(rollout.Failures)); rollout.Failures > 0 && retryAt.After(p.Now) {
			rollout.RetryAt = retryAt
		}
		rollout.Failures++
		p.record.Generation++
		rollout.Generation, rollout.StartedAt = p.record.Generation, time.Time{}
		rollout.Recreate = rollout.Recreate && p.record.Wanted.Recreate
		if p.why == "" {
			p.why = rollout.Failure
		}
	}
}

func (p *planner) starts() []*preview.Rollout {
	var starts []*preview.Rollout
	for _, rollout := range p.running() {
		blocked := p.App == nil || rollout.Held() || p.Now.Before(rollout.RetryAt) || rollout.Recreate && len(p.Pods) > 0
		if rollout.StartedAt.IsZero() && !blocked {
			starts = append(starts, rollout)
		}
	}
	return starts
}

func (p *planner) unwanted() []preview.Pod {
	var unwanted []preview.Pod
	ready := preview.ReadyPods(p.record, p.Pods)
	for _, pod := range p.Pods {
		if !pod.Terminating && !p.keeps(pod, ready) {
			unwanted = append(unwanted, pod)
		}
	}
	return unwanted
}

func (p *planner) keeps(pod preview.Pod, ready []preview.Pod) bool {
	wanted := p.record.Wanted
	switch {
	case p.isPodOf(wanted, pod):
		return true
	case p.record.State == preview.Queued && p.record.Ticket == 0:
		return true // a preview whose record was lost may be about to get its place back
	case wanted == nil, wanted.Recreate && !wanted.Held(), pod.Ended != "":
		return false
	case pod.Ready:
		// Pods of earlier records have no sure order, so only one of our own displaces them.
		return pod.UID == ready[0].UID || !p.record.Owns(ready[0])
	}
	return p.isPodOf(p.record.Previous, pod)
}

const waitingForPod = "waiting for the Pod to turn ready"

// describe is the one place where a wanted preview's state is set from its Pod.
func (p *planner) describe() {
	wanted := p.record.Wanted
	if wanted == nil {
		return
	}
	state, reason := preview.Starting, waitingForPod
	switch pod := p.podOf(wanted); {
	case wanted.Obstacle.Reason != "":
		state, reason = wanted.Obstacle.State, wanted.Obstacle.Reason
	case p.record.Resources.Fault != "" && !wanted.Held():
		state, reason = preview.Failed, p.record.Resources.Fault
	case pod != nil && pod.Ready:
		state, reason = preview.Ready, ""
	case pod != nil && pod.Trouble != "":
		state, reason = preview.Failed, pod.Trouble
	case pod != nil && !p.Now.Before(wanted.StartedAt.Add(readyDeadline)):
		state, reason = preview.Failed, "the Pod does not turn ready"
		if pod.Port != 0 {
			reason += fmt.Sprintf(": check that the app listens on port %d and passes its readiness probe", pod.Port)
		}
	case pod != nil:
	case p.App == nil:
		state, reason = preview.Failed, "its Pod is gone, and its app is no longer in the configuration"
	case !wanted.RetryAt.IsZero():
		state, reason = preview.Failed, wanted.Failure
	case wanted.Recreate && len(p.Pods) > 0:
		reason = "waiting for the old Pod to stop"
	}
	p.record.State, p.record.Reason, p.record.Serving = state, reason, ""
	if ready := preview.ReadyPods(p.record, p.Pods); len(ready) > 0 && p.keeps(ready[0], ready) {
		p.record.Serving = ready[0].SHA
	}
}

func (p *planner) nextCheck(poll time.Time) time.Time {
	times := []time.Time{p.record.ExpiresAt, poll}
	for _, rollout := range p.running() {
		times = append(times, rollout.RetryAt)
	}
	if p.record.State == preview.Starting {
		times = append(times, p.record.Wanted.StartedAt.Add(readyDeadline))
	}
	var next time.Time
	for _, t := range times {
		if t.After(p.Now) && (next.IsZero() || t.Before(next)) {
			next = t
		}
	}
	return next
}

func started(rollout *preview.Rollout, now time.Time) {
	rollout.StartedAt, rollout.RetryAt = now, time.Time{}
}

// Started notes in the record that a rollout's Pod has been created.
func Started(record *preview.Record, rollout *preview.Rollout, now time.Time) {
	started(rollout, now)
	if rollout == record.Wanted && record.Resources.Fault == "" {
		record.State, record.Reason = preview.Starting, waitingForPod
	}
}

// Refused notes in the record that a rollout's Pod could not be made, and when to try again.
func Refused(record *preview.Record, rollout *preview.Rollout, reason string, now time.Time) {
	rollout.Failures++
	rollout.Failure, rollout.RetryAt = reason, now.Add(backOff(rollout.Failures+1))
	if rollout == record.Wanted && record.Resources.Fault == "" {
		record.State, record.Reason = preview.Failed, reason
	}
}
