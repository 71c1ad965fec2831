package github

import (
	"context"
	"fmt"

	gh "github.com/google/go-github/v62/github"

	"github.com/prpod/prpod/internal/preview/repo"
)

// MostFiles is the most files that GitHub lists for a PR. It leaves out the rest.
const MostFiles = 3000

// File is a file that a PR changes. Former is its name before a rename.
type File struct {
	Name   string `json:"name"`
	Former string `json:"former,omitempty"`
}

// Files lists the files that a PR changes.
func (c *Client) Files(ctx context.Context, name repo.Name, number int) ([]File, error) {
	owner, short := name.Split()
	return allPages(ctx, c, name, fmt.Sprint("the files in PR ", number), func(page int) call[[]File] {
		return func(ctx context.Context, api *gh.Client) (files []File, _ *gh.Response, _ error) {
			listed, response, err := api.PullRequests.ListFiles(ctx, owner, short, number, &gh.ListOptions{Page: page, PerPage: pageSize})
			for _, file := range listed {
				files = append(files, File{Name: file.GetFilename(), Former: file.GetPreviousFilename()})
			}
			if err == nil && (listed == nil || len(files) > 0 && files[0].Name == "") {
				err = errEmpty
			}
			return files, response, err
		}
	})
}

// maxPages ends a listing from a server that ignores the page number.
const maxPages = 200

// allPages reads a list page by page, until a page is not full. It cannot follow the Link header,
// because a cached page does not show whether another page has since been added after it.
func allPages[T any](ctx context.Context, c *Client, name repo.Name, what string, list func(page int) call[[]T]) (all []T, _ error) {
	for number := 1; number <= maxPages; number++ {
		items, err := get(ctx, c, name, fmt.Sprintf("page %d of %s", number, what), list(number))
		if err != nil {
			return nil, err
		}
		all = append(all, items...)
		if len(items) < pageSize {
			return all, nil
		}
	}
	return nil, fmt.Errorf("reading %s of %s: there are more than %d pages", what, name, maxPages)
}
