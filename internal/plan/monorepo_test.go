package plan

import (
	"testing"

	"github.com/prpod/prpod/internal/preview"
)

func TestAnOvertakenPreviewWaitsForThePRAndItsFiles(t *testing.T) {
	for _, c := range []struct {
		name  string
		given func(*scene)
		waits bool
	}{
		{"GitHub has not answered", func(s *scene) { s.Pull = nil }, true},
		{"the files of a new commit are not known", func(s *scene) { s.push("bbbbbbb") }, true},
		{"they have been read", func(s *scene) { s.push("bbbbbbb").Paths = &preview.Paths{} }, false},
		{"the record has the commit's files", func(*scene) {}, false},
		{"the PR is closed", func(s *scene) { s.push("bbbbbbb").Pull.Closed = true }, false},
		{"no other record is ahead", func(s *scene) { s.Pull, s.Overtaken = nil, false }, false},
	} {
		s := newScene(t).with("filter: {paths: [web]}")
		s.Paths = &preview.Paths{Key: s.App.PathsKey(s.Pull), Touched: true}
		s.apply().Paths, s.Overtaken = nil, true
		if c.given(s); IsLeftBehind(&s.Input) != c.waits {
			t.Errorf("if %s, it waits: %t", c.name, !c.waits)
		}
	}
}
