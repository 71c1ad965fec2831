package controlplane

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/prpod/prpod/test/proc"
)

const condaKubernetes = "1.34.3"

// binaries returns the folder with kube-apiserver, kube-controller-manager and etcd, fetching or building them the first time.
func binaries(ctx context.Context, progress io.Writer) (string, error) {
	if dir := os.Getenv("KUBEBUILDER_ASSETS"); dir != "" {
		if !complete(dir) {
			return "", fmt.Errorf("KUBEBUILDER_ASSETS is %s, which lacks kube-apiserver or etcd: correct it or unset it", dir)
		}
		return dir, nil
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	cache = filepath.Join(cache, "prpod")
	if err := os.MkdirAll(cache, 0o755); err != nil {
		return "", err
	}
	// Test packages run side by side. One installs, and the others wait for it.
	lock := flock.New(filepath.Join(cache, "lock"))
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return "", err
	}
	defer lock.Close()

	if _, err := exec.LookPath("micromamba"); err == nil {
		dir, err := fromConda(ctx, cache, progress)
		if err == nil || ctx.Err() != nil {
			return dir, err
		}
		fmt.Fprintf(progress, "conda-forge did not work, so Go builds it instead: %v\n", err)
	}
	return fromGo(ctx, cache, progress)
}

func fromConda(ctx context.Context, cache string, progress io.Writer) (string, error) {
	prefix := filepath.Join(cache, "conda-"+condaKubernetes)
	return filepath.Join(prefix, "bin"), once(prefix, progress, "Fetching the control plane from conda-forge", func() error {
		return proc.Run(ctx, exec.Command("micromamba", "create", "-y", "-q", "-p", prefix, "--override-channels", "-c", "conda-forge",
			"kubernetes-server="+condaKubernetes, "etcd"))
	})
}

func fromGo(ctx context.Context, cache string, progress io.Writer) (string, error) {
	root, err := proc.Root()
	if err != nil {
		return "", err
	}
	module := filepath.Join(root, "test", "controlplane", "build")
	versions, err := os.ReadFile(filepath.Join(module, "go.mod"))
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, fmt.Sprintf("go-%.4x", sha256.Sum256(versions)))
	return dir, once(dir, progress, "Building the control plane with Go (about 7 minutes on 2 cores; an interrupted build carries on)", func() error {
		// Leaving out debug information saves time and a great deal of cache.
		cmd := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-gcflags=all=-dwarf=false", "-o", dir+string(os.PathSeparator), "tool")
		cmd.Dir, cmd.Env = module, append(os.Environ(), "CGO_ENABLED=0", "GOWORK=off", "GOGC=400")
		if err := proc.Run(ctx, cmd); err != nil {
			return err
		}
		return os.Rename(filepath.Join(dir, "server"), filepath.Join(dir, "etcd"))
	})
}

// once trusts a folder only if its installation ran to the end.
func once(dir string, progress io.Writer, doing string, install func() error) error {
	marker := filepath.Join(dir, "installed")
	if _, err := os.Stat(marker); err == nil {
		return nil
	}
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	fmt.Fprintf(progress, "%s.\nThis happens once; it is kept in %s.\n", doing, dir)
	done, start := make(chan error, 1), time.Now()
	go func() { done <- install() }()
	for {
		select {
		case <-time.After(30 * time.Second):
			fmt.Fprintf(progress, "  still at it, %s so far\n", time.Since(start).Round(time.Second))
		case err := <-done:
			if err != nil {
				return err
			}
			return os.WriteFile(marker, nil, 0o600)
		}
	}
}

func complete(dir string) bool {
	_, apiErr := os.Stat(filepath.Join(dir, "kube-apiserver"))
	_, etcdErr := os.Stat(filepath.Join(dir, "etcd"))
	return apiErr == nil && etcdErr == nil
}
