package feedback

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/prpod/prpod/internal/github"
	"github.com/prpod/prpod/internal/preview"
)

// The permissions, as GitHub's settings pages name them.
const (
	ToComment = "Pull requests: write"
	ToReact   = "Issues: write"
	ToDeploy  = "Deployments: write"
)

// part is one thing on GitHub. show compares it with what it should be and writes the
// difference, and note puts in the records that this is done.
type part struct {
	what, permission string
	show, note       func(context.Context) error
}

// parts lists what is due and not known to be denied.
func (j *job) parts() (parts []part) {
	if slices.ContainsFunc(j.views, func(v view) bool { return v.commentDue() || j.Unfinished && (v.row != nil || v.ended != nil) }) {
		parts = append(parts, j.comment())
	}
	if slices.ContainsFunc(j.views, view.reactionsDue) {
		parts = append(parts, j.reactions())
	}
	for _, v := range j.views {
		app := j.Config.AppFor(v.Objects)
		if v.deploymentDue() || j.Unfinished && app != nil && app.Feedback.Deployment {
			parts = append(parts, j.deployment(v))
		}
	}
	return slices.DeleteFunc(parts, func(p part) bool { return j.denied[j.deniedKey(p)].After(j.now()) })
}

func (j *job) comment() part {
	var rows, ended []*row
	var id int64
	for _, v := range j.views {
		if id = max(id, v.Record.Shown.Comment); v.row != nil {
			rows = append(rows, v.row)
		} else if v.ended != nil {
			ended = append(ended, v.ended)
		}
	}
	create := len(rows) > 0
	if !create {
		rows = ended
	}
	return part{
		what: "comment", permission: ToComment,
		show: func(ctx context.Context) (err error) {
			id, err = j.putComment(ctx, id, body(j.Config.Instance, rows), create)
			return err
		},
		note: func(ctx context.Context) (err error) {
			for _, v := range j.views {
				if v.row != nil && err == nil {
					err = j.note(ctx, v.Ref, func(r *preview.Record) { r.Shown.Row, r.Shown.Comment = v.row.digest(), id })
				}
			}
			return err
		},
	}
}

// putComment goes by the id that it knows, since a listing may lag. Without one, it takes a
// comment for ours only by both its marker and its author: anyone can paste a marker.
func (j *job) putComment(ctx context.Context, id int64, body string, create bool) (int64, error) {
	put := func() error {
		if id == 0 && !create {
			return nil
		}
		return j.write(ctx, func() (err error) {
			id, err = j.GitHub.PutComment(ctx, j.Repository, j.Number, id, body)
			return err
		})
	}
	if id != 0 && !j.Unfinished {
		if err := put(); !errors.Is(err, github.ErrNotFound) {
			return id, err
		}
	}
	self, err := j.GitHub.Self(ctx, j.Repository)
	if err != nil {
		return id, err
	}
	comments, err := j.GitHub.Comments(ctx, j.Repository, j.Number)
	if err != nil {
		return id, err
	}
	for _, comment := range comments {
		if comment.Marker == marker(j.Config.Instance) && strings.EqualFold(comment.Author, self) {
			if id = comment.ID; comment.Digest == github.Digest(body) {
				return id, nil
			}
			break
		}
	}
	known := id != 0
	if err = put(); known && errors.Is(err, github.ErrNotFound) {
		err = put() // someone has deleted it, and the id is now zero
	}
	return id, err
}

func (j *job) reactions() part {
	// Each app has its own note of a command. One that any app refused was not carried out.
	done := map[int64]bool{}
	var order []int64
	for _, v := range j.views {
		for _, reaction := range v.Record.Commands.Reactions {
			before, met := done[reaction.Comment]
			if done[reaction.Comment] = reaction.Done && (before || !met); !met {
				order = append(order, reaction.Comment)
			}
		}
	}
	return part{
		what: "reactions to commands", permission: ToReact,
		show: func(ctx context.Context) error {
			// Anyone can cause a reaction, so they leave the reserve alone.
			defer func(was bool) { j.backlog = was }(j.backlog)
			j.backlog = true
			for _, comment := range order {
				content := "confused"
				if done[comment] {
					content = "+1"
				}
				// A comment that is gone needs none.
				if err := j.write(ctx, func() error { return j.GitHub.React(ctx, j.Repository, comment, content) }); err != nil && !errors.Is(err, github.ErrNotFound) {
					return err
				}
			}
			return nil
		},
		note: func(ctx context.Context) (err error) {
			for _, v := range j.views {
				err = errors.Join(err, j.note(ctx, v.Ref, func(r *preview.Record) {
					r.Commands.Reactions = slices.DeleteFunc(slices.Clone(r.Commands.Reactions), func(r preview.Reaction) bool { return slices.Contains(order, r.Comment) })
				}))
			}
			return err
		},
	}
}

func (j *job) deployment(v view) part {
	id, target := v.Record.Shown.Deployment, v.target.digest()
	if v.keepDeployment {
		// What half-done work has left cannot be judged now. This makes it due as soon as it can.
		target = "unknown"
	}
	return part{
		what: "Deployment", permission: ToDeploy,
		show: func(ctx context.Context) (err error) {
			if !v.keepDeployment {
				id, err = j.putDeployment(ctx, v)
			}
			return err
		},
		note: func(ctx context.Context) error {
			return j.note(ctx, v.Ref, func(r *preview.Record) { r.Shown.Deployment, r.Shown.Target = id, target })
		},
	}
}

// putDeployment leaves one Deployment active, or none. A Deployment is tied to its commit,
// so each commit that serves has its own.
func (j *job) putDeployment(ctx context.Context, v view) (id int64, _ error) {
	environment := v.Ref.Name()
	if v.Ref.Instance != "default" {
		environment = v.Ref.Instance + "-" + environment
	}
	active, status, err := j.activeDeployments(ctx, environment)
	if err != nil {
		return 0, err
	}
	setStatus := func(id int64, status github.DeploymentStatus) error {
		return j.write(ctx, func() error { return j.GitHub.SetDeploymentStatus(ctx, j.Repository, id, status) })
	}
	if wanted := (github.DeploymentStatus{State: github.Success, Link: v.target.link}); v.target != (target{}) {
		if len(active) > 0 && active[0].SHA == v.target.sha {
			id = active[0].ID
		} else {
			status, err = github.DeploymentStatus{}, j.write(ctx, func() (err error) {
				id, err = j.GitHub.CreateDeployment(ctx, j.Repository, environment, v.target.sha)
				return err
			})
		}
		if err == nil && status != wanted {
			err = setStatus(id, wanted)
		}
	}
	if known := v.Record.Shown.Deployment; known != 0 && len(active) == 0 && !j.Unfinished {
		active = []github.Deployment{{ID: known}} // the listing may lag
	}
	// Oldest first, so that none is ever active behind an inactive one.
	for _, old := range slices.Backward(active) {
		if old.ID != id && err == nil {
			if err = setStatus(old.ID, github.DeploymentStatus{State: github.Inactive}); errors.Is(err, github.ErrNotFound) {
				err = nil
			}
		}
	}
	return id, err
}

// activeDeployments lists them newest first, with the status of the first.
func (j *job) activeDeployments(ctx context.Context, environment string) (active []github.Deployment, newest github.DeploymentStatus, _ error) {
	listed, err := j.GitHub.Deployments(ctx, j.Repository, environment)
	for i, deployment := range listed {
		status, err := j.GitHub.DeploymentStatus(ctx, j.Repository, deployment.ID)
		if err != nil || status.State == github.Inactive {
			return listed[:i], newest, err
		}
		if i == 0 {
			newest = status
		}
	}
	return listed, newest, err
}
