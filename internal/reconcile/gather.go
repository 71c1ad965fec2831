package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/prpod/prpod/internal/github"
	"github.com/prpod/prpod/internal/hint"
	"github.com/prpod/prpod/internal/plan"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/slash"
)

// readComments reads a PR's comments if one of its records has not seen them all, which the
// PR's own count tells, or the event. It can return both comments and an error.
func (r *Reconciler) readComments(ctx context.Context, h hint.Hint, pull *github.Detail, subjects []*subject) (*plan.Comments, error) {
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
		} else if s.app.Skips(&pull.Pull) != "" {
			continue
		}
		if unseen = unseen || known.Count != pull.Comments || known.Newest < h.Claim.Comment; from < 0 || known.Newest < from {
			from = known.Newest
		}
	}
	if !unseen || pull.Closed || r.GitHub.Anonymous() {
		return nil, nil
	}
	all, err := r.GitHub.Comments(ctx, h.Repository, h.Number)
	if err != nil {
		return nil, err
	}
	comments, refusals := &plan.Comments{}, map[string]string{}
	for _, comment := range all {
		if comment.Command != "" && comment.ID > from {
			command, err := r.judge(ctx, h, comment, apps, refusals)
			if err != nil {
				return comments, err // those before it can be obeyed
			}
			comments.Commands = append(comments.Commands, command)
		}
		comments.Count, comments.Newest = comments.Count+1, max(comments.Newest, comment.ID)
	}
	if comments.Newest < h.Claim.Comment {
		err = fmt.Errorf("%w: the comments on PR %d of %s read older than its event", ErrLagging, h.Number, h.Repository)
	}
	return comments, err
}

// judge asks once for each author, and keeps in refusals why that one may not command, or "".
func (r *Reconciler) judge(ctx context.Context, h hint.Hint, comment github.Comment, apps []string, refusals map[string]string) (slash.Command, error) {
	refusal, asked := refusals[comment.Author]
	if !asked {
		may, err := r.GitHub.CanWrite(ctx, h.Repository, comment.Author)
		if _, refused := errors.AsType[*github.RefusedError](err); refused {
			refusal = "GitHub does not tell prpod's credential who has write permission, so no command can be carried out."
			r.Log.Warn("a command was refused", "repository", h.Repository, "pr", h.Number, "error", err)
		} else if err != nil {
			return slash.Command{}, err
		} else if !may {
			refusal = "commands are for people with write permission on this repository."
		}
		refusals[comment.Author] = refusal
	}
	if refusal == "" && comment.Edited {
		refusal = "an edited comment is no command. Write a new one."
	}
	command := slash.Parse(comment.Command, apps)
	if command.Comment, command.Author = comment.ID, comment.Author; refusal != "" {
		command.Refusal = refusal
	}
	return command, nil
}

// readFiles holds the PR's files against filter.paths, for the previews that need it.
func (r *Reconciler) readFiles(ctx context.Context, pull *github.Detail, subjects []*subject) error {
	subjects = slices.DeleteFunc(slices.Clone(subjects), func(s *subject) bool { return !plan.NeedsFiles(s.app, &pull.Pull, s.record) })
	if len(subjects) == 0 {
		return nil
	}
	files, err := r.GitHub.Files(ctx, pull.Repository, pull.Number)
	if err != nil {
		return err
	}
	cut := len(files) >= github.MostFiles
	// A count that still differs after minutes is no lag, and waiting would not mend it.
	whole := pull.ChangedFiles == 0 || len(files) == pull.ChangedFiles || len(files) > 0 && r.now().Sub(pull.UpdatedAt) > 5*time.Minute
	var names []string
	for _, file := range files {
		if names = append(names, file.Name); file.Former != "" {
			names = append(names, file.Former)
		}
	}
	for _, s := range subjects {
		if touched := cut || s.app.Touches(names); touched || whole { // a list that is cut off rules nothing out
			s.touched = &touched
		} else {
			err = fmt.Errorf("%w: PR %d of %s changes %d files, and %d are listed", ErrLagging, pull.Number, pull.Repository, pull.ChangedFiles, len(files))
		}
	}
	return err
}

// readLine is for a preview that is queued.
func (r *Reconciler) readLine(ctx context.Context, s *subject) (plan.Line, error) {
	objects, err := r.Cluster.Records(ctx, s.ref)
	if err != nil {
		return nil, s.failed("listing the queue", err)
	}
	line := plan.Line{}
	for i := range objects {
		if record, err := preview.DecodeRecord(&objects[i]); err == nil {
			line = append(line, record)
		}
	}
	return line, nil
}

// answer finds out what is in the way of a rollout. It can return both an obstacle and an error.
func (r *Reconciler) answer(ctx context.Context, s *subject, check *plan.Check) (*preview.Obstacle, error) {
	missing := func(kind string, names []string, err error) (*preview.Obstacle, error) {
		if err != nil {
			return &preview.Obstacle{State: preview.Failed, Reason: "what its Pod needs cannot be checked: " + err.Error()}, err
		}
		if len(names) == 0 {
			return &preview.Obstacle{}, nil
		}
		reason := fmt.Sprintf("its namespace lacks a %s: create %s in %s, since prpod copies none", kind, strings.Join(names, ", "), s.ref.Namespace)
		return &preview.Obstacle{State: preview.Waiting, Reason: reason}, nil
	}
	switch {
	case check.Pod != nil:
		names, err := r.Replicas.MissingSecrets(ctx, *check.Pod)
		return missing("Secret", names, err)
	case s.app.Replicate == nil:
	case s.original == nil:
		return &preview.Obstacle{State: preview.Failed, Reason: "the Deployment to copy cannot be read: check prpod's rights to " + s.app.Replicate.String() + " with `prpod rbac`"}, nil
	case s.original.Refusal != "":
		return &preview.Obstacle{State: preview.Failed, Reason: s.original.Refusal}, nil
	default:
		if names, err := r.Replicas.MissingConfigMaps(ctx, s.ref.Namespace, s.original); err != nil || len(names) > 0 {
			return missing("ConfigMap", names, err)
		}
	}
	return r.awaitedImage(ctx, s, check.Rollout), nil
}

func (r *Reconciler) awaitedImage(ctx context.Context, s *subject, rollout *preview.Rollout) *preview.Obstacle {
	if !s.app.WaitForImage {
		return &preview.Obstacle{}
	}
	for _, image := range s.app.Awaited(&rollout.Pull, s.original.OrNone()) {
		switch there, err := r.Registry.Has(ctx, image); {
		case err != nil:
			return &preview.Obstacle{State: preview.Waiting, Reason: fmt.Sprintf("the registry cannot be asked for its image: %s: %v", image, err)}
		case !there:
			return &preview.Obstacle{State: preview.Waiting, Reason: "its image has not been pushed yet: " + image}
		}
	}
	return &preview.Obstacle{}
}
