// Package linked finds the PRs that a preview is linked to, and words them for people. It reads the
// other PRs from their records, so GitHub is asked only when a link is new or has changed.
package linked

import (
	"errors"
	"slices"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/preview/repo"
)

// Records are those of all previews: as a pass reads them, a resync has listed them, or a watch has them.
type Records interface {
	// Record is nil if there is none.
	Record(ref preview.Ref) (*preview.Record, error)
	// OnBranch lists, in any order, the PRs that have a record with this [preview.BranchKey].
	OnBranch(key string) ([]preview.PR, error)
}

// GitHub tells what no record does.
type GitHub interface {
	IsPublic(name repo.Name) (bool, error)
	State(pr preview.PR) (preview.PRState, error)
}

// Finder finds links.
type Finder struct {
	Records Records
	// GitHub may be nil. A link that it would be asked about then stays unconfirmed, as it does if that fails.
	GitHub GitHub
	// Doubts reports whether a PR that has no record may have been closed or opened since GitHub was asked. It may be nil.
	Doubts func(preview.LinkedPR) bool
}

// search is one call of [Finder.Find].
type search struct {
	Finder
	app *config.App
	own *preview.Record

	found preview.Linked
	// taken has the apps that have their PR, and toFollow the PRs whose own links are yet to be followed.
	taken    map[string]bool
	toFollow []*preview.Record
	others   int
	errs     []error
}

// Find returns the links of a preview whose record will be own. Nearer PRs come first, and a
// description's before those of a branch. It fails if a record cannot be read.
//
// It returns nil for a preview that does not run, or whose app has no links. Either argument may be nil.
func (f Finder) Find(app *config.App, own *preview.Record) (*preview.Linked, error) {
	if app == nil || !app.HasLinks() || own.Blank() || !own.State.MayRun() || own.Pull.Repository != app.Repository {
		return nil, nil
	}
	s := &search{Finder: f, app: app, own: own, taken: map[string]bool{app.Name: true}}
	s.addOwnPR()
	s.follow(own, app.LinkedPRs)
	for len(s.toFollow) > 0 {
		next := s.toFollow[0]
		s.toFollow = s.toFollow[1:]
		s.follow(next, s.rulesFor(next.Pull.Repository))
	}
	if err := errors.Join(s.errs...); err != nil {
		return nil, err
	}
	for _, name := range app.Named() {
		if number := s.found.NumberOf(name); number != 0 {
			if s.found.Named == nil {
				s.found.Named = map[string]int{}
			}
			s.found.Named[name] = number
		}
	}
	return &s.found, nil
}

// addOwnPR links the other previews of a monorepo's PR. Its comment has their states already.
func (s *search) addOwnPR() {
	entry := preview.LinkedPR{PR: s.own.Pull.PR(), State: preview.PROpen, Public: true}
	for _, app := range s.app.Config().AppsOf(entry.Repository) {
		if app != s.app && hasPreview(s.record(app, entry.Number)) {
			entry.Apps, s.taken[app.Name] = append(entry.Apps, preview.LinkedApp{Name: app.Name}), true
		}
	}
	if len(entry.Apps) > 0 {
		s.found.PRs = append(s.found.PRs, entry)
	}
}

// rulesFor gives the rules for a further PR: the preview's own, and those of that PR's apps.
func (s *search) rulesFor(name repo.Name) config.LinkedPRs {
	rules := s.app.LinkedPRs
	for _, app := range s.app.Config().AppsOf(name) {
		rules.DependsOn, rules.SameBranch = rules.DependsOn || app.LinkedPRs.DependsOn, rules.SameBranch || app.LinkedPRs.SameBranch
	}
	return rules
}

// follow adds the PRs that one PR leads to.
func (s *search) follow(from *preview.Record, rules config.LinkedPRs) {
	var via preview.PR
	if from != s.own {
		via = from.Pull.PR()
	}
	if rules.DependsOn {
		for _, pr := range from.DependsOn() {
			if from == s.own || len(s.app.Config().AppsOf(pr.Repository)) > 0 {
				s.add(preview.LinkedPR{PR: pr, Via: via})
			}
		}
	}
	if rules.SameBranch && !from.Pull.Fork {
		for _, pr := range s.onBranchOf(from, via) {
			s.add(preview.LinkedPR{PR: pr, Via: via, ByBranch: true})
		}
	}
}

// onBranchOf lists the PRs of other repositories with the same branch name. It includes those that were
// linked so before, so that people are told of a merge.
func (s *search) onBranchOf(from *preview.Record, via preview.PR) []preview.PR {
	listed, err := s.Records.OnBranch(preview.BranchKey(from.Pull.Branch))
	prs := slices.Clone(listed)
	s.errs = append(s.errs, err)
	for _, before := range s.own.Linked.PRs {
		if before.ByBranch && before.Via == via && !slices.Contains(prs, before.PR) && s.look(before).State != preview.PROpen {
			prs = append(prs, before.PR)
		}
	}
	prs = slices.DeleteFunc(prs, func(pr preview.PR) bool {
		return pr.Repository == from.Pull.Repository || len(s.app.Config().AppsOf(pr.Repository)) == 0
	})
	slices.SortFunc(prs, preview.ComparePRs)
	return prs
}

func (s *search) add(entry preview.LinkedPR) {
	if entry.PR == s.own.Pull.PR() || s.found.Find(entry.PR).PR == entry.PR {
		return
	}
	if s.others == preview.MostLinked {
		s.found.TooMany = true
		return
	}
	seen := s.look(entry)
	for _, app := range seen.Apps {
		s.taken[app.Name] = true
	}
	s.found.PRs, s.others = append(s.found.PRs, seen.LinkedPR), s.others+1
	if seen.newest != nil && seen.State == preview.PROpen {
		s.toFollow = append(s.toFollow, seen.newest)
	}
}
