// Package data tests that a preview's data goes only with the preview.
package data

import (
	"testing"

	"github.com/prpod/prpod/test/e2e/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
