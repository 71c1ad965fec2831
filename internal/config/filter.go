package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/prpod/prpod/internal/preview"
)

// Filter says which PRs get a preview.
type Filter struct {
	Drafts         *bool    `json:"drafts"`
	Labels         []string `json:"labels"`
	ExcludeLabels  []string `json:"excludeLabels"`
	BaseBranches   []string `json:"baseBranches"`
	HeadBranches   []string `json:"headBranches"`
	ExcludeAuthors []string `json:"excludeAuthors"`
}

// Skips says why the PR gets no preview, or returns "" if it gets one.
func (a *App) Skips(pull *preview.Pull) string {
	f := a.Filter
	switch {
	case pull.Fork:
		return "the PR comes from a fork"
	case pull.Draft && f.Drafts != nil && !*f.Drafts:
		return "the PR is a draft, and filter.drafts is false"
	case containsFold(f.ExcludeAuthors, pull.Author):
		return "the PR's author is in filter.excludeAuthors"
	case !matches(f.BaseBranches, pull.TargetBranch):
		return "the PR's base branch matches none of filter.baseBranches"
	case !matches(f.HeadBranches, pull.Branch):
		return "the PR's branch matches none of filter.headBranches"
	}
	for _, label := range f.Labels {
		if !containsFold(pull.Labels, label) {
			return fmt.Sprintf("the PR lacks the label %q of filter.labels", label)
		}
	}
	for _, label := range f.ExcludeLabels {
		if containsFold(pull.Labels, label) {
			return fmt.Sprintf("the PR has the label %q of filter.excludeLabels", label)
		}
	}
	return ""
}

// GitHub ignores case in labels and logins, but not in branches.
func containsFold(list []string, text string) bool {
	return slices.ContainsFunc(list, func(item string) bool { return strings.EqualFold(item, text) })
}

func matches(globs []string, branch string) bool {
	return len(globs) == 0 || slices.ContainsFunc(globs, func(glob string) bool { return doublestar.MatchUnvalidated(glob, branch) })
}
