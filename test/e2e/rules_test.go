package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/pkg/kube"
	"github.com/prpod/prpod/test/await"
	"github.com/prpod/prpod/test/fakegithub"
)

var deleteNow = metav1.DeleteOptions{}

func changing(files ...string) func(*fakegithub.PR) {
	return func(pr *fakegithub.PR) { pr.Files = files }
}

func fromAFork(pr *fakegithub.PR) { pr.Fork, pr.Author = true, "stranger" }

func TestFilters(t *testing.T) {
	monorepo := func(r *rig) {
		r.configure(app("web", "acme/web", withFeedback, "filter: {paths: [web/, '*.json'], drafts: false, baseBranches: ['release/*', main]}"),
			app("api", "acme/web", withFeedback, "filter: {paths: ['api/**/*.go'], excludeLabels: [skip]}"))
	}
	bothWays(t, monorepo, func(w way) {
		docs := w.tell(w.web.Open(changing("docs/web/a.json")))
		many := slices.Repeat([]string{"docs/page.md"}, 250)
		both := w.tell(w.web.Open(changing(append(many, "web/src/a.js => shared/a.js", "api/v1/a.go")...)))
		w.awaitServed("web", map[int]string{2: both.SHA})
		w.awaitServed("api", map[int]string{2: both.SHA})
		w.awaitState("web-pr-1", preview.Skipped, "filter.paths")

		// A list of files that cannot be read, or is empty, is no evidence.
		for _, body := range []string{"", "[]"} {
			w.github.Break(fakegithub.Answer(200, body).On("/files"))
			asked := len(w.github.Requests("/files"))
			w.tell(w.web.Push(2))
			await.True(w, "the files to be asked for again", func() bool { return len(w.github.Requests("/files")) > asked+1 })
			w.must(w.serves("api", map[int]string{2: both.SHA}))
		}
		w.github.Break(nil)

		w.web.Edit(2, "edited", changing("package.json"))
		webOnly := w.tell(w.web.Push(2))
		w.awaitServed("api", nil)
		w.awaitComment(2, "| api | Skipped |", "matches filter.paths", "| web | Ready", short(webOnly.SHA))
		w.tell(w.web.Edit(2, "converted_to_draft", func(pr *fakegithub.PR) { pr.Draft = true }))
		w.awaitServed("web", nil)
		w.awaitComment(2, "| web | Skipped |", "the PR is a draft")

		w.tell(w.web.Close(docs.Number))
		w.awaitState("web-pr-1", preview.Closed, "")
		if comments := w.web.Comments(docs.Number, fakegithub.TokenUser); len(comments) > 0 {
			w.Errorf("a PR that no app wants has the comment %q", comments[0].Body)
		}
	})
}

// podsEver notes the commit of every Pod that is created from now on.
func (r *rig) podsEver() (commits func() []string) {
	var seen sync.Map
	r.must(plane.Follow(r.Context(), "pods", r.namespace, cache.ResourceEventHandlerFuncs{
		AddFunc: func(pod any) { seen.Store(pod.(*corev1.Pod).Labels[kube.LabelSHA], true) },
	}))
	return func() (all []string) {
		seen.Range(func(sha, _ any) bool { all = append(all, sha.(string)); return true })
		return all
	}
}

func TestAForkRunsOnlyWhatWasApproved(t *testing.T) {
	bothWays(t, configured("forks: approve"), func(w way) {
		ever := w.podsEver()
		a := w.tell(w.web.Open(fromAFork))
		// Our own comment has the line, and its author has write permission.
		w.awaitComment(1, "| web | Unapproved |", "```\n/preview approve "+a.SHA+"\n```")
		w.command(1, "stranger", "/preview approve "+a.SHA, "confused")
		w.awaitComment(1, "To `stranger`: commands are for people with write permission")
		w.command(1, "renovate[bot]", "/preview approve "+a.SHA, "confused")
		w.command(1, "maintainer", "/preview approve "+a.SHA[:7], "confused")
		w.awaitComment(1, "To `maintainer`:", "all its 40 characters")
		w.command(1, "maintainer", "/preview start", "+1")

		// Reads fail until the edit is made, so that prpod never sees the comment as it was.
		w.github.Break(fakegithub.Answer(503, "").On("comments"))
		edited := w.web.Say(1, "maintainer", "Thanks!")
		w.web.Reword(edited.Comment.ID, "/preview approve "+a.SHA)
		w.github.Break(nil)
		w.awaitReaction(w.tell(edited), "confused")
		w.awaitComment(1, "an edited comment is no command")
		if commits := ever(); len(commits) > 0 {
			w.Fatalf("%v ran with no approval", commits)
		}

		w.command(1, "maintainer", "/preview approve "+strings.ToUpper(a.SHA)+"\r\nLooks safe.", "+1")
		w.awaitServed("web", map[int]string{1: a.SHA})
		b := w.tell(w.web.Push(1))
		w.awaitComment(1, "| web | Ready |", short(a.SHA), "/preview approve "+b.SHA)
		w.command(1, "maintainer", "/preview restart", "+1")
		w.must(plane.ConfigMaps(w.namespace).Delete(w.Context(), "web-pr-1", deleteNow))
		await.True(w, "the record to be rebuilt", func() bool { return w.record("web-pr-1").Serving == a.SHA })
		w.awaitServed("web", map[int]string{1: a.SHA})

		w.web.Edit(1, "edited", func(pr *fakegithub.PR) { pr.ForkDeleted = true })
		c := w.tell(w.web.Push(1))
		w.awaitComment(1, "/preview approve "+c.SHA)
		w.command(1, "maintainer", "/preview approve "+c.SHA, "+1")
		w.converged()
		if commits := ever(); slices.Contains(commits, b.SHA) || len(commits) != 2 || len(w.web.Deployments("web-pr-1")) > 0 {
			w.Errorf("the commits %v ran, with the Deployments %v", commits, w.web.Deployments("web-pr-1"))
		}
	})
}

func TestCommands(t *testing.T) {
	twoApps := func(r *rig) {
		r.web.Permit("maintainer", "write")
		r.configure(app("web", "acme/web", withFeedback), app("api", "acme/web", "feedback: {comment: true}"))
	}
	bothWays(t, twoApps, func(w way) {
		opened := w.tell(w.web.Open())
		w.awaitDeployments("web-pr-1", opened.SHA, "success")
		w.command(1, "stranger", "/preview stop", "confused")
		w.command(1, "maintainer", "/preview halt", "confused")
		w.awaitComment(1, "that is no command")
		w.command(1, "maintainer", "/preview stop wbe", "confused")
		w.awaitComment(1, "one of the apps: `web`, `api`")
		w.tell(w.web.Say(1, "maintainer", "> /preview stop\n\nPlease don't."))
		w.must(w.serves("web", w.web.Heads()))

		w.command(1, "maintainer", "/preview stop web", "+1")
		pushed := w.tell(w.web.Push(1))
		w.awaitServed("api", w.web.Heads())
		w.awaitServed("web", nil)
		w.awaitDeployments("web-pr-1", opened.SHA, "inactive")
		if comment := w.awaitComment(1, "| web | Stopped |", "| api | Ready |"); strings.Contains(comment.Body, "To `") {
			w.Errorf("the hint is still there:\n%s", comment.Body)
		}
		w.command(1, "maintainer", "/Preview  Start", "+1")
		w.awaitDeployments("web-pr-1", opened.SHA, "inactive", pushed.SHA, "success")

		web, api, generation := w.podUIDs("web"), w.podUIDs("api"), w.record("api-pr-1").Generation
		restart := w.command(1, "maintainer", "/preview restart api", "+1")
		restart.GUID += "-again"
		w.tell(restart)
		w.command(1, "maintainer", "/preview start", "+1")
		w.awaitServed("api", w.web.Heads())
		if !slices.Equal(w.podUIDs("web"), web) || slices.Equal(w.podUIDs("api"), api) || w.record("api-pr-1").Generation != generation+1 {
			w.Errorf("the restart gave the generations %d and %d", w.record("web-pr-1").Generation, w.record("api-pr-1").Generation)
		}
	})
}

func TestACommandFromTheSameSecondIsFoundByResync(t *testing.T) {
	r := newRig(t, func(r *rig) { r.web.Permit("maintainer", "write") })
	opened := r.web.Open()
	await.True(t, "a ready preview", func() bool { r.prpod(0, "resync"); return r.record("web-pr-1").State == preview.Ready })
	r.web.Say(1, "maintainer", "/preview stop")
	defer r.web.Rewind(opened)() // the PR reads as if nothing had happened
	r.prpod(0, "resync")
	r.awaitState("web-pr-1", preview.Stopped, "")
}

func TestACommandThatWasNotReadIsFoundUnderLaterComments(t *testing.T) {
	for name, c := range map[string]struct {
		fault fakegithub.Fault
		code  int
	}{
		"the comments fail":    {fakegithub.Answer(502, "").On("/issues/1/comments"), 1},
		"the comments lag":     {fakegithub.Answer(200, "[]").On("/issues/1/comments"), 0},
		"the permission fails": {fakegithub.Answer(502, "").On("/permission"), 1},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, func(r *rig) { r.web.Permit("maintainer", "write") })
			r.web.Open()
			r.web.Open()
			await.True(t, "a ready preview", func() bool { r.prpod(0, "resync"); return r.record("web-pr-1").State == preview.Ready })
			r.github.Tick()
			r.web.Say(1, "maintainer", "/preview stop")
			for range 100 { // a resync sees only that many of a repository's newest
				r.web.Comment(2)
			}
			r.github.Break(c.fault)
			r.prpod(c.code, "resync")
			r.awaitState("web-pr-1", preview.Ready, "")

			r.github.Break(nil)
			r.prpod(0, "resync")
			r.awaitState("web-pr-1", preview.Stopped, "")
			before := len(r.github.Requests("/pulls/1"))
			if r.prpod(0, "resync"); len(r.github.Requests("/pulls/1")) != before {
				t.Error("a further resync read the PR again")
			}
		})
	}
}

func TestAnExpiredPreviewStaysGone(t *testing.T) {
	bothWays(t, configured("ttl: 3s"), func(w way) {
		expires := func(generation int) {
			w.Helper()
			await.NoError(w, func() error {
				if record := w.record("web-pr-1"); record.State != preview.Expired || record.Generation != generation {
					return fmt.Errorf("it is %s at generation %d, want %d", record.State, record.Generation, generation)
				}
				return w.serves("web", nil)
			})
		}
		w.tell(w.web.Open())
		expires(1)
		w.awaitComment(1, "| web | Expired |", "`/preview start web` brings it back")
		w.tell(w.web.Edit(1, "labeled", func(pr *fakegithub.PR) { pr.Labels = []string{"bug"} }))
		w.command(1, "stranger", "/preview start", "confused")
		expires(1)
		w.command(1, "maintainer", "/preview start", "+1")
		expires(2)
		w.tell(w.web.Push(1))
		expires(3)
	})
}

func TestFurtherPRsQueueInOrder(t *testing.T) {
	bothWays(t, configured("maxPreviews: 2"), func(w way) {
		running := func(numbers ...int) {
			w.Helper()
			heads := w.web.Heads()
			maps.DeleteFunc(heads, func(number int, _ string) bool { return !slices.Contains(numbers, number) })
			w.awaitServed("web", heads)
		}
		for range 5 {
			if number := w.tell(w.web.Open()).Number; number > 2 {
				w.awaitComment(number, "| web | Queued |", "maxPreviews of 2")
			} else {
				w.awaitComment(number, "Ready")
			}
		}
		w.tell(w.web.Push(5), w.web.Push(1))
		running(1, 2)
		out, _ := w.prpod(0, "explain web 4")
		w.contains(out, "NO  maxPreviews", "2 of 2 places", "number 2 in the queue")

		w.tell(w.web.Close(1))
		running(2, 3)
		w.tell(w.web.Close(4))
		w.awaitState("web-pr-4", preview.Closed, "")
		w.command(2, "maintainer", "/preview stop", "+1")
		running(3, 5)
		w.command(2, "maintainer", "/preview start", "+1")
		w.awaitState("web-pr-2", preview.Queued, "")
		running(3, 5)
	})
}

func TestTheCapHoldsInABurstOnThreeCopies(t *testing.T) {
	r := newRig(t, func(r *rig) { r.configure(app("web", "acme/web", "maxPreviews: 5")) })
	r.startNATS(1)
	in, ever := r.separate(), r.podsEver()
	in.newDispatch(r.launch("pr-opened", "PORT"))
	in.newDispatch(r.launch("pr-opened", "PORT"))
	var senders sync.WaitGroup
	var failed atomic.Int32
	for range 30 {
		senders.Go(func() {
			if r.github.Deliver(t.Context(), in.webhook, r.web.Open()) != nil {
				failed.Add(1)
			}
		})
	}
	senders.Wait()
	settled := func(wantQueued int) (running []int) {
		await.NoError(t, func() error {
			queued := 0
			running = nil
			for number := 1; number <= 30; number++ {
				if record := r.record(fmt.Sprint("web-pr-", number)); record.State == preview.Ready {
					running = append(running, number)
				} else if record.State == preview.Queued && record.Ticket > 0 {
					queued++
				}
			}
			if len(running) != 5 || queued != wantQueued {
				return fmt.Errorf("%v run, and %d are queued", running, queued)
			}
			return nil
		})
		return running
	}
	for _, number := range settled(25) {
		in.deliver(r.web.Close(number))
	}
	if settled(20); len(ever()) != 10 || failed.Load() > 0 {
		t.Errorf("%d PRs have had a Pod, and %d deliveries failed", len(ever()), failed.Load())
	}
}

func TestPlanAndExplainShowTheRules(t *testing.T) {
	r := newRig(t, configured("maxPreviews: 2", "forks: approve", "filter: {excludeLabels: [skip], paths: ['**']}",
		`pod: {metadata: {labels: {branch: "{{ .branch }}"}}, spec: {containers: [{name: a, image: "a:{{ .head_sha }}"}]}}`))
	r.web.Open()
	fork := r.web.Open(fromAFork)
	r.web.Open(func(pr *fakegithub.PR) { pr.Labels, pr.Title = []string{"skip"}, "\x1b[2J" })
	r.web.Open(func(pr *fakegithub.PR) { pr.Branch = "not a/label" })
	r.web.Open()
	out, _ := r.prpod(2, "plan --detailed-exitcode")
	r.contains(out, "+ create   web-pr-1", ". waiting  web-pr-2", "skip     web-pr-3", "! failing  web-pr-4", "Invalid value", ". waiting  web-pr-5")
	for args, want := range map[string][]string{
		"web 1":         {"ok  filter.paths", "ok  ttl", "Will:    create, because the PR is open"},
		"web #2":        {"ok  forks", "NO  approval", "/preview approve " + fork.SHA},
		"web 3":         {`NO  filter.excludeLabels  the PR has the label "skip"`, `\x1b[2J`, "change the app's filter"},
		"web 4":         {"State:   failed", `metadata.labels: Invalid value: "not a/label"`},
		"web 1 -o json": {`"state": "starting"`, `"key": "maxPreviews"`},
	} {
		out, _ := r.prpod(0, "explain "+args)
		r.contains(out, want...)
	}
	for args, want := range map[string]string{"wbe 1": "name one of web", "web x": "not a PR number", "web 99": "check that it exists"} {
		_, problem := r.prpod(1, "explain "+args)
		r.contains(problem, want)
	}
	if writes := r.api.writes.Load(); writes > 0 || len(r.github.Writes()) > 0 {
		t.Errorf("%d writes to the cluster, and to GitHub %v", writes, r.github.Writes())
	}
}
