package controlplane

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Besides what it checks, this test keeps a cold machine within go test's time limit.
// Packages start in order, as many as there are cores. This one and pkg/kube wait out the
// first build of the control plane, so the clock of test/e2e starts only after it.
func TestStopLeavesNothing(t *testing.T) {
	if err := plane.CreateNamespace(t.Context(), "previews"); err != nil {
		t.Fatal(err)
	}
	plane.Stop()
	for _, process := range plane.processes {
		if !process.Ended() {
			t.Errorf("process %d still runs", process.Pid())
		}
	}
	if _, err := os.Stat(filepath.Dir(plane.Kubeconfig)); err == nil {
		t.Error("its folder is still there")
	}
}

var plane *Plane

func TestMain(m *testing.M) {
	plane = MustStart()
	defer plane.Stop()
	m.Run()
}

func TestWrongAssetsFolderIsNamed(t *testing.T) {
	t.Setenv("KUBEBUILDER_ASSETS", t.TempDir())
	if _, err := binaries(t.Context(), io.Discard); err == nil || !strings.Contains(err.Error(), "KUBEBUILDER_ASSETS") {
		t.Errorf("got %v", err)
	}
}

func TestOnlyAFinishedInstallIsTrusted(t *testing.T) {
	dir, runs := filepath.Join(t.TempDir(), "bin"), 0
	for _, result := range []error{errors.New("interrupted"), nil, nil} {
		err := once(dir, io.Discard, "Installing", func() error {
			runs++
			return errors.Join(os.MkdirAll(dir, 0o755), result)
		})
		if !errors.Is(err, result) {
			t.Fatalf("got %v, want %v", err, result)
		}
	}
	if runs != 2 {
		t.Errorf("installed %d times, want 2", runs)
	}
}
