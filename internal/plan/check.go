package plan

import (
	"time"

	"github.com/prpod/prpod/internal/preview"
)

// Check asks whether anything is in the way of the wanted rollout: an image that has not been
// pushed, or something that a replicated Pod needs. The answer goes into [Input.Obstacle].
type Check struct {
	Rollout *preview.Rollout
	// Pod is nil before the start. Otherwise it may lack a Secret.
	Pod *preview.Pod
}

// mountPatience is how long a node is left to mount a Pod's volumes.
const mountPatience = 3 * time.Second

// check asks the question if the rollout has one, or takes in its answer.
func (p *planner) check() {
	wanted := p.record.Wanted
	if p.app == nil {
		return
	}
	pod, since := p.podOf(wanted), wanted.BeganAt
	if !wanted.Unchecked {
		since = wanted.StartedAt.Add(mountPatience)
		if pod == nil || !pod.MayLackSecret || p.app.Replicate == nil || !p.reached(since) {
			wanted.Obstacle = preview.Obstacle{}
			return
		}
	}

	switch answer := p.in.Obstacle; {
	case answer == nil:
		p.plan.Check = &Check{Rollout: wanted, Pod: pod}
	case answer.Reason.IsZero() && wanted.Unchecked:
		wanted.Obstacle, wanted.Unchecked, wanted.BeganAt = preview.Obstacle{}, false, p.in.Now
		return
	default:
		wanted.Obstacle = *answer
	}
	if wanted.Obstacle.State != preview.Failed { // if it is, a person must act, and the resync after that is soon enough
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
			p.plan.Polls = true
			p.reached(since.Add(waited.Truncate(stage.every) + stage.every))
			return
		}
	}
}
