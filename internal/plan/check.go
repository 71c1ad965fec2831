package plan

import (
	"time"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/preview"
)

// Check is a question that the plan cannot answer from its input: is anything in the way of
// the wanted rollout? The caller finds out, and plans again with [Input.Obstacle] set.
type Check struct {
	Rollout *preview.Rollout
	// Pod is nil before the start. Otherwise it may lack a Secret.
	Pod *preview.Pod
}

// mountPatience is how long a node is left to mount a Pod's volumes.
const mountPatience = 3 * time.Second

func needsCheck(app *config.App) bool { return app.WaitForImage || app.Replicate != nil }

// check takes the answer in, if there is one. It returns the question, and when to ask again.
func (p *planner) check() (_ *Check, next time.Time) {
	wanted := p.record.Wanted
	if wanted == nil || p.App == nil {
		return nil, time.Time{}
	}
	question, since := &Check{Rollout: wanted, Pod: p.podOf(wanted)}, wanted.HeldSince
	if !wanted.Held() {
		if question.Pod == nil || !question.Pod.MayLackSecret || p.App.Replicate == nil {
			wanted.Obstacle = preview.Obstacle{}
			return nil, time.Time{}
		}
		if since = wanted.StartedAt.Add(mountPatience); p.Now.Before(since) {
			return nil, since
		}
	}
	if p.Obstacle != nil {
		if wanted.Obstacle, question = *p.Obstacle, nil; wanted.Obstacle == (preview.Obstacle{}) && wanted.Held() {
			if wanted.HeldSince = (time.Time{}); wanted.Recreate {
				p.record.Previous = nil
			}
			return nil, time.Time{}
		}
	}
	if wanted.Obstacle.State == preview.Failed {
		return question, time.Time{} // a person must act, and the resync after that is soon enough
	}
	return question, nextPoll(since, p.Now)
}

// nextPoll is a timetable that follows from when the wait began, so a question that gets the
// same answer again writes nothing. After a day, resync alone goes on asking.
func nextPoll(since, now time.Time) time.Time {
	waited := now.Sub(since)
	for _, stage := range []struct{ until, every time.Duration }{
		{10 * time.Second, 5 * time.Second}, {2 * time.Hour, 10 * time.Second}, {24 * time.Hour, time.Minute},
	} {
		if waited < stage.until {
			return since.Add(waited.Truncate(stage.every) + stage.every)
		}
	}
	return time.Time{}
}
