package feedback

import (
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/preview"
)

// row is all that the comment says about one preview.
type row struct {
	app             string
	state           preview.State
	reason, link    string
	serving, coming string
	expires         time.Time
	// approve is a commit that waits for approval.
	approve  string
	hint     preview.Hint
	warnings []string
}

// target is what a preview's Deployment should point to. The zero target is no Deployment.
type target struct{ sha, link string }

// view is what GitHub should show of one preview. It follows from the record and the configuration.
type view struct {
	*preview.Objects
	// row is nil if the comment leaves the preview out.
	row *row
	// ended is the row of a preview that ended before it was shown. It is for mending a
	// comment whose making was never noted.
	ended  *row
	target target
	// keepDeployment is true while a preview that had one is between two Pods.
	keepDeployment bool
}

func viewOf(cfg *config.Config, objects *preview.Objects) view {
	v, record := view{Objects: objects}, objects.Record
	// A retired app goes on as it was, so that its comment is not left behind.
	on := config.Feedback{Comment: record.Shown.Row != "", Deployment: record.Shown.Deployment != 0}
	link, allowed := cfg.HostURL(objects.Ref.Name()), record.Allowed()
	if app := cfg.AppFor(objects); app != nil {
		on, link = app.Feedback, app.Link(&allowed)
	}
	link = plainURL(link)

	unwanted := record.State == preview.Closed || record.State == preview.Skipped
	if on.Comment {
		v.row = &row{app: objects.Ref.App, state: record.State, reason: record.Reason, serving: record.Serving, expires: record.ExpiresAt, hint: record.Commands.Hint, warnings: record.Warnings()}
		if record.Wanted != nil {
			if v.row.link = link; record.State != preview.Ready && allowed.HeadSHA != record.Serving {
				v.row.coming = allowed.HeadSHA
			}
		}
		if !unwanted && allowed.HeadSHA != record.Pull.HeadSHA {
			v.row.approve = record.Pull.HeadSHA
		}
		if unwanted && record.Shown.Row == "" {
			v.row, v.ended = nil, v.row
		}
	}
	// A Deployment starts the `on: deployment` workflows at its commit, with the repository's
	// secrets. An approval to preview a fork's commit does not stretch to that.
	if on.Deployment && record.Wanted != nil && !record.Pull.Fork {
		if v.keepDeployment = record.Serving == ""; !v.keepDeployment {
			v.target = target{sha: record.Serving, link: link}
		}
	}
	return v
}

func digest(text string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(text))) }

// digest covers the facts and not their wording, so that an upgrade rewrites no comment.
func (r *row) digest() string {
	if r == nil {
		return ""
	}
	return digest(fmt.Sprintf("%q %q %d", r.warnings, []string{string(r.state), r.reason, r.link, r.serving, r.coming, r.approve, r.hint.Author, r.hint.Text}, r.expires.Unix()/60))
}

func (t target) digest() string {
	if t == (target{}) {
		return ""
	}
	return digest(t.sha + t.link)
}

func (v view) commentDue() bool   { return v.row != nil && v.row.digest() != v.Record.Shown.Row }
func (v view) reactionsDue() bool { return len(v.Record.Commands.Reactions) > 0 }
func (v view) deploymentDue() bool {
	return !v.keepDeployment && v.target.digest() != v.Record.Shown.Target
}

// Due reports whether GitHub has yet to be told something about a preview.
func Due(cfg *config.Config, objects *preview.Objects) bool {
	if objects.Record.Blank() {
		return false
	}
	if app := cfg.AppFor(objects); app != nil && app.Feedback == (config.Feedback{}) && objects.Record.Shown.Target == "" {
		return false
	}
	v := viewOf(cfg, objects)
	return v.commentDue() || v.reactionsDue() || v.deploymentDue()
}
