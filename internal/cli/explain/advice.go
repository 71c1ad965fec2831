package explain

import (
	"fmt"
	"strings"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/reconcile"
)

// advice says what a person should do next. It goes by the state and the reason's code.
func advice(app *config.App, outcome reconcile.Outcome, record *preview.Record) string {
	switch state, reason := outcome.State, outcome.Reason; {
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
		return "Open the link, which wakes it, and ask again to see where its logs are. Or push a fix."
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
	case state == preview.Failed:
		return adviceOnFailure(app, reason, record)
	case outcome.Change != "":
		return "Wait for the next event or resync, or run `prpod resync`. If that is long in coming, check that prpod is running."
	case record.Pull.Fork && record.Commands.Approved != record.Pull.HeadSHA:
		return "Review the head commit. Someone with write permission then comments: /preview approve " + record.Pull.HeadSHA
	case state == preview.Starting && reason.Object != "":
		return fmt.Sprintf("Wait. If it takes long, look closer with %s.", kubectl(app, record, "describe", reason.Object))
	case state == preview.Starting:
		return "Wait for the Pod to turn ready."
	case state == preview.Ready:
		return "Open the link."
	}
	return "Fix the error below, and ask again."
}

func adviceOnFailure(app *config.App, reason preview.Reason, record *preview.Record) string {
	const then = "Then push a fix, or comment /preview restart."
	switch {
	case reason.HasCode(preview.JobFailed):
		return fmt.Sprintf("Read its log with %s. %s", kubectl(app, record, "logs", reason.Object), then)
	case reason.HasCode(preview.RenderFails, preview.StackRefused):
		return fmt.Sprintf("Change the files or the app's stack until `prpod render %s` works in a checkout. Then push, or deploy the configuration.", app.Name)
	case reason.HasCode(preview.ScaledDown):
		return "Scale it up again, or comment /preview restart."
	case reason.HasCode(preview.ClaimNotBound):
		return fmt.Sprintf("Look closer with %s, and check its storage class and the nodes.", kubectl(app, record, "describe", reason.Object))
	case reason.HasCode(preview.ObjectRefused, preview.PodRefused, preview.Verbatim):
	case reason.Object != "":
		return fmt.Sprintf("Look closer with %s, and at its Pods' logs. %s", kubectl(app, record, "describe", reason.Object), then)
	case record.Wanted != nil && !record.Wanted.IsStack() && !record.Wanted.StartedAt.IsZero():
		return fmt.Sprintf("Look closer with `kubectl -n %s describe pod %s`, and at its logs. %s", app.Namespace, record.PodName(record.Wanted), then)
	}
	return "Fix what the reason names, in the configuration or in the cluster. prpod goes on trying."
}

// kubectl is a command about the object of a reason.
func kubectl(app *config.App, record *preview.Record, verb, object string) string {
	kind, name, _ := strings.Cut(object, " ")
	return fmt.Sprintf("`kubectl -n %s %s %s/%s`", app.WorkloadNamespace(record.Pull.Number), verb, strings.ToLower(kind), name)
}
