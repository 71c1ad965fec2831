package install

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/config/load"
	"github.com/prpod/prpod/internal/preview"
)

const (
	recordName    = "prpod-install"
	recordKey     = "install.json"
	recordVersion = 1
)

// record is what one run leaves for the next, in a ConfigMap. It is zero for an installation that has none.
type record struct {
	Version int     `json:"version"`
	Choices Choices `json:"choices"`
	// Prunes is false after a run of a task. The components that are still there then count as chosen too.
	Prunes bool `json:"prunes,omitempty"`
	// Kinds are the further ones that an overlay has ever had, so that its objects can be found again.
	Kinds []preview.Kind `json:"kinds,omitempty"`
	// Applying is true until a run has applied all its objects, and MakingPreviews until it has created deploy/previews.yaml.
	Applying       bool `json:"applying,omitempty"`
	MakingPreviews bool `json:"makingPreviews,omitempty"`
	// Held are the workloads that wait for GitHub's credentials. `prpod setup` applies them, and so needs no image or overlay.
	Held []*object `json:"held,omitempty"`
}

func (c *client) readRecord(ctx context.Context) (r record, _ error) {
	stored, err := get[corev1.ConfigMap](ctx, c, configMapKind, Namespace, recordName)
	if stored == nil {
		return r, err
	}
	switch err := json.Unmarshal([]byte(stored.Data[recordKey]), &r); {
	case r.Version > recordVersion:
		return record{}, fmt.Errorf("a later prpod made this installation (%s has format %d, and this one reads up to %d): use that one", recordName, r.Version, recordVersion)
	case err != nil:
		return record{}, fmt.Errorf("the ConfigMap %s/%s is damaged (%w): delete it, and the choices are taken from what is installed", Namespace, recordName, err)
	}
	return r, nil
}

func (c *client) writeRecord(ctx context.Context, r record) error {
	r.Version = recordVersion
	data, _ := json.MarshalIndent(r, "", "  ") // nothing in it can fail to encode
	o := newObject(configMapKind, Namespace, recordName)
	_ = unstructured.SetNestedField(o.Object, string(data), "data", recordKey) // the object is new
	return c.apply(ctx, o)
}

func newObject(kind preview.Kind, namespace, name string) *object {
	o := &object{}
	o.SetAPIVersion(kind.APIVersion)
	o.SetKind(kind.Kind)
	o.SetNamespace(namespace)
	o.SetName(name)
	return o
}

// AwaitsSetup reports whether parts of the installation have yet to be started, for want of GitHub's credentials.
func AwaitsSetup(ctx context.Context, target *cluster.Target) (bool, error) {
	r, err := newClient(target).readRecord(ctx)
	return len(r.Held) > 0, err
}

// Configuration reads the installation's.
func Configuration(ctx context.Context, target *cluster.Target, mode load.Mode) (*load.Snapshot, error) {
	source, err := load.New(load.ConfigMapPrefix+Namespace+"/"+Namespace, target, "", mode, slog.New(slog.DiscardHandler))
	if err != nil {
		return nil, err
	}
	return source.Load(ctx)
}
