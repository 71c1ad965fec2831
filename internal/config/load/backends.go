package load

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/config"
)

const (
	// DefaultFile is the configuration's usual name, on disk and as a key of a ConfigMap.
	DefaultFile = "prpod.yaml"
	// ConfigMapPrefix starts a location that is read through the Kubernetes API.
	ConfigMapPrefix = "configmap:"

	statusKey = "status.json"
)

// New returns the source for a file name or "configmap:NAMESPACE/NAME". A file's status is kept in
// dataDir. The target may be nil for a file that is only read.
func New(location string, target *cluster.Target, dataDir string, mode Mode, log *slog.Logger) (*Source, error) {
	source := &Source{mode: mode, log: log}
	if reference, ok := strings.CutPrefix(location, ConfigMapPrefix); ok {
		namespace, name, _ := strings.Cut(reference, "/")
		if namespace == "" || name == "" || strings.Contains(name, "/") {
			return nil, fmt.Errorf("%q names no ConfigMap: write it as configmap:NAMESPACE/NAME", location)
		}
		source.backend = configMap{core: target.Core, namespace: namespace, name: name}
		return source, nil
	}
	absolute, err := filepath.Abs(location)
	if err != nil {
		return nil, err
	}
	f := file{path: location}
	if target != nil {
		// One data folder may serve several files and clusters, which must not share a status.
		id := sha256.Sum256([]byte(absolute + "\n" + target.REST.Host))
		f.status = filepath.Join(dataDir, fmt.Sprintf("status-%x.json", id[:6]))
	}
	source.backend = f
	return source, nil
}

// ReadFiles reads and checks a configuration on disk. It also returns the configuration's files,
// each under the key that it would have in a ConfigMap.
func ReadFiles(location string) (*config.Config, map[string][]byte, error) {
	cfg, read, err := parse(file{path: location}.fetch)
	if err != nil {
		return nil, nil, err
	}
	keyed := map[string][]byte{}
	for name, data := range read {
		if _, taken := keyed[configMapKey(name)]; taken {
			return nil, nil, fmt.Errorf("two files of %s are named %s, and a ConfigMap has no folders: rename one", location, configMapKey(name))
		}
		keyed[configMapKey(name)] = config.ToUTF8(data)
	}
	return cfg, keyed, nil
}

func configMapKey(file string) string {
	return path.Base(strings.ReplaceAll(cmp.Or(file, DefaultFile), `\`, "/"))
}

type file struct{ path, status string }

func (f file) String() string { return f.path }

func (f file) open(context.Context) (fetch, error) { return f.fetch, nil }

func (f file) fetch(podFile string) (string, []byte, error) {
	name, advice := f.path, "run `prpod init` to write one, or name yours with --config or PRPOD_CONFIG"
	if podFile != "" {
		name, advice = filepath.FromSlash(strings.ReplaceAll(podFile, `\`, "/")), "give its path from the configuration's folder"
		if !filepath.IsAbs(name) {
			name = filepath.Join(filepath.Dir(f.path), name)
		}
	}
	data, err := readAtMost(name, config.MaxFileSize+1)
	if errors.Is(err, fs.ErrNotExist) {
		return name, nil, fmt.Errorf("there is no file %s: %s", name, advice)
	} else if err != nil {
		return name, nil, fmt.Errorf("%w: name a file that prpod may read", err)
	}
	return name, data, nil
}

func readAtMost(name string, limit int64) ([]byte, error) {
	f, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, limit))
}

func (f file) readStatus(context.Context) ([]byte, func(context.Context, []byte) error, error) {
	data, _ := os.ReadFile(f.status) // saveStatus reports a folder that cannot be used
	return data, f.saveStatus, nil
}

func (f file) saveStatus(_ context.Context, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(f.status), 0o700); err != nil {
		return fmt.Errorf("%w: set PRPOD_DATA_DIR to a folder that prpod may write", err)
	}
	temporary := fmt.Sprintf("%s.%d", f.status, os.Getpid())
	if err := os.WriteFile(temporary, data, 0o600); err != nil {
		return err
	}
	return os.Rename(temporary, f.status)
}

type configMap struct {
	core            *cluster.Core
	namespace, name string
}

func (c configMap) String() string { return ConfigMapPrefix + c.namespace + "/" + c.name }

func (c configMap) open(ctx context.Context) (fetch, error) {
	object, err := c.core.ConfigMaps(c.namespace).Get(ctx, c.name, metav1.GetOptions{})
	missing := apierrors.IsNotFound(err)
	if err != nil && !missing {
		return nil, fmt.Errorf("reading %s: %w", c, cluster.Explain(err))
	}
	return func(file string) (string, []byte, error) {
		key := configMapKey(file)
		name := c.String() + "/" + key
		if missing {
			return name, nil, fmt.Errorf("there is no %s: create it with `kubectl -n %s create configmap %s --from-file=%s`", c, c.namespace, c.name, DefaultFile)
		}
		if text, ok := object.Data[key]; ok {
			return name, []byte(text), nil
		}
		if data, ok := object.BinaryData[key]; ok {
			return name, data, nil
		}
		return name, nil, fmt.Errorf("%s has no key %s: add the file to it under that name", c, key)
	}, nil
}

func (c configMap) readStatus(ctx context.Context) ([]byte, func(context.Context, []byte) error, error) {
	api := c.core.ConfigMaps(c.namespace)
	object, err := api.Get(ctx, c.name+"-status", metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		object = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: c.name + "-status"}}
	} else if err != nil {
		return nil, nil, cluster.Explain(err)
	}
	save := func(ctx context.Context, data []byte) (err error) {
		object.Data = map[string]string{statusKey: string(data)}
		if object.ResourceVersion == "" {
			_, err = api.Create(ctx, object, metav1.CreateOptions{})
		} else {
			_, err = api.Update(ctx, object, metav1.UpdateOptions{})
		}
		if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
			return errConflict
		}
		return err
	}
	return []byte(object.Data[statusKey]), save, nil
}
