//go:build cluster

package cluster

import (
	"archive/tar"
	"bytes"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	emptyimage "github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

func postgresImage() string { return os.Getenv("KO_DOCKER_REPO") + "/postgres:test" }

// pushPostgres makes an image of this machine's PostgreSQL, since the cluster may not be able to pull one.
func pushPostgres(t *testing.T) {
	t.Helper()
	if _, err := exec.LookPath("pg_config"); err != nil && os.Getenv("CI") == "" {
		t.Skip("PostgreSQL is not installed: pg_config is not on PATH")
	}
	folder := func(which string) string {
		out, err := run(nil, "", "pg_config", which)
		must(t, err)
		return out
	}
	bin := folder("--bindir")
	programs := []string{"/bin/sh", bin + "/postgres", bin + "/initdb", bin + "/psql", bin + "/pg_isready"}
	linked, err := run(nil, "", append([]string{"ldd"}, programs...)...)
	must(t, err)
	files := slices.Concat(programs, regexp.MustCompile(`/[^\s:]+\.so[^\s:]*`).FindAllString(linked, -1))
	files = append(files, folder("--pkglibdir")+"/plpgsql.so", folder("--pkglibdir")+"/dict_snowball.so")
	must(t, filepath.WalkDir(folder("--sharedir"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			files = append(files, path)
		}
		return err
	}))
	files = append(files, existing(folder("--sharedir")+"/postgresql.conf.sample", "/usr/share/zoneinfo/UTC")...)

	pushFiles(t, postgresImage(), files, "PATH="+bin+":/bin", "PGUSER=postgres")
}

// pushFiles makes an image that has some of this machine's files, and nothing else.
func pushFiles(t *testing.T, reference string, files []string, variables ...string) {
	archive := archiveOf(t, files)
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive)), nil })
	must(t, err)
	image, err := mutate.AppendLayers(emptyimage.Image, layer)
	must(t, err)
	config, err := image.ConfigFile()
	must(t, err)
	config.OS, config.Architecture, config.Config.Env = "linux", runtime.GOARCH, variables
	image, err = mutate.ConfigFile(image, config)
	must(t, err)
	to, err := name.ParseReference(reference)
	must(t, err)
	must(t, remote.Write(to, image, remote.WithAuthFromKeychain(authn.DefaultKeychain)))
}

func existing(paths ...string) []string {
	return slices.DeleteFunc(paths, func(path string) bool { _, err := os.Stat(path); return err != nil })
}

// archiveOf packs each file under its own path, with the user that the tests' Pods run as.
func archiveOf(t *testing.T, files []string) []byte {
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	add := func(path string, data []byte) {
		must(t, writer.WriteHeader(&tar.Header{Name: filepath.Clean(path)[1:], Mode: 0o755, Size: int64(len(data))}))
		_, err := writer.Write(data)
		must(t, err)
	}
	add("/etc/passwd", []byte("postgres:x:65532:65532::/:/bin/sh\n"))
	for _, path := range slices.Compact(slices.Sorted(slices.Values(files))) {
		data, err := os.ReadFile(path)
		must(t, err)
		add(path, data)
	}
	must(t, writer.Close())
	return archive.Bytes()
}
