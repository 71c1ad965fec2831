package rig

import (
	"fmt"
	"slices"
	"strings"

	"github.com/prpod/prpod/test/await"
	"github.com/prpod/prpod/test/fakegithub"
)

// Changing sets the files that a PR changes.
func Changing(files ...string) func(*fakegithub.PR) {
	return func(pr *fakegithub.PR) { pr.Files = files }
}

// FromAFork makes a PR a stranger's, from a fork.
func FromAFork(pr *fakegithub.PR) { pr.Fork, pr.Author = true, "stranger" }

// AwaitComment waits until prpod has just one comment on the PR, with all these parts.
func (r *Rig) AwaitComment(number int, parts ...string) (comment fakegithub.Comment) {
	r.Helper()
	await.NoError(r, func() error {
		ours := append(r.Web.Comments(number, fakegithub.TokenUser), r.Web.Comments(number, fakegithub.AppUser)...)
		if len(ours) != 1 {
			return fmt.Errorf("PR %d has %d comments of ours", number, len(ours))
		}
		comment = ours[0]
		for _, part := range parts {
			if !strings.Contains(comment.Body, part) {
				return fmt.Errorf("%q is missing from:\n%s", part, comment.Body)
			}
		}
		return nil
	})
	return comment
}

// AwaitDeployments takes each Deployment as its commit and state, oldest first.
func (r *Rig) AwaitDeployments(environment string, want ...string) {
	r.Helper()
	await.NoError(r, func() error {
		var got []string
		for _, d := range r.Web.Deployments(environment) {
			got = append(got, d.SHA, d.State)
		}
		if fmt.Sprint(got) != fmt.Sprint(want) {
			return fmt.Errorf("%s has the Deployments %v, want %v", environment, got, want)
		}
		return nil
	})
}

// AwaitReaction waits for a comment to have this reaction and no other.
func (r *Rig) AwaitReaction(change fakegithub.Change, reaction string) {
	r.Helper()
	await.NoError(r, func() error {
		comments := r.Web.Comments(change.Number, change.Comment.Author)
		at := slices.IndexFunc(comments, func(c fakegithub.Comment) bool { return c.ID == change.Comment.ID })
		if at < 0 {
			return fmt.Errorf("PR %d has no comment %d", change.Number, change.Comment.ID)
		}
		if got := comments[at].Reactions; !slices.Equal(got, []string{reaction}) {
			return fmt.Errorf("%q has the reactions %v, want %s", comments[at].Body, got, reaction)
		}
		return nil
	})
}

// Short is a commit as prpod's comment shows it.
func Short(sha string) string { return "`" + sha[:7] + "`" }
