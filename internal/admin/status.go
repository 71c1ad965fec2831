package admin

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/prpod/prpod/internal/figures"
	"github.com/prpod/prpod/internal/queue"
	"github.com/prpod/prpod/internal/summary"
)

// Status is what `prpod doctor` cannot see from outside.
type Status struct {
	Version int `json:"version"`
	// NATS says why events cannot be stored. The rest is then not known.
	NATS           string        `json:"nats,omitempty"`
	Queue          queue.State   `json:"queue"`
	LastGoodResync time.Time     `json:"lastGoodResync,omitzero"`
	LastResync     summary.Brief `json:"lastResync,omitzero"`
}

func statusOf(ctx context.Context, q *queue.Queue) Status {
	state, err := q.State(ctx)
	if err = cmp.Or(err, q.Ready(ctx)); err != nil {
		return Status{Version: 1, NATS: err.Error()}
	}
	cache := q.Cache()
	status := Status{Version: 1, Queue: state, LastGoodResync: figures.Decode(cache.Get(ctx, figures.Key)).LastGoodResync}
	_ = json.Unmarshal(cache.Get(ctx, summary.BriefKey), &status.LastResync) // there may have been none
	return status
}
