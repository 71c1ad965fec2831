// Package github tests how previews fare when GitHub fails or lags.
package github

import (
	"testing"

	"github.com/prpod/prpod/test/e2e/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
