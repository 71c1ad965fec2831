package plan

import (
	"slices"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/preview"
)

func (p *planner) planDeletes() {
	for _, pod := range p.in.Pods {
		if !pod.Terminating && !p.keepsPod(pod) {
			p.plan.Delete = append(p.plan.Delete, pod)
		}
	}
	for _, object := range p.in.Objects {
		// A claim is labeled before it is deleted, since prpod may delete nothing that lacks its labels.
		if !object.Terminating && !object.Unlabeled && !p.keepsObject(object) {
			p.plan.Prune = append(p.plan.Prune, object)
		}
	}
	// Claims go last, or a StatefulSet could make them again.
	isData := func(object preview.Object) bool { return object.IsData() }
	p.plan.Prune = slices.Concat(without(p.plan.Prune, isData), without(p.plan.Prune, func(object preview.Object) bool { return !isData(object) }))
}

func (p *planner) keepsObject(object preview.Object) bool {
	record := p.record
	switch {
	case object.InStack:
		return p.keepsInStack(object)
	case object.HasOtherOwner && object.RecordUID == "" && !object.IsData():
		return true // an operator has copied the labels to it, and it goes with its owner
	case p.isDoomed(object):
		return false
	case record.Wanted == nil:
		return object.IsData() || p.asksForSlot()
	case object.Is(preview.Namespace), p.bundle == nil, p.wants(object):
		return true
	case object.IsData():
		return record.State != preview.Ready || !record.Wanted.WasReady || !wasAskedFor(object)
	case object.IsRunningJob(), p.isInTheWay(object) && !record.Wanted.AwaitsJobs:
		return false
	}
	return p.servesOldCommit(object)
}

// servesOldCommit reports whether the commit that still serves may need an object that the new one does not.
func (p *planner) servesOldCommit(object preview.Object) bool {
	record := p.record
	if record.Wanted.IsStack() {
		return false // it is from before the app was a stack
	}
	if previous := record.Previous; previous != nil {
		return p.bundleOf(previous.Pull).Wants(object.Key) || record.Wanted.AwaitsJobs && object.Stamp.Generation <= previous.Order
	}
	serving := p.serving()
	return serving != nil && !record.IsPodOf(record.Wanted, *serving) && object.Stamp.Generation <= serving.Order
}

// noteKinds keeps a kind in the record from before its first object is made until its last has gone.
func (p *planner) noteKinds() {
	notes := &p.record.Objects
	var wanted []preview.Kind
	if p.record.Wanted != nil {
		wanted = ConfiguredKinds(p.app)
	}
	kinds := without(notes.Kinds, func(kind preview.Kind) bool {
		exists := slices.ContainsFunc(p.in.Objects, func(object preview.Object) bool { return object.GroupKind == kind.GroupKind() && !object.InStack })
		return !exists && !preview.HasKind(wanted, kind.GroupKind()) && p.unknownKind(kind.GroupKind()) == nil
	})
	if p.app != nil && p.record.Wanted != nil {
		kinds = preview.AddKinds(kinds, p.app.Kinds()...)
	}
	// The claims of a StatefulSet, and those that a lost record knew of, are found by their labels.
	for _, object := range p.in.Objects {
		if object.IsData() && !object.Unlabeled && !object.IsOfStack() {
			kinds = preview.AddKinds(kinds, object.KindAndVersion())
		}
	}
	notes.Kinds = kinds
}

// ConfiguredKinds lists the kinds that an app's previews have. The app may be nil.
func ConfiguredKinds(app *config.App) []preview.Kind {
	if app == nil {
		return nil
	}
	return withClaims(app.Kinds())
}

// Kinds lists the kinds that a preview has, or should have. Either argument may be nil.
func Kinds(app *config.App, record *preview.Record) []preview.Kind {
	kinds := ConfiguredKinds(app)
	if record != nil {
		kinds = preview.AddKinds(kinds, record.Objects.Kinds...)
	}
	return withClaims(kinds)
}

func withClaims(kinds []preview.Kind) []preview.Kind {
	if preview.HasKind(kinds, preview.StatefulSet) {
		return preview.AddKinds(kinds, preview.ClaimKind)
	}
	return kinds
}
