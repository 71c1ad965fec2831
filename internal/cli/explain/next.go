package explain

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/reconcile"
	"github.com/prpod/prpod/internal/report/advice"
)

// next is the advice for a preview, and after it the commands for someone with a kubeconfig.
func next(app *config.App, outcome reconcile.Outcome, record *preview.Record) string {
	awaitsPass := outcome.Change != "" && record.Sleep.Phase == preview.Awake && (outcome.State == preview.Starting || outcome.State == preview.Ready)
	if awaitsPass {
		return "Wait for the next event or resync, or run `prpod resync`. If that is long in coming, check that prpod is running."
	}
	words := cmp.Or(advice.Next(app, outcome.State, outcome.Reason, record), "Fix the error below, and ask again.")
	if command := lookCloser(app, outcome, record); command != "" {
		words += fmt.Sprintf(" Look closer with `prpod logs %s %d`, or `%s`.", app.Name, record.Pull.Number, command)
	}
	return words
}

// lookCloser returns a kubectl command about what the reason names, or "" if no such thing is in the cluster.
func lookCloser(app *config.App, outcome reconcile.Outcome, record *preview.Record) string {
	reason, failed := outcome.Reason, outcome.State == preview.Failed
	kind, name, _ := strings.Cut(reason.Object, " ")
	kubectl := "kubectl -n " + app.WorkloadNamespace(record.Pull.Number)
	switch {
	case !failed && outcome.State != preview.Starting, record.Sleep.IsAsleep() && reason.IsPodTrouble():
	case reason.HasCode(preview.ObjectRefused, preview.PodRefused, preview.Verbatim, preview.RenderFails, preview.StackRefused):
	case reason.HasCode(preview.JobFailed):
		return kubectl + " logs job/" + name
	case reason.Object != "":
		return kubectl + " describe " + strings.ToLower(kind) + "/" + name
	case failed && record.Wanted != nil && !record.Wanted.IsStack() && !record.Wanted.StartedAt.IsZero():
		return kubectl + " describe pod " + record.PodName(record.Wanted)
	}
	return ""
}
