package load

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/preview/repo"
)

const (
	statusVersion = 1
	// keepRetired is longer than any pass that began under the old configuration and may still
	// write a record.
	keepRetired = time.Hour
)

// Location is where an app kept the previews of a repository.
type Location struct {
	App        string    `json:"app"`
	Namespace  string    `json:"namespace"`
	Repository repo.Name `json:"repository"`
	Since      time.Time `json:"since,omitzero"`
}

func (l Location) in(locations []Location) bool {
	return slices.ContainsFunc(locations, func(other Location) bool {
		return other.App == l.App && other.Namespace == l.Namespace && other.Repository == l.Repository
	})
}

func locationsOf(cfg *config.Config) []Location {
	locations := make([]Location, len(cfg.Apps))
	for i, app := range cfg.Apps {
		locations[i] = Location{App: app.Name, Namespace: app.Namespace, Repository: app.Repository}
	}
	return locations
}

// Locations lists the configured apps, then the retired ones.
func (s *Snapshot) Locations() []Location { return append(locationsOf(s.Config), s.Retired...) }

// Namespaces lists every namespace that may hold previews.
func (s *Snapshot) Namespaces() []string {
	var names []string
	for _, location := range s.Locations() {
		names = append(names, location.Namespace)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// status is stored beside the configuration. It holds the last good configuration and the locations
// of its apps.
type status struct {
	Version int `json:"version"`
	// Files is the last good configuration. The main file's name is "".
	Files    map[string][]byte `json:"files"`
	Instance string            `json:"instance"`
	Apps     []Location        `json:"apps"`
	Retired  []Location        `json:"retired,omitempty"`
}

// decodeStatus decodes a stored status. It treats a damaged status as empty, because the next good
// configuration replaces it.
func decodeStatus(data []byte) (status, error) {
	var s status
	if json.Unmarshal(data, &s) != nil {
		s = status{Version: s.Version}
	}
	if s.Version > statusVersion {
		return status{}, fmt.Errorf("it has format %d, and this prpod reads up to %d: upgrade prpod", s.Version, statusVersion)
	}
	return s, nil
}

func (s status) encode() []byte {
	data, _ := json.Marshal(s) // nothing in it can fail to encode
	return data
}

func (s status) fetch(file string) (string, []byte, error) {
	data, ok := s.Files[file]
	if !ok {
		return file, nil, fs.ErrNotExist
	}
	return file, data, nil
}

// after returns the status to store once cfg is in force.
func (s status) after(cfg *config.Config, files map[string][]byte, now time.Time) status {
	next := status{Version: statusVersion, Files: files, Instance: cfg.Instance, Apps: locationsOf(cfg)}
	if s.Instance != cfg.Instance {
		return next
	}
	for _, location := range slices.Concat(s.Retired, s.Apps) {
		if !location.in(next.Apps) {
			next.Retired = retire(next.Retired, location, now)
		}
	}
	return next
}

func retire(retired []Location, location Location, now time.Time) []Location {
	if location.in(retired) {
		return retired
	}
	if location.Since.IsZero() {
		location.Since = now.UTC().Truncate(time.Second)
	}
	return append(retired, location)
}

func stillRetired(known, found []Location, now time.Time) []Location {
	retired := slices.DeleteFunc(slices.Clone(known), func(l Location) bool { return !l.in(found) && now.Sub(l.Since) > keepRetired })
	for _, location := range found {
		retired = retire(retired, location, now)
	}
	return retired
}

func digest(files map[string][]byte) string {
	data, _ := json.Marshal(files) // sorted by name, and a missing file differs from an empty one
	return fmt.Sprintf("%x", sha256.Sum256(data))
}
