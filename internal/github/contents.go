package github

import (
	"cmp"
	"context"
	"crypto/sha1" //nolint:gosec // it is how git names its objects
	"errors"
	"fmt"
	"regexp"
	"strings"

	gh "github.com/google/go-github/v62/github"

	"github.com/prpod/prpod/internal/preview/repo"
)

// EntryType says what an entry of a git tree is.
type EntryType string

// The types.
const (
	Regular   EntryType = "file"
	Folder    EntryType = "folder"
	Link      EntryType = "link"
	Submodule EntryType = "submodule"
)

// Entry is one entry of a git tree.
type Entry struct {
	Name string    `json:"name"`
	Type EntryType `json:"type"`
	ID   string    `json:"id"`
	Size int64     `json:"size,omitempty"`
}

var fullSHA = regexp.MustCompile(`^[0-9a-f]{40}$`)

// Commit resolves a branch, a tag or a commit. "" is the default branch.
func (c *Client) Commit(ctx context.Context, name repo.Name, ref string) (string, error) {
	owner, short := name.Split()
	return readContents(ctx, c, name, fmt.Sprintf("the ref %.100q", cmp.Or(ref, "HEAD")), func(ctx context.Context, api *gh.Client) (string, *gh.Response, error) {
		sha, response, err := api.Repositories.GetCommitSHA1(ctx, owner, short, cmp.Or(ref, "HEAD"), "")
		if err == nil && !fullSHA.MatchString(sha) {
			err = errors.New("the reply is no commit")
		}
		return sha, response, err
	})
}

// Tree lists one folder, by its id or by that of a commit.
func (c *Client) Tree(ctx context.Context, name repo.Name, id string) ([]Entry, error) {
	owner, short := name.Split()
	types := map[string]EntryType{"040000": Folder, "120000": Link, "160000": Submodule}
	return readContents(ctx, c, name, "a folder", func(ctx context.Context, api *gh.Client) (entries []Entry, _ *gh.Response, _ error) {
		tree, response, err := api.Git.GetTree(ctx, owner, short, id, false)
		switch {
		case err != nil:
			return nil, response, err
		case tree.Entries == nil:
			return nil, response, errEmpty
		case tree.GetTruncated():
			return nil, response, errors.New("it has more entries than GitHub lists")
		}
		for _, entry := range tree.Entries {
			entries = append(entries, Entry{Name: entry.GetPath(), Type: cmp.Or(types[entry.GetMode()], Regular), ID: entry.GetSHA(), Size: int64(entry.GetSize())})
		}
		return entries, response, nil
	})
}

// Blob returns a file's content, once it has checked that against the id.
func (c *Client) Blob(ctx context.Context, name repo.Name, id string) ([]byte, error) {
	owner, short := name.Split()
	return readContents(ctx, c, name, "a file", func(ctx context.Context, api *gh.Client) ([]byte, *gh.Response, error) {
		data, response, err := api.Git.GetBlobRaw(ctx, owner, short, id)
		if err == nil && fmt.Sprintf("%x", sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(data), data))) != id { //nolint:gosec // as above
			err = errors.New("the reply is not that file")
		}
		return data, response, err
	})
}

// readContents keeps no ETag. A git object never changes, so its caller keeps the object itself.
func readContents[T any](ctx context.Context, c *Client, name repo.Name, what string, do call[T]) (value T, _ error) {
	if err := c.limits.check(ctx, name); err != nil {
		return value, err
	}
	value, _, err := getUncached(ctx, c, name, what, do)
	if err != nil {
		return value, contentsError{err}
	}
	return value, nil
}

// contentsError has its advice name the permission that a repository's files take.
type contentsError struct{ error }

func (e contentsError) Unwrap() error { return e.error }
func (e contentsError) Error() string {
	return strings.Replace(e.error.Error(), `"Pull requests: read"`, `"Contents: read"`, 1)
}

// SharedStore returns the store of [Options.Shared] with its values sealed, as the client's own are.
// It is nil if nothing is shared.
func (c *Client) SharedStore() Store {
	if c.cache.shared == nil {
		return nil
	}
	return sealedStore{c.cache}
}
