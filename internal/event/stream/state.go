package stream

import (
	"context"
	"time"
)

// State is what NATS holds at the moment.
type State struct {
	Waiting uint64 `json:"waiting"`
	// OldestAge is in seconds, and zero when nothing waits.
	OldestAge float64 `json:"oldestAge"`
	SetAside  uint64  `json:"setAside"`
}

// State asks NATS.
func (q *Client) State(ctx context.Context) (State, error) {
	stream, err := q.stream(ctx, eventStream())
	if err != nil {
		return State{}, err
	}
	aside, err := q.stream(ctx, asideStream())
	if err != nil {
		return State{}, err
	}
	events := stream.CachedInfo().State
	state := State{Waiting: events.Msgs, SetAside: aside.CachedInfo().State.Msgs}
	if events.Msgs > 0 {
		state.OldestAge = max(0, time.Since(events.FirstTime).Seconds())
	}
	return state, nil
}
