// Package rig runs the real programs against a real API server and real NATS, for the
// end-to-end tests in the folders beside it.
package rig

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"github.com/prpod/prpod/test/controlplane"
	"github.com/prpod/prpod/test/proc"
	"github.com/prpod/prpod/test/release"
)

var earlier = flag.String("release", "", "run the programs of this commit, to see whether a test fails on them")

// Bin is the folder with the programs under test.
var Bin string

// shared is the API server of the rigs that need none of their own. The first of them starts it.
var shared struct {
	once                sync.Once
	plane               *controlplane.Plane
	err, controllersErr error
}

func sharedPlane() (*controlplane.Plane, error) {
	shared.once.Do(func() { shared.plane, shared.err = controlplane.Start(context.Background(), io.Discard) })
	return shared.plane, shared.err
}

// noteSources tells go test's cache what the programs are built from, by opening each of their folders.
// An import would not do, since the linker drops the code that a test does not call. It must run inside a test.
var noteSources = sync.OnceValue(func() error {
	root, err := proc.Root()
	if err != nil {
		return err
	}
	for _, name := range []string{"go.mod", "cmd", "deploy", "functions", "internal", "pkg"} {
		err = errors.Join(err, filepath.WalkDir(filepath.Join(root, name), func(_ string, _ fs.DirEntry, err error) error { return err }))
	}
	return err
})

// build returns the folder with the programs of an earlier release, or else of this checkout.
func build(ctx context.Context, earlier release.Release) (string, error) {
	dir, err := proc.BuildCached(ctx, "./cmd/...", "./functions/...", "github.com/nats-io/nats-server/v2")
	if err != nil || earlier == "" {
		return dir, err
	}
	dir = filepath.Join(dir, "_"+string(earlier)) // the go command ignores a folder of such a name
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	return filepath.Join(dir, "bin"), earlier.Build(ctx, dir)
}

// Main is the TestMain of every end-to-end package.
func Main(m *testing.M) {
	// Most of these tests wait more than they work.
	_ = flag.Set("test.parallel", fmt.Sprint(max(3, runtime.GOMAXPROCS(0))))

	flag.Parse()

	controlplane.MustInstall()
	var err error
	Bin, err = build(context.Background(), release.Release(*earlier))
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	m.Run()
	if shared.plane != nil {
		shared.plane.Stop()
	}
}
