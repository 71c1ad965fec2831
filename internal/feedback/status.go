package feedback

import (
	"context"
	"fmt"
	"strings"

	"github.com/prpod/prpod/internal/github"
	"github.com/prpod/prpod/internal/preview"
)

const (
	skippedPrefix  = "Skipped: "
	awaitsApproval = "This commit waits for a maintainer's approval"
)

// statusOf returns the status that the PR's head commit should have. The zero status means that
// whatever the commit has stays.
func statusOf(ref preview.Ref, record *preview.Record, link string) github.CommitStatus {
	status := github.CommitStatus{SHA: record.Pull.HeadSHA, Context: "prpod/" + ref.App, State: github.Pending}
	if ref.Instance != preview.DefaultInstance {
		status.Context = "prpod/" + ref.Instance + "/" + ref.App
	}
	if record.Wanted != nil {
		status.Link = link
	}
	switch why := record.Reason.Public(); {
	case record.State == preview.Closed, record.Reason.HasCode(preview.Removed, preview.Uninstalled):
		return github.CommitStatus{}
	case record.Reason.HasCode(preview.OtherPaths) && record.Paths.Unconfirmed:
		return github.CommitStatus{} // the files may be an earlier commit's, and a success could start a merge
	case record.State == preview.Skipped:
		status.State, status.Description = github.Success, skippedPrefix+why
	case record.Allowed().HeadSHA != status.SHA:
		status.Description, status.Link = awaitsApproval, ""
	case record.State == preview.Ready && record.Serving == status.SHA:
		status.State, status.Description = github.Success, strings.TrimSpace("The preview is ready. "+imageNote(record.Wanted))
	case record.State == preview.Failed:
		status.State, status.Description = github.Failure, "The preview has failed: "+why
	case record.Shown.StatusCommit == status.SHA && record.Shown.Passed:
		return github.CommitStatus{} // a restart, a stop or an expiry must not block the merge of a commit that was ready
	case record.State == preview.Stopped, record.State == preview.Expired:
		status.Description = "The preview does not run: comment /preview start"
	default:
		status.Description = "The preview is on its way" // one wording, so that each step does not cost a write
	}
	return status
}

func statusDigest(status github.CommitStatus) string { return digest(fmt.Sprintf("%q", status)) }

func (v view) hasStatus() bool { return v.status != github.CommitStatus{} }

func (v view) statusDue() bool {
	return v.hasStatus() && statusDigest(v.status) != v.Record.Shown.Status
}

// statusRank lets "pending" wait only where the commit has no status yet, which blocks a merge just as well.
func (v view) statusRank() Rank {
	switch record := v.Record; {
	case record.Shown.StatusCommit == v.status.SHA && v.status.State == github.Pending:
		return FinalState
	case record.Allowed().HeadSHA != v.status.SHA:
		return Fork
	case v.status.State == github.Pending:
		return PassingState
	}
	return FinalState
}

func (j *job) commitStatus(v view) update {
	return update{
		what: "commit status", permission: ToSetStatus, rank: v.statusRank(),
		show: func(ctx context.Context) error { return j.putStatus(ctx, v) },
		record: func(ctx context.Context, _ bool) error {
			return j.editRecord(ctx, v.Ref, func(r *preview.Record) {
				r.Shown.Status, r.Shown.StatusCommit = statusDigest(v.status), v.status.SHA
				r.Shown.Passed = v.Record.State == preview.Ready && v.status.State == github.Success
			})
		},
	}
}

// putStatus reads the commit's status only if half-done work may have written it, or if it may be
// another PR's. Anyone can open a PR from a fork at a commit that has failed, and have it skipped.
func (j *job) putStatus(ctx context.Context, v view) error {
	mayBeAnothers := v.Record.Allowed().HeadSHA != v.status.SHA // it is a fork's commit that nobody has approved
	if j.unfinished || mayBeAnothers {
		shown, err := j.GitHub.CommitStatus(ctx, j.Repository, v.status.SHA, v.status.Context)
		if err != nil || shown == v.status || mayBeAnothers && shown.State != "" && !isForAStranger(shown) {
			return err
		}
	}
	return j.write(ctx, func() error { return j.GitHub.SetCommitStatus(ctx, j.Repository, v.status) })
}

// isForAStranger reports whether a status is one that a fork's PR can get without an approval.
func isForAStranger(status github.CommitStatus) bool {
	return status.Description == awaitsApproval || strings.HasPrefix(status.Description, skippedPrefix)
}
