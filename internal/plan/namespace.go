package plan

import (
	"slices"

	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/stack"
)

// A stack's namespace is its data. It has the stamp that a claim would have, and what is in it is
// doomed with it, and only with it.

// liveNamespace returns the stack's namespace unless that is absent or doomed.
func (p *planner) liveNamespace() *preview.Object {
	if namespace := p.in.Namespace(); namespace != nil && !p.isDoomed(*namespace) {
		return namespace
	}
	return nil
}

// namespaceStamp is the stamp that the namespace of a running stack should have.
func (p *planner) namespaceStamp() preview.Stamp {
	stamp := p.stampFor(preview.Key{})
	stamp.Finished = p.record.Objects.Finished
	if pull := p.record.Wanted.Pull; pull.Fork {
		stamp.Commit = pull.HeadSHA
	}
	return stamp
}

// noteStackData is [planner.noteData] for a stack.
func (p *planner) noteStackData() {
	hasData := slices.ContainsFunc(p.stackKinds(), func(kind preview.Kind) bool { return holdsData(preview.Key{GroupKind: kind.GroupKind()}) })
	if p.app != nil && p.app.Stack != nil && len(p.app.Stack.AllowKinds) > 0 {
		hasData = true // a record that was rebuilt does not know which of those kinds the namespace has
	}
	switch namespace := p.liveNamespace(); {
	case p.unknownKind(preview.Namespace) != nil:
	case namespace == nil, p.record.Wanted == nil && !hasData && !p.asksForSlot():
		p.record.Objects.Finished = nil
	default:
		for _, hook := range namespace.Stamp.Finished {
			p.noteFinished(hook)
		}
	}
}

// holdsData counts a custom kind, since an operator may delete a database's claims with it.
func holdsData(key preview.Key) bool { return key.IsData() || !stack.IsWritable(key.GroupKind) }

// keepsInStack is [planner.keepsObject] for what is in a stack's namespace.
func (p *planner) keepsInStack(object preview.Object) bool {
	record := p.record
	switch {
	case p.isDoomed(object), object.HasOtherOwner, object.IsData(), object.Stamp.Kept:
		return true // it goes with its namespace, or with its owner
	case record.Wanted == nil:
		return holdsData(object.Key) || p.asksForSlot()
	case p.bundle == nil, p.bundle.Wants(object.Key):
		return true
	case object.IsRunningJob(), p.isInTheWay(object) && !record.Wanted.AwaitsJobs:
		return false
	}
	inPrevious := record.Previous.IsStack() && slices.ContainsFunc(record.Previous.Stack.Outline, func(m preview.Manifest) bool { return m.Key == object.Key })
	return inPrevious || record.Wanted.AwaitsJobs && !object.Is(preview.Job)
}

// noteNamespace brings the record's notes on the namespace up to date.
func (p *planner) noteNamespace() {
	notes, wanted := &p.record.Stack, p.record.Wanted
	if p.unknownKind(preview.Namespace) != nil {
		notes.MayExist = notes.MayExist || wanted.IsStack()
		return
	}
	namespace := p.in.Namespace()
	notes.MayExist, notes.InUse, notes.Ending = namespace != nil || wanted.IsStack(), p.liveNamespace() != nil, preview.Reason{}
	if namespace != nil && !notes.InUse {
		notes.Ending = p.ending(namespace)
	}
	if !wanted.IsStack() {
		notes.Changes = nil
	}
	notes.Kinds = p.stackKinds()
}

// stackKinds keeps a kind in the record from before its first object is made until the namespace goes,
// since a slow pass may yet make one.
func (p *planner) stackKinds() []preview.Kind {
	if p.liveNamespace() == nil {
		return nil
	}
	kinds := p.record.Stack.Kinds
	if wanted := p.record.Wanted; wanted.IsStack() {
		kinds = preview.AddKinds(kinds, OutlineKinds(wanted.Stack.Outline)...)
	}
	for _, object := range p.in.Objects {
		if object.InStack && !preview.HasKind(kinds, object.GroupKind) {
			kinds = preview.AddKinds(kinds, object.KindAndVersion())
		}
	}
	return kinds
}

// OutlineKinds lists the kinds that a stack's manifests lead to.
func OutlineKinds(outline []preview.Manifest) (kinds []preview.Kind) {
	for _, m := range outline {
		kinds = preview.AddKinds(kinds, m.KindAndVersion())
	}
	return withClaims(kinds)
}

// MayHaveNamespace reports whether a preview's namespace has to be looked for.
func MayHaveNamespace(in *Input) bool {
	return in.App != nil && in.App.Stack != nil || in.Record != nil && in.Record.Stack.MayExist
}
