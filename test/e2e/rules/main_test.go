// Package rules tests which PRs get a preview: filters, forks, commands, expiry and the queue.
package rules

import (
	"testing"

	"github.com/prpod/prpod/test/e2e/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
