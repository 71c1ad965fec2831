package stream

import (
	"context"
	"time"
)

// State counts the events that NATS holds.
type State struct {
	Waiting uint64 `json:"waiting"`
	// OldestAge is in seconds, and zero when nothing waits.
	OldestAge float64 `json:"oldestAge"`
	SetAside  uint64  `json:"setAside"`
}

// State reads the current state from NATS.
func (c *Client) State(ctx context.Context) (State, error) {
	stream, err := c.stream(ctx, eventStream())
	if err != nil {
		return State{}, err
	}
	aside, err := c.stream(ctx, asideStream())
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
