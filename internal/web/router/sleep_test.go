package router

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/config/load"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/web/page"
	"github.com/prpod/prpod/internal/web/use"
)

// sleeper is a router on the test's own clock. All its previews share one record and one Lease, and
// their Pod never answers, so a request that is passed on stays in flight.
type sleeper struct {
	*testing.T
	router   *Router
	uses     *use.Tracker
	snapshot *load.Snapshot

	mu sync.Mutex
	// watched is the record that the router's watch shows, and actual the API server's.
	watched, actual     *preview.Record
	use                 preview.Use
	notes, dials        int
	isAway, missesLease bool
}

func inBubble(t *testing.T, phase preview.SleepPhase, test func(*sleeper)) {
	synctest.Test(t, func(t *testing.T) {
		cfg, err := config.Parse("prpod.yaml", []byte(`{apiVersion: prpod/v1, apps: [{name: web, repository: a/b, sleepAfter: 30m, pod: {spec: {containers: [{name: a, image: a}]}}}]}`), nil)
		must(t, err)
		s, log := &sleeper{T: t, snapshot: &load.Snapshot{Config: cfg}}, slog.New(slog.DiscardHandler)
		s.uses = use.NewTracker(s, s, log)
		s.router, err = New(s, s.dial, nil, s.uses, "", log)
		must(t, err)
		s.set(func(record *preview.Record) { record.Sleep.Phase = phase })
		go s.uses.Run(t.Context())
		test(s)
	})
}

// set writes a record of a preview that is ready, and lets the watch see it.
func (s *sleeper) set(edit func(*preview.Record)) {
	s.setUnseen(edit)
	s.locked(func() { s.watched = s.actual })
	s.uses.Changed(s.snapshot.Config.Apps[0].Ref(1))
	synctest.Wait()
}

func (s *sleeper) setUnseen(edit func(*preview.Record)) {
	record := &preview.Record{Meta: &metav1.ObjectMeta{ResourceVersion: s.actual.Version() + "1"}}
	record.Pull.Repository, record.State, record.Wanted, record.Sleep.Use = "a/b", preview.Ready, &preview.Rollout{}, s.use.Version
	edit(record)
	s.locked(func() { s.actual = record })
}

func (s *sleeper) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func (s *sleeper) Snapshot() *load.Snapshot    { return s.snapshot }
func (s *sleeper) Ready(context.Context) error { return nil }

func (s *sleeper) Get(ref preview.Ref) (observed *preview.Observed, _ bool) {
	s.locked(func() {
		observed = &preview.Observed{Ref: ref, Record: s.watched, Pods: []preview.Pod{{UID: "a", Ready: true, Port: 80}}}
		if !s.missesLease {
			observed.Use = s.use
		}
	})
	return observed, true
}

func (s *sleeper) RereadRecord(_ context.Context, ref preview.Ref) (observed *preview.Observed, _ error) {
	s.locked(func() { observed = &preview.Observed{Ref: ref, Record: s.actual} })
	return observed, nil
}

func (s *sleeper) Reread(ctx context.Context, ref preview.Ref) (*preview.Observed, error) {
	return s.RereadRecord(ctx, ref)
}

func (s *sleeper) Use(context.Context, preview.Ref) (use preview.Use, _ error) {
	s.locked(func() { use = s.use })
	return use, nil
}

func (s *sleeper) NoteUse(_ context.Context, seen *preview.Observed, at time.Time) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if seen.Use.Version != s.use.Version {
		return "", apierrors.NewConflict(schema.GroupResource{}, "", errors.New("it has changed"))
	}
	if s.isAway {
		return "", errors.New("the API server is away")
	}
	s.notes++
	s.use = preview.Use{At: at, Version: strconv.Itoa(s.notes)}
	return s.use.Version, nil
}

func (s *sleeper) dial(context.Context, preview.Pod) (net.Conn, error) {
	s.locked(func() { s.dials++ })
	conn, app := net.Pipe()
	s.Cleanup(func() { app.Close() })
	return conn, nil
}

func (s *sleeper) want(when string, notes, passedOn int) {
	s.Helper()
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.notes != notes || s.dials != passedOn {
		s.Errorf("%s: %d notes and %d requests passed on, want %d and %d", when, s.notes, s.dials, notes, passedOn)
	}
}

// call is a request that may still be under way.
type call struct {
	*httptest.ResponseRecorder
	body  *strings.Reader
	ended chan struct{}
	leave context.CancelFunc
}

func (c call) isOpen() bool {
	synctest.Wait()
	select {
	case <-c.ended:
		return false
	default:
		return true
	}
}

// send takes a request such as "GET /", and headers as name and value in turn. A POST has a body.
func (s *sleeper) send(number int, request string, headers ...string) call {
	method, path, _ := strings.Cut(request, " ")
	ctx, leave := context.WithCancel(s.Context())
	c := call{ResponseRecorder: httptest.NewRecorder(), body: strings.NewReader(map[string]string{"POST": "body"}[method]), ended: make(chan struct{}), leave: leave}
	r := httptest.NewRequestWithContext(ctx, method, fmt.Sprintf("http://web-pr-%d.localhost%s", number, path), c.body)
	for pair := range slices.Chunk(headers, 2) {
		r.Header.Set(pair[0], pair[1])
	}
	go func() { s.router.ServeHTTP(c, r); close(c.ended) }()
	synctest.Wait()
	return c
}

func TestARequestIsHeldForAMinuteWithItsBodyUnread(t *testing.T) {
	inBubble(t, preview.Sleeping, func(s *sleeper) {
		c := s.send(1, "POST /")
		s.want("at once", 1, 0)
		time.Sleep(59 * time.Second)
		if !c.isOpen() {
			t.Fatal("it was not held")
		}
		time.Sleep(time.Second)
		if c.isOpen() || c.Code != http.StatusServiceUnavailable || c.Header().Get("Retry-After") == "" || c.body.Len() == 0 {
			t.Errorf("it got %d %v, with %d bytes of its body left", c.Code, c.Header(), c.body.Len())
		}
	})
}

func TestTheNumberOfHeldRequestsIsBounded(t *testing.T) {
	inBubble(t, preview.Sleeping, func(s *sleeper) {
		held := func(number int, request string) (count int) {
			for range mostHeld {
				if c := s.send(number, request); c.isOpen() {
					count++
				} else if c.Header().Get("Retry-After") == "" {
					t.Fatalf("one too many got %d %v", c.Code, c.Header())
				}
			}
			return count
		}
		if got := []int{held(1, "GET /"), held(2, "GET /"), held(3, "GET /"), held(3, "POST /")}; !slices.Equal(got, []int{200, 200, 0, 50}) {
			t.Errorf("held: %v", got)
		}
		time.Sleep(longestHold)
		if !s.send(3, "GET /").isOpen() {
			t.Error("the places were not given back")
		}
	})
}

func TestARequestWaitsForTheWorkloadsThoughAPodIsReady(t *testing.T) {
	inBubble(t, preview.Sleeping, func(s *sleeper) {
		s.send(1, "GET /")
		s.set(func(record *preview.Record) {
			record.Sleep = preview.Sleep{Phase: preview.Waking, Visited: true, Awaits: []string{"StatefulSet db"}}
		})
		s.want("while the database starts", 1, 0)
		s.set(func(*preview.Record) {})
		s.want("afterwards", 1, 1)
	})
}

func TestARouterWhoseWatchLagsSendsNothingToAPreviewThatHasStopped(t *testing.T) {
	inBubble(t, preview.Awake, func(s *sleeper) {
		s.setUnseen(func(record *preview.Record) { record.Sleep.Phase = preview.Sleeping })
		s.send(1, "GET /")
		s.want("at once", 1, 0)
		s.set(func(*preview.Record) {})
		s.want("after the wake", 1, 1)
	})
}

func TestAnOpenRequestIsNotedEachMinuteForFourHours(t *testing.T) {
	inBubble(t, preview.Awake, func(s *sleeper) {
		s.send(1, "GET /events")
		short := s.send(1, "GET /")
		s.want("at first", 1, 2)
		short.leave()
		time.Sleep(10*time.Minute + 30*time.Second)
		s.want("after ten minutes", 11, 2)
		time.Sleep(5 * time.Hour)
		s.want("after five hours", 240, 2)
	})
}

func TestARouterDoesNotRepeatAnothersNote(t *testing.T) {
	for _, missed := range []bool{false, true} {
		inBubble(t, preview.Awake, func(s *sleeper) {
			s.locked(func() { s.use, s.missesLease = preview.Use{At: time.Now().Add(-time.Second), Version: "7"}, missed })
			s.send(1, "GET /")
			s.want(fmt.Sprint("with a fresh Lease, and a watch that has missed it: ", missed), 0, 1)
		})
	}
}

func TestWithoutTheAPIServerRequestsGoOnAndAreNotedLater(t *testing.T) {
	inBubble(t, preview.Awake, func(s *sleeper) {
		s.locked(func() { s.isAway = true })
		s.send(1, "GET /").leave()
		time.Sleep(time.Minute)
		s.want("while it is away", 0, 1)
		s.locked(func() { s.isAway = false })
		time.Sleep(time.Hour)
		s.want("when it is back", 1, 1)
	})
}

func TestTheWaitingPageIsToldOfAChangeAtOnce(t *testing.T) {
	inBubble(t, preview.Sleeping, func(s *sleeper) {
		visit := s.send(1, "GET /", "Accept", "text/html")
		if visit.isOpen() || !strings.Contains(visit.Body.String(), "This preview is waking") {
			t.Fatalf("a navigation gets %s", visit.Body)
		}
		poll := s.send(1, "HEAD "+page.PathPoll, page.HeaderNotice, visit.Header().Get(page.HeaderNotice))
		if !poll.isOpen() || s.send(1, "HEAD /").isOpen() {
			t.Fatal("only the page's own HEAD should be held")
		}
		s.set(func(record *preview.Record) {
			record.Sleep = preview.Sleep{Phase: preview.WaitingToWake, Visited: true, Reason: preview.Reason{Code: preview.SlotsInUse}}
		})
		if poll.isOpen() || !strings.Contains(poll.Body.String(), "are in use") {
			t.Errorf("the page is told: %s", poll.Body)
		}
	})
}

func TestASleeperWithNoWorkingCommitGivesItsReasonAtOnce(t *testing.T) {
	inBubble(t, preview.Sleeping, func(s *sleeper) {
		s.set(func(record *preview.Record) {
			record.State, record.Reason, record.Sleep.Phase = preview.Failed, preview.Reason{Code: preview.OutOfMemory}, preview.Sleeping
		})
		// A tab that still shows the failure must not take this for a change, and wake the preview by its reload.
		if id := s.send(1, "HEAD "+page.PathPoll).Header().Get(page.HeaderNotice); id != "asleep" {
			t.Errorf("a HEAD gets the notice %q", id)
		}
		s.want("after a HEAD", 0, 0)
		if c := s.send(1, "GET /"); c.isOpen() || !strings.Contains(c.Body.String(), "out of memory") {
			t.Errorf("it got %s", c.Body)
		}
		s.want("after a GET", 1, 0)
	})
}
