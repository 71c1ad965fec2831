package linked

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/test/await"
	"github.com/prpod/prpod/test/e2e/rig"
	"github.com/prpod/prpod/test/fakegithub"
	"github.com/prpod/prpod/test/fakekubelet"
)

const dependsOn = "linkedPRs: {dependsOn: true}"

// bothWays is [rig.BothWays] with the repository of api.
func bothWays(t *testing.T, keys []string, test func(rig.Way, *fakegithub.Repository)) {
	var apis sync.Map
	rig.BothWays(t, func(r *rig.Rig) {
		var api *fakegithub.Repository
		withAPI(&api, keys...)(r)
		apis.Store(r, api)
	}, func(w rig.Way) {
		api, _ := apis.Load(w.Rig)
		test(w, api.(*fakegithub.Repository))
	})
}

func TestALinkComesAndGoes(t *testing.T) {
	bothWays(t, []string{dependsOn}, func(w rig.Way, api *fakegithub.Repository) {
		w.Tell(api.Open(), api.Open(), w.Web.Open())
		awaitCalling(w.Rig, staging)
		w.AwaitComment(1, "Linked PRs of **web**:\n- From staging: api")

		w.Tell(w.Web.Describe(1, "Adds search.\r\n\r\n- depends-on: acme/api#2, api#1 @octocat\r\n"))
		awaitCalling(w.Rig, addressOf(w.Rig, 2))
		w.AwaitComment(1, "- `acme/api#2` is linked for api.", "- Warning: `api#1` names no PR")
		linkedPod := w.PodUIDs("web")

		broken := api.Push(2)
		w.PodStatus.Store(broken.SHA, fakekubelet.Crashing)
		w.Tell(broken)
		w.AwaitComment(1, "Warning: `acme/api#2` is linked for api, and its preview has failed.")
		explained, _ := w.Prpod(0, "explain web 1")
		w.Contains(explained, "Linked PRs\n  acme/api#2 is linked for api, and its preview has failed.")
		rendered, _ := w.Prpod(0, "render web --pr 1")
		w.Contains(rendered, addressOf(w.Rig, 2))
		if now := w.PodUIDs("web"); fmt.Sprint(now) != fmt.Sprint(linkedPod) {
			w.Errorf("a push to the dependency replaced web's Pod: %v", now)
		}

		w.Tell(api.MergePR(2))
		awaitCalling(w.Rig, staging)
		w.AwaitComment(1, "`acme/api#2` was merged", "From staging: api")
	})
}

func TestTheSameBranchLinksPRsThatAreNoForks(t *testing.T) {
	bothWays(t, []string{"linkedPRs: {sameBranch: true}"}, func(w rig.Way, api *fakegithub.Repository) {
		search := func(pr *fakegithub.PR) { pr.Branch = "search" }
		w.Tell(api.Open(search, rig.FromAFork), w.Web.Open(search))
		awaitCalling(w.Rig, staging)
		w.Tell(api.Open(search))
		awaitCalling(w.Rig, addressOf(w.Rig, 2))
		w.Tell(api.Close(2))
		awaitCalling(w.Rig, staging)
		w.AwaitComment(1, "`acme/api#2` (on the same branch) was closed without a merge")
	})
}

func TestAForksLinksChangeOnlyByAnApproval(t *testing.T) {
	bothWays(t, []string{dependsOn, "forks: approve"}, func(w rig.Way, api *fakegithub.Repository) {
		opened := w.Tell(api.Open(), api.Open(), w.Web.Open(rig.FromAFork, described("Depends-On: acme/api#1")))
		w.AwaitComment(1, "with the PRs that its Depends-On lines name now")
		w.Command(1, "maintainer", "/preview approve "+opened.SHA, "+1")
		awaitCalling(w.Rig, addressOf(w.Rig, 1))

		w.GitHub.Tick()
		w.Tell(w.Web.Describe(1, "Depends-On: acme/api#2"))
		w.AwaitComment(1, "`acme/api#1` is linked", "name now", "/preview approve "+opened.SHA)
		awaitCalling(w.Rig, addressOf(w.Rig, 1))
		w.GitHub.Tick()
		w.Command(1, "maintainer", "/preview approve "+opened.SHA, "+1")
		awaitCalling(w.Rig, addressOf(w.Rig, 2))
	})
}

func TestAMonoreposAppsAreLinkedFromTheirFirstPod(t *testing.T) {
	rig.BothWays(t, func(r *rig.Rig) {
		r.Configure(rig.App("web", "acme/web", callsAPI, rig.WithFeedback, "filter: {paths: [web]}"), rig.App("api", "acme/web", "filter: {paths: [api]}"))
	}, func(w rig.Way) {
		w.Tell(w.Web.Open(rig.Changing("web/a", "api/a")), w.Web.Open(rig.Changing("web/a")))
		awaitCalling(w.Rig, addressOf(w.Rig, 1))
		if generation := w.Record("web-pr-1").Generation; generation != 1 {
			w.Errorf("it took %d rollouts", generation)
		}
		w.AwaitComment(1, "The other previews of this PR are linked.")
		w.AwaitState("web-pr-2", preview.Failed, "no PR of api is linked, and that app has no fallback")
		w.AwaitComment(2, "Warning: No PR of api is linked")
		rendered, _ := w.Prpod(0, "render web --pr 1")
		w.Contains(rendered, addressOf(w.Rig, 1))
	})
}

func TestADependencyWithNoRecordIsNotStagingAndItsMergeIsNoticed(t *testing.T) {
	r := rig.New(t)
	api := r.GitHub.AddRepository("acme/api")
	r.Configure(rig.App("web", "acme/web", callsAPI, dependsOn, rig.WithFeedback), rig.App("api", "acme/api", fallback, "filter: {drafts: false}"))
	api.Open(func(pr *fakegithub.PR) { pr.Draft = true })
	r.Web.Open(described("Depends-On: acme/api#1 acme/api#404"))
	in := r.Serve()
	awaitCalling(r, addressOf(r, 1))
	r.AwaitComment(1, "has no preview (skipped)", "`acme/api#404` is left out, since GitHub has no such PR")

	api.MergePR(1)
	r.WantChanges(in.Resync(), 0, 1, 0)
	awaitCalling(r, staging)
	r.AwaitComment(1, "`acme/api#1` was merged")
}

func TestTheCommentSaysNothingOfAPrivateDependency(t *testing.T) {
	var api *fakegithub.Repository
	in := rig.New(t, withAPI(&api, dependsOn)).Serve()
	in.Deliver(api.Open(func(pr *fakegithub.PR) { pr.Title = "A secret plan" }), in.Web.Open(described("Depends-On: acme/api#1")))
	in.AwaitComment(1, "| web | Ready |", "is linked for api")

	api.MakePrivate()
	in.Deliver(api.MergePR(1))
	awaitCalling(in.Rig, staging)
	comment := in.AwaitComment(1, "| web | Ready |", "Its state is only for those who may see its repository")
	for _, word := range []string{"merged", "secret", "From staging"} {
		if strings.Contains(comment.Body, word) {
			t.Errorf("the comment has %q:\n%s", word, comment.Body)
		}
	}
}

func TestLinksAddNoRequestToAQuietResync(t *testing.T) {
	t.Parallel()
	var counts sync.Map
	t.Run("each", func(t *testing.T) {
		for name, keys := range map[string][]string{"with": {callsAPI, "linkedPRs: {dependsOn: true, sameBranch: true}"}, "without": nil} {
			t.Run(name, func(t *testing.T) {
				r := rig.New(t)
				api := r.GitHub.AddRepository("acme/api")
				r.Configure(rig.App("web", "acme/web", keys...), rig.App("api", "acme/api", append(keys, fallback, "filter: {drafts: false}")...))
				for number := 1; number <= 3; number++ {
					r.Web.Open(described(fmt.Sprintf("Depends-On: acme/api#%d acme/api#4 acme/api#5 acme/api#404 other/tool#1", number)))
					api.Open(described(fmt.Sprint("Depends-On: acme/web#", number%3+1)))
				}
				api.Open(func(pr *fakegithub.PR) { pr.Draft = true })
				api.MergePR(api.Open().Number)
				function := r.Launch("resync", "PORT")
				resync := func() (count [3]int64) {
					before := [3]int64{int64(len(r.GitHub.Requests(""))), r.API.Calls.Load(), r.API.Writes.Load()}
					_, err := rig.Call(t.Context(), "POST", function.URL("/"), "")
					r.Must(err)
					return [3]int64{int64(len(r.GitHub.Requests(""))) - before[0], r.API.Calls.Load() - before[1], r.API.Writes.Load() - before[2]}
				}
				await.True(t, "a resync that writes nothing", func() bool {
					return resync()[2] == 0 && r.Record("web-pr-3").State == preview.Ready && r.Serves("api", map[int]string{1: api.Heads()[1], 2: api.Heads()[2], 3: api.Heads()[3]}) == nil && r.Serves("web", r.Web.Heads()) == nil
				})
				await.True(t, "the last Pod to be noted", func() bool { return resync()[2] == 0 })
				if isLinked := r.Record("web-pr-1").Linked.NumberOf("api") == 1; isLinked != (name == "with") {
					t.Errorf("web-pr-1 has the links %+v", r.Record("web-pr-1").Linked)
				}
				counts.Store(name, resync())
			})
		}
	})
	with, _ := counts.Load("with")
	if without, _ := counts.Load("without"); with != without {
		t.Errorf("requests to GitHub, to the API server, and writes: %v with links, and %v without", with, without)
	}
	t.Log("requests to GitHub, to the API server, and writes:", with)
}
