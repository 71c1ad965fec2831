package plan

import (
	"cmp"
	"slices"

	"github.com/prpod/prpod/internal/preview"
)

// Change is what a plan comes to, in the user's words.
type Change string

// The changes. A plan that at most updates the record has none.
const (
	Create  Change = "create"
	Replace Change = "replace"
	Delete  Change = "delete"
	// Clean removes Pods that a preview has moved on from.
	Clean Change = "clean"
	// Sleep and Wake stop and start a preview's Pods, and keep the rest.
	Sleep Change = "sleep"
	Wake  Change = "wake"
	// Repair applies or deletes other objects, and no Pod. Whether an apply changes anything shows
	// only afterwards, so a pass reports this, and never a plan.
	Repair Change = "repair"
)

func (p *planner) summarize() (Change, string) {
	before, after := p.in.Record, p.record
	switch {
	case after.Wanted == nil && (len(p.plan.Delete) > 0 || slices.ContainsFunc(p.plan.Prune, preview.Object.IsOfStack)):
		return Delete, after.Reason.String()
	case after.Sleep.IsAsleep() && !before.Sleep.IsAsleep():
		return Sleep, "it is not in use"
	case after.Sleep.IsAsleep():
		return "", after.Reason.String()
	case after.Sleep.Phase == preview.Waking && before.Sleep.IsAsleep():
		return Wake, p.plan.Why
	case after.Sleep.Phase == preview.Waking && !after.Sleep.Untried:
		return "", ""
	case after.Wanted.IsStack():
		return p.summarizeStack()
	case after.Wanted == nil, p.isBlocked() && !after.Wanted.AwaitsJobs && len(p.plan.Start)+len(p.plan.Delete) == 0:
		return "", after.Reason.String()
	}
	hadRollout := !before.Blank() && before.Wanted != nil
	renewed := !hadRollout || newestPod(after) > newestPod(before)
	switch {
	case (renewed || len(p.plan.Start) > 0) && preview.AnyLive(p.in.Pods), renewed && hadRollout:
		return Replace, cmp.Or(p.plan.Why, "its Pod has yet to be made")
	case renewed || len(p.plan.Start) > 0:
		return Create, cmp.Or(p.plan.Why, "its Pod has yet to be made")
	case len(p.plan.Delete) > 0:
		return Clean, "a newer Pod has taken over"
	}
	return "", ""
}

// summarizeStack names a change when a rollout's bundle is let through to the cluster.
func (p *planner) summarizeStack() (Change, string) {
	before, wanted := p.in.Record, p.record.Wanted
	wasThrough := !before.Blank() && before.Wanted.IsStack() && before.Wanted.Order == wanted.Order && before.Wanted.Stack.Digest != "" && !before.Wanted.Unchecked
	switch {
	case p.bundle == nil || wasThrough:
		return "", p.plan.Why
	case slices.ContainsFunc(p.in.Objects, func(object preview.Object) bool {
		return object.InStack && !holdsData(object.Key) && !object.Stamp.Kept
	}):
		return Replace, wanted.Stack.Why
	}
	return Create, wanted.Stack.Why
}

// newestPod is the latest generation among the Pods that a running preview wants.
func newestPod(record *preview.Record) int {
	if record.Previous != nil {
		return max(record.Wanted.Generation, record.Previous.Generation)
	}
	return record.Wanted.Generation
}
