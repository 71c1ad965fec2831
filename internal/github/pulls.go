package github

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	gh "github.com/google/go-github/v62/github"

	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/preview/repo"
)

const (
	pageSize = 100
	// A page of PRs is some 2 MB, so more at once would show in the peak memory.
	pagesAtOnce = 2
)

// A label value holds 63 characters, so a longer hash could not be the Pod's prpod/sha.
var commit = regexp.MustCompile(`^[0-9a-f]{40}$`)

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
		pull, err := evidence(pr, name, response)
		if err == nil && pull.Number != number {
			err = fmt.Errorf("the reply is about PR %d", pull.Number)
		}
		return Detail{Pull: pull, Comments: pr.GetComments(), ChangedFiles: pr.GetChangedFiles()}, response, err
	})
	if err != nil {
		return nil, err
	}
	return &pull, nil
}

type page struct {
	Pulls []preview.Pull `json:"pulls"`
	More  bool           `json:"more"`
	// Last is only a guide to reading ahead: a 304 keeps an old one.
	Last int `json:"last,omitempty"`
}

// OpenPulls lists the open pull requests. On an error it also returns those read so far.
// Even a whole list may miss a PR, since pages shift as others close.
func (c *Client) OpenPulls(ctx context.Context, name repo.Name) ([]preview.Pull, error) {
	var pulls []preview.Pull
	seen := map[int]bool{}
	var ahead []func() (page, error)
	var reads sync.WaitGroup
	defer reads.Wait()
	for number, last := 1, 0; ; number++ {
		for next := number + len(ahead); next == number || next <= last && len(ahead) < pagesAtOnce; next++ {
			read := sync.OnceValues(func() (page, error) {
				return get(ctx, c, name, fmt.Sprintf("page %d of the open PRs", next), listPage(name, next))
			})
			ahead = append(ahead, read)
			reads.Go(func() { _, _ = read() })
		}
		p, err := ahead[0]()
		if err != nil {
			return pulls, err
		}
		ahead, last = ahead[1:], p.Last
		before := len(pulls)
		for _, pull := range p.Pulls {
			if !seen[pull.Number] {
				seen[pull.Number] = true
				pulls = append(pulls, pull)
			}
		}
		if !p.More {
			return pulls, nil
		}
		if len(pulls) == before {
			return pulls, fmt.Errorf("page %d of the open PRs of %s adds nothing, yet names a next one", number, name)
		}
	}
}

func listPage(name repo.Name, number int) call[page] {
	owner, short := name.Split()
	return func(ctx context.Context, api *gh.Client) (page, *gh.Response, error) {
		// Oldest first, so that a new PR changes the last page alone.
		prs, response, err := api.PullRequests.List(ctx, owner, short, &gh.PullRequestListOptions{
			State: "open", Sort: "created", Direction: "asc", ListOptions: gh.ListOptions{Page: number, PerPage: pageSize},
		})
		if err != nil {
			return page{}, response, err
		}
		if prs == nil {
			return page{}, response, errEmpty
		}
		// A full last page keeps its ETag when a page is added after it, so look past it.
		p := page{More: response.NextPage != 0 || len(prs) >= pageSize, Last: response.LastPage}
		for _, pr := range prs {
			pull, err := evidence(pr, name, response)
			if err != nil {
				return page{}, response, err
			}
			p.Pulls = append(p.Pulls, pull)
		}
		return p, response, nil
	}
}

// Identity is how GitHub knows a repository now.
type Identity struct {
	ID   int64     `json:"id"`
	Name repo.Name `json:"name"`
}

// Identify follows a repository through renames.
func (c *Client) Identify(ctx context.Context, name repo.Name) (Identity, error) {
	owner, short := name.Split()
	return get(ctx, c, name, "the name", func(ctx context.Context, api *gh.Client) (Identity, *gh.Response, error) {
		repository, response, err := api.Repositories.Get(ctx, owner, short)
		if err != nil {
			return Identity{}, response, err
		}
		identity, err := identify(repository, name, response)
		return identity, response, err
	})
}

// identify accepts another name than was asked for only if GitHub redirected to that
// repository's id, as it does after a rename.
func identify(repository *gh.Repository, asked repo.Name, response *gh.Response) (Identity, error) {
	name, err := repo.Parse(repository.GetFullName())
	if err != nil || repository.GetID() == 0 {
		return Identity{}, errors.New("the reply is empty, or names no repository")
	}
	redirected := strings.Contains(response.Request.URL.Path+"/", fmt.Sprintf("/repositories/%d/", repository.GetID()))
	if name != asked && !redirected {
		return Identity{}, fmt.Errorf("the reply is about the repository %s", name)
	}
	return Identity{ID: repository.GetID(), Name: name}, nil
}

func evidence(pr *gh.PullRequest, asked repo.Name, response *gh.Response) (preview.Pull, error) {
	base, err := identify(pr.GetBase().GetRepo(), asked, response)
	if err != nil {
		return preview.Pull{}, err
	}
	state := pr.GetState()
	if pr.GetNumber() < 1 || state != "open" && state != "closed" || pr.GetUpdatedAt().IsZero() || !commit.MatchString(pr.GetHead().GetSHA()) {
		return preview.Pull{}, errors.New("the reply lacks a PR's number, state, head commit or time")
	}
	pull := preview.Pull{
		Repository: asked, RepositoryID: base.ID,
		Number: pr.GetNumber(), Closed: state == "closed", UpdatedAt: pr.GetUpdatedAt().UTC(), HeadSHA: pr.GetHead().GetSHA(),
		Title: pr.GetTitle(), Author: pr.GetUser().GetLogin(), Draft: pr.GetDraft(),
		Branch: pr.GetHead().GetRef(), TargetBranch: pr.GetBase().GetRef(),
		Fork: pr.GetHead().GetRepo().GetID() != base.ID,
	}
	if base.Name != asked {
		pull.RenamedTo = base.Name
	}
	for _, label := range pr.Labels {
		pull.Labels = append(pull.Labels, label.GetName())
	}
	slices.Sort(pull.Labels)
	return pull, nil
}
