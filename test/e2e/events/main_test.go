// Package events tests the delivery of events while NATS or a part of prpod is away.
package events

import (
	"testing"

	"github.com/prpod/prpod/test/e2e/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
