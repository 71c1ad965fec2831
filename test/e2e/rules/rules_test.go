package rules

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/test/await"
	"github.com/prpod/prpod/test/e2e/rig"
	"github.com/prpod/prpod/test/fakegithub"
)

func TestFilters(t *testing.T) {
	monorepo := func(r *rig.Rig) {
		r.Configure(rig.App("web", "acme/web", rig.WithFeedback, "filter: {paths: [web/, '*.json'], drafts: false, baseBranches: ['release/*', main]}"),
			rig.App("api", "acme/web", rig.WithFeedback, "filter: {paths: ['api/**/*.go'], excludeLabels: [skip]}"))
	}
	rig.BothWays(t, monorepo, func(w rig.Way) {
		docs := w.Tell(w.Web.Open(rig.Changing("docs/web/a.json")))
		many := slices.Repeat([]string{"docs/page.md"}, 250)
		both := w.Tell(w.Web.Open(rig.Changing(append(many, "web/src/a.js => shared/a.js", "api/v1/a.go")...)))
		w.AwaitServed("web", map[int]string{2: both.SHA})
		w.AwaitServed("api", map[int]string{2: both.SHA})
		w.AwaitState("web-pr-1", preview.Skipped, "filter.paths")

		// A list of files that cannot be read, or is empty, is no evidence.
		for _, body := range []string{"", "[]"} {
			w.GitHub.Break(fakegithub.Answer(200, body).On("/files"))
			asked := len(w.GitHub.Requests("/files"))
			w.Tell(w.Web.Push(2))
			await.True(w, "the files to be asked for again", func() bool { return len(w.GitHub.Requests("/files")) > asked+1 })
			w.Must(w.Serves("api", map[int]string{2: both.SHA}))
		}
		w.GitHub.Break(nil)

		w.Web.Edit(2, "edited", rig.Changing("package.json"))
		webOnly := w.Tell(w.Web.Push(2))
		w.AwaitServed("api", nil)
		w.AwaitComment(2, "| api | Skipped |", "matches filter.paths", "| web | Ready", rig.Short(webOnly.SHA))
		w.Tell(w.Web.Edit(2, "converted_to_draft", func(pr *fakegithub.PR) { pr.Draft = true }))
		w.AwaitServed("web", nil)
		w.AwaitComment(2, "| web | Skipped |", "the PR is a draft")

		w.Tell(w.Web.Close(docs.Number))
		w.AwaitState("web-pr-1", preview.Closed, "")
		if comments := w.Web.Comments(docs.Number, fakegithub.TokenUser); len(comments) > 0 {
			w.Errorf("a PR that no app wants has the comment %q", comments[0].Body)
		}
	})
}

func TestAForkRunsOnlyWhatWasApproved(t *testing.T) {
	rig.BothWays(t, rig.Configured("forks: approve"), func(w rig.Way) {
		ever := w.PodsEver()
		a := w.Tell(w.Web.Open(rig.FromAFork))
		// Our own comment has the line, and its author has write permission.
		w.AwaitComment(1, "| web | Unapproved |", "```\n/preview approve "+a.SHA+"\n```")
		w.Command(1, "stranger", "/preview approve "+a.SHA, "confused")
		w.AwaitComment(1, "To `stranger`: commands are for people with write permission")
		w.Command(1, "renovate[bot]", "/preview approve "+a.SHA, "confused")
		w.Command(1, "maintainer", "/preview approve "+a.SHA[:7], "confused")
		w.AwaitComment(1, "To `maintainer`:", "all its 40 characters")
		w.Command(1, "maintainer", "/preview start", "+1")

		// Reads fail until the edit is made, so that prpod never sees the comment as it was.
		w.GitHub.Break(fakegithub.Answer(503, "").On("comments"))
		edited := w.Web.Say(1, "maintainer", "Thanks!")
		w.Web.Reword(edited.Comment.ID, "/preview approve "+a.SHA)
		w.GitHub.Break(nil)
		w.AwaitReaction(w.Tell(edited), "confused")
		w.AwaitComment(1, "an edited comment is no command")
		if commits := ever(); len(commits) > 0 {
			w.Fatalf("%v ran with no approval", commits)
		}

		w.Command(1, "maintainer", "/preview approve "+strings.ToUpper(a.SHA)+"\r\nLooks safe.", "+1")
		w.AwaitServed("web", map[int]string{1: a.SHA})
		b := w.Tell(w.Web.Push(1))
		w.AwaitComment(1, "| web | Ready |", rig.Short(a.SHA), "/preview approve "+b.SHA)
		w.Command(1, "maintainer", "/preview restart", "+1")
		w.Must(w.Plane.ConfigMaps(w.Namespace).Delete(w.Context(), "web-pr-1", rig.DeleteNow))
		await.True(w, "the record to be rebuilt", func() bool { return w.Record("web-pr-1").Serving == a.SHA })
		w.AwaitServed("web", map[int]string{1: a.SHA})

		w.Web.Edit(1, "edited", func(pr *fakegithub.PR) { pr.ForkDeleted = true })
		c := w.Tell(w.Web.Push(1))
		w.AwaitComment(1, "/preview approve "+c.SHA)
		w.Command(1, "maintainer", "/preview approve "+c.SHA, "+1")
		w.Converged()
		if commits := ever(); slices.Contains(commits, b.SHA) || len(commits) != 2 || len(w.Web.Deployments("web-pr-1")) > 0 {
			w.Errorf("the commits %v ran, with the Deployments %v", commits, w.Web.Deployments("web-pr-1"))
		}
	})
}

func TestCommands(t *testing.T) {
	twoApps := func(r *rig.Rig) {
		r.Web.Permit("maintainer", "write")
		r.Configure(rig.App("web", "acme/web", rig.WithFeedback), rig.App("api", "acme/web", "feedback: {comment: true}"))
	}
	rig.BothWays(t, twoApps, func(w rig.Way) {
		opened := w.Tell(w.Web.Open())
		w.AwaitDeployments("web-pr-1", opened.SHA, "success")
		w.Command(1, "stranger", "/preview stop", "confused")
		w.Command(1, "maintainer", "/preview halt", "confused")
		w.AwaitComment(1, "that is no command")
		w.Command(1, "maintainer", "/preview stop wbe", "confused")
		w.AwaitComment(1, "one of the apps: `web`, `api`")
		w.Tell(w.Web.Say(1, "maintainer", "> /preview stop\n\nPlease don't."))
		w.Command(1, "stranger", "/preview", "confused") // its reaction shows that the quotation before it has been read
		if record := w.Record("web-pr-1"); record.Commands.Stopped || record.State != preview.Ready {
			w.Errorf("a quoted command left the preview %s", record.State)
		}
		w.Must(w.Serves("web", w.Web.Heads()))

		w.Command(1, "maintainer", "/preview stop web", "+1")
		pushed := w.Tell(w.Web.Push(1))
		w.AwaitServed("api", w.Web.Heads())
		w.AwaitServed("web", nil)
		w.AwaitDeployments("web-pr-1", opened.SHA, "inactive")
		if comment := w.AwaitComment(1, "| web | Stopped |", "| api | Ready |"); strings.Contains(comment.Body, "To `") {
			w.Errorf("the hint is still there:\n%s", comment.Body)
		}
		w.Command(1, "maintainer", "/Preview  Start", "+1")
		w.AwaitDeployments("web-pr-1", opened.SHA, "inactive", pushed.SHA, "success")

		web, api, generation := w.PodUIDs("web"), w.PodUIDs("api"), w.Record("api-pr-1").Generation
		restart := w.Command(1, "maintainer", "/preview restart api", "+1")
		restart.GUID += "-again"
		w.Tell(restart)
		w.Command(1, "maintainer", "/preview start", "+1")
		w.AwaitServed("api", w.Web.Heads())
		if !slices.Equal(w.PodUIDs("web"), web) || slices.Equal(w.PodUIDs("api"), api) || w.Record("api-pr-1").Generation != generation+1 {
			w.Errorf("the restart gave the generations %d and %d", w.Record("web-pr-1").Generation, w.Record("api-pr-1").Generation)
		}
	})
}

func TestACommandFromTheSameSecondIsFoundByResync(t *testing.T) {
	r := rig.New(t, func(r *rig.Rig) { r.Web.Permit("maintainer", "write") })
	opened := r.Web.Open()
	await.True(t, "a ready preview", func() bool { r.Prpod(0, "resync"); return r.Record("web-pr-1").State == preview.Ready })
	r.Web.Say(1, "maintainer", "/preview stop")
	defer r.Web.Rewind(opened)() // the PR reads as if nothing had happened
	r.Prpod(0, "resync")
	r.AwaitState("web-pr-1", preview.Stopped, "")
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
			r := rig.New(t, func(r *rig.Rig) { r.Web.Permit("maintainer", "write") })
			r.Web.Open()
			r.Web.Open()
			await.True(t, "a ready preview", func() bool { r.Prpod(0, "resync"); return r.Record("web-pr-1").State == preview.Ready })
			r.GitHub.Tick()
			r.Web.Say(1, "maintainer", "/preview stop")
			for range 100 { // a resync sees only that many of a repository's newest
				r.Web.Comment(2)
			}
			r.GitHub.Break(c.fault)
			r.Prpod(c.code, "resync")
			r.AwaitState("web-pr-1", preview.Ready, "")

			r.GitHub.Break(nil)
			r.Prpod(0, "resync")
			r.AwaitState("web-pr-1", preview.Stopped, "")
			before := len(r.GitHub.Requests("/pulls/1"))
			r.Prpod(0, "resync")
			if len(r.GitHub.Requests("/pulls/1")) != before {
				t.Error("a further resync read the PR again")
			}
		})
	}
}

func TestAnExpiredPreviewStaysGone(t *testing.T) {
	rig.BothWays(t, rig.Configured("ttl: 3s"), func(w rig.Way) {
		expires := func(generation int) {
			w.Helper()
			await.NoError(w, func() error {
				if record := w.Record("web-pr-1"); record.State != preview.Expired || record.Generation != generation {
					return fmt.Errorf("it is %s at generation %d, want %d", record.State, record.Generation, generation)
				}
				return w.Serves("web", nil)
			})
		}
		w.Tell(w.Web.Open())
		expires(1)
		w.AwaitComment(1, "| web | Expired |", "`/preview start web` brings it back")
		w.Tell(w.Web.Edit(1, "labeled", func(pr *fakegithub.PR) { pr.Labels = []string{"bug"} }))
		w.Command(1, "stranger", "/preview start", "confused")
		expires(1)
		w.Command(1, "maintainer", "/preview start", "+1")
		expires(2)
		w.Tell(w.Web.Push(1))
		expires(3)
	})
}

func TestFurtherPRsQueueInOrder(t *testing.T) {
	rig.BothWays(t, rig.Configured("maxPreviews: 2"), func(w rig.Way) {
		running := func(numbers ...int) {
			w.Helper()
			heads := w.Web.Heads()
			maps.DeleteFunc(heads, func(number int, _ string) bool { return !slices.Contains(numbers, number) })
			w.AwaitServed("web", heads)
		}
		for range 5 {
			if number := w.Tell(w.Web.Open()).Number; number > 2 {
				w.AwaitComment(number, "| web | Queued |", "maxPreviews of 2")
			} else {
				w.AwaitComment(number, "Ready")
			}
		}
		w.Tell(w.Web.Push(5), w.Web.Push(1))
		running(1, 2)
		out, _ := w.Prpod(0, "explain web 4")
		w.Contains(out, "NO  maxPreviews", "2 of 2 places", "number 2 in the queue")

		w.Tell(w.Web.Close(1))
		running(2, 3)
		w.Tell(w.Web.Close(4))
		w.AwaitState("web-pr-4", preview.Closed, "")
		w.Command(2, "maintainer", "/preview stop", "+1")
		running(3, 5)
		w.Command(2, "maintainer", "/preview start", "+1")
		w.AwaitState("web-pr-2", preview.Queued, "")
		running(3, 5)
	})
}

func TestTheCapHoldsInABurstOnThreeCopies(t *testing.T) {
	r := rig.New(t, func(r *rig.Rig) { r.Configure(rig.App("web", "acme/web", "maxPreviews: 5")) })
	r.StartNATS(1)
	in, ever := r.Separate(), r.PodsEver()
	in.NewDispatch(r.Launch("pr-opened", "PORT"))
	in.NewDispatch(r.Launch("pr-opened", "PORT"))
	var senders sync.WaitGroup
	var failed atomic.Int32
	for range 30 {
		senders.Go(func() {
			if r.GitHub.Deliver(t.Context(), in.Webhook, r.Web.Open()) != nil {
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
				if record := r.Record(fmt.Sprint("web-pr-", number)); record.State == preview.Ready {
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
		in.Deliver(r.Web.Close(number))
	}
	settled(20)
	if len(ever()) != 10 || failed.Load() > 0 {
		t.Errorf("%d PRs have had a Pod, and %d deliveries failed", len(ever()), failed.Load())
	}
}

func TestPlanAndExplainShowTheRules(t *testing.T) {
	r := rig.New(t, rig.Configured("maxPreviews: 2", "forks: approve", "filter: {excludeLabels: [skip], paths: ['**']}",
		`pod: {metadata: {labels: {branch: "{{ .branch }}"}}, spec: {containers: [{name: a, image: "a:{{ .head_sha }}"}]}}`))
	r.Web.Open()
	fork := r.Web.Open(rig.FromAFork)
	r.Web.Open(func(pr *fakegithub.PR) { pr.Labels, pr.Title = []string{"skip"}, "\x1b[2J" })
	r.Web.Open(func(pr *fakegithub.PR) { pr.Branch = "not a/label" })
	r.Web.Open()
	out, _ := r.Prpod(2, "plan --detailed-exitcode")
	r.Contains(out, "+ create   web-pr-1", ". waiting  web-pr-2", "skip     web-pr-3", "! failing  web-pr-4", "Invalid value", ". waiting  web-pr-5")
	for args, want := range map[string][]string{
		"web 1":         {"ok  filter.paths", "ok  ttl", "Will:    create, because the PR is open"},
		"web #2":        {"ok  forks", "NO  approval", "/preview approve " + fork.SHA},
		"web 3":         {`NO  filter.excludeLabels  the PR has the label "skip"`, `\x1b[2J`, "change the app's filter"},
		"web 4":         {"State:   failed", `metadata.labels: Invalid value: "not a/label"`},
		"web 1 -o json": {`"state": "starting"`, `"key": "maxPreviews"`},
	} {
		out, _ := r.Prpod(0, "explain "+args)
		r.Contains(out, want...)
	}
	for args, want := range map[string]string{"wbe 1": "name one of web", "web x": "not a PR number", "web 99": "check that it exists"} {
		_, problem := r.Prpod(1, "explain "+args)
		r.Contains(problem, want)
	}
	if writes := r.API.Writes.Load(); writes > 0 || len(r.GitHub.Writes()) > 0 {
		t.Errorf("%d writes to the cluster, and to GitHub %v", writes, r.GitHub.Writes())
	}
}
