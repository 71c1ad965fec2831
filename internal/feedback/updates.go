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

// update is one piece of feedback on GitHub: the comment, the reactions or a Deployment. show
// compares it with what it should be and writes the difference. record then stores in the previews'
// records that it has been shown.
type update struct {
	what, permission string
	show, record     func(context.Context) error
}

// dueUpdates lists the updates that are due, except those whose permission is known to be missing.
func (j *job) dueUpdates() (updates []update) {
	if slices.ContainsFunc(j.views, func(v view) bool { return v.commentDue() || j.Unfinished && (v.row != nil || v.ended != nil) }) {
		updates = append(updates, j.comment())
	}
	if slices.ContainsFunc(j.views, view.reactionsDue) {
		updates = append(updates, j.reactions())
	}
	for _, v := range j.views {
		app := j.Config.AppFor(v.Observed)
		if v.deploymentDue() || j.Unfinished && app != nil && app.Feedback.Deployment {
			updates = append(updates, j.deployment(v))
		}
	}
	return slices.DeleteFunc(updates, func(u update) bool { return j.denied[j.deniedKey(u)].After(j.now()) })
}

func (j *job) comment() update {
	var rows, ended []*row
	var id int64
	for _, v := range j.views {
		id = max(id, v.Record.Shown.Comment)
		if v.row != nil {
			rows = append(rows, v.row)
		} else if v.ended != nil {
			ended = append(ended, v.ended)
		}
	}
	create := len(rows) > 0
	if !create {
		rows = ended
	}
	return update{
		what: "comment", permission: ToComment,
		show: func(ctx context.Context) (err error) {
			id, err = j.putComment(ctx, id, body(j.Config.Instance, rows), create)
			return err
		},
		record: func(ctx context.Context) (err error) {
			for _, v := range j.views {
				if v.row != nil && err == nil {
					err = j.editRecord(ctx, v.Ref, func(r *preview.Record) { r.Shown.Row, r.Shown.Comment = v.row.digest(), id })
				}
			}
			return err
		},
	}
}

// putComment edits or creates prpod's comment, and returns its id. It prefers the known id, because
// a listing may lag. Without an id, it accepts a listed comment as prpod's only if both the marker
// and the author match, because anyone can paste a marker.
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
			id = comment.ID
			if comment.Digest == github.Digest(body) {
				return id, nil
			}
			break
		}
	}
	known := id != 0
	err = put()
	if known && errors.Is(err, github.ErrNotFound) {
		err = put() // someone has deleted it, and the id is now zero
	}
	return id, err
}

func (j *job) reactions() update {
	// Each app records a command separately. A command counts as carried out only if no app refused
	// it.
	done := map[int64]bool{}
	var order []int64
	for _, v := range j.views {
		for _, reaction := range v.Record.Commands.Reactions {
			before, seen := done[reaction.Comment]
			done[reaction.Comment] = reaction.Done && (before || !seen)
			if !seen {
				order = append(order, reaction.Comment)
			}
		}
	}
	return update{
		what: "reactions to commands", permission: ToReact,
		show: func(ctx context.Context) error {
			// Anyone can cause a reaction, so reactions count as backlog and may not use the
			// reserve.
			defer func(was bool) { j.backlog = was }(j.backlog)
			j.backlog = true
			for _, comment := range order {
				content := "confused"
				if done[comment] {
					content = "+1"
				}
				// A deleted comment needs no reaction.
				if err := j.write(ctx, func() error { return j.GitHub.React(ctx, j.Repository, comment, content) }); err != nil && !errors.Is(err, github.ErrNotFound) {
					return err
				}
			}
			return nil
		},
		record: func(ctx context.Context) (err error) {
			for _, v := range j.views {
				err = errors.Join(err, j.editRecord(ctx, v.Ref, func(r *preview.Record) {
					r.Commands.Reactions = slices.DeleteFunc(slices.Clone(r.Commands.Reactions), func(r preview.Reaction) bool { return slices.Contains(order, r.Comment) })
				}))
			}
			return err
		},
	}
}

func (j *job) deployment(v view) update {
	id, target := v.Record.Shown.Deployment, v.target.digest()
	if v.keepDeployment {
		// What half-done work left on GitHub cannot be judged now. This value matches no target, so
		// the Deployment is due as soon as it can be judged.
		target = "unknown"
	}
	return update{
		what: "Deployment", permission: ToDeploy,
		show: func(ctx context.Context) (err error) {
			if !v.keepDeployment {
				id, err = j.putDeployment(ctx, v)
			}
			return err
		},
		record: func(ctx context.Context) error {
			return j.editRecord(ctx, v.Ref, func(r *preview.Record) { r.Shown.Deployment, r.Shown.Target = id, target })
		},
	}
}

// putDeployment leaves at most one of the preview's Deployments active, and returns its id. A
// Deployment is tied to its commit, so each commit that serves gets its own.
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
			status = github.DeploymentStatus{}
			err = j.write(ctx, func() (err error) {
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
	// Deactivate the oldest first, so that an active Deployment is never older than an inactive
	// one.
	for _, old := range slices.Backward(active) {
		if old.ID != id && err == nil {
			err = setStatus(old.ID, github.DeploymentStatus{State: github.Inactive})
			if errors.Is(err, github.ErrNotFound) {
				err = nil
			}
		}
	}
	return id, err
}

// activeDeployments lists an environment's active Deployments, newest first, and returns the status
// of the newest.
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
