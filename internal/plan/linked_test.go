package plan

import (
	"fmt"
	"testing"
	"time"

	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/preview/command"
)

func TestAForksLinksAreThoseOfItsApproval(t *testing.T) {
	describe := func(s *scene, numbers ...int) {
		s.Now = s.Now.Add(time.Minute)
		s.Pull = new(*s.Pull)
		s.Pull.Fork, s.Pull.UpdatedAt, s.Pull.DependsOn = true, s.Now, nil
		for _, number := range numbers {
			s.Pull.DependsOn = append(s.Pull.DependsOn, preview.PR{Repository: "acme/api", Number: number})
		}
	}
	approve := func(s *scene, sha string) {
		s.Now = s.Now.Add(time.Minute)
		s.Pull.UpdatedAt = s.Now
		s.Comments = &Comments{Newest: s.Now.Unix(), Commands: []command.Command{{Comment: s.Now.Unix(), Verb: command.Approve, SHA: sha, At: s.Now}}}
	}
	const head = "aaaaaaa"
	for name, c := range map[string]struct {
		story func(*scene)
		want  string
	}{
		"no approval":         {func(s *scene) { describe(s, 1) }, "[]"},
		"seen as approved":    {func(s *scene) { describe(s, 1); approve(s, head) }, "[acme/api#1]"},
		"edited afterwards":   {func(s *scene) { describe(s, 1); approve(s, head); s.apply(); describe(s, 2) }, "[acme/api#1]"},
		"edited before prpod": {func(s *scene) { describe(s, 1); s.apply(); approve(s, head); describe(s, 2, 1) }, "[acme/api#1]"},
		"the edit seen first": {func(s *scene) {
			describe(s, 1)
			approve(s, head)
			comments := s.Comments
			s.Comments = nil
			describe(s, 2)
			s.apply().Comments = comments
		}, "[]"},
		"a lost record":  {func(s *scene) { describe(s, 1); approve(s, head); s.apply(); describe(s, 2); s.Record = nil }, "[]"},
		"approved again": {func(s *scene) { describe(s, 1); approve(s, head); s.apply(); describe(s, 2); approve(s, head) }, "[acme/api#2]"},
		"another commit": {func(s *scene) { describe(s, 1); approve(s, head); s.apply(); describe(s, 2); approve(s, "bbbbbbb") }, "[acme/api#1]"},
	} {
		s := newScene(t).with("forks: approve, linkedPRs: {dependsOn: true, sameBranch: true}")
		c.story(s)
		if record := s.apply().Record; fmt.Sprint(record.DependsOn()) != c.want || record.BranchKey != "" {
			t.Errorf("%s: its links are %v, want %s, and its branch key is %q", name, record.DependsOn(), c.want, record.BranchKey)
		}
	}
}
