package plan

import (
	"slices"
	"strings"
	"time"

	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/preview/repo"
)

// This file and prune.go keep the rule that data goes only with the preview.

func (p *planner) isDoomed(object preview.Object) bool {
	switch wanted := p.record.Wanted; {
	case object.InStack:
		return p.liveNamespace() == nil
	case object.Is(preview.Namespace) && (object.Terminating || wanted != nil && !wanted.IsStack()):
		return true
	case object.Unstamped:
		return p.record.State.DeletesData()
	}
	return p.record.Dooms(object.Stamp)
}

// doomedObject returns one that has yet to go, or nil. Until all have gone, nothing new is made,
// since it could mount a doomed claim.
func (p *planner) doomedObject() *preview.Object {
	for i, object := range p.in.Objects {
		if p.isDoomed(object) && !object.Unlabeled && !object.InStack {
			return &p.in.Objects[i]
		}
	}
	return nil
}

// claimsUnreadable reports whether a doomed claim could be there unseen.
func (p *planner) claimsUnreadable() bool {
	unknown := p.unknownKind(preview.Claim)
	return unknown != nil && unknown.Err != nil
}

// newestComment is the id of the last comment that has been obeyed, by this record or a lost one.
func (p *planner) newestComment() int64 {
	newest := p.record.Commands.Newest
	for _, object := range p.in.Objects {
		newest = max(newest, object.Stamp.Comment)
	}
	return newest
}

// newestStamp is the latest state of the PR from which an object that is still in use was made.
func newestStamp(objects []preview.Object, repository repo.Name, record *preview.Record) (newest time.Time) {
	for _, object := range objects {
		if stamp := object.Stamp; stamp.Repository == repository && stamp.UpdatedAt.After(newest) && !record.Dooms(stamp) {
			newest = stamp.UpdatedAt
		}
	}
	return newest
}

// stampFor is the stamp that an object gets now.
func (p *planner) stampFor(key preview.Key) preview.Stamp {
	record := p.record
	stamp := preview.Stamp{
		Generation: max(record.Generation, record.DataFrom), Comment: p.newestComment(),
		Repository: record.Pull.Repository, UpdatedAt: record.Pull.UpdatedAt,
	}
	if newest := newestStamp(p.in.Objects, stamp.Repository, record); newest.After(stamp.UpdatedAt) {
		stamp.UpdatedAt = newest // a record that was rebuilt from an old read must not erase what shows it to be old
	}
	if record.Wanted != nil {
		stamp.Generation = record.Wanted.Order
	}
	if key.IsData() {
		stamp.Claim, stamp.Finished = key.Name, record.Objects.Finished
	}
	return stamp
}

// noteData takes the finished install-only hooks from the data, where they outlast the record.
// A preview that has no data forgets them when it stops.
func (p *planner) noteData() {
	notes := &p.record.Objects
	if p.record.Stack.MayExist || p.record.Wanted.IsStack() || p.in.Namespace() != nil {
		p.noteStackData()
		return
	}
	data := without(p.in.Objects, func(object preview.Object) bool { return !object.IsData() || p.isDoomed(object) })
	if len(data) == 0 && p.record.Wanted == nil && p.unknownKind(preview.Claim) == nil {
		notes.Finished = nil
	}
	for _, object := range data {
		for _, hook := range object.Stamp.Finished {
			p.noteFinished(hook)
		}
	}
}

func (p *planner) noteFinished(hook string) {
	if notes := &p.record.Objects; !slices.Contains(notes.Finished, hook) {
		notes.Finished = append(slices.Clone(notes.Finished), hook)
	}
}

// planDataMarks keeps the data's labels and stamps up to date, and frees it from the record that
// the first release made its owner. It is for the data that no other step is about.
func (p *planner) planDataMarks() {
	for i := range p.in.Objects {
		object := &p.in.Objects[i]
		planned := slices.ContainsFunc(p.plan.Apply, func(s ObjectStep) bool { return s.Key == object.Key }) ||
			slices.ContainsFunc(p.plan.Prune, func(o preview.Object) bool { return o.Key == object.Key })
		if !object.IsData() || object.Terminating || object.InStack || planned {
			continue
		}
		stamp := p.dataStamp(*object)
		outdated := stamp.Generation != object.Stamp.Generation || stamp.Comment != object.Stamp.Comment || !slices.Equal(stamp.Finished, object.Stamp.Finished)
		if outdated || object.Unstamped || object.Unlabeled || object.RecordUID != "" {
			p.addStep(ObjectStep{Verb: Mark, Key: object.Key, live: object, stamp: stamp})
		}
	}
}

// dataStamp is the stamp that a claim should have. It follows every comment, so that a rebuilt
// record obeys no reset that this one has refused.
func (p *planner) dataStamp(claim preview.Object) preview.Stamp {
	stamp := claim.Stamp
	switch {
	case p.isDoomed(claim):
		return stamp
	case claim.Is(preview.Namespace) && p.record.Wanted != nil:
		return p.namespaceStamp()
	case claim.Is(preview.Namespace) && !claim.Unstamped:
		stamp.Finished = p.record.Objects.Finished
	case p.wants(claim) && p.doomedObject() == nil:
		return p.stampFor(claim.Key)
	case claim.Unstamped:
		stamp = p.stampFor(claim.Key)
		stamp.Claim = ""
	}
	if claim.RecordUID != "" || claim.Unlabeled {
		stamp.Claim = claim.Name
	}
	stamp.Comment = p.newestComment()
	return stamp
}

// wasAskedFor reports whether a claim was made for an earlier bundle, and not by an operator.
func wasAskedFor(claim preview.Object) bool {
	return claim.RecordUID != "" || claim.Stamp.Claim != "" && strings.HasPrefix(claim.Name, claim.Stamp.Claim)
}
