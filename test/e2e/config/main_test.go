// Package config tests the examples, and changes to the configuration while prpod runs.
package config

import (
	"testing"

	"github.com/prpod/prpod/test/e2e/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
