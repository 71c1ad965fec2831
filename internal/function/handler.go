// Package function serves the reconcile over HTTP, as the three Knative functions.
package function

import (
	"context"
	"errors"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/prpod/prpod/internal/figures"
	"github.com/prpod/prpod/internal/github"
	"github.com/prpod/prpod/internal/hint"
	"github.com/prpod/prpod/internal/httpserver"
	"github.com/prpod/prpod/internal/reconcile"
	"github.com/prpod/prpod/internal/wire"
	"github.com/prpod/prpod/pkg/events"
)

const (
	// An event may carry a whole webhook body.
	maxBody     = 26 << 20
	passTimeout = time.Minute
)

// Functions holds what the three have in common.
type Functions struct {
	reconciler *reconcile.Reconciler
	shared     wire.Shared
	// resyncing keeps one process from running the same resync twice over.
	resyncing chan struct{}
}

// New makes the functions.
func New(reconciler *reconcile.Reconciler, shared wire.Shared) *Functions {
	return &Functions{reconciler: reconciler, shared: shared, resyncing: make(chan struct{}, 1)}
}

// Handler serves one function. It is always ready: with no good configuration it says so in
// its answers, and must stay reachable to pick up the mended one.
func (f *Functions) Handler(which hint.Function) http.Handler {
	mux := http.NewServeMux()
	httpserver.Health(mux)
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		httpserver.Text(w, http.StatusOK, "prpod "+string(which)+": POST a CloudEvent here")
	})
	if which == hint.Resync {
		mux.HandleFunc("POST /{$}", f.serveResync)
	} else {
		mux.HandleFunc("POST /{$}", func(w http.ResponseWriter, r *http.Request) { f.servePass(w, r, which) })
	}
	return http.MaxBytesHandler(mux, maxBody)
}

func (f *Functions) servePass(w http.ResponseWriter, r *http.Request, which hint.Function) {
	e, err := hint.FromRequest(r)
	var h hint.Hint
	if err == nil {
		h, err = hint.Read(e)
	}
	if err != nil {
		httpserver.Text(w, http.StatusBadRequest, err.Error())
		return
	}
	// A sender that hangs up does not stop the pass half-way.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), passTimeout)
	defer cancel()
	if e.Type() == events.TypeFeedbackDue && which == hint.Opened {
		err = f.reconciler.Report(ctx, h)
	} else {
		var outcomes []reconcile.Outcome
		outcomes, err = f.reconciler.Pass(ctx, reconcile.Request{Hint: h, EventID: e.ID(), OnlyClose: which == hint.Closed})
		for _, outcome := range outcomes {
			if storedAt, ok := hint.StoredAt(e); ok && !outcome.PodMadeAt.IsZero() {
				f.shared.Figures.Add(figures.ToPod(outcome.PodMadeAt.Sub(storedAt)))
			}
		}
	}
	if err == nil {
		// No body: a Knative Broker takes one that is not an event for a failure.
		w.WriteHeader(http.StatusOK)
		return
	}
	status := statusFor(err, w.Header())
	f.reconciler.Log.Warn("the pass is not done", "repository", h.Repository, "pr", h.Number, "event", e.ID(), "error", err)
	httpserver.Text(w, status, err.Error())
}

// statusFor sorts errors: wait until a time, look again in a moment, or try again later.
func statusFor(err error, header http.Header) int {
	if limit, ok := errors.AsType[*github.LimitError](err); ok {
		header.Set("Retry-After", strconv.Itoa(max(1, int(math.Ceil(time.Until(limit.Until).Seconds())))))
		return http.StatusTooManyRequests
	}
	if errors.Is(err, reconcile.ErrLagging) || errors.Is(err, github.ErrNotFound) {
		header.Set("Retry-After", "1")
		header.Set(hint.HeaderWait, hint.WaitLagging)
		return http.StatusTooManyRequests
	}
	return http.StatusInternalServerError
}
