package bridge

import (
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	cloudevent "github.com/cloudevents/sdk-go/v2/event"
	gh "github.com/google/go-github/v62/github"

	"github.com/prpod/prpod/internal/event"
	"github.com/prpod/prpod/pkg/events"
	"github.com/prpod/prpod/test/fakegithub"
	"github.com/prpod/prpod/test/natstest"
)

const opened = `{"action":"opened","number":12,"repository":{"full_name":"acme/web"},"pull_request":{"state":"open"}}`

type fixture struct {
	*testing.T
	nats    *natstest.NATS
	handler http.Handler
}

func newFixture(t *testing.T, secret string) fixture {
	n := natstest.Start(t)
	handler, err := New(secret, n.Client, nil, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	return fixture{t, n, handler}
}

func delivery(kind, guid, body string) *http.Request {
	r := httptest.NewRequest(http.MethodPost, "/webhook", strings.NewReader(body))
	r.Header.Set("X-GitHub-Event", kind)
	r.Header.Set("X-GitHub-Delivery", guid)
	r.Header.Set("X-Hub-Signature-256", fakegithub.Sign(fakegithub.Secret, []byte(body)))
	return r
}

// send returns the status, and the event if one was stored by then.
func (f fixture) send(r *http.Request) (int, *cloudevent.Event) {
	f.Helper()
	before, w := f.nats.Stored(f), httptest.NewRecorder()
	f.handler.ServeHTTP(w, r)
	if f.nats.Stored(f) == before {
		return w.Code, nil
	}
	msg, err := f.nats.Stream.GetLastMsgForSubject(f.Context(), events.SubjectPrefix+">")
	if err != nil {
		f.Fatal(err)
	}
	var e cloudevent.Event
	if err := json.Unmarshal(msg.Data, &e); err != nil || len(msg.Data) > 1000 {
		f.Fatalf("stored %d bytes, %v", len(msg.Data), err)
	}
	return w.Code, &e
}

func TestAnswers(t *testing.T) {
	f := newFixture(t, fakegithub.Secret)
	signedWith := func(header, value string) *http.Request {
		r := delivery("pull_request", "1", opened)
		r.Header.Del("X-Hub-Signature-256")
		r.Header.Set(header, value)
		return r
	}
	padded := func(size int) string { return opened + strings.Repeat(" ", size-len(opened)) }
	unannounced := delivery("pull_request", "1", padded(maxBody+1))
	unannounced.ContentLength = -1
	for _, c := range []struct {
		name    string
		request *http.Request
		status  int
		stored  bool
	}{
		{"JSON", delivery("pull_request", "1", opened), 202, true},
		{"the same again", delivery("pull_request", "1", opened), 202, false},
		{"its id on another body", delivery("pull_request", "1", strings.Replace(opened, "12", "13", 1)), 202, true},
		{"no id", delivery("pull_request", "", opened), 202, true},
		{"a form", delivery("pull_request", "2", "payload="+url.QueryEscape(opened)), 202, true},
		{"2 MB", delivery("pull_request", "3", padded(2<<20)), 202, true},
		{"an action that GitHub adds later", delivery("pull_request", "4", strings.Replace(opened, "opened", "teleported", 1)), 202, true},
		{"a comment on a PR", delivery("issue_comment", "5", `{"action":"created","repository":{"full_name":"a/b"},"issue":{"number":1,"pull_request":{}}}`), 202, true},
		{"a ping", delivery("ping", "6", `{"zen":"Keep it simple."}`), 200, false},
		{"an unknown event", delivery("weather", "7", `{}`), 200, false},
		{"over 25 MB", delivery("pull_request", "8", padded(maxBody+1)), 413, false},
		{"over 25 MB, with no length", unannounced, 413, false},
		{"no signature", signedWith("X-Other", ""), 401, false},
		{"a wrong signature", signedWith("X-Hub-Signature-256", fakegithub.Sign("other", []byte(opened))), 401, false},
		{"the signature in the SHA-1 header", signedWith("X-Hub-Signature", fakegithub.Sign(fakegithub.Secret, []byte(opened))), 401, false},
		{"not JSON", delivery("pull_request", "9", "{oops"), 400, false},
		{"no PR", delivery("pull_request", "9", `{"action":"opened"}`), 400, false},
		{"no event name", delivery("", "9", opened), 400, false},
	} {
		if status, e := f.send(c.request); status != c.status || (e != nil) != c.stored {
			t.Errorf("%s: status %d, stored %t", c.name, status, e != nil)
		}
	}
}

func TestGitHubsOwnSignatureExample(t *testing.T) {
	r := delivery("ping", "1", "Hello, World!")
	r.Header.Set("X-Hub-Signature-256", "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17")
	if status, _ := newFixture(t, "It's a Secret to Everybody").send(r); status != http.StatusBadRequest {
		t.Errorf("got %d, want the signature accepted and the body refused", status)
	}
}

// go-github's reading of each body is the reference.
func TestRealPayloads(t *testing.T) {
	files, _ := filepath.Glob("../../../../shared/github-payloads/*/*.json")
	if len(files) == 0 {
		t.Skip("the example bodies of octokit/webhooks are not in ../shared/github-payloads")
	}
	f := newFixture(t, fakegithub.Secret)
	for _, file := range files {
		body, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		kind := filepath.Base(filepath.Dir(file))
		for form, text := range map[string]string{"json": string(body), "form": "payload=" + url.QueryEscape(string(body))} {
			status, e := f.send(delivery(kind, form+filepath.Base(file), text))
			if kind != "pull_request" { // the comments among them are on issues
				if status != http.StatusOK || e != nil {
					t.Errorf("%s: status %d, event %v", file, status, e)
				}
				continue
			}
			var want gh.PullRequestEvent
			if err := json.Unmarshal(body, &want); err != nil || status != http.StatusAccepted || e == nil {
				t.Fatalf("%s: status %d, event %v, %v", file, status, e, err)
			}
			checkEvent(t, *e, form+filepath.Base(file), &want)
		}
	}
}

func checkEvent(t *testing.T, e cloudevent.Event, guid string, want *gh.PullRequestEvent) {
	t.Helper()
	pr := want.GetPullRequest()
	function, _ := event.Route(e)
	h, err := event.Read(e)
	wantHint := event.Hint{
		Repository: "codertocat/hello-world", RepositoryID: want.GetRepo().GetID(), Number: pr.GetNumber(),
		Expected: event.Expected{UpdatedAt: pr.GetUpdatedAt().Time, HeadSHA: pr.GetHead().GetSHA(), Closed: pr.GetState() == "closed"},
	}
	if e.ID() != guid || e.Type() != "com.github.pull_request."+want.GetAction() || e.Source() != want.GetRepo().GetURL() || e.Subject() != "2" ||
		!e.Time().Equal(pr.GetUpdatedAt().Time) || (function == event.Closed) != (want.GetAction() == "closed") || h != wantHint || err != nil {
		t.Errorf("%s gives %s, %+v, %v:\n%s", guid, function, h, err, e)
	}
}

func FuzzConvert(f *testing.F) {
	f.Add("pull_request", "1", []byte(opened))
	f.Add("issue_comment", "", []byte("payload="+url.QueryEscape(`{"action":"created","repository":"a/b","issue":{"number":1,"pull_request":{}}}`)))
	f.Fuzz(func(t *testing.T, kind, guid string, body []byte) {
		e, err := Convert(http.Header{"X-Github-Event": {kind}, "X-Github-Delivery": {guid}}, body)
		if err != nil || e == nil {
			return
		}
		// Whatever the bridge accepts, dispatch must be able to read.
		msg, err := events.Message(*e)
		if err != nil {
			t.Fatal(err)
		}
		stored, err := event.FromMessage(msg.Subject, msg.Header, msg.Data)
		if err != nil {
			t.Fatal(err)
		}
		_, routeErr := event.Route(stored)
		if _, err := event.Read(stored); err != nil || routeErr != nil {
			t.Errorf("%s cannot be read: %v, %v", msg.Data, err, routeErr)
		}
	})
}

func TestAFullStreamIsNotReady(t *testing.T) {
	f := newFixture(t, fakegithub.Secret)
	ready := func() int { status, _ := f.send(httptest.NewRequest(http.MethodGet, "/readyz", nil)); return status }
	config := f.nats.Stream.CachedInfo().Config
	config.MaxBytes = 4096
	if _, err := f.nats.JS.UpdateStream(t.Context(), config); err != nil || ready() != http.StatusOK {
		t.Fatal("an empty stream is not ready", err)
	}
	for events.Publish(t.Context(), f.nats.JS, events.Resync()) == nil {
		continue
	}
	if ready() != http.StatusServiceUnavailable {
		t.Error("a full stream is ready")
	}
}
