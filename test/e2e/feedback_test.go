package e2e

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/test/await"
	"github.com/prpod/prpod/test/fakegithub"
	"github.com/prpod/prpod/test/fakekubelet"
)

func TestThePRShowsItsPreview(t *testing.T) {
	bothWays(t, configured(), func(w way) {
		first, other := w.tell(w.web.Open()), w.tell(w.web.Open())
		w.awaitComment(1, "| web | Ready | [Open](<http://web-pr-1.localhost:8081>) | "+short(first.SHA)+" |  | "+time.Now().UTC().Add(30*24*time.Hour).Format("2 Jan"))
		w.awaitDeployments("web-pr-1", first.SHA, "success")
		if d := w.web.Deployments("web-pr-1")[0]; !d.Transient || d.Link != "http://web-pr-1.localhost:8081" {
			w.Errorf("got %+v", d)
		}

		noRoom := func(*corev1.Pod) *corev1.PodStatus {
			return &corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable}}}
		}
		for cause, status := range map[string]func(*corev1.Pod) *corev1.PodStatus{
			"crashing with exit code 1": fakekubelet.Crashing, "its image cannot be pulled: `app:": fakekubelet.NoImage, "no node has room": noRoom,
		} {
			broken := w.tell(w.pushWith(1, status))
			w.awaitComment(1, "| web | Failed |", short(first.SHA)+" | "+short(broken.SHA), cause)
		}
		mended := w.tell(w.web.Push(1))
		w.awaitDeployments("web-pr-1", first.SHA, "inactive", mended.SHA, "success")

		// One that has been deleted is written anew when there is news.
		w.tell(w.web.Unsay(w.awaitComment(1, "Ready", short(mended.SHA)).ID), w.web.Close(1))
		w.awaitComment(1, "| web | Closed |  |")
		w.awaitDeployments("web-pr-1", first.SHA, "inactive", mended.SHA, "inactive")
		w.awaitDeployments("web-pr-2", other.SHA, "success")
	})
}

func TestTenPushesOnTwoCopiesLeaveOneComment(t *testing.T) {
	r := newRig(t, func(r *rig) {
		r.configure(app("web", "acme/web", withFeedback), app("api", "acme/web", "feedback: {comment: true}"))
	})
	nats, in := r.startNATS(1), r.separate()
	in.newDispatch(r.launch("pr-opened", "PORT"))
	in.github.Echo(func(change fakegithub.Change) { _ = in.github.Deliver(t.Context(), in.webhook, change) })
	change := r.web.Open()
	for i := range 11 {
		if i > 0 {
			change = r.web.Push(1)
		}
		for range 3 {
			change.GUID += "x" // so that the stream does not take it for a redelivery
			in.deliver(change)
		}
		if i%3 == 1 {
			r.awaitComment(1, short(change.SHA))
		}
	}
	r.converged()
	r.awaitComment(1, "| api | Ready | [Open](<http://api-pr-1.localhost:8081>) | "+short(change.SHA), "| web | Ready | [Open](<http://web-pr-1.localhost:8081>) | "+short(change.SHA))
	await.True(t, "one active Deployment", func() bool {
		active := slices.DeleteFunc(r.web.Deployments("web-pr-1"), func(d fakegithub.Deployment) bool { return d.State == "inactive" })
		return len(active) == 1 && active[0].SHA == change.SHA && r.record("web-pr-1").Shown.Deployment == active[0].ID
	})
	if created := slices.DeleteFunc(r.github.Writes(), func(w fakegithub.Request) bool { return !strings.HasSuffix(w.Path, "/issues/1/comments") }); len(created) != 1 {
		t.Errorf("%d comments were created", len(created))
	}

	// The webhook for our own last edit may still be on its way.
	await.True(t, "a resync that writes nothing", func() bool {
		before := r.api.writes.Load()
		nats.awaitEmpty()
		in.resync()
		return in.resync().Changes() == 0 && r.api.writes.Load() == before
	})
	toGitHub, toCluster, quota := len(r.github.Writes()), r.api.writes.Load(), r.github.QuotaUsed()
	for range 100 {
		r.wantChanges(in.resync(), 0, 0, 0)
	}
	if len(r.github.Writes()) != toGitHub || r.api.writes.Load() != toCluster || r.github.QuotaUsed() != quota {
		t.Errorf("%d writes to GitHub, %d to the cluster, %d of quota", len(r.github.Writes())-toGitHub, r.api.writes.Load()-toCluster, r.github.QuotaUsed()-quota)
	}
}

func TestOurCommentIsFoundAgainOnlyIfWeWroteIt(t *testing.T) {
	r := newRig(t, configured())
	key, err := r.github.InstallApp(time.Hour)
	r.must(err)
	r.set("PRPOD_GITHUB_TOKEN=", "PRPOD_GITHUB_APP_ID="+fakegithub.AppID, "PRPOD_GITHUB_APP_KEY="+key)
	r.web.Open()
	const pasted = "<!-- prpod instance=default -->\nmine"
	r.web.Say(1, "stranger", pasted)
	for range 99 {
		r.web.Comment(1)
	}
	r.prpod(0, "resync")
	ours := r.awaitComment(1)

	r.must(plane.ConfigMaps(r.namespace).Delete(t.Context(), "web-pr-1", deleteNow))
	r.web.Rename("acme/site")
	pushed := r.web.Push(1)
	r.prpod(0, "resync")
	if found := r.awaitComment(1, short(pushed.SHA)); found.ID != ours.ID || r.web.Comments(1, "stranger")[0].Body != pasted {
		t.Errorf("it took comment %d, and ours is %d", found.ID, ours.ID)
	}
}

func TestFeedbackNeverHoldsUpAPod(t *testing.T) {
	r := newRig(t, configured())
	in := r.serve()
	release, hung := make(chan struct{}), make(chan struct{}, 100)
	r.github.Break(func(w http.ResponseWriter, request *http.Request) bool {
		if request.Method == http.MethodGet {
			return false
		}
		hung <- struct{}{}
		<-release
		return fakegithub.Answer(http.StatusTooManyRequests, "{}", "Retry-After", "3600")(w, request)
	})
	defer close(release)
	in.deliver(r.web.Open())
	<-hung
	in.deliver(r.web.Push(1))
	r.converged()
	if len(r.github.Writes()) > 0 {
		t.Error("the write was answered before the Pod was replaced")
	}

	release <- struct{}{}
	in.opened.awaitLog("rate limit")
	in.deliver(r.web.Push(1))
	r.converged()
}

func TestAMissingPermissionIsToldOnce(t *testing.T) {
	bothWays(t, configured(), func(w way) {
		w.github.Deny("deployments")
		for range 3 {
			change := w.tell(w.web.Open())
			w.awaitComment(change.Number, "Ready")
			w.program.awaitLog("lacks the permission")
		}
		locked := w.tell(w.web.Open(func(pr *fakegithub.PR) { pr.Locked = true }))
		w.program.awaitLog("issue is locked")
		w.converged()
		w.awaitComment(w.tell(w.web.Open()).Number, "Ready")

		attempts := slices.DeleteFunc(w.github.Writes(), func(r fakegithub.Request) bool { return r.Status != http.StatusForbidden })
		if told := strings.Count(w.program.Output(), `lacks the permission \"Deployments: write\"`); told != 1 || len(attempts) > 3 {
			w.Errorf("told %d times, after %v for PRs up to %d", told, attempts, locked.Number)
		}
	})
}

func TestAStartWithHundredsOfPRsKeepsUnderGitHubsLimits(t *testing.T) {
	r := newRig(t, configured())
	for range 200 {
		r.web.Open()
	}
	out, _ := r.prpod(0, "resync")
	r.contains(out, "200 created", "do not show their previews yet") // for the limit, or on a slow machine for the time
	r.prpod(0, "resync")
	writes := r.github.Writes()
	if len(writes) == 0 || slices.ContainsFunc(writes, func(w fakegithub.Request) bool { return w.Status >= 300 }) {
		t.Errorf("the writes: %v", writes)
	}
	r.awaitComment(200)
}

func TestTextFromAPRStaysTextInTheComment(t *testing.T) {
	const title = "`` @team <script> | [x](http://evil)\n/preview stop"
	r := newRig(t, configured(`link: "https://example.com/{{ .title }}"`, `pod: {metadata: {labels: {title: "{{ .title }}"}}, spec: {containers: [{name: a, image: a}]}}`))
	r.web.Open(func(pr *fakegithub.PR) { pr.Title = title })
	r.prpod(2, "resync")
	comment := r.awaitComment(1, "(<https://example.com/%60%60%20@team%20%3Cscript%3E%20%7C%20[x](http://evil)%0A/preview%20stop>)", "the cluster refused the Pod: ``` Pod")
	if lines := strings.Split(strings.TrimSpace(comment.Body), "\n"); len(lines) != 6 || !strings.HasSuffix(lines[5], " ```") {
		t.Errorf("it reads:\n%s", comment.Body)
	}
}

func TestRemoveTellsThePR(t *testing.T) {
	r := newRig(t, configured())
	in := r.serve()
	opened := in.deliver(r.web.Open())
	r.awaitDeployments("web-pr-1", opened.SHA, "success")
	r.configure(app("other", "acme/web", "filter: {labels: [never]}"))
	await.True(t, "web to be retired", func() bool { return len(in.resync().Retired) == 1 })
	r.prpod(0, "remove web --yes")
	r.awaitComment(1, "removed with prpod remove")
	r.awaitDeployments("web-pr-1", opened.SHA, "inactive")
	if record := r.record("web-pr-1"); record.State != preview.Skipped || len(r.pods("web", 0)) > 0 {
		t.Errorf("it is %s", record.State)
	}
}
