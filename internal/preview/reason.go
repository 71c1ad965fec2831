package preview

import (
	"os"
	"slices"
	"strings"
)

// Reason says why a preview is in its state, or why a command was refused. Records store the code
// and its values. Only [Reason.String] and its two halves make a sentence of them.
type Reason struct {
	Code Code `json:"code"`
	// Object is the kind and name of the object that is meant, and "" for the preview's own Pod.
	Object string `json:"object,omitempty"`
	// Value and Detail fill the gaps in the code's wording.
	Value  string `json:"value,omitempty"`
	Detail string `json:"detail,omitempty"`
}

// IsZero reports whether there is no reason.
func (r Reason) IsZero() bool { return r.Code == "" }

// HasCode reports whether the reason has one of these codes.
func (r Reason) HasCode(codes ...Code) bool { return slices.Contains(codes, r.Code) }

// IsPodTrouble reports whether the reason is one that a Pod's status gives for its not turning ready.
func (r Reason) IsPodTrouble() bool {
	return r.HasCode(Unschedulable, ImagePullFails, ContainerConfig, ContainerStart, OutOfMemory, Crashing)
}

// About returns the reason with its Object set.
func (r Reason) About(object Key) Reason {
	r.Object = object.String()
	return r
}

// Public is the first half of the sentence, which anyone who opens the link may see.
func (r Reason) Public() string { return r.fill(r.Code.wording().public) }

// Private is the second half, which may be "". It can quote the PR, a spec or the API server.
func (r Reason) Private() string { return join(r.Object, r.fill(r.Code.wording().private)) }

func (r Reason) String() string { return join(r.Public(), r.Private()) }

// Error lets a function that fails for one PR return the reason as its error.
func (r Reason) Error() string { return r.String() }

func (r Reason) fill(wording string) string {
	return os.Expand(wording, func(gap string) string {
		if gap == "value" {
			return r.Value
		}
		return r.Detail
	})
}

func join(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ": ")
}
