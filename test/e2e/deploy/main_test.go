// Package deploy tests the manifests, the metrics and the alert rules.
package deploy

import (
	"testing"

	"github.com/prpod/prpod/test/e2e/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
