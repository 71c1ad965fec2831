package github

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	gh "github.com/google/go-github/v62/github"

	"github.com/prpod/prpod/internal/github/description"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/preview/repo"
)

// commitHash matches a 40-digit hash. A label value holds 63 characters, so a longer hash would not
// fit the Pod's prpod/sha label.
var commitHash = regexp.MustCompile(`^[0-9a-f]{40}$`)

// Detail is a pull request with the counts that a listing lacks.
type Detail struct {
	preview.Pull
	Comments     int `json:"comments"`
	ChangedFiles int `json:"changedFiles"`
}

// Pull reads one pull request.
func (c *Client) Pull(ctx context.Context, name repo.Name, number int) (*Detail, error) {
	owner, short := name.Split()
	pull, err := get(ctx, c, name, fmt.Sprint("PR ", number), func(ctx context.Context, api *gh.Client) (Detail, *gh.Response, error) {
		pr, response, err := api.PullRequests.Get(ctx, owner, short, number)
		if err != nil {
			return Detail{}, response, err
		}
		pull, err := checkedPull(pr, name, response)
		if err == nil && pull.Number != number {
			err = fmt.Errorf("the reply is about PR %d", pull.Number)
		}
		return Detail{Pull: pull, Comments: pr.GetComments(), ChangedFiles: pr.GetChangedFiles()}, response, err
	})
	if err != nil {
		return nil, err
	}
	if c.nameOf(ctx, pull.RepositoryID) != name {
		c.rememberName(ctx, pull.RepositoryID, name)
	}
	return &pull, nil
}

// checkedPull converts a PR from a reply, after checking that it belongs to the requested
// repository and has every field that a pass relies on.
func checkedPull(pr *gh.PullRequest, asked repo.Name, response *gh.Response) (preview.Pull, error) {
	base, err := identify(pr.GetBase().GetRepo(), asked, response)
	if err != nil {
		return preview.Pull{}, err
	}
	state := pr.GetState()
	if pr.GetNumber() < 1 || state != "open" && state != "closed" || pr.GetUpdatedAt().IsZero() || !commitHash.MatchString(pr.GetHead().GetSHA()) {
		return preview.Pull{}, errors.New("the reply lacks a PR's number, state, head commit or time")
	}
	pull := preview.Pull{
		Repository: asked, RepositoryID: base.ID,
		Number: pr.GetNumber(), Closed: state == "closed", UpdatedAt: pr.GetUpdatedAt().UTC(), HeadSHA: pr.GetHead().GetSHA(),
		Title: pr.GetTitle(), Author: pr.GetUser().GetLogin(), Draft: pr.GetDraft(),
		Branch: pr.GetHead().GetRef(), TargetBranch: pr.GetBase().GetRef(),
		Fork: pr.GetHead().GetRepo().GetID() != base.ID, Locked: pr.GetLocked() || pr.GetBase().GetRepo().GetArchived(),
		Merged: pr.MergedAt != nil,
	}
	dependencies := description.Read(asked, pr.GetBody(), pull.Fork)
	pull.DependsOn, pull.Unreadable = dependencies.PRs, dependencies.Unreadable
	if base.Name != asked {
		pull.RenamedTo = base.Name
	}
	for _, label := range pr.Labels {
		pull.Labels = append(pull.Labels, label.GetName())
	}
	slices.Sort(pull.Labels)
	return pull, nil
}
