// Package lifecycle tests a preview from the opening of its PR to its close.
package lifecycle

import (
	"testing"

	"github.com/prpod/prpod/test/e2e/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
