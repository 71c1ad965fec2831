// Package preview is the model: a preview's pull request, its record, the bundle that it should
// run, and the objects that it has. It links no client.
package preview

import (
	"reflect"
	"time"

	"github.com/prpod/prpod/internal/preview/repo"
)

// Pull is a pull request as GitHub showed it.
type Pull struct {
	// Repository is the name that was asked for. It stays the same through a rename.
	Repository   repo.Name `json:"repository"`
	RepositoryID int64     `json:"repositoryID"`
	// RenamedTo is GitHub's name for the repository, if that is another.
	RenamedTo repo.Name `json:"renamedTo,omitempty"`

	Number    int       `json:"number"`
	Closed    bool      `json:"closed,omitempty"`
	UpdatedAt time.Time `json:"updatedAt"`
	HeadSHA   string    `json:"headSHA"`

	Title        string   `json:"title"`
	Author       string   `json:"author"`
	Branch       string   `json:"branch"`
	TargetBranch string   `json:"targetBranch"`
	Labels       []string `json:"labels,omitempty"`
	Draft        bool     `json:"draft,omitempty"`
	// Fork is true also when the head repository has been deleted.
	Fork bool `json:"fork,omitempty"`
	// Locked is true if the PR is locked or its repository archived. It may then refuse comments.
	Locked bool `json:"locked,omitempty"`
	Merged bool `json:"merged,omitempty"`

	// DependsOn lists the PRs that the description's Depends-On lines name, and Unreadable quotes
	// those of the lines that name none.
	DependsOn  []PR     `json:"dependsOn,omitempty"`
	Unreadable []string `json:"unreadable,omitempty"`

	// Linked is [Linked.Named]. It is not GitHub's: [Record.Allowed] adds it, since a bundle is rendered from both.
	Linked map[string]int `json:"linked,omitempty"`
}

// SameContent reports whether two reads of a PR differ in nothing but their time.
func (p Pull) SameContent(other Pull) bool {
	other.UpdatedAt = p.UpdatedAt
	return reflect.DeepEqual(p, other)
}

// Short abbreviates a commit as GitHub does.
func Short(sha string) string { return sha[:min(7, len(sha))] }
