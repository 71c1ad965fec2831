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
	// keepRetired outlasts any pass that began under the old configuration and may yet write a record.
	keepRetired = time.Hour
)

// Location is where an app kept the previews of a repository.
type Location struct {
	App        string    `json:"app"`
	Namespace  string    `json:"namespace"`
	Repository repo.Name `json:"repository"`
	Since      time.Time `json:"since,omitzero"`
}

func (p Location) in(places []Location) bool {
	return slices.ContainsFunc(places, func(other Location) bool {
		return other.App == p.App && other.Namespace == p.Namespace && other.Repository == p.Repository
	})
}

func locationsOf(cfg *config.Config) []Location {
	places := make([]Location, len(cfg.Apps))
	for i, app := range cfg.Apps {
		places[i] = Location{App: app.Name, Namespace: app.Namespace, Repository: app.Repository}
	}
	return places
}

// Locations lists the configured apps, then the retired ones.
func (s *Snapshot) Locations() []Location { return append(locationsOf(s.Config), s.Retired...) }

// Namespaces lists every namespace that may hold previews.
func (s *Snapshot) Namespaces() []string {
	var names []string
	for _, place := range s.Locations() {
		names = append(names, place.Namespace)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// status is what is stored beside the configuration.
type status struct {
	Version int `json:"version"`
	// Files is the last good configuration. The main file's name is "".
	Files    map[string][]byte `json:"files"`
	Instance string            `json:"instance"`
	Apps     []Location        `json:"apps"`
	Retired  []Location        `json:"retired,omitempty"`
}

// decodeStatus takes a damaged status for none, since the next good configuration mends it.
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

// after is the status once cfg is in force.
func (s status) after(cfg *config.Config, files map[string][]byte, now time.Time) status {
	next := status{Version: statusVersion, Files: files, Instance: cfg.Instance, Apps: locationsOf(cfg)}
	if s.Instance != cfg.Instance {
		return next
	}
	for _, place := range slices.Concat(s.Retired, s.Apps) {
		if !place.in(next.Apps) {
			next.Retired = retire(next.Retired, place, now)
		}
	}
	return next
}

func retire(retired []Location, place Location, now time.Time) []Location {
	if place.in(retired) {
		return retired
	}
	if place.Since.IsZero() {
		place.Since = now.UTC().Truncate(time.Second)
	}
	return append(retired, place)
}

func stillRetired(known, found []Location, now time.Time) []Location {
	retired := slices.DeleteFunc(slices.Clone(known), func(p Location) bool { return !p.in(found) && now.Sub(p.Since) > keepRetired })
	for _, place := range found {
		retired = retire(retired, place, now)
	}
	return retired
}

func digest(files map[string][]byte) string {
	data, _ := json.Marshal(files) // sorted by name, and a missing file differs from an empty one
	return fmt.Sprintf("%x", sha256.Sum256(data))
}
