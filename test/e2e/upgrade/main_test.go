// Package upgrade tests that this checkout takes over from the last release, and offers all that it did.
package upgrade

import (
	"testing"

	"github.com/prpod/prpod/test/e2e/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
