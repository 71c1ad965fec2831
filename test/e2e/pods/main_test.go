// Package pods tests how prpod replaces Pods that fail, and what it leaves alone.
package pods

import (
	"testing"

	"github.com/prpod/prpod/test/e2e/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
