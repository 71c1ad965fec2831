package feedback

import (
	"context"
	"fmt"

	"github.com/prpod/prpod/internal/github"
	"github.com/prpod/prpod/internal/preview"
)

const readyDescription = "The preview is ready"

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
	case record.State == preview.Closed, record.Reason.HasCode(preview.Removed):
		return github.CommitStatus{}
	case record.State == preview.Skipped:
		status.State, status.Description = github.Success, "Skipped: "+why
	case record.Allowed().HeadSHA != status.SHA:
		status.Description, status.Link = "This commit waits for a maintainer's approval", ""
	case record.State == preview.Ready && record.Serving == status.SHA:
		status.State, status.Description = github.Success, readyDescription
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
		show: func(ctx context.Context) error {
			return j.write(ctx, func() error { return j.GitHub.SetCommitStatus(ctx, j.Repository, v.status) })
		},
		record: func(ctx context.Context, _ bool) error {
			return j.editRecord(ctx, v.Ref, func(r *preview.Record) {
				r.Shown.Status, r.Shown.StatusCommit = statusDigest(v.status), v.status.SHA
				r.Shown.Passed = v.status.Description == readyDescription
			})
		},
	}
}
