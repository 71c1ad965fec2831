package proc

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// Root is the folder of the checkout that the caller runs in.
func Root() (string, error) {
	output, err := exec.Command("go", "env", "GOMOD").Output()
	if mod := strings.TrimSpace(string(output)); err == nil && filepath.Base(mod) == "go.mod" {
		return filepath.Dir(mod), nil
	}
	return "", errors.New("this must be run inside a clone of prpod, with go on PATH")
}

// HasRaceDetector reports whether this program, and so those that it builds, run with the race detector.
func HasRaceDetector() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// Build compiles programs into dir, with the race detector if the caller has it.
func Build(ctx context.Context, dir string, packages ...string) error {
	root, err := Root()
	if err != nil {
		return err
	}
	args := []string{"build", "-ldflags=-s -w", "-o", dir + string(os.PathSeparator)}
	if HasRaceDetector() {
		args = append(args, "-race")
	}
	cmd := exec.Command("go", append(args, packages...)...)
	cmd.Dir = root
	return Run(ctx, cmd)
}

// BuildCached compiles programs into a folder that the test packages of this checkout share, and
// returns that folder. Go links a program again only if its sources have changed.
func BuildCached(ctx context.Context, packages ...string) (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(root, "bin", "test")
	if HasRaceDetector() {
		dir += "-race"
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return "", err
	}
	defer lock.Close()
	return dir, Build(ctx, dir, packages...)
}

// Environment is the caller's, without whatever could point prpod at something real.
func Environment(extra ...string) []string {
	kept := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		isOfARunner := strings.HasPrefix(name, "GITHUB_") || strings.HasPrefix(name, "ACTIONS_") // `prpod wait` would use the real job's
		return isOfARunner || strings.HasPrefix(name, "PRPOD_") || strings.HasPrefix(name, "KUBERNETES_") || slices.Contains([]string{"KUBECONFIG", "K_SINK", "PORT"}, name)
	})
	// The race detector otherwise sleeps for a second at each exit.
	return slices.Concat(kept, []string{"KUBECONFIG=" + os.DevNull, "GORACE=atexit_sleep_ms=0"}, extra)
}
