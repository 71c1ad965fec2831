// Package await waits on conditions.
package await

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"
)

// Patience is generous, since it is spent only when something is wrong.
const Patience = 90 * time.Second

// Until polls until check returns nil. It returns check's last error if the limit passes.
func Until(ctx context.Context, limit time.Duration, check func() error) error {
	deadline := time.Now().Add(limit)
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		err := check()
		if err == nil || time.Now().After(deadline) {
			return err
		}
		select {
		case <-ctx.Done():
			return errors.Join(ctx.Err(), err)
		case <-time.After(pause):
		}
	}
}

// NoError fails the test unless check returns nil in time.
func NoError(t testing.TB, check func() error) {
	t.Helper()
	if err := Until(t.Context(), Patience, check); err != nil {
		t.Fatalf("after %s: %v", Patience, err)
	}
}

// True fails the test unless check turns true in time.
func True(t testing.TB, what string, check func() bool) {
	t.Helper()
	NoError(t, func() error {
		if !check() {
			return fmt.Errorf("still waiting for %s", what)
		}
		return nil
	})
}
