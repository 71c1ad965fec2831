package feedback

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/cluster/store"
	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/github"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/test/controlplane"
	"github.com/prpod/prpod/test/fakegithub"
)

var (
	plane      *controlplane.Plane
	namespaces atomic.Int32
)

func TestMain(m *testing.M) {
	plane = controlplane.MustStart()
	defer plane.Stop()
	m.Run()
}

// fixture has a clock that it shares with GitHub.
type fixture struct {
	*testing.T
	github  *fakegithub.Server
	web     *fakegithub.Repository
	config  *config.Config
	records *store.Client
	skipped time.Duration
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{T: t, github: fakegithub.Start()}
	t.Cleanup(f.github.Close)
	f.web = f.github.AddRepository("acme/web")
	namespace := fmt.Sprint("previews-", namespaces.Add(1))
	f.must(plane.CreateNamespace(t.Context(), namespace))
	// The first namespace does not exist, and so cannot hold the ledger.
	const app = "\n- {name: %s, namespace: %s, repository: acme/web, pod: {spec: {containers: [{name: a, image: a}]}}}"
	var err error
	f.config, err = config.Parse("", fmt.Appendf(nil, "apiVersion: prpod/v1\nurl: https://example.com\napps:"+app+app, "web", namespace, "other", "absent"), nil)
	f.must(err)
	f.records, err = store.New(&cluster.Target{Core: plane.Core, REST: plane.REST})
	f.must(err)
	return f
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) wait(d time.Duration) { f.skipped += d; f.github.Skip(d) }

// reporter is a new copy of a function, which remembers nothing.
func (f *fixture) reporter() *Reporter {
	client, err := github.New(github.Options{URL: f.github.URL, Token: fakegithub.Token})
	f.must(err)
	return &Reporter{GitHub: client, Core: plane.Core, Records: f.records, Clock: func() time.Time { return time.Now().Add(f.skipped) }}
}

func (f *fixture) report(r *Reporter, number int) error {
	request := Request{PR: PR{"acme/web", number}, Config: f.config, Refs: []preview.Ref{f.config.Apps[0].Ref(number)}}
	unfinished, err := r.HalfDone(f.Context(), f.config)
	request.Unfinished = slices.Contains(unfinished, request.PR)
	warnings, reportErr := r.Report(f.Context(), request)
	if len(warnings) > 0 {
		return errors.New(warnings[0])
	}
	return errors.Join(err, reportErr)
}

// set writes the record as a pass would.
func (f *fixture) set(change fakegithub.Change, state preview.State) {
	ref, record := f.config.Apps[0].Ref(change.Number), &preview.Record{}
	if object, _ := f.records.Record(f.Context(), ref); object != nil {
		record, _ = preview.DecodeRecord(object)
	}
	record.Pull, record.State = preview.Pull{Repository: "acme/web", Number: change.Number, HeadSHA: change.SHA, UpdatedAt: change.UpdatedAt}, state
	record.Wanted, record.Serving = nil, ""
	if state == preview.Ready {
		record.Wanted, record.Serving = &preview.Rollout{Pull: record.Pull, WasReady: true}, change.SHA
	}
	object, _ := record.Encode(ref)
	_, err := f.records.SaveRecord(f.Context(), object)
	f.must(err)
}

// loseAnswer lets one write land, and answers it with 502.
func (f *fixture) loseAnswer(method, path string) {
	target, _ := url.Parse(f.github.URL)
	var done atomic.Bool
	f.github.Break(func(w http.ResponseWriter, r *http.Request) bool {
		if r.Method != method || !strings.HasSuffix(r.URL.Path, path) || done.Swap(true) {
			return false
		}
		proxy := httputil.NewSingleHostReverseProxy(target)
		proxy.ModifyResponse = func(response *http.Response) error { response.StatusCode = http.StatusBadGateway; return nil }
		proxy.ServeHTTP(w, r)
		return true
	})
}

func TestAWriteWhoseAnswerIsLostIsNotMadeTwice(t *testing.T) {
	for _, path := range []string{"/comments", "/deployments", "/statuses"} {
		f := newFixture(t)
		f.set(f.web.Open(), preview.Ready)
		f.loseAnswer(http.MethodPost, path)
		if f.report(f.reporter(), 1) == nil {
			t.Fatal("no write failed")
		}
		before := len(f.github.Requests(""))
		f.must(f.report(f.reporter(), 1))
		if len(f.github.Requests("")) != before {
			t.Error("GitHub was called while the claim was running")
		}
		f.wait(lockLife)
		f.must(f.report(f.reporter(), 1))
		if comments, deployments := f.web.Comments(1, fakegithub.TokenUser), f.web.Deployments("web-pr-1"); len(comments) != 1 || len(deployments) != 1 || deployments[0].State != "success" {
			t.Errorf("%s: %v, %v", path, comments, deployments)
		}
	}
}

// Here the record ends as it began, so only the claim shows that GitHub says something else.
func TestWorkLeftHalfDoneIsUndoneWhenThePreviewGoesBack(t *testing.T) {
	f := newFixture(t)
	opened := f.web.Open()
	f.set(opened, preview.Stopped)
	f.must(f.report(f.reporter(), 1))
	f.set(opened, preview.Ready)
	f.loseAnswer(http.MethodPost, "/statuses")
	_ = f.report(f.reporter(), 1)
	f.set(opened, preview.Stopped)
	f.wait(lockLife)
	f.must(f.report(f.reporter(), 1))
	if comment, deployment := f.web.Comments(1, fakegithub.TokenUser)[0], f.web.Deployments("web-pr-1")[0]; !strings.Contains(comment.Body, "Stopped") || deployment.State != "inactive" {
		t.Errorf("%v, %v", comment, deployment)
	}
}

func TestThreeCopiesWorkOffABacklogWithinGitHubsLimits(t *testing.T) {
	f := newFixture(t)
	const prs = 180 // at three writes each, more than an hour allows
	for range prs {
		f.set(f.web.Open(), preview.Ready)
	}
	f.wait(2 * quietAfter)
	next, copies := 1, []*Reporter{f.reporter(), f.reporter(), f.reporter()}
	minute := func() {
		for full := false; !full && next <= prs; {
			errs := make([]error, len(copies))
			var group sync.WaitGroup
			for i, r := range copies {
				group.Go(func() { errs[i] = f.report(r, next+i) })
			}
			group.Wait()
			switch err := errors.Join(errs...); {
			case err == nil:
				next += len(copies)
			case errors.Is(err, ErrBudget):
				full = true
			default:
				t.Fatal(err)
			}
		}
		f.wait(time.Minute)
	}
	for range 30 {
		minute()
	}
	f.set(f.web.Open(), preview.Ready)
	if err := f.report(f.reporter(), prs+1); err != nil || next > prs {
		t.Fatalf("a new PR, behind a backlog that is at %d: %v", next, err)
	}
	for range 45 {
		minute()
	}
	writes := f.github.Writes()
	if refused := slices.IndexFunc(writes, func(w fakegithub.Request) bool { return w.Status >= 300 }); refused >= 0 || len(writes) != 3*(prs+1) {
		t.Errorf("%d writes, and the first that was refused is number %d", len(writes), refused)
	}
}

func TestAPermissionThatIsGrantedLaterIsFound(t *testing.T) {
	f := newFixture(t)
	f.set(f.web.Open(), preview.Ready)
	f.github.Deny("pull_requests")
	if err := f.report(f.reporter(), 1); !strings.Contains(fmt.Sprint(err), `"Pull requests: write"`) {
		t.Errorf("got %v", err)
	}
	f.wait(deniedFor)
	f.must(f.report(f.reporter(), 1))
	f.github.Deny()
	f.wait(deniedFor)
	f.must(f.report(f.reporter(), 1))
	if len(f.web.Comments(1, fakegithub.TokenUser)) != 1 {
		t.Error("there is no comment")
	}
}

func TestACommentThatWasNeverNotedStillShowsTheClose(t *testing.T) {
	f := newFixture(t)
	f.set(f.web.Open(), preview.Ready)
	f.loseAnswer(http.MethodPost, "/comments")
	_ = f.report(f.reporter(), 1)
	f.set(f.web.Close(1), preview.Closed)
	f.wait(lockLife)
	f.must(f.report(f.reporter(), 1))
	if !strings.Contains(f.web.Comments(1, fakegithub.TokenUser)[0].Body, "Closed") {
		t.Error("it does not say so")
	}
}

func TestARefusalThatMayPassIsTriedAgain(t *testing.T) {
	for _, status := range []int{http.StatusNotFound, http.StatusForbidden} {
		f := newFixture(t)
		f.set(f.web.Open(), preview.Ready)
		f.must(f.report(f.reporter(), 1))
		f.set(f.web.Close(1), preview.Closed)
		f.github.Break(fakegithub.Answer(status, `{"message": "not from this address"}`))
		_ = f.report(f.reporter(), 1)
		f.github.Break(nil)
		f.wait(lockLife)
		f.must(f.report(f.reporter(), 1))
		if comment, deployment := f.web.Comments(1, fakegithub.TokenUser)[0], f.web.Deployments("web-pr-1")[0]; !strings.Contains(comment.Body, "Closed") || deployment.State != "inactive" {
			t.Errorf("after %d: %v, %v", status, comment, deployment)
		}
	}
}

func TestOnePRCannotUseTheWholeHour(t *testing.T) {
	f, states := newFixture(t), []preview.State{preview.Stopped, preview.Expired}
	opened, r := f.web.Open(), f.reporter()
	for i := range perPR + 10 {
		f.set(opened, states[i%2])
		f.must(f.report(r, 1))
		f.wait(2 * time.Second)
	}
	f.set(f.web.Open(), preview.Stopped)
	f.must(f.report(r, 2))
	if len(f.github.Writes()) != perPR+1 {
		t.Errorf("%d writes", len(f.github.Writes()))
	}
}
