package plan

import (
	"slices"
	"time"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/preview"
)

// This file puts a preview to sleep and keeps it so. wake.go brings it back, and suspend.go has the
// steps for its objects.

// fallAsleep notes when a preview that is awake has settled, and takes the first step to sleep once
// it has had no use for long enough.
func (p *planner) fallAsleep() {
	record, sleep := p.record, &p.record.Sleep
	switch {
	case record.Wanted == nil, p.app == nil, sleep.Phase != preview.Awake:
		return
	case p.app.SleepAfter == 0:
		*sleep = preview.Sleep{Generation: sleep.Generation}
		return
	case p.runsJob(), p.hasFailedJob() && p.retriesJobs(record.Wanted.JobRetries):
		sleep.SettledAt = time.Time{}
		return
	case !hasOutcome(record):
		return
	}
	if sleep.SettledAt.IsZero() {
		sleep.SettledAt = p.in.Now
	}
	if sleep.Visited {
		sleep.Visited, sleep.UsedAt = false, p.in.Now
	}
	if p.in.Use.Unknown || !p.reached(SleepsAt(p.app, record, p.in.Use)) && !p.makesRoom() {
		return
	}
	sleep.Phase, sleep.Use = preview.FallingAsleep, p.in.Use.Version
	if p.hasFailedJob() {
		record.Wanted.JobRetries = mostJobRetries // at the wake nothing may serve, which would earn it another try
	}
}

// SleepsAt is when a preview that has settled falls asleep, unless it is used before. The routers may
// have seen use for one interval after their last note.
func SleepsAt(app *config.App, record *preview.Record, use preview.Use) time.Time {
	return latest(record.Sleep.SettledAt, record.Sleep.UsedAt, use.At.Add(app.UseInterval())).Add(app.SleepAfter)
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

// hasOutcome reports whether a preview has got as far as it can for now. One that waits for its image
// can go on waiting while it sleeps, and one that lacks a Secret waits for a person.
func hasOutcome(record *preview.Record) bool {
	if record.State == preview.Waiting {
		return record.Wanted.Unchecked || record.Reason.HasCode(preview.MissingSecret, preview.NoSecretToCopy)
	}
	return record.State == preview.Ready || record.State == preview.Failed
}

// failedJobPatience is how long a Job keeps a failed preview awake. It may be waiting for the part that has failed.
const failedJobPatience = time.Hour

// runsJob reports whether sleep would cut a Job short. One whose Pod cannot start does not count. A
// watch cannot always tell, and then goes by the record.
func (p *planner) runsJob() bool {
	asRecorded := p.record.Sleep.SettledAt.IsZero()
	if p.unknownKind(preview.Job) != nil {
		return asRecorded
	}
	return slices.ContainsFunc(p.suspendable(), func(object preview.Object) bool {
		if !object.Is(preview.Job) || !object.Active {
			return false
		}
		if p.record.State != preview.Failed {
			return true
		}
		if p.reached(p.record.Wanted.BeganAt.Add(failedJobPatience)) {
			return false
		}
		job := preview.Manifest{Key: object.Key, Content: object.Content}
		pods, known := p.inspect(job)
		return known && troubleOf(job, pods).IsZero() || !known && asRecorded
	})
}

// stayAsleep is [planner.advance] for a preview that sleeps.
func (p *planner) stayAsleep() {
	if sleep := &p.record.Sleep; !p.hasReasonToWake() {
		sleep.Phase, sleep.Reason, p.record.Entering = preview.Sleeping, preview.Reason{}, false
	}
	p.judgeUntried()
	p.planSuspends()
	if len(p.plan.Apply) > 0 {
		p.pruneFinishedPods()
	}
}

// confirmSleep is the second step to sleep. The input's use was read after the first was written. A
// router notes a use and then reads the record, so one of the two sees the other.
func (p *planner) confirmSleep() {
	sleep := &p.record.Sleep
	if sleep.Phase != preview.FallingAsleep {
		return
	}
	if sleep.Visited || p.in.Use.Unknown || p.app == nil || p.app.SleepAfter == 0 {
		sleep.Phase = preview.Awake
		return
	}
	*sleep = preview.Sleep{
		Phase: preview.Sleeping, Since: p.in.Now, Use: sleep.Use, Generation: sleep.Generation,
		Untried: p.record.Wanted.Unchecked, Awaits: p.readyWorkloads(),
	}
	if p.record.Wanted.IsStack() && p.record.State != preview.Ready && !p.awaitsExposed() {
		// Only the old ReplicaSet of a Deployment still served, and Kubernetes scales up the newest alone.
		p.record.Serving = ""
	}
}

// awaitsExposed reports whether a wake brings back one of the workloads that a stack's links lead to.
func (p *planner) awaitsExposed() bool {
	return slices.ContainsFunc(p.rollouts(), func(rollout *preview.Rollout) bool {
		return rollout.IsStack() && slices.ContainsFunc(rollout.Stack.Outline, func(m preview.Manifest) bool {
			return m.Exposed && slices.Contains(p.record.Sleep.Awaits, m.String())
		})
	})
}

// judgeUntried is [planner.judge] for a rollout that began while its preview slept.
func (p *planner) judgeUntried() {
	record := p.record
	if !record.Sleep.Untried || p.app == nil {
		return
	}
	x := starting(preview.Reason{Code: preview.WaitingForPod})
	switch obstacle := record.Wanted.Obstacle; {
	case !p.refusal().IsZero():
		x = failed(p.refusal())
	case !obstacle.Reason.IsZero():
		x = problem{obstacle.State, obstacle.Reason}
	case record.IsQueued() && record.Ticket != 0:
		x = problem{preview.Waiting, p.noFreeSlot()}
	}
	record.State, record.Reason = x.state, x.reason
}

// restartSleep is for a rollout that has just begun.
func (p *planner) restartSleep() {
	record, sleep := p.record, &p.record.Sleep
	sleep.SettledAt = time.Time{}
	if sleep.Phase == preview.Awake || sleep.Phase == preview.FallingAsleep {
		sleep.Phase = preview.Awake
		return
	}
	sleep.Untried = true
	if record.Previous == nil {
		record.Serving = ""
	}
	if p.doomedObject() != nil || record.Wanted.IsStack() && p.liveNamespace() == nil {
		sleep.Awaits = nil // nothing is left to bring back
	}
}
