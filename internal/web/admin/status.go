package admin

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/prpod/prpod/internal/event/stream"
	"github.com/prpod/prpod/internal/metrics/counts"
	"github.com/prpod/prpod/internal/report"
)

// Status is what `prpod doctor` cannot see from outside.
type Status struct {
	Version int `json:"version"`
	// NATS says why events cannot be stored. The rest is then not known.
	NATS           string       `json:"nats,omitempty"`
	Queue          stream.State `json:"queue"`
	LastGoodResync time.Time    `json:"lastGoodResync,omitzero"`
	LastResync     report.Brief `json:"lastResync,omitzero"`
}

func statusOf(ctx context.Context, q *stream.Client) Status {
	state, err := q.State(ctx)
	if err = cmp.Or(err, q.Ready(ctx)); err != nil {
		return Status{Version: 1, NATS: err.Error()}
	}
	cache := q.Cache()
	status := Status{Version: 1, Queue: state, LastGoodResync: counts.Decode(cache.Get(ctx, counts.Key)).LastGoodResync}
	_ = json.Unmarshal(cache.Get(ctx, report.BriefKey), &status.LastResync) // there may have been none
	return status
}
