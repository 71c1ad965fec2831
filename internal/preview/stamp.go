package preview

import (
	"encoding/json"
	"time"

	"github.com/prpod/prpod/internal/preview/repo"
)

// The annotations of a preview's objects, other than its Pod.
const (
	// AnnotationApplied is the digest of what was applied. It shows a field that has left the configuration.
	AnnotationApplied = "prpod/applied"
	AnnotationStamp   = "prpod/stamp"

	stampVersion = 1
)

// Stamp is what prpod notes on an object. It holds all that a rebuilt record must know in order to
// keep the preview's data, or to delete it. An object without one has the zero Stamp.
type Stamp struct {
	// Generation is the [Rollout.Order] of the last rollout that wanted the object.
	Generation int `json:"generation"`
	// Comment is the id of the last comment that had been obeyed by then. A later reset dooms the object.
	Comment int64 `json:"comment,omitempty"`
	// Repository and UpdatedAt are of the PR as it was then. An older read of the PR is stale.
	Repository repo.Name `json:"repository,omitempty"`
	UpdatedAt  time.Time `json:"updatedAt,omitzero"`
	// Spec is the digest of the spec of a Job or a Pod, which cannot be changed in place.
	Spec string `json:"spec,omitempty"`
	// Once is as in [Manifest].
	Once string `json:"once,omitempty"`
	// Selects is the commit in the selector of a Service that follows the serving Pod. A watch does not keep the selector.
	Selects string `json:"selects,omitempty"`
	// Claim is set on data that a bundle has asked for: it is the claim's name, or in a claim template
	// how the names start. A claim to which an operator has copied the preview's labels lacks it.
	Claim string `json:"claim,omitempty"`
	// Finished is as in [ObjectNotes], and is set only on data.
	Finished []string `json:"finished,omitempty"`
	// Kept is as in [Manifest].
	Kept bool `json:"kept,omitempty"`
	// Commit is set on a stack's namespace. It tells a rebuilt record which commit of a fork ran.
	Commit string `json:"commit,omitempty"`
}

type storedStamp struct {
	Version int `json:"version"`
	Stamp
}

// String is the value of the annotation.
func (s Stamp) String() string {
	data, _ := json.Marshal(storedStamp{Version: stampVersion, Stamp: s}) // plain fields always encode
	return string(data)
}

// parseStamp reports false for a stamp that is there and cannot be read.
func parseStamp(text string) (_ Stamp, ok bool) {
	if text == "" {
		return Stamp{}, true
	}
	var stored storedStamp
	if json.Unmarshal([]byte(text), &stored) != nil || stored.Version != stampVersion {
		return Stamp{}, false
	}
	return stored.Stamp, true
}

// Dooms reports whether a close, an expiry, a filter miss or a reset has come after the stamp.
// A close or a filter miss does not doom what was made from a later state of the PR.
// A doomed object is deleted and never used again, even if the preview has come back since.
func (r *Record) Dooms(stamp Stamp) bool {
	if r == nil {
		return false
	}
	ended := r.State.DeletesData() || stamp.Generation < r.DataFrom
	madeLater := !r.DataUpTo.IsZero() && stamp.Repository == r.Pull.Repository && stamp.UpdatedAt.After(r.DataUpTo)
	return ended && !madeLater || stamp.Comment < r.Commands.Reset
}
