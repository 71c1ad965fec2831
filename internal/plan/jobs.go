package plan

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/prpod/prpod/internal/preview"
)

const (
	// workloadPatience bounds a Job's wait for the workloads, which may in turn be waiting for that Job.
	workloadPatience = 2 * time.Minute
	mostJobRetries   = 3
	firstJobRetry    = 5 * time.Second
)

// anotherServes reports whether a commit other than the wanted one has a working preview to protect.
func (p *planner) anotherServes() bool {
	if previous := p.record.Previous; previous != nil {
		return previous.WasReady
	}
	if p.record.Wanted.IsStack() {
		return p.hasOlderWorkload()
	}
	serving := p.serving()
	return serving != nil && !p.record.IsPodOf(p.record.Wanted, *serving)
}

// passEarlyJobs lets the rollout go on to the workloads.
func (p *planner) passEarlyJobs() {
	wanted := p.record.Wanted
	if wanted.AwaitsJobs && !p.record.Sleep.AwaitsWorkloads() && (!p.anotherServes() || p.bundle != nil && p.jobsDone(preview.Early, nil)) {
		wanted.AwaitsJobs = false
	}
}

// startsBesideEarlyJobs reports whether a workload gets its change before the early Jobs are done. One
// that is down serves nobody, and may be the database that they need. But once one of them has
// failed, the workload stays at the commit that its data was migrated for.
func (p *planner) startsBesideEarlyJobs(m preview.Manifest, live *preview.Object) bool {
	return live.Health.Down && live.Digest != m.Digest && !slices.ContainsFunc(p.manifests(), func(job preview.Manifest) bool {
		liveJob := p.liveObject(job.Key)
		return job.Phase == preview.Early && p.isCurrent(job, liveJob) && liveJob.Health.State == preview.Failed
	})
}

// jobsDone reports whether the Jobs of a phase have succeeded. With before, it looks only at those ahead of that Job.
func (p *planner) jobsDone(phase preview.Phase, before *preview.Manifest) bool {
	for _, m := range p.manifests() {
		if before != nil && m.Key == before.Key {
			break
		}
		if m.Phase == phase && !p.isHealthy(m) {
			return false
		}
	}
	return true
}

func (p *planner) hasRunOnce(m preview.Manifest) bool {
	return m.Once != "" && slices.Contains(p.record.Objects.Finished, m.Once)
}

// jobMayRun reports whether a Job's turn has come.
func (p *planner) jobMayRun(m preview.Manifest) bool {
	wanted := p.record.Wanted
	switch {
	case wanted.WasReady:
		return true
	case m.Phase == preview.Early:
		return p.jobsDone(preview.Early, &m) && !p.oldPodIsWaking()
	case m.Phase == preview.Workloads:
		return !wanted.AwaitsJobs
	}
	pod := p.podOf(wanted)
	return !wanted.AwaitsJobs && p.jobsDone(preview.Early, nil) && p.jobsDone(preview.Late, &m) &&
		((wanted.IsStack() || pod != nil && pod.Ready) && p.workloadsHealthy() || p.outOfPatience())
}

func (p *planner) outOfPatience() bool {
	started := p.record.Wanted.StartedAt
	return !started.IsZero() && p.reached(started.Add(workloadPatience))
}

// runsAgain reports whether a Job that exists is to be made anew: because its spec or its data has changed,
// because it failed for an earlier rollout, or because its next try is due.
func (p *planner) runsAgain(m preview.Manifest, live *preview.Object, retries int) bool {
	switch {
	case hasNewSpec(m, live), live.Stamp.Once != "" && live.Stamp.Once != m.Once:
		return true
	case live.Health.State != preview.Failed:
		return false
	case p.isUntouched(live):
		return true
	}
	// A Job that started beside its database may well have failed for lack of it, so it waits for that.
	waitedEnough := func() bool {
		return p.reached(cmp.Or(p.record.Wanted.StartedAt, p.record.Wanted.BeganAt).Add(workloadPatience))
	}
	return p.retriesJobs(retries) && p.reached(live.Health.FailedAt.Add(firstJobRetry<<retries)) &&
		(!slices.ContainsFunc(p.startedWorkloads(), func(m preview.Manifest) bool { return !p.isHealthy(m) }) || waitedEnough())
}

// retriesJobs reports whether a failed Job gets another try. It does only if it started beside
// workloads that it may need: where nothing serves, or where a workload was new or down.
func (p *planner) retriesJobs(retries int) bool {
	wanted := p.record.Wanted
	return retries < mostJobRetries && !wanted.WasReady && (!p.anotherServes() || wanted.AwaitsJobs && len(p.startedWorkloads()) > 0)
}

// hasFailedJob reports whether one of the wanted rollout's Jobs has failed.
func (p *planner) hasFailedJob() bool {
	return slices.ContainsFunc(p.manifests(), func(m preview.Manifest) bool {
		live := p.liveObject(m.Key)
		return m.Is(preview.Job) && p.isCurrent(m, live) && live.Health.State == preview.Failed
	})
}

// startedWorkloads lists the workloads that the wanted rollout has written.
func (p *planner) startedWorkloads() []preview.Manifest {
	return without(p.workloads(), func(m preview.Manifest) bool { return !p.isCurrent(m, p.liveObject(m.Key)) })
}

// isForAnotherCommitsData reports whether a finished hook ran on data that only its own commit
// had, and that commit no longer runs.
func (p *planner) isForAnotherCommitsData(hook string) bool {
	_, commit, perCommit := strings.Cut(hook, preview.OnceAt)
	return perCommit && !slices.ContainsFunc(p.rollouts(), func(r *preview.Rollout) bool { return r.Pull.HeadSHA == commit })
}
