package preview

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/prpod/prpod/internal/preview/repo"
)

// Observed is what one preview has in the cluster.
type Observed struct {
	Ref Ref
	// Record is nil if there is none, or if Unreadable says why it cannot be used.
	Record     *Record
	Unreadable error
	Pods       []Pod
	// Objects has a stack's namespace too, and what is in that.
	Objects []Object
	// Exposed has the Pods that a stack's links lead to. Only a watch reads them.
	Exposed []Pod
	// Share is the UID of the preview's [ShareObject], or "" if it has none. Only a watch reads it.
	Share types.UID
	// Use is read only for an app with sleepAfter.
	Use Use
	// Unknown lists the kinds whose objects may be missing from Objects.
	Unknown []UnknownKind
	// ClaimsForbidden is true if prpod has no right to volume claims, as with the roles of the first release.
	ClaimsForbidden bool
}

// UnknownKind is a kind whose objects were not read.
type UnknownKind struct {
	Kind Kind
	// Err is nil if the reader does not look at this kind, and else says why the read failed.
	Err error
}

// Repository is "" if neither the record nor any object tells it.
func (o *Observed) Repository() repo.Name {
	if !o.Record.Blank() {
		return o.Record.Pull.Repository
	}
	for _, pod := range o.Pods {
		if pod.Repository != "" {
			return pod.Repository
		}
	}
	for _, object := range o.Objects {
		if object.Stamp.Repository != "" {
			return object.Stamp.Repository
		}
	}
	return ""
}

// HasObjects reports whether the preview has a Pod or another object that has not been deleted.
func (o *Observed) HasObjects() bool {
	return AnyLive(o.Pods) || slices.ContainsFunc(o.Objects, func(object Object) bool { return !object.Terminating })
}

// HasNewerData reports whether the record says that the data has ended, while some of it was made from a
// later state of the PR. The record is then out of date.
func (o *Observed) HasNewerData() bool {
	return o.Record != nil && o.Record.State.DeletesData() && slices.ContainsFunc(o.Objects, func(object Object) bool {
		return object.IsData() && !object.Terminating && !o.Record.Dooms(object.Stamp)
	})
}

// Namespace returns the namespace of the preview's stack, or nil.
func (o *Observed) Namespace() *Object {
	for i, object := range o.Objects {
		if object.Is(Namespace) && !object.InStack {
			return &o.Objects[i]
		}
	}
	return nil
}
