package plan

import (
	"slices"

	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/preview/command"
)

// remembered bounds a record's lists, which anyone who can comment could otherwise fill.
const remembered = 20

const notTheHead = "that commit is not the PR's head. It runs only if it becomes the head."

// Comments is one reading of a PR's comments.
type Comments struct {
	Count  int
	Newest int64
	// Behind is true if the PR has more than this.
	Behind bool
	// Commands are in the order in which they were written.
	Commands []command.Command
}

// asked is what commands ask of this pass, beyond what they leave in the record.
type asked struct{ start, restart bool }

// obey carries out the commands that the record has not seen. A new record sees them all
// again, and comes to the same state.
func (p *planner) obey(formerHead string) (a asked) {
	known := &p.record.Commands
	if p.Comments != nil {
		for _, c := range p.Comments.Commands {
			if c.Comment > known.Newest {
				p.obeyOne(c, formerHead, &a)
			}
		}
		known.Count, known.Newest = p.Comments.Count, max(known.Newest, p.Comments.Newest)
		known.Behind = p.Comments.Behind
	}

	// The former head is the one that our comment offered. A Pod's is for a record that was lost.
	commits := []string{p.Pull.HeadSHA, formerHead, known.Approved}
	for _, pod := range preview.ReadyPods(p.record, p.Pods) {
		commits = append(commits, pod.SHA)
	}
	for _, commit := range commits {
		if commit != "" && (commit == known.Approved || slices.Contains(known.Approvals, commit)) {
			if commit != known.Approved && known.Hint.Text == notTheHead && commit == known.Approvals[len(known.Approvals)-1] {
				known.Hint = preview.Hint{}
			}
			known.Approved = commit
			break
		}
	}
	return a
}

func (p *planner) obeyOne(c command.Command, formerHead string, a *asked) {
	known, refusal := &p.record.Commands, c.Refusal
	switch {
	case refusal != "", c.App != "" && c.App != p.App.Name:
	case c.Verb == command.Stop:
		known.Stopped, *a = true, asked{}
	case c.Verb == command.Start:
		known.Stopped, a.start = false, true
	case c.Verb == command.Restart:
		a.start, a.restart = a.start || p.record.Wanted == nil, true
		known.Stopped = false
	case p.Pull.Fork:
		// Kept also if it is not the head, since our read of the PR may be the one that lags.
		known.Approvals = withLast(known.Approvals, c.SHA)
		if c.SHA != p.Pull.HeadSHA && c.SHA != formerHead {
			refusal = notTheHead
		}
	}
	known.Hint = preview.Hint{}
	if refusal != "" {
		known.Hint = preview.Hint{Author: c.Author, Text: refusal}
	}
	if p.App.Feedback.Comment {
		known.Reactions = withLast(known.Reactions, preview.Reaction{Comment: c.Comment, Done: refusal == ""})
	}
}

func withLast[T any](list []T, item T) []T {
	return append(slices.Clone(list[max(0, len(list)-remembered+1):]), item)
}
