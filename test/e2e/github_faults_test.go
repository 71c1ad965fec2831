package e2e

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/test/await"
	"github.com/prpod/prpod/test/fakegithub"
)

func TestNoBadReplyDeletesAnything(t *testing.T) {
	r := newRig(t)
	for range 3 {
		r.web.Open()
	}
	other := r.github.AddRepository("acme/other")
	other.Close(other.Open().Number)
	r.web.Close(r.web.Open().Number)
	in := r.serve()
	r.converged()
	before := r.podUIDs("web")

	replyOf := func(path string) string {
		answer, err := call(t.Context(), http.MethodGet, r.github.URL+path, "")
		r.must(err)
		return answer.body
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
		"a bare closed":                  afterEmptyListing(fakegithub.Answer(200, `{"state":"closed","number":1}`)),
		"another closed PR":              afterEmptyListing(fakegithub.Answer(200, replyOf("/repos/acme/web/pulls/4"))),
		"another repository's closed PR": afterEmptyListing(fakegithub.Answer(200, replyOf("/repos/acme/other/pulls/1"))),
	} {
		r.github.Break(fault)
		if result := in.resync(); len(result.Errors) == 0 || result.Changes() > 0 || !slices.Equal(r.podUIDs("web"), before) {
			t.Errorf("%s: got %s %q", name, result.Headline(), result.Errors)
		}
	}
	r.github.Break(afterEmptyListing(func(http.ResponseWriter, *http.Request) bool { return false }))
	if result := in.resync(); len(result.Warnings) != 1 || result.Changes() > 0 || !slices.Equal(r.podUIDs("web"), before) {
		t.Errorf("an empty listing: got %s %q", result.Headline(), result.Warnings)
	}
}

func TestAFailingPageDeletesNothing(t *testing.T) {
	r := newRig(t)
	r.configure(app("web", "acme/web", "filter: {labels: [preview]}"))
	wanted := map[int]string{}
	for number := 1; number <= 201; number++ {
		r.web.Open(func(pr *fakegithub.PR) {
			if number%100 == 1 {
				pr.Labels, wanted[number] = []string{"Preview"}, pr.SHA
			}
		})
	}
	in := r.serve()
	r.awaitServed("web", wanted)
	r.github.Break(fakegithub.Answer(502, "").On("?direction=asc&page=2&"))
	r.contains(strings.Join(in.resync().Errors, "\n"), "page 2", "502")
	r.must(r.serves("web", wanted))
}

func TestALaggingReadIsTriedAgain(t *testing.T) {
	r := newRig(t)
	in := r.serve()
	for i, change := range []func() fakegithub.Change{
		func() fakegithub.Change { return r.web.Open() },
		func() fakegithub.Change { return r.web.Push(1) }, // in the same second, or not
		func() fakegithub.Change { r.github.Tick(); return r.web.Push(1) },
		func() fakegithub.Change { return r.web.Close(1) },
	} {
		before, heads, catchUp := len(r.github.Requests("/pulls/1")), r.web.Heads(), r.web.Lag(1)
		in.deliver(change())
		await.True(t, "three reads", func() bool { return len(r.github.Requests("/pulls/1")) >= before+3 })
		if err := r.serves("web", heads); err != nil {
			t.Errorf("change %d was acted on before GitHub showed it: %v", i, err)
		}
		catchUp()
		r.converged()
	}
}

func TestAStaleReplyRollsNothingBack(t *testing.T) {
	r := newRig(t)
	first, closed := r.web.Open(), r.web.Close(1)
	r.github.Tick()
	r.web.Reopen(1)
	r.web.Push(1)
	in := r.serve()
	r.converged()
	before := r.podUIDs("web")
	for _, stale := range []fakegithub.Change{first, closed} {
		r.web.Rewind(stale)
		r.contains(strings.Join(in.resync().Errors, "\n"), "older than its record")
		if !slices.Equal(r.podUIDs("web"), before) {
			t.Errorf("a stale %q changed the Pods", stale.Action)
		}
	}
}

func TestARenamedRepositoryKeepsItsPreviews(t *testing.T) {
	r := newRig(t)
	in := r.serve()
	in.deliver(r.web.Open(), r.web.Open())
	r.converged()
	kept := r.pods("web", 1)[0].UID

	r.web.Rename("acme/site")
	in.deliver(r.web.Close(2), r.web.Open())
	r.converged()
	r.contains(strings.Join(in.resync().Warnings, "\n"), "acme/site")

	r.configure(app("web", "acme/site"))
	await.True(t, "the record to take the new name", func() bool { return r.record("web-pr-1").Pull.Repository == "acme/site" })
	if r.converged(); r.pods("web", 1)[0].UID != kept {
		t.Error("the rename replaced a Pod")
	}
	in.resync()
	if result := in.resync(); len(result.Retired)+len(result.Warnings) > 0 {
		t.Errorf("under its new name: %+v", result)
	}
}

func TestARateLimitIsWaitedOutAndHoldsUpNoOtherRepository(t *testing.T) {
	r := newRig(t)
	api := r.github.AddRepository("acme/api")
	r.configure(app("web", "acme/web"), app("api", "acme/api"))
	r.web.Open()
	in := r.serve()
	r.converged()

	r.github.Break(func(w http.ResponseWriter, request *http.Request) bool {
		r.github.Break(nil)
		return fakegithub.Answer(429, `{"message":"slow down"}`, "Retry-After", "4")(w, request)
	})
	in.deliver(r.web.Push(1))
	in.opened.awaitLog("rate limit")
	in.deliver(r.web.Open(), r.web.Open(), api.Open())
	r.awaitServed("api", api.Heads())
	r.converged()

	calls := r.github.Requests("/repos/acme/web")
	at := slices.IndexFunc(calls, func(call fakegithub.Request) bool { return call.Status == http.StatusTooManyRequests })
	if waited := calls[at+1].At.Sub(calls[at].At); waited < 4*time.Second {
		t.Errorf("GitHub was asked again after %s", waited)
	}
}

func TestAGitHubAppServes(t *testing.T) {
	r := newRig(t)
	key, err := r.github.InstallApp(time.Hour)
	r.must(err)
	r.write("app.pem", key)
	in := r.serve("PRPOD_GITHUB_TOKEN=", "PRPOD_GITHUB_APP_ID="+fakegithub.AppID, "PRPOD_GITHUB_APP_KEY_FILE="+r.file("app.pem"))
	in.deliver(r.web.Open())
	r.converged()
	r.github.EndTokens()
	in.deliver(r.web.Push(1))
	r.converged()
}

func TestPodsAreTendedWhileGitHubIsAway(t *testing.T) {
	r := newRig(t)
	r.web.Open()
	r.serve()
	r.converged()
	r.github.Break(fakegithub.Answer(503, ""))
	r.must(plane.Pods(r.namespace).Delete(t.Context(), r.pods("web", 1)[0].Name, metav1.DeleteOptions{}))
	r.converged()
}

func TestExpiryEndsThePreviewsOfADeletedRepository(t *testing.T) {
	r := newRig(t)
	r.web.Open()
	in := r.serve()
	r.converged()
	r.github.Break(fakegithub.Answer(404, ""))
	r.configure(app("web", "acme/web", "ttl: 3s"))
	r.awaitState("web-pr-1", preview.Expired, "ttl")
	r.awaitServed("web", nil)

	r.github.Break(nil)
	r.configure(app("web", "acme/web"))
	r.wantChanges(in.resync(), 0, 0, 0)
	in.deliver(r.web.Push(1))
	r.converged()
}
