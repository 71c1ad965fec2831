package report

import "github.com/prpod/prpod/internal/preview"

// LinkStatusPath is where a preview's link gives its [LinkStatus].
const LinkStatusPath = "/.prpod/status"

// LinkWakePath takes a POST, which counts as a visit and is answered at once with the [LinkStatus].
const LinkWakePath = "/.prpod/wake"

// NoPreview is the state of a link whose PR has no preview, or none yet.
const NoPreview preview.State = "none"

// LinkStatus is what anyone who may open a link can learn of its preview. Its JSON form is public.
type LinkStatus struct {
	Name  string        `json:"name"`
	State preview.State `json:"state"`
	// Commit is the one that State is about, and Serving the one that the link leads to.
	Commit  string `json:"commit"`
	Serving string `json:"serving"`
	Reason  string `json:"reason"`
	// Next is the step to take for a commit that has failed or is waiting.
	Next string `json:"next,omitempty"`
}
