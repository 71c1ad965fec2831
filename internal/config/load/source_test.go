package load

import (
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/prpod/prpod/test/release"
)

type folder struct {
	*testing.T
	dir string
}

func (f folder) write(name, text string) {
	if err := os.WriteFile(filepath.Join(f.dir, name), []byte(text), 0o600); err != nil {
		f.Fatal(err)
	}
}

func (f folder) source(mode Mode) *Source {
	return &Source{backend: file{path: filepath.Join(f.dir, "prpod.yaml"), status: filepath.Join(f.dir, "status")}, mode: mode, log: slog.New(slog.DiscardHandler)}
}

func (f folder) load(s *Source) *Snapshot {
	f.Helper()
	snapshot, err := s.Load(f.Context())
	if err != nil {
		f.Fatal(err)
	}
	return snapshot
}

func TestAPodFileIsPartOfTheConfiguration(t *testing.T) {
	f := folder{t, t.TempDir()}
	f.write("prpod.yaml", "apiVersion: prpod/v1\napps: [{name: web, repository: acme/web, podFile: pod.yaml}]")
	s := f.source(Keep)
	if _, err := s.Load(t.Context()); err == nil {
		t.Fatal("a missing podFile went unnoticed")
	}
	f.write("pod.yaml", "spec: {containers: [{name: web, image: one}]}")
	first := f.load(s)
	if again, err := s.Reload(t.Context()); f.load(s) != first || again != first || err != nil {
		t.Error("an unchanged configuration gave a new snapshot")
	}
	f.write("pod.yaml", "spec: {containers: [{name: web, image: two}]}")
	second := f.load(s)
	if second.Digest == first.Digest {
		t.Error("the edit went unnoticed")
	}
	f.write("pod.yaml", "")
	for _, s := range []*Source{s, f.source(Follow)} {
		if got := f.load(s); got.Broken == nil || got.Digest != second.Digest {
			t.Errorf("want the last good configuration, got %+v", got)
		}
	}
	if _, err := f.source(Strict).Load(t.Context()); err == nil {
		t.Error("Strict fell back")
	}
}

// The file stands for what released versions have written. Never edit it: add one per format.
func TestAFormat1StatusOpensWhole(t *testing.T) {
	stored, err := os.ReadFile("testdata/status-1.json")
	if err != nil {
		t.Fatal(err)
	}
	f := folder{t, t.TempDir()}
	f.write("status", string(stored))
	s := f.source(Keep)
	if got := f.load(s); got.Config.App("web") == nil || !slices.Equal(got.Namespaces(), []string{"legacy", "previews"}) {
		t.Errorf("got %+v", got)
	}

	// A place is forgotten only when it is both empty and long retired.
	f.write("prpod.yaml", "apiVersion: prpod/v1\napps: []")
	if err := s.Retire(t.Context(), nil); err != nil {
		t.Fatal(err)
	}
	if retired := f.load(f.source(Follow)).Retired; len(retired) != 1 || retired[0].App != "web" || time.Since(retired[0].Since) > time.Hour {
		t.Errorf("got %+v", retired)
	}
}

func TestAReleasedStatusOpensWhole(t *testing.T) {
	for _, released := range release.All() {
		f := folder{t, t.TempDir()}
		f.write("status", released.Stored(t).Status)
		got := f.load(f.source(Keep))
		if len(got.Config.Apps) != 8 || len(got.Retired) != 1 || got.Retired[0].App != "retired" {
			t.Errorf("%s: got %+v", released, got)
		}
	}
}
