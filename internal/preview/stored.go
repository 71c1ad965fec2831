package preview

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
)

const (
	// MaxStoredBundle is what one Secret can hold.
	MaxStoredBundle     = 1 << 20
	storedBundleVersion = 1
)

// StoredBundle is a stack's manifests as they are kept in its namespace, so that a repair needs
// neither GitHub nor a render.
type StoredBundle struct {
	// Order is the rollout's. With it, no two rollouts share a digest.
	Order     int        `json:"order"`
	Manifests []Manifest `json:"manifests"`
}

type versionedBundle struct {
	Version int `json:"version"`
	StoredBundle
}

// Outline is the manifests without their content.
func (b StoredBundle) Outline() []Manifest {
	outline := slices.Clone(b.Manifests)
	for i := range outline {
		outline[i].Content, outline[i].DefaultAnnotations = nil, nil
	}
	return outline
}

// Encode compresses the bundle.
func (b StoredBundle) Encode() ([]byte, error) {
	var data bytes.Buffer
	compressor := gzip.NewWriter(&data)
	if err := json.NewEncoder(compressor).Encode(versionedBundle{Version: storedBundleVersion, StoredBundle: b}); err != nil {
		return nil, err
	}
	err := compressor.Close()
	return data.Bytes(), err
}

// BundleDigest names an encoded bundle.
func BundleDigest(data []byte) string { return fmt.Sprintf("%.16x", sha256.Sum256(data)) }

// DecodeBundle returns no manifests if the data is not what the digest names.
func DecodeBundle(data []byte, digest string) ([]Manifest, error) {
	if BundleDigest(data) != digest {
		return nil, nil
	}
	text, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	var stored versionedBundle
	err = json.NewDecoder(text).Decode(&stored)
	if stored.Version > storedBundleVersion {
		return nil, fmt.Errorf("the stored bundle has format %d, and this prpod reads up to %d: upgrade prpod", stored.Version, storedBundleVersion)
	}
	return stored.Manifests, err
}
