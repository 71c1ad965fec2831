// Package load keeps a process's configuration current. It stores the last good one, so
// that a broken edit changes nothing, even for a function that wakes from zero.
package load

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/prpod/prpod/internal/config"
)

// Snapshot is the configuration in force. While nothing changes, Load returns the same pointer.
type Snapshot struct {
	Config *config.Config
	// Digest changes when the text behind Config does.
	Digest string
	// Retired lists apps that have left the configuration and may still have previews.
	Retired []Location
	// Broken says what is wrong with the newest configuration, when Config is an older one.
	Broken error
}

// Mode says what a process may do about the stored status.
type Mode int

const (
	// Keep falls back on the last good configuration, and stores each new good one.
	Keep Mode = iota
	// Follow falls back, and stores nothing.
	Follow
	// Strict fails on a broken configuration, and stores nothing.
	Strict
)

// fetch returns one file of a configuration by the name that podFile gives. "" is the main file.
type fetch func(file string) (name string, data []byte, err error)

// backend is where a configuration and its status live.
type backend interface {
	fmt.Stringer
	open(ctx context.Context) (fetch, error)
	// readStatus returns nil data if there is none. save fails with errConflict if the
	// status has changed since.
	readStatus(ctx context.Context) (data []byte, save func(context.Context, []byte) error, err error)
}

var errConflict = errors.New("the status was changed by another process")

// Source is safe for concurrent use.
type Source struct {
	backend backend
	mode    Mode
	log     *slog.Logger

	mu       sync.Mutex
	snapshot *Snapshot
	// read holds the files behind snapshot or failure, good or not. A missing one is nil.
	read    map[string][]byte
	failure error
}

func (s *Source) String() string { return s.backend.String() }

// Remember switches to [Keep], from the next Reload on.
func (s *Source) Remember() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.mode = Keep
}

// Load reads the configuration now. It parses it, and looks at the status, only if it has changed.
func (s *Source) Load(ctx context.Context) (*Snapshot, error) {
	files, err := s.backend.open(ctx)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.read != nil && unchanged(s.read, files) {
		return s.snapshot, s.failure
	}
	return s.reload(ctx, nil)
}

// Reload is Load that always looks at the status too.
func (s *Source) Reload(ctx context.Context) (*Snapshot, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.reload(ctx, nil)
}

// Retire takes the places where a full look at the cluster found previews with no app.
// Those are remembered, and other retired places are forgotten in time.
func (s *Source) Retire(ctx context.Context, found []Location) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, err := s.reload(ctx, func(known []Location) []Location { return stillRetired(known, found, time.Now()) })
	return err
}

func unchanged(read map[string][]byte, files fetch) bool {
	for file, before := range read {
		if _, now, err := files(file); (err != nil) != (before == nil) || !bytes.Equal(now, before) {
			return false
		}
	}
	return true
}

func (s *Source) reload(ctx context.Context, retire func([]Location) []Location) (snapshot *Snapshot, err error) {
	for range 5 {
		if snapshot, err = s.reloadOnce(ctx, retire); !errors.Is(err, errConflict) {
			break
		}
	}
	return snapshot, err
}

// reloadOnce reads the status before the configuration. In the other order, a slow process
// could store an old configuration over a newer one.
func (s *Source) reloadOnce(ctx context.Context, retire func([]Location) []Location) (*Snapshot, error) {
	stored, save, err := s.backend.readStatus(ctx)
	if err != nil {
		return nil, fmt.Errorf("reading the status of %s: %w", s, err)
	}
	files, err := s.backend.open(ctx)
	if err != nil {
		return nil, err
	}
	last, err := decodeStatus(stored)
	if err != nil {
		return nil, fmt.Errorf("the status of %s: %w", s, err)
	}
	cfg, read, broken := parse(files)
	if broken != nil {
		return s.adopt(read, s.fallBack(last, broken), broken)
	}

	next := last.after(cfg, read, time.Now())
	if retire != nil {
		next.Retired = retire(next.Retired)
	}
	if data := next.encode(); s.mode == Keep && !bytes.Equal(data, stored) {
		if err := save(ctx, data); errors.Is(err, errConflict) {
			return nil, err
		} else if err != nil {
			s.log.Warn("the configuration is in force, but could not be stored as the last good one", "config", s.String(), "error", err)
		}
	}
	return s.adopt(read, &Snapshot{Config: cfg, Digest: digest(read), Retired: next.Retired}, nil)
}

func (s *Source) fallBack(last status, broken error) *Snapshot {
	if s.mode == Strict {
		return nil
	}
	if cfg, _, err := parse(last.fetch); err == nil {
		return &Snapshot{Config: cfg, Digest: digest(last.Files), Retired: last.Retired, Broken: broken}
	}
	if s.snapshot != nil {
		return &Snapshot{Config: s.snapshot.Config, Digest: s.snapshot.Digest, Retired: s.snapshot.Retired, Broken: broken}
	}
	return nil
}

func (s *Source) adopt(read map[string][]byte, next *Snapshot, broken error) (*Snapshot, error) {
	same := s.read != nil && digest(s.read) == digest(read)
	switch {
	case next == nil:
		s.read, s.snapshot, s.failure = read, nil, broken
		return nil, broken
	case same && s.snapshot != nil && slices.Equal(s.snapshot.Retired, next.Retired):
		return s.snapshot, nil
	case same:
	case broken != nil:
		s.log.Error("the configuration is broken, so the last good one stays in force", "config", s.String(), "problems", broken.Error())
	case s.read != nil:
		s.log.Info("the configuration changed", "config", s.String())
	}
	s.read, s.snapshot, s.failure = read, next, nil
	return next, nil
}

// parse also returns every file that it asked for.
func parse(files fetch) (*config.Config, map[string][]byte, error) {
	read := map[string][]byte{}
	noting := func(file string) (string, []byte, error) {
		name, data, err := files(file)
		if read[file] = nil; err == nil {
			read[file] = append([]byte{}, data...)
		}
		return name, data, err
	}
	name, data, err := noting("")
	if err != nil {
		return nil, read, err
	}
	cfg, err := config.Parse(name, data, noting)
	return cfg, read, err
}
