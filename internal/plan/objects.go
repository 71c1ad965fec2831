package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/prpod/prpod/internal/preview"
)

// liveObject returns the object of this key, or nil.
func (p *planner) liveObject(key preview.Key) *preview.Object {
	for i, object := range p.in.Objects {
		if object.Key == key && object.InStack == p.record.Wanted.IsStack() {
			return &p.in.Objects[i]
		}
	}
	return nil
}

// wants reports whether the wanted bundle has this very object. An app that has become a stack may
// have one of the same name in each of its two namespaces.
func (p *planner) wants(object preview.Object) bool {
	return p.bundle.Wants(object.Key) && object.InStack == p.bundle.IsStack
}

// unknownKind returns nil for a kind whose objects have been read.
func (p *planner) unknownKind(kind schema.GroupKind) *preview.UnknownKind {
	for i, unknown := range p.in.Unknown {
		if unknown.Kind.GroupKind() == kind {
			return &p.in.Unknown[i]
		}
	}
	return nil
}

// manifests lists those of the wanted bundle, and none while the objects are to stay as they are.
func (p *planner) manifests() []preview.Manifest {
	if p.bundle == nil {
		return nil
	}
	return p.bundle.Manifests
}

// isCurrent reports whether an object is the wanted rollout's, so that its health speaks for that.
// The stamp matters until the rollout has been ready, since only it keeps a slow pass from changing the object.
func (p *planner) isCurrent(m preview.Manifest, live *preview.Object) bool {
	wanted := p.record.Wanted
	return live != nil && !live.Terminating && !p.isDoomed(*live) && live.Digest == m.Digest &&
		(live.Stamp.Generation == wanted.Order || wanted.WasReady)
}

func (p *planner) planObjects() {
	if p.doomedObject() != nil {
		return
	}
	retries := p.record.Wanted.JobRetries
	for _, m := range p.manifests() {
		live := p.liveObject(m.Key)
		switch verb := p.verbFor(m, live, retries); verb {
		case leave:
		case replace:
			p.plan.Prune = append(p.plan.Prune, *live)
			if m.Is(preview.Job) && p.isCurrent(m, live) {
				p.record.Wanted.JobRetries = retries + 1
			}
		default:
			stamp := p.stampFor(m.Key)
			stamp.Spec, stamp.Once, stamp.Kept, stamp.Selects = m.Spec, m.Once, m.Kept, p.selectedCommit(m)
			p.addStep(ObjectStep{
				Verb: verb, Key: m.Key, InStack: p.bundle.IsStack, Retry: p.refusalOf(m) != nil,
				content: p.content(m, live), defaultAnnotations: m.DefaultAnnotations, live: live, stamp: stamp,
			})
		}
	}
}

func (p *planner) addStep(step ObjectStep) {
	step.ref = p.in.Ref
	if answer := p.answerTo(step.Key, step.stamp.Generation); answer == nil || answer.Step != step.ID(p.record) {
		p.plan.Apply = append(p.plan.Apply, step)
	}
}

// verbFor decides what one object of the bundle needs.
func (p *planner) verbFor(m preview.Manifest, live *preview.Object, jobRetries int) Verb {
	switch {
	case p.unknownKind(m.GroupKind) != nil, p.waitsForWake(m, live), p.hasRunOnce(m), m.Is(preview.Job) && !p.jobMayRun(m):
		return leave
	case live == nil && p.awaitsOldPods(m), !p.isCurrent(m, live) && p.awaitsOldWriter(m):
		return leave
	case live == nil:
		return Add
	case live.Terminating:
		return leave
	case m.Phase == preview.Workloads && p.record.Wanted.AwaitsJobs && !p.restarts(m, live) && !p.startsBesideEarlyJobs(m, live):
		return leave
	case m.Is(preview.Job) && p.runsAgain(m, live, jobRetries):
		return replace
	case m.Is(preview.BarePod) && (hasNewSpec(m, live) || p.restarts(m, live) || live.Health.State == preview.Failed && p.isUntouched(live)):
		return replace
	}
	changes := live.Digest != m.Digest || p.restarts(m, live) || live.Stamp.Selects != p.selectedCommit(m)
	switch {
	case changes && m.Is(preview.StatefulSet) && live.Health.State != preview.Ready && keepsItsClaims(live):
		return replace // its controller would wait for ever for the broken Pod, and never roll out the fix
	case changes, !m.Is(preview.Job) && hasDrifted(live, p.content(m, live)), p.scalesUp(m, live):
		return Update
	case live.Stamp.Generation != p.record.Wanted.Order, !m.IsData() && !live.InStack && live.RecordUID != p.record.UID():
		return Mark
	}
	return leave
}

func hasNewSpec(m preview.Manifest, live *preview.Object) bool {
	return live.Digest != m.Digest && live.Stamp.Spec != m.Spec
}

// isUntouched reports whether the wanted rollout has yet to write the object.
func (p *planner) isUntouched(live *preview.Object) bool {
	return live.Stamp.Generation != p.record.Wanted.Order && !p.record.Wanted.WasReady
}

// restarts reports whether /preview restart applies to a workload. A healthy one is left alone,
// since it may be a database that keeps its rows in its Pod, unless a stack's link leads to it.
func (p *planner) restarts(m preview.Manifest, live *preview.Object) bool {
	wanted := p.record.Wanted
	return wanted.Restart && p.isUntouched(live) && (live.Health.State != preview.Ready || live.Replicas < m.MinReplicas || m.Exposed && !wanted.AwaitsJobs) &&
		m.Is(preview.Deployment, preview.StatefulSet, preview.DaemonSet, preview.BarePod)
}

// scalesUp reports whether a new rollout brings back a workload that someone has scaled down.
func (p *planner) scalesUp(m preview.Manifest, live *preview.Object) bool {
	return live.Replicas < m.MinReplicas && p.isUntouched(live)
}

// refusalOf returns what the server last said against this very manifest, or nil.
func (p *planner) refusalOf(m preview.Manifest) *preview.Refusal {
	for i, refusal := range p.record.Objects.Refusals {
		if refusal.Digest == m.Digest && refusal.Object == m.String() {
			return &p.record.Objects.Refusals[i]
		}
	}
	return nil
}

// mostAnswers is how many warnings a record keeps, and how many refusals in full. A stack's could fill it.
const mostAnswers = 50

// noteObjects notes in the record what the server has said of the bundle's objects, and which hooks have finished.
func (p *planner) noteObjects() {
	if p.bundle == nil {
		return
	}
	var refusals []preview.Refusal
	var warnings []string
	for _, m := range p.manifests() {
		live := p.liveObject(m.Key)
		if m.Once != "" && live != nil && !p.isDoomed(*live) && live.Health.State == preview.Ready {
			p.noteFinished(cmp.Or(live.Stamp.Once, m.Once))
		}
		answer := p.answerTo(m.Key, p.record.Wanted.Order)
		if refusal := p.refusalAfter(m, live, answer); refusal != nil {
			refusals = append(refusals, *refusal)
			if len(refusals) > mostAnswers {
				refusals[len(refusals)-1].Message = fmt.Sprintf("%.100s", refusal.Message)
			}
		}
		warnings = append(warnings, p.warningsAfter(m, answer)...)
	}
	warnings = warnings[:min(len(warnings), mostAnswers)]
	notes := &p.record.Objects
	notes.Refusals, notes.Finished = refusals, without(notes.Finished, p.isForAnotherCommitsData)
	if !slices.Equal(slices.Sorted(slices.Values(warnings)), slices.Sorted(slices.Values(notes.Warnings))) {
		notes.Warnings = warnings
	}
}

func (p *planner) refusalAfter(m preview.Manifest, live *preview.Object, answer *Answer) *preview.Refusal {
	known := p.refusalOf(m)
	if unknown := p.unknownKind(m.GroupKind); unknown != nil && unknown.Err != nil {
		answer = &Answer{Refusal: unknown.Err.Error(), Cause: "unreadable"}
	}
	switch {
	case answer != nil && answer.Accepted:
		return nil
	case answer != nil && answer.Refusal != "" && (known == nil || known.Cause != answer.Cause):
		return &preview.Refusal{Object: m.String(), Digest: m.Digest, Cause: answer.Cause, Message: answer.Refusal}
	case known != nil && live != nil && live.Content != nil && !p.waitsForWake(m, live) && p.verbFor(m, live, p.record.Wanted.JobRetries) == leave:
		return nil // someone else has put it right
	}
	return known
}

func (p *planner) warningsAfter(m preview.Manifest, answer *Answer) (warnings []string) {
	prefix := m.String() + ": "
	if answer == nil || answer.Verb == Mark {
		return without(p.record.Objects.Warnings, func(warning string) bool { return !strings.HasPrefix(warning, prefix) })
	}
	for _, warning := range answer.Warnings {
		warnings = append(warnings, prefix+warning)
	}
	return warnings
}
