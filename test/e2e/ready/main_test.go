// Package ready tests that a preview is ready only when all of it is.
package ready

import (
	"testing"

	"github.com/prpod/prpod/test/e2e/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
