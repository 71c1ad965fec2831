// Package wait follows a preview through its link, as a CI job or a coding agent does.
package wait

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/report"
)

const pollInterval = time.Second

// Outcome is how a wait has ended.
type Outcome string

// The outcomes.
const (
	Ready Outcome = "ready"
	// Failed means that the commit has failed, or that its preview has ended or moved on.
	Failed Outcome = "failed"
	// Unknown means that time ran out, or that the link could not be asked.
	Unknown Outcome = "unknown"
)

// Result is the end of a wait, with the last status that was seen. Its JSON form is public.
type Result struct {
	Version int     `json:"version"`
	Outcome Outcome `json:"outcome"`
	Message string  `json:"message"`
	report.LinkStatus
}

// For waits until a commit is ready at the link, or can no longer be. sha may be abbreviated, or ""
// for whichever commit is the newest. progress is told of each change.
func For(ctx context.Context, link *Link, sha string, progress func(string)) Result {
	result := Result{Version: 1, Outcome: Unknown}
	hasBeenNewest := false
	for {
		status, err := link.Status(ctx)
		_, refused := errors.AsType[*refusal](err)
		message := result.Message
		switch {
		case refused:
			result.Message = err.Error()
			return result
		case err == nil:
			result.LinkStatus = status
			result.Outcome, message = judge(status, sha, hasBeenNewest)
			hasBeenNewest = hasBeenNewest || isCommit(status.Commit, sha)
		case ctx.Err() == nil || message == "":
			message = err.Error()
		}
		if result.Outcome == Unknown && message != result.Message {
			progress(message)
		}
		result.Message = message
		if result.Outcome != Unknown {
			return result
		}
		select {
		case <-ctx.Done():
			result.Message = fmt.Sprintf("%v: %s", context.Cause(ctx), message)
			return result
		case <-time.After(pollInterval):
		}
	}
}

func isCommit(commit, sha string) bool { return commit != "" && strings.HasPrefix(commit, sha) }

// judge takes a failure or an end for final only if it is this commit's. One from before the push
// that is awaited says nothing.
func judge(status report.LinkStatus, sha string, hasBeenNewest bool) (Outcome, string) {
	state := fmt.Sprintf("%s is %s at %s", status.Name, status.State, preview.Short(status.Commit))
	if status.Reason != "" {
		state += ": " + status.Reason
	}
	switch isAwaited := isCommit(status.Commit, sha); {
	case status.State == report.NoPreview:
		return Unknown, status.Name + " does not exist yet, or its PR gets no preview"
	case status.State == preview.Closed:
		return Failed, status.Name + " has ended: its PR is closed"
	case !isAwaited && hasBeenNewest:
		return Failed, fmt.Sprintf("%s has moved on from %s to %s", status.Name, preview.Short(sha), preview.Short(status.Commit))
	case !isAwaited:
		return Unknown, fmt.Sprintf("%s has the commit %s, and not %s", status.Name, preview.Short(status.Commit), preview.Short(sha))
	case status.State == preview.Ready:
		return Ready, state
	case status.State == preview.Failed:
		return Failed, fmt.Sprintf("%s has failed at %s: %s", status.Name, preview.Short(status.Commit), status.Reason)
	case status.State == preview.Stopped, status.State.DeletesData():
		return Failed, state
	}
	return Unknown, state
}
