// Package e2e runs the real programs against a real API server and real NATS.
package e2e

import (
	"context"
	"flag"
	"fmt"
	"os"
	"runtime"
	"testing"

	// These tests build the programs. The imports tell go test's cache what that rests on.
	_ "github.com/prpod/prpod/internal/cli"
	"github.com/prpod/prpod/test/controlplane"
	"github.com/prpod/prpod/test/proc"
)

var (
	plane *controlplane.Plane
	bin   string
)

func TestMain(m *testing.M) {
	// Most of these tests wait more than they work.
	_ = flag.Set("test.parallel", fmt.Sprint(max(4, runtime.GOMAXPROCS(0))))

	dir, remove, err := proc.TempDir()
	if err == nil {
		defer remove()
		err = proc.Build(context.Background(), dir, "./cmd/...", "./functions/...", "github.com/nats-io/nats-server/v2")
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1) //nolint:gocritic // proc removes the folder after an exit too
	}
	bin, plane = dir, controlplane.MustStart()
	defer plane.Stop()
	m.Run()
}
