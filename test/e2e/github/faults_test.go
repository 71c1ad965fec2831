package github

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/test/await"
	"github.com/prpod/prpod/test/e2e/rig"
	"github.com/prpod/prpod/test/fakegithub"
)

func TestNoBadReplyDeletesAnything(t *testing.T) {
	r := rig.New(t)
	for range 3 {
		r.Web.Open()
	}
	other := r.GitHub.AddRepository("acme/other")
	other.Close(other.Open().Number)
	r.Web.Close(r.Web.Open().Number)
	in := r.Serve()
	r.Converged()
	before := r.PodUIDs("web")

	replyOf := func(path string) string {
		answer, err := rig.Call(t.Context(), http.MethodGet, r.GitHub.URL+path, "")
		r.Must(err)
		return answer.Body
	}
	// With an empty listing, every PR is read by itself, and that read gets the bad reply.
	afterEmptyListing := func(fault fakegithub.Fault) fakegithub.Fault {
		return func(w http.ResponseWriter, request *http.Request) bool {
			return fakegithub.Answer(200, "[]").On("/pulls?")(w, request) || fault(w, request)
		}
	}
	for name, fault := range map[string]fakegithub.Fault{
		"503":                            fakegithub.Answer(503, "unavailable"),
		"401":                            fakegithub.Answer(401, `{"message":"Bad credentials"}`),
		"403":                            fakegithub.Answer(403, `{"message":"Resource not accessible by integration"}`),
		"404":                            fakegithub.Answer(404, `{"message":"Not Found"}`),
		"200 with no body":               fakegithub.Answer(200, ""),
		"204":                            fakegithub.Answer(204, ""),
		"null":                           fakegithub.Answer(200, "null"),
		"HTML":                           fakegithub.Answer(200, "<html>Sign in</html>"),
		"an empty list for everything":   fakegithub.Answer(200, "[]"),
		"a cut-off list":                 fakegithub.Answer(200, replyOf("/repos/acme/web/pulls")[:5000]),
		"a list cut off between PRs":     fakegithub.Answer(200, "["+replyOf("/repos/acme/web/pulls/1")).On("/pulls?"),
		"a bare closed":                  afterEmptyListing(fakegithub.Answer(200, `{"state":"closed","number":1}`)),
		"another closed PR":              afterEmptyListing(fakegithub.Answer(200, replyOf("/repos/acme/web/pulls/4"))),
		"another repository's closed PR": afterEmptyListing(fakegithub.Answer(200, replyOf("/repos/acme/other/pulls/1"))),
	} {
		r.GitHub.Break(fault)
		if result := in.Resync(); len(result.Errors) == 0 || result.Changes() > 0 || !slices.Equal(r.PodUIDs("web"), before) {
			t.Errorf("%s: got %s %q", name, result.Headline(), result.Errors)
		}
	}
	r.GitHub.Break(afterEmptyListing(func(http.ResponseWriter, *http.Request) bool { return false }))
	if result := in.Resync(); len(result.Warnings) != 1 || result.Changes() > 0 || !slices.Equal(r.PodUIDs("web"), before) {
		t.Errorf("an empty listing: got %s %q", result.Headline(), result.Warnings)
	}
}

func TestAFailingPageDeletesNothing(t *testing.T) {
	r := rig.New(t)
	r.Configure(rig.App("web", "acme/web", "filter: {labels: [preview]}"))
	wanted := map[int]string{}
	for number := 1; number <= 201; number++ {
		r.Web.Open(func(pr *fakegithub.PR) {
			if number%100 == 1 {
				pr.Labels, wanted[number] = []string{"Preview"}, pr.SHA
			}
		})
	}
	in := r.Serve()
	r.AwaitServed("web", wanted)
	r.GitHub.Break(fakegithub.Answer(502, "").On("?direction=asc&page=2&"))
	r.Contains(strings.Join(in.Resync().Errors, "\n"), "page 2", "502")
	r.Must(r.Serves("web", wanted))
}

func TestALaggingReadIsTriedAgain(t *testing.T) {
	r := rig.New(t)
	in := r.Serve()
	for i, change := range []func() fakegithub.Change{
		func() fakegithub.Change { return r.Web.Open() },
		func() fakegithub.Change { return r.Web.Push(1) }, // in the same second, or not
		func() fakegithub.Change { r.GitHub.Tick(); return r.Web.Push(1) },
		func() fakegithub.Change { return r.Web.Close(1) },
	} {
		before, heads, catchUp := len(r.GitHub.Requests("/pulls/1")), r.Web.Heads(), r.Web.Lag(1)
		in.Deliver(change())
		await.True(t, "three reads", func() bool { return len(r.GitHub.Requests("/pulls/1")) >= before+3 })
		if err := r.Serves("web", heads); err != nil {
			t.Errorf("change %d was acted on before GitHub showed it: %v", i, err)
		}
		catchUp()
		r.Converged()
	}
}

func TestAStaleReplyRollsNothingBack(t *testing.T) {
	r := rig.New(t)
	first, closed := r.Web.Open(), r.Web.Close(1)
	r.GitHub.Tick()
	r.Web.Reopen(1)
	r.Web.Push(1)
	in := r.Serve()
	r.Converged()
	before := r.PodUIDs("web")
	for _, stale := range []fakegithub.Change{first, closed} {
		r.Web.Rewind(stale)
		r.Contains(strings.Join(in.Resync().Errors, "\n"), "older than its record")
		if !slices.Equal(r.PodUIDs("web"), before) {
			t.Errorf("a stale %q changed the Pods", stale.Action)
		}
	}
}

func TestARenamedRepositoryKeepsItsPreviews(t *testing.T) {
	r := rig.New(t)
	in := r.Serve()
	in.Deliver(r.Web.Open(), r.Web.Open())
	r.Converged()
	kept := r.Pods("web", 1)[0].UID

	r.Web.Rename("acme/site")
	in.Deliver(r.Web.Close(2), r.Web.Open())
	r.Converged()
	r.Contains(strings.Join(in.Resync().Warnings, "\n"), "acme/site")

	r.Configure(rig.App("web", "acme/site"))
	await.True(t, "the record to take the new name", func() bool { return r.Record("web-pr-1").Pull.Repository == "acme/site" })
	r.Converged()
	if r.Pods("web", 1)[0].UID != kept {
		t.Error("the rename replaced a Pod")
	}
	in.Resync()
	if result := in.Resync(); len(result.Retired)+len(result.Warnings) > 0 {
		t.Errorf("under its new name: %+v", result)
	}
}

func TestARateLimitIsWaitedOutAndHoldsUpNoOtherRepository(t *testing.T) {
	r := rig.New(t)
	api := r.GitHub.AddRepository("acme/api")
	r.Configure(rig.App("web", "acme/web"), rig.App("api", "acme/api"))
	r.Web.Open()
	in := r.Serve()
	r.Converged()

	r.GitHub.Break(func(w http.ResponseWriter, request *http.Request) bool {
		r.GitHub.Break(nil)
		return fakegithub.Answer(429, `{"message":"slow down"}`, "Retry-After", "4")(w, request)
	})
	in.Deliver(r.Web.Push(1))
	in.Opened.AwaitLog("rate limit")
	in.Deliver(r.Web.Open(), r.Web.Open(), api.Open())
	r.AwaitServed("api", api.Heads())
	r.Converged()

	calls := r.GitHub.Requests("/repos/acme/web")
	at := slices.IndexFunc(calls, func(call fakegithub.Request) bool { return call.Status == http.StatusTooManyRequests })
	if waited := calls[at+1].At.Sub(calls[at].At); waited < 4*time.Second {
		t.Errorf("GitHub was asked again after %s", waited)
	}
}

func TestAGitHubAppServes(t *testing.T) {
	r := rig.New(t)
	key, err := r.GitHub.InstallApp(time.Hour)
	r.Must(err)
	r.Write("app.pem", key)
	in := r.Serve("PRPOD_GITHUB_TOKEN=", "PRPOD_GITHUB_APP_ID="+fakegithub.AppID, "PRPOD_GITHUB_APP_KEY_FILE="+r.File("app.pem"))
	in.Deliver(r.Web.Open())
	r.Converged()
	r.GitHub.EndTokens()
	in.Deliver(r.Web.Push(1))
	r.Converged()
}

func TestPodsAreTendedWhileGitHubIsAway(t *testing.T) {
	r := rig.New(t)
	r.Web.Open()
	r.Serve()
	r.Converged()
	r.GitHub.Break(fakegithub.Answer(503, ""))
	r.Must(r.Plane.Pods(r.Namespace).Delete(t.Context(), r.Pods("web", 1)[0].Name, metav1.DeleteOptions{}))
	r.Converged()
}

func TestExpiryEndsThePreviewsOfADeletedRepository(t *testing.T) {
	r := rig.New(t)
	r.Web.Open()
	in := r.Serve()
	r.Converged()
	r.GitHub.Break(fakegithub.Answer(404, ""))
	r.Configure(rig.App("web", "acme/web", "ttl: 3s"))
	r.AwaitState("web-pr-1", preview.Expired, "ttl")
	r.AwaitServed("web", nil)

	r.GitHub.Break(nil)
	r.Configure(rig.App("web", "acme/web"))
	r.WantChanges(in.Resync(), 0, 0, 0)
	in.Deliver(r.Web.Push(1))
	r.Converged()
}
