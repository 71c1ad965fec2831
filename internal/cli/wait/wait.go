// Package wait follows a preview through its link, as a CI job or a coding agent does.
package wait

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/report"
)

const (
	pollInterval = time.Second
	// endGrace is how long a preview that had ended before the wait began is given to come back. The
	// reopening, label or command that brings it back may be on its way, and changes no commit.
	endGrace = 15 * time.Second
)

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
// for whichever commit is the newest. It wakes a preview that sleeps at that commit. progress is told of each change.
func For(ctx context.Context, link *Link, sha string, progress func(string)) Result {
	result, start := Result{Version: 1, Outcome: Unknown}, time.Now()
	hasBeenNewest, hasBeenLive := false, false
	for {
		status, err := link.Status(ctx)
		if err == nil && isCommit(status.Commit, sha) && (status.State == preview.Asleep || status.State == preview.Queued) {
			_ = link.Wake(ctx) // it is tried again for as long as the status calls for it
		}
		before := result.Message
		switch {
		case isRefusal(err):
			result.Outcome, result.Message = Unknown, err.Error()
			return result
		case err == nil:
			result.LinkStatus = status
			result.Outcome, result.Message = judge(status, sha, hasBeenNewest)
			hasBeenNewest, hasBeenLive = hasBeenNewest || isCommit(status.Commit, sha), hasBeenLive || !hasEnded(status.State)
		case ctx.Err() == nil || before == "":
			result.Outcome, result.Message = Unknown, err.Error()
		}
		if result.Outcome != Unknown && (hasBeenLive || time.Since(start) > endGrace) {
			return result
		}
		if result.Message != before {
			progress(result.Message)
		}
		if !pause(ctx) {
			if result.Outcome == Unknown {
				result.Message = fmt.Sprintf("%v: %s", context.Cause(ctx), result.Message)
			}
			return result
		}
	}
}

// pause waits until it is time to ask again. It reports false if ctx ends first.
func pause(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pollInterval):
		return true
	}
}

func hasEnded(state preview.State) bool { return state == preview.Stopped || state.DeletesData() }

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
	case hasEnded(status.State):
		return Failed, state
	}
	return Unknown, state
}
