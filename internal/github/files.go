package github

import (
	"context"
	"fmt"

	gh "github.com/google/go-github/v62/github"

	"github.com/prpod/prpod/internal/preview/repo"
)

// MostFiles is where GitHub cuts a PR's list of files off.
const MostFiles = 3000

// File is one that a PR changes. Former is its name before a rename.
type File struct {
	Name   string `json:"name"`
	Former string `json:"former,omitempty"`
}

// Files lists what a PR changes.
func (c *Client) Files(ctx context.Context, name repo.Name, number int) ([]File, error) {
	owner, short := name.Split()
	return pages(ctx, c, name, fmt.Sprint("the files in PR ", number), func(page int) call[[]File] {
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

// mostPages stops a server that ignores the page number.
const mostPages = 200

// pages reads until a page is not full. A cached page does not know whether another has been
// added after it, so Link cannot be gone by.
func pages[T any](ctx context.Context, c *Client, name repo.Name, what string, list func(page int) call[[]T]) (all []T, _ error) {
	for number := 1; number <= mostPages; number++ {
		items, err := get(ctx, c, name, fmt.Sprintf("page %d of %s", number, what), list(number))
		if err != nil {
			return nil, err
		}
		if all = append(all, items...); len(items) < pageSize {
			return all, nil
		}
	}
	return nil, fmt.Errorf("reading %s of %s: there are more than %d pages", what, name, mostPages)
}
