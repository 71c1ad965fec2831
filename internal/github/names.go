package github

import (
	"context"
	"errors"
	"fmt"
	"strings"

	gh "github.com/google/go-github/v62/github"

	"github.com/prpod/prpod/internal/preview/repo"
)

// FormerName returns the name under which a repository's PRs were last read, or "" if there is no
// memory of that. It calls GitHub only if the id is zero, to find the id from the present name.
func (c *Client) FormerName(ctx context.Context, name repo.Name, id int64) (repo.Name, error) {
	if id != 0 {
		return c.nameOf(ctx, id), nil
	}
	id, err := c.RepositoryID(ctx, name)
	switch {
	case errors.Is(err, ErrNotFound):
		return "", nil
	case err != nil:
		return "", err
	}
	return c.nameOf(ctx, id), nil
}

// RepositoryID returns the id of a repository, which stays the same through a rename.
func (c *Client) RepositoryID(ctx context.Context, name repo.Name) (int64, error) {
	found, err := c.repository(ctx, name)
	return found.ID, err
}

// IsPublic reports whether anyone may read a repository. An enterprise's internal one is not public.
func (c *Client) IsPublic(ctx context.Context, name repo.Name) (bool, error) {
	found, err := c.repository(ctx, name)
	return found.Public, err
}

func (c *Client) repository(ctx context.Context, name repo.Name) (identity, error) {
	owner, short := name.Split()
	return get(ctx, c, name, "the name", func(ctx context.Context, api *gh.Client) (identity, *gh.Response, error) {
		repository, response, err := api.Repositories.Get(ctx, owner, short)
		if err != nil {
			return identity{}, response, err
		}
		found, err := identify(repository, name, response)
		return found, response, err
	})
}

func nameKey(id int64) string { return fmt.Sprint("the name of repository ", id) }

func (c *Client) rememberName(ctx context.Context, id int64, name repo.Name) {
	c.cache.put(ctx, nameKey(id), name)
}

func (c *Client) nameOf(ctx context.Context, id int64) (name repo.Name) {
	c.cache.get(ctx, nameKey(id), &name)
	return name
}

// identity is a repository's id, current name and visibility on GitHub.
type identity struct {
	ID     int64     `json:"id"`
	Name   repo.Name `json:"name"`
	Public bool      `json:"public,omitempty"`
}

// identify checks the repository in a reply. It accepts a name other than the requested name only
// if GitHub redirected to that repository's id, as it does after a rename.
func identify(repository *gh.Repository, asked repo.Name, response *gh.Response) (identity, error) {
	name, err := repo.Parse(repository.GetFullName())
	if err != nil || repository.GetID() == 0 {
		return identity{}, errors.New("the reply is empty, or names no repository")
	}
	redirected := strings.Contains(response.Request.URL.Path+"/", fmt.Sprintf("/repositories/%d/", repository.GetID()))
	if name != asked && !redirected {
		return identity{}, fmt.Errorf("the reply is about the repository %s", name)
	}
	return identity{ID: repository.GetID(), Name: name, Public: repository.Private != nil && !*repository.Private}, nil
}
