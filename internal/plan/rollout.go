package plan

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/preview/command"
)

// mayRun reports whether the preview runs, or would if it had a slot.
func (p *planner) mayRun(a asked) bool {
	return a.run || p.record.State.MayRun()
}

// rollOut makes the allowed commit the wanted rollout. It needs no word from GitHub, so a changed
// template and a free slot count while GitHub is away. It reports whether the revision backs off.
func (p *planner) rollOut(a asked) (backsOff bool) {
	record := p.record
	bundle := p.bundleOf(record.Allowed())
	if bundle == nil || !p.mayRun(a) || record.Wanted == nil && !p.takeSlot() {
		return false
	}
	original := record.Original
	if p.app.Replicate == nil || bundle.Original != "" {
		original = bundle.Original
	}
	old, pull, revision := record.Wanted, record.Allowed(), bundle.Revision+original
	p.forgetOldFlips()

	switch {
	case old == nil && p.in.Record.Blank() && preview.AnyLive(p.in.Pods):
		p.plan.Why = "its record is missing"
	case old == nil:
		p.plan.Why = "the PR is open"
	case a.reset:
		p.plan.Why = p.askedBy(command.Reset)
	case old.Pull.HeadSHA != pull.HeadSHA:
		p.plan.Why = fmt.Sprintf("the head moved from %s to %s", preview.Short(old.Pull.HeadSHA), preview.Short(pull.HeadSHA))
	case a.restart:
		p.plan.Why = p.askedBy(command.Restart)
	case p.hasLateImage(bundle):
		p.plan.Why = "a new image was pushed under its tag"
	case p.hasLostBundle():
		p.plan.Why = "its namespace, or the bundle that is stored there, is gone"
	case old.Revision == revision:
		old.Pull = pull
		return false
	case !maps.Equal(old.Pull.Linked, pull.Linked):
		before := old.Pull
		before.Linked = pull.Linked
		if before.SameContent(pull) && !p.allowFlip(old.Revision, revision) {
			return true
		}
		p.plan.Why = "a link to another PR has come or gone"
	case record.Sleep.IsAsleep() && !record.Sleep.Untried:
		return false // a changed template would otherwise wake all of an app's previews at once
	case old.Pull.SameContent(pull) && !p.allowFlip(old.Revision, revision):
		return true
	case bundle.IsStack:
		p.plan.Why = "its stack's configuration, or a PR field that it uses, changed"
	default:
		p.plan.Why = "its Pod template, or a PR field that it uses, changed"
	}
	record.Original = original
	p.begin(bundle, revision, a)
	return false
}

// begin starts a new rollout. Going back to a revision that still runs gets a new one too. If the
// old one could win again, two passes could each delete the Pod that the other keeps.
func (p *planner) begin(bundle *preview.Bundle, revision string, a asked) {
	record := p.record
	pulledAt := p.pulledAt(bundle, a)
	old := record.Wanted
	switch serving := p.serving(); {
	case old == nil:
		record.HeadSeenAt, record.EndedAt = p.in.Now, time.Time{}
	case a.reset, old.IsStack() != bundle.IsStack, bundle.IsStack && p.liveNamespace() == nil:
		record.Previous = nil
	case old.WasReady, record.Previous == nil && serving != nil && record.IsPodOf(old, *serving):
		record.Previous = old
	}
	record.Generation++
	record.State, record.Reason = preview.Starting, preview.Reason{Code: preview.WaitingForPod}
	record.Wanted = &preview.Rollout{
		Order: record.Generation, Generation: record.Generation, Revision: revision, BeganAt: p.in.Now, Pull: record.Allowed(),
		Recreate:  p.app.Strategy == config.Recreate,
		Restart:   a.restart,
		Unchecked: p.app.WaitForImage || p.app.Replicate != nil,
		PulledAt:  pulledAt,
	}
	if !record.Wanted.Unchecked {
		record.Wanted.ImageWarning = p.imageWarning(bundle)
	}
	if bundle.IsStack {
		record.Wanted.Stack = p.beginStack(old, bundle, a)
	}
	// Whether a stack has early Jobs shows only once it has been rendered.
	record.Wanted.AwaitsJobs = (bundle.IsStack || bundle.HasPhase(preview.Early)) && p.anotherServes()
	p.restartSleep()
}

// chooseBundle leaves the objects to the old commit for as long as the new one cannot start.
func (p *planner) chooseBundle() {
	if bundle := p.bundleOf(p.record.Wanted.Pull); bundle != nil && bundle.Refusal.IsZero() && !p.record.Wanted.Unchecked {
		p.bundle = pulling(bundle, p.record.Wanted.PulledAt)
	}
}

// refusal says why nothing of the wanted commit may run. It is zero if that is not so.
func (p *planner) refusal() preview.Reason {
	if wanted := p.record.Wanted; wanted.IsStack() && !wanted.Stack.Failure.IsZero() {
		return wanted.Stack.Failure
	}
	if bundle := p.bundleOf(p.record.Wanted.Pull); bundle != nil {
		return bundle.Refusal
	}
	return preview.Reason{}
}

// isBlocked reports whether the wanted rollout may not yet touch what serves.
func (p *planner) isBlocked() bool {
	record := p.record
	return record.Wanted.Unchecked || record.Wanted.AwaitsJobs || !p.refusal().IsZero() || record.Sleep.Untried && record.Sleep.AwaitsWorkloads()
}

const (
	firstFlipWait = 30 * time.Second
	// flipMemory is longer than any wait, so two prpods that go on fighting stay slowed down.
	flipMemory = 15 * time.Minute
)

// allowFlip notes a change of revision that no change of the PR explains, unless that has to wait.
// Two prpods with one instance and different templates would otherwise replace the Pod without end.
func (p *planner) allowFlip(from, to string) bool {
	flips := p.record.Flips
	if p.in.Now.Sub(flips.At) >= flipMemory {
		flips = preview.Flips{}
	}
	if slices.Contains(flips.Left, to) {
		if flips.Frequent() && !p.reached(flips.At.Add(min(firstFlipWait<<min(flips.Count-preview.FreeFlips, 10), maxBackOff))) {
			return false
		}
		flips.Count++
	}
	if !slices.Contains(flips.Left, from) {
		flips.Left = withLast(flips.Left, from)
	}
	flips.At = p.in.Now
	p.record.Flips = flips
	return true
}

// forgetOldFlips ends the warning. Flips that nobody was warned of stay, since clearing them would cost a write.
func (p *planner) forgetOldFlips() {
	if flips := p.record.Flips; flips.Frequent() && p.reached(flips.At.Add(flipMemory)) {
		p.record.Flips = preview.Flips{}
	}
}
