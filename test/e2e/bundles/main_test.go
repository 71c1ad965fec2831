// Package bundles tests what a preview runs: its image, a copied Deployment, and its resources.
package bundles

import (
	"testing"

	"github.com/prpod/prpod/test/e2e/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
