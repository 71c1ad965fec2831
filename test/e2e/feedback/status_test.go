package feedback

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/test/await"
	"github.com/prpod/prpod/test/e2e/rig"
	"github.com/prpod/prpod/test/fakegithub"
	"github.com/prpod/prpod/test/fakekubelet"
)

func withStatus(keys ...string) func(*rig.Rig) {
	return func(r *rig.Rig) {
		r.Web.Permit("maintainer", "write")
		r.Configure(rig.App("web", "acme/web", append(keys, "feedback: {status: true}")...))
	}
}

// awaitStatus waits for a commit's newest status to start with this text, and returns how many it has had.
func awaitStatus(r *rig.Rig, change fakegithub.Change, want string) (count int) {
	r.Helper()
	await.NoError(r, func() error {
		all := r.Web.Statuses(change.SHA, "prpod/web")
		count = len(all)
		if count == 0 || !strings.HasPrefix(all[count-1].State+": "+all[count-1].Description, want) {
			return fmt.Errorf("PR %d has the statuses %v, want %q", change.Number, all, want)
		}
		return nil
	})
	return count
}

func TestTheCommitStatusFollowsThePreview(t *testing.T) {
	rig.BothWays(t, withStatus("forks: approve", `filter: {drafts: false, excludeLabels: ["🚫 no preview"]}`), func(w rig.Way) {
		draft := w.Web.Open(func(pr *fakegithub.PR) { pr.Draft = true })
		w.PodStatus.Store(draft.SHA, rig.Pending)
		awaitStatus(w.Rig, w.Tell(draft), "success: Skipped: the PR is a draft")
		awaitStatus(w.Rig, w.Tell(w.Web.Edit(1, "ready_for_review", func(pr *fakegithub.PR) { pr.Draft = false })), "pending: The preview is on its way")
		awaitStatus(w.Rig, w.Tell(w.PushWith(1, fakekubelet.Crashing)), "failure: The preview has failed: a container is crashing")
		good := w.Tell(w.Web.Push(1))
		written := awaitStatus(w.Rig, good, "success: The preview is ready")
		if link := w.Web.Statuses(good.SHA, "prpod/web")[written-1].Link; link != "http://web-pr-1.localhost:8081" {
			w.Errorf("the status leads to %q", link)
		}

		// A stop takes nothing from a commit that was ready, and gives nothing to the next.
		w.Tell(w.Web.Say(1, "maintainer", "/preview stop"))
		w.AwaitState("web-pr-1", preview.Stopped, "")
		awaitStatus(w.Rig, w.Tell(w.Web.Push(1)), "pending: The preview does not run")
		if awaitStatus(w.Rig, good, "success") != written {
			w.Error("the stop changed the status")
		}
		awaitStatus(w.Rig, w.Tell(w.Web.Edit(1, "labeled", func(pr *fakegithub.PR) { pr.Labels = []string{"🚫 no preview"} })), "success: Skipped: the PR has the label")

		fork := w.Tell(w.Web.Open(rig.FromAFork))
		awaitStatus(w.Rig, fork, "pending: This commit waits for a maintainer's approval")
		w.Tell(w.Web.Say(2, "maintainer", "/preview approve "+fork.SHA))
		awaitStatus(w.Rig, fork, "success: The preview is ready")
		awaitStatus(w.Rig, w.Tell(w.Web.Push(2)), "pending: This commit waits")
	})
}

func TestASkippedPRsStatusIsWrittenOnce(t *testing.T) {
	r := rig.New(t, withStatus("filter: {drafts: false}"))
	draft := r.Web.Open(func(pr *fakegithub.PR) { pr.Draft = true })
	in := r.Serve()
	awaitStatus(r, draft, "success: Skipped")
	await.True(t, "the record to note it", func() bool { return r.Record("web-pr-1").Shown.Status != "" })

	// Without the status, a record of this age would be forgotten.
	record := r.Record("web-pr-1")
	record.EndedAt = record.EndedAt.Add(-2 * time.Hour)
	object, err := record.Encode(preview.Ref{})
	r.Must(err)
	_, err = r.Plane.ConfigMaps(r.Namespace).Update(t.Context(), object, metav1.UpdateOptions{})
	r.Must(err)
	for range 3 {
		r.WantChanges(in.Resync(), 0, 0, 0)
	}
	if count := awaitStatus(r, draft, "success: Skipped"); count != 1 {
		t.Errorf("it was written %d times", count)
	}
}

func TestAStrangersPRCannotTurnAFailedCommitGreen(t *testing.T) {
	r := rig.New(t, withStatus())
	in := r.Serve()
	broken := r.Web.Open()
	r.PodStatus.Store(broken.SHA, fakekubelet.Crashing)
	awaitStatus(r, in.Deliver(broken), "failure")
	in.Deliver(r.Web.Open(rig.FromAFork, func(pr *fakegithub.PR) { pr.SHA = broken.SHA }))
	await.True(t, "the fork's feedback to be done", func() bool { return r.Record("web-pr-2").Shown.StatusCommit == broken.SHA })
	awaitStatus(r, broken, "failure")
	awaitStatus(r, in.Deliver(r.Web.Push(2)), "success: Skipped: the PR comes from a fork")
}
