package preview

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/prpod/prpod/internal/preview/repo"
)

// MostLinked is how many other PRs one preview's links are followed to.
const MostLinked = 20

// LabelBranch is the label of a record that has a [Record.BranchKey].
const LabelBranch = "prpod/branch"

// CallLabel is the label of a Pod, or of a stack's namespace, that may call one of an app's previews by
// its address. Its value is that preview's PR.
func CallLabel(app AppRef) string { return app.Instance + callLabelDomain + app.App }

const callLabelDomain = ".calls.prpod/"

// IsCallLabel reports whether a label is a [CallLabel].
func IsCallLabel(key string) bool { return strings.Contains(key, callLabelDomain) }

// PR names a pull request.
type PR struct {
	Repository repo.Name `json:"repository"`
	Number     int       `json:"number"`
}

func (pr PR) String() string { return fmt.Sprintf("%s#%d", pr.Repository, pr.Number) }

// ComparePRs orders by repository and number.
func ComparePRs(a, b PR) int {
	return cmp.Or(cmp.Compare(a.Repository, b.Repository), a.Number-b.Number)
}

// PR names the pull request.
func (p Pull) PR() PR { return PR{Repository: p.Repository, Number: p.Number} }

// Linked is the record's part for linked PRs. It follows from what the PRs say, and never from what
// their previews are linked to, so a cycle of links has nothing to go round on.
type Linked struct {
	// PRs are in the order in which they were found. The preview's own PR is first, if it has other previews.
	PRs []LinkedPR `json:"prs,omitempty"`
	// TooMany is true if there are more than [MostLinked].
	TooMany bool `json:"tooMany,omitempty"`
	// Named has the PR numbers of those linked apps that the templates name.
	Named map[string]int `json:"named,omitempty"`
}

// LinkedPR is one PR that a preview's links lead to.
type LinkedPR struct {
	PR
	// Via is the PR that leads here, by its description or by its branch's name. It is zero for the preview's own.
	Via      PR      `json:"via,omitzero"`
	ByBranch bool    `json:"byBranch,omitempty"`
	State    PRState `json:"state"`
	// Apps is empty unless the PR is open.
	Apps []LinkedApp `json:"apps,omitempty"`
	// Public is true if all who can read the preview's PR can read this one.
	Public bool `json:"public,omitempty"`
	// Unconfirmed is true until GitHub has been asked about the PR as it is now.
	Unconfirmed bool `json:"unconfirmed,omitempty"`
}

// PRState is where a linked PR stands.
type PRState string

// The states of a linked PR.
const (
	PROpen         PRState = "open"
	PRMerged       PRState = "merged"
	PRUnmerged     PRState = "closed"
	PRMissing      PRState = "missing"
	PRUnconfigured PRState = "unconfigured"
)

// LinkedApp is one app of a linked PR.
type LinkedApp struct {
	Name string `json:"name"`
	// Trouble is the state of a preview that has failed or does not run, and "" for any other. So a
	// push to the linked PR costs the PRs that depend on it no write.
	Trouble State `json:"trouble,omitempty"`
	// LeftOut is true if an earlier PR has the app.
	LeftOut bool `json:"leftOut,omitempty"`
}

// NumberOf returns the PR whose preview stands for an app, or zero if none is linked.
func (l Linked) NumberOf(app string) int {
	for _, pr := range l.PRs {
		for _, linked := range pr.Apps {
			if linked.Name == app && !linked.LeftOut {
				return pr.Number
			}
		}
	}
	return 0
}

// Find returns the entry of a PR. It is zero if there is none.
func (l Linked) Find(pr PR) LinkedPR {
	for _, entry := range l.PRs {
		if entry.PR == pr {
			return entry
		}
	}
	return LinkedPR{}
}

// DependsOn lists the PRs that the description names: for a fork, those that it named when it was approved.
func (r *Record) DependsOn() []PR {
	if r.Pull.Fork {
		return r.Commands.ApprovedLinks
	}
	return r.Pull.DependsOn
}

// BranchKey stands for a branch's name in a label.
func BranchKey(branch string) string { return fmt.Sprintf("%.16x", sha256.Sum256([]byte(branch))) }
