package github

import (
	"context"
	"strings"

	gh "github.com/google/go-github/v62/github"

	"github.com/prpod/prpod/internal/preview/repo"
)

// The states of a commit status, beside [Success].
const (
	Pending = "pending"
	Failure = "failure"
)

const maxDescription = 140

// CommitStatus is one line among a PR's checks. Link may be "".
type CommitStatus struct{ SHA, Context, State, Description, Link string }

// CommitStatus returns a commit's newest status under a context. Its State is "" if there is none
// among the first 100 contexts.
func (c *Client) CommitStatus(ctx context.Context, name repo.Name, sha, statusContext string) (CommitStatus, error) {
	owner, short := name.Split()
	return get(ctx, c, name, "the status "+statusContext+" at "+sha, func(ctx context.Context, api *gh.Client) (found CommitStatus, _ *gh.Response, _ error) {
		combined, response, err := api.Repositories.GetCombinedStatus(ctx, owner, short, sha, &gh.ListOptions{PerPage: pageSize})
		if err != nil {
			return found, response, err
		}
		for _, status := range combined.Statuses {
			if status.GetContext() == statusContext {
				found = CommitStatus{SHA: sha, Context: statusContext, State: status.GetState(), Description: status.GetDescription(), Link: status.GetTargetURL()}
			}
		}
		return found, response, nil
	})
}

// SetCommitStatus replaces the status that a commit has under the same context.
func (c *Client) SetCommitStatus(ctx context.Context, name repo.Name, status CommitStatus) error {
	owner, short := name.Split()
	request := &gh.RepoStatus{Context: &status.Context, State: &status.State, Description: new(fitDescription(status.Description))}
	if status.Link != "" {
		request.TargetURL = &status.Link
	}
	_, err := write(ctx, c, name, "setting the commit status "+status.Context, func(ctx context.Context, api *gh.Client) (int64, *gh.Response, error) {
		made, response, err := api.Repositories.CreateStatus(ctx, owner, short, status.SHA, request)
		return made.GetID(), response, err
	})
	return err
}

// fitDescription leaves out what GitHub refuses: a long text, and characters of four bytes, such as
// the emoji in a label's name.
func fitDescription(text string) string {
	characters := []rune(strings.Map(func(r rune) rune {
		if r > 0xFFFF {
			return -1
		}
		return r
	}, text))
	if len(characters) > maxDescription {
		return string(characters[:maxDescription-1]) + "…"
	}
	return string(characters)
}
