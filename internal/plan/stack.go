package plan

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/prpod/prpod/internal/preview"
)

// This file has what a stack does in the place of a Pod: its files are rendered once for each rollout.
// From there on its objects are planned like any preview's resources.

// BuildStep sets up a stack's namespace, renders its files and stores the bundle. What comes of it
// goes into [Input.Built].
type BuildStep struct {
	Rollout *preview.Rollout
	// Namespace is the stamp to make the namespace with, and nil if that exists.
	Namespace *preview.Stamp
	// Retry is true if an earlier try has met an obstacle. That alone calls for no pass.
	Retry bool
}

// Bundle is the bundle to store.
func (s *BuildStep) Bundle(manifests []preview.Manifest) preview.StoredBundle {
	manifests = slices.Clone(pulling(&preview.Bundle{Manifests: manifests}, s.Rollout.PulledAt).Manifests)
	for i := range manifests {
		manifests[i].Pulling = nil
	}
	return preview.StoredBundle{Order: s.Rollout.Order, Manifests: manifests}
}

// Built is what came of a [BuildStep].
type Built struct {
	Record types.UID
	Order  int
	preview.StackRollout
	Changes []string
}

// advanceStack is [planner.advance] for a stack.
func (p *planner) advanceStack() {
	wanted := p.record.Wanted
	p.build()
	if wanted.Stack.Obstacle.HasCode(preview.NoSecretToCopy) {
		p.poll(wanted.BeganAt)
	}
	p.check()
	p.chooseStoredBundle()
	p.awaitWorkloads()
	p.noteObjects()
	p.passEarlyJobs()
	if p.bundle != nil && !p.isBlocked() {
		noteStart(wanted, p.in.Now)
	}
	p.judge()
	p.planObjects()
}

// beginStack keeps the commit that source's ref stood for, unless a push or a restart asks for a new look.
func (p *planner) beginStack(old *preview.Rollout, bundle *preview.Bundle, a asked) *preview.StackRollout {
	next := &preview.StackRollout{Why: p.plan.Why, Source: bundle.Source}
	if old.IsStack() && old.Stack.Source == bundle.Source && old.Pull.HeadSHA == bundle.Pull.HeadSHA && !a.restart && !a.reset {
		next.SourceCommit = old.Stack.SourceCommit
	}
	return next
}

// hasLostBundle reports whether the wanted rollout's stored bundle has gone, alone or with its namespace.
func (p *planner) hasLostBundle() bool {
	wanted := p.record.Wanted
	if !wanted.IsStack() || wanted.Stack.Digest == "" || p.unknownKind(preview.Namespace) != nil {
		return false
	}
	return p.isGone(wanted.Stack.Digest) || p.liveNamespace() == nil
}

// isGone reports whether a stored bundle has been looked for in vain.
func (p *planner) isGone(digest string) bool {
	manifests, looked := p.in.Stored[digest]
	return looked && manifests == nil
}

// build takes in what came of this pass's build, or asks for one.
func (p *planner) build() {
	wanted, built := p.record.Wanted, p.in.Built
	switch {
	case p.bundleOf(wanted.Pull) == nil, wanted.Stack.Digest != "", !p.refusal().IsZero():
	case p.doomedObject() != nil, p.unknownKind(preview.Namespace) != nil:
	case built != nil && built.Record == p.record.UID() && built.Order == wanted.Order && !p.isGone(built.Digest):
		p.noteBuilt(built)
	default:
		p.plan.Build = &BuildStep{Rollout: wanted, Retry: !wanted.Stack.Obstacle.IsZero()}
		if p.in.Namespace() == nil {
			p.plan.Build.Namespace = new(p.namespaceStamp())
		}
	}
}

func (p *planner) noteBuilt(built *Built) {
	wanted, result := p.record.Wanted, built.StackRollout
	if known := wanted.Stack.Obstacle; known.Code == result.Obstacle.Code && known.Value == result.Obstacle.Value {
		result.Obstacle = known // an error's words may change with each try, and each change would cost a write
	}
	result.Why, result.Source, result.SourceCommit = wanted.Stack.Why, wanted.Stack.Source, cmp.Or(result.SourceCommit, wanted.Stack.SourceCommit)
	wanted.Stack = &result
	if result.Digest != "" {
		p.record.Stack.Changes = built.Changes
	}
}

// chooseStoredBundle is [planner.chooseBundle] for a stack. A watch cannot answer the question for
// the manifests, and plans from their outline.
func (p *planner) chooseStoredBundle() {
	wanted := p.record.Wanted
	bundle := p.bundleOf(wanted.Pull)
	if bundle == nil || wanted.Stack.Digest == "" || wanted.Unchecked || p.liveNamespace() == nil {
		return
	}
	p.bundle = new(*bundle)
	if p.bundle.Manifests = p.in.Stored[wanted.Stack.Digest]; p.bundle.Manifests == nil {
		p.bundle.Manifests, p.plan.Load = wanted.Stack.Outline, wanted.Stack.Digest
	}
}

// stackProblem says what keeps a stack from having a bundle to apply. It is zero if nothing does.
func (p *planner) stackProblem() problem {
	switch rollout, namespace := p.record.Wanted.Stack, p.in.Namespace(); {
	case rollout == nil:
		return problem{}
	case p.app == nil && p.record.State != preview.Ready:
		return p.recordedProblem()
	case namespace != nil && p.isDoomed(*namespace) && p.ending(namespace).HasCode(preview.NamespaceStuck):
		return failed(p.ending(namespace))
	case namespace != nil && p.isDoomed(*namespace):
		return problem{preview.Waiting, p.ending(namespace)}
	case rollout.Obstacle.HasCode(preview.NamespaceTaken):
		return failed(rollout.Obstacle)
	case !rollout.Obstacle.IsZero():
		return problem{preview.Waiting, rollout.Obstacle}
	case p.unknownKind(preview.Namespace) != nil:
		return p.recordedProblem()
	case rollout.Digest == "":
		return pending
	}
	return problem{}
}

// hasOlderWorkload reports whether a workload that an earlier rollout wrote has a ready Pod.
func (p *planner) hasOlderWorkload() bool {
	return slices.ContainsFunc(p.in.Objects, func(object preview.Object) bool {
		return object.InStack && !p.isDoomed(object) && object.Health.ReadyPods > 0 && object.Stamp.Generation < p.record.Wanted.Order
	})
}

// stackServing is the commit that was last ready as a whole, while a link has a Pod to lead to.
func (p *planner) stackServing() string {
	rollout := p.record.Previous
	if p.record.Wanted.WasReady {
		rollout = p.record.Wanted
	}
	serves := func(m preview.Manifest) bool {
		live := p.liveObject(m.Key)
		if m.Exposed && p.unknownKind(m.GroupKind) != nil {
			return p.record.Serving != ""
		}
		return m.Exposed && live != nil && !p.isDoomed(*live) && (live.Health.ReadyPods > 0 || live.Health.State == preview.Ready && live.Replicas >= m.MinReplicas)
	}
	if !rollout.IsStack() || !slices.ContainsFunc(rollout.Stack.Outline, serves) {
		return ""
	}
	return rollout.Pull.HeadSHA
}

// stuckAfter is how long a namespace is given to go. A Pod's grace period is 30 seconds unless set.
const stuckAfter = 2 * time.Minute

// ending says how the removal of a doomed namespace stands.
func (p *planner) ending(namespace *preview.Object) preview.Reason {
	if namespace.Terminating && p.reached(namespace.DeletedAt.Add(stuckAfter)) {
		return namespace.Health.Reason
	}
	return preview.Reason{Code: preview.NamespaceEnding}
}
