package release

import (
	"context"
	"os/exec"
	"path/filepath"

	"github.com/prpod/prpod/test/proc"
)

// Build unpacks the release into dir, and compiles its programs into dir/bin.
func (r Release) Build(ctx context.Context, dir string) error {
	if err := r.Unpack(ctx, dir); err != nil {
		return err
	}
	cmd := exec.Command("go", "build", "-ldflags=-s -w", "-o", "bin/", "./cmd/prpod", "./functions/...", "github.com/nats-io/nats-server/v2")
	cmd.Dir = dir
	return proc.Run(ctx, cmd)
}

// Unpack takes the release's sources from git.
func (r Release) Unpack(ctx context.Context, dir string) error {
	root, err := proc.Root()
	if err != nil {
		return err
	}
	for _, args := range [][]string{
		{"git", "-C", root, "archive", "-o", filepath.Join(dir, "sources.tar"), string(r)},
		{"tar", "-xf", "sources.tar"},
		// With today's libraries, nothing has to be downloaded.
		{"cp", filepath.Join(root, "go.mod"), filepath.Join(root, "go.sum"), "."},
	} {
		cmd := exec.Command(args[0], args[1:]...)
		cmd.Dir = dir
		if err := proc.Run(ctx, cmd); err != nil {
			return err
		}
	}
	return nil
}
