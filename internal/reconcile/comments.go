package reconcile

import (
	"context"
	"errors"
	"fmt"

	"github.com/prpod/prpod/internal/event"
	"github.com/prpod/prpod/internal/github"
	"github.com/prpod/prpod/internal/plan"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/preview/command"
)

// readComments reads a PR's comments if one of its records has not seen them all, which the
// PR's own count tells, or the event. It can return both comments and an error.
func (r *Reconciler) readComments(ctx context.Context, h event.Hint, pull *github.Detail, subjects []*subject) (*plan.Comments, error) {
	if pull.Closed || r.GitHub.Anonymous() {
		return nil, nil
	}
	var apps []string
	unseen, from := false, int64(-1)
	for _, s := range subjects {
		if s.app == nil {
			continue
		}
		apps = append(apps, s.app.Name)
		known := preview.Commands{}
		if samePR(&pull.Pull, s.record) {
			known = s.record.Commands
		} else if s.app.Skips(&pull.Pull) != "" && (pull.Comments == 0 || !r.getsRecord(ctx, s)) {
			continue
		}
		if unseen = unseen || known.Behind || known.Count != pull.Comments || known.Newest < h.Expected.Comment; from < 0 || known.Newest < from {
			from = known.Newest
		}
	}
	if !unseen {
		return nil, nil
	}
	comments, refusals := &plan.Comments{Behind: true}, map[string]string{}
	all, err := r.GitHub.Comments(ctx, h.Repository, h.Number)
	if err != nil {
		return comments, err
	}
	for _, comment := range all {
		if comment.Command != "" && comment.ID > from {
			c, err := r.judge(ctx, h, comment, apps, refusals)
			if err != nil {
				return comments, err // those before it can be obeyed
			}
			comments.Commands = append(comments.Commands, c)
		}
		comments.Count, comments.Newest = comments.Count+1, max(comments.Newest, comment.ID)
	}
	comments.Behind = comments.Count < pull.Comments && r.mayLag(pull)
	if comments.Newest < h.Expected.Comment {
		err = fmt.Errorf("%w: the comments on PR %d of %s read older than its event", ErrLagging, h.Number, h.Repository)
	}
	return comments, err
}

// getsRecord is for a PR that the filter leaves out. It gets one only to end what is left of a lost one.
func (r *Reconciler) getsRecord(ctx context.Context, s *subject) bool {
	if s.record != nil || s.blocked != nil {
		return s.blocked == nil && s.record.Blank()
	}
	s.podsRead, s.podsEarly = r.readPods(ctx, s) == nil, false
	return !s.podsRead || preview.AnyLive(s.pods)
}

// judge asks once for each author, and keeps in refusals why that one may not command, or "".
func (r *Reconciler) judge(ctx context.Context, h event.Hint, comment github.Comment, apps []string, refusals map[string]string) (command.Command, error) {
	refusal, asked := refusals[comment.Author]
	if !asked {
		may, err := r.GitHub.CanWrite(ctx, h.Repository, comment.Author)
		if _, refused := errors.AsType[*github.RefusedError](err); refused {
			refusal = "GitHub does not tell prpod's credential who has write permission, so no command can be carried out."
			r.Log.Warn("a command was refused", "repository", h.Repository, "pr", h.Number, "error", err)
		} else if err != nil {
			return command.Command{}, err
		} else if !may {
			refusal = "commands are for people with write permission on this repository."
		}
		refusals[comment.Author] = refusal
	}
	if refusal == "" && comment.Edited {
		refusal = "an edited comment is no command. Write a new one."
	}
	c := command.Parse(comment.Command, apps)
	if c.Comment, c.Author = comment.ID, comment.Author; refusal != "" {
		c.Refusal = refusal
	}
	return c, nil
}
