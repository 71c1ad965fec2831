package plan

import (
	"time"

	"github.com/prpod/prpod/internal/preview"
)

// Check asks whether a replicated Pod has all that it needs. The answer goes into [Input.Obstacle].
type Check struct {
	// Pod is nil before the start. Otherwise it may lack a Secret.
	Pod *preview.Pod
}

// mountPatience is how long a node is left to mount a Pod's volumes.
const mountPatience = 3 * time.Second

// check asks the questions that the wanted rollout has, or takes in their answers.
func (p *planner) check() {
	if p.app == nil {
		return
	}
	if p.record.Wanted.Unchecked {
		p.checkStart()
		return
	}
	p.checkSecrets()
	if p.record.Sleep.Phase != preview.Waking { // a visitor should not wait for the registry
		p.followTags()
	}
}

// checkStart lets the rollout start once nothing is in its way.
func (p *planner) checkStart() {
	wanted := p.record.Wanted
	obstacle, known := p.obstacleToStart()
	if known {
		wanted.Obstacle = obstacle
	}
	if known && obstacle.Reason.IsZero() {
		wanted.Unchecked, wanted.BeganAt = false, p.in.Now
		wanted.ImageWarning = p.imageWarning(p.bundleOf(wanted.Pull))
		return
	}
	p.pollForObstacle(wanted.BeganAt)
}

func (p *planner) obstacleToStart() (_ preview.Obstacle, known bool) {
	bundle := p.bundleOf(p.record.Wanted.Pull)
	switch {
	case bundle == nil:
		return preview.Obstacle{}, false
	case p.app.Replicate == nil:
	case p.in.Obstacle == nil:
		p.plan.Check = &Check{}
		return preview.Obstacle{}, false
	case !p.in.Obstacle.Reason.IsZero():
		return *p.in.Obstacle, true
	}
	return p.imageObstacle(bundle)
}

// checkSecrets finds out whether a replicated Pod is stuck for lack of a Secret.
func (p *planner) checkSecrets() {
	wanted := p.record.Wanted
	pod, since := p.podOf(wanted), wanted.StartedAt.Add(mountPatience)
	if pod == nil || !pod.MayLackSecret || p.app.Replicate == nil || !p.reached(since) {
		wanted.Obstacle = preview.Obstacle{}
		return
	}
	if p.in.Obstacle == nil {
		p.plan.Check = &Check{Pod: pod}
	} else {
		wanted.Obstacle = *p.in.Obstacle
	}
	p.pollForObstacle(since)
}

// pollForObstacle leaves out an obstacle that a person must fix. The resync after that is soon enough.
func (p *planner) pollForObstacle(since time.Time) {
	if p.record.Wanted.Obstacle.State != preview.Failed {
		p.poll(since)
	}
}

// poll asks for another pass by a timetable that follows from when the wait began, so a question
// that gets the same answer again writes nothing. After a day, only resync goes on asking.
func (p *planner) poll(since time.Time) {
	waited := p.in.Now.Sub(since)
	for _, stage := range []struct{ until, every time.Duration }{
		{10 * time.Second, 5 * time.Second}, {2 * time.Hour, 10 * time.Second}, {24 * time.Hour, time.Minute},
	} {
		if waited < stage.until {
			p.pollEvery(stage.every, since)
			return
		}
	}
}

func (p *planner) pollEvery(every time.Duration, since time.Time) {
	p.plan.Polls = true
	p.reached(since.Add(p.in.Now.Sub(since).Truncate(every) + every))
}
