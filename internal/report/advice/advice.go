// Package advice says what a person should do next about a preview. `prpod explain`, the console and
// the badge all give these words. They name no object and quote nothing, so anyone may see them.
package advice

import (
	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/preview"
)

// Next goes by the state and the reason's code. It is "" for a state that it does not know.
func Next(app *config.App, state preview.State, reason preview.Reason, record *preview.Record) string {
	if next := onWaiting(app, state, reason, record); next != "" {
		return next
	}
	switch {
	case state == preview.Failed:
		return onFailure(app, reason)
	case record.Pull.Fork && record.Commands.Approved != record.Pull.HeadSHA:
		return "Review the head commit. Someone with write permission then comments: /preview approve " + record.Pull.HeadSHA
	case state == preview.Starting && reason.Object != "":
		return "Wait. If it takes long, look at its events."
	case state == preview.Starting:
		return "Wait for the Pod to turn ready."
	case state == preview.Ready:
		return "Open the link."
	}
	return ""
}

// onWaiting is for a preview that does not run just now. It is "" for any other.
func onWaiting(app *config.App, state preview.State, reason preview.Reason, record *preview.Record) string {
	switch {
	case state == preview.Closed:
		return "Reopen the PR."
	case reason.HasCode(preview.FromFork):
		return "Set forks: approve for the app, or open the PR from a branch of the repository itself."
	case state == preview.Skipped:
		return "Change the PR so that it meets the rule, or change the app's filter."
	case state == preview.Stopped:
		return "Comment on the PR: /preview start " + app.Name
	case state == preview.Expired:
		return "Push a commit, or comment on the PR: /preview start " + app.Name
	case record.IsQueued() && record.Sleep.Visited:
		return "Wait. It gets the place of the next preview that is not in use. Or raise maxPreviews."
	case record.IsQueued() && app.SleepAfter > 0:
		return "Wait for its turn, or open the link, which puts it first."
	case record.Sleep.IsAsleep() && state == preview.Ready:
		return "Open the link, which wakes it."
	case record.Sleep.IsAsleep() && state == preview.Failed && reason.IsPodTrouble():
		return "Open the link, which wakes it, and then read its log. Or push a fix."
	case record.Sleep.Phase == preview.Waking && !record.Sleep.Untried:
		return "Wait for it to wake."
	case state == preview.Queued:
		return "Wait for its turn. To free a place, close another PR or comment /preview stop there. Or raise maxPreviews."
	case reason.HasCode(preview.ImageNotPushed):
		return "Check that CI has pushed the image under that very name, with the head commit and not the merge commit. prpod goes on asking."
	case reason.HasCode(preview.ImageNotRenewed):
		return "Wait for CI to push the image. prpod starts without it after 10 minutes, or at once on /preview restart."
	case state == preview.Waiting && reason.HasCode(preview.ImagePullFails):
		return "Wait for CI to push the image. If it has, check the Pod's imagePullSecrets. The node goes on trying."
	case reason.HasCode(preview.NamespaceEnding):
		return "Wait. The preview starts in a new namespace once the old one has gone."
	case state == preview.Waiting:
		return "Fix what the reason names. The preview then starts by itself."
	}
	return ""
}

func onFailure(app *config.App, reason preview.Reason) string {
	const then = " Then push a fix, or comment /preview restart."
	switch reason.Code {
	case preview.Crashing, preview.PodFailed, preview.PodFailedWith:
		return "Read the end of the log of the run that crashed." + then
	case preview.JobFailed, preview.JobRetrying:
		return "Read the Job's log." + then + " If the data of an earlier commit is in its way, /preview reset starts with none."
	case preview.OutOfMemory:
		return "Raise the container's memory limit, or push a commit that needs less."
	case preview.PortNotReady, preview.PodNotReady, preview.ObjectNotReady, preview.ObjectFailed:
		return "Look in the events for a probe that fails, and in the log for the port that the app listens on." + then
	case preview.PodCompleted:
		return "Give the container a command that keeps running. Its log shows how far it got."
	case preview.PodEvicted:
		return "Look in the events for what the node ran short of, and have the Pod request enough of that. prpod starts a new one."
	case preview.ImagePullFails:
		return "Check that CI has pushed the image under that very name, and that the Pod's imagePullSecrets give access to it."
	case preview.ContainerConfig:
		return "Create the ConfigMap or Secret that the container needs, or correct its name. The node goes on trying."
	case preview.ContainerStart:
		return "Look in the events for the node's answer, and check the container's command and mounts." + then
	case preview.Unschedulable:
		return "Look in the events for what the nodes lack. Request less, stop another preview, or ask for a larger cluster."
	case preview.RenderFails, preview.StackRefused:
		return "Change the files or the app's stack until `prpod render " + app.Name + "` works in a checkout. Then push, or deploy the configuration."
	case preview.NoAddress:
		return "Link a PR of that app, as with a Depends-On line in the description, or give that app a fallback."
	case preview.ScaledDown:
		return "Scale it up again, or comment /preview restart."
	case preview.ClaimNotBound:
		return "Look at the claim's events, and check its storage class and the nodes."
	}
	return "Fix what the reason names, in the configuration or in the cluster. prpod goes on trying."
}
