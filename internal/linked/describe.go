package linked

import (
	"fmt"
	"slices"
	"strings"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/preview/repo"
)

// Line is one thing that people are told of a preview's links. Its JSON form is public.
type Line struct {
	// PR is the one that the line is about, if any. Quote is text from a description, and has its place.
	PR    preview.PR `json:"pr,omitzero"`
	Quote string     `json:"quote,omitempty"`
	// Words go on from either, and are all prpod's own.
	Words string `json:"words"`
	// Apps are those that the line is about.
	Apps    []string `json:"apps,omitempty"`
	Warning bool     `json:"warning,omitempty"`
}

func (l Line) String() string {
	switch {
	case l.Quote != "":
		return fmt.Sprintf("%q %s", l.Quote, l.Words)
	case l.PR.Number != 0:
		return l.PR.String() + " " + l.Words
	}
	return l.Words
}

// Describe says what a preview is linked to, for a reader who may see the public repositories and those
// that maySee accepts. What it says of any other PR is the same in each state of that PR.
func Describe(app *config.App, record *preview.Record, maySee func(repo.Name) bool) (lines []Line) {
	if app == nil || !app.HasLinks() || !record.State.MayRun() {
		return nil
	}
	links, hidden := record.Linked, false
	// Whether a hidden PR has the same branch name must not show either.
	mayHide := app.LinkedPRs.SameBranch || app.IsFoundByBranch() && len(record.DependsOn()) > 0
	mayHide = mayHide && slices.ContainsFunc(app.Config().Apps, func(other *config.App) bool {
		return other.Repository != app.Repository && !maySee(other.Repository)
	})
	var visible preview.Linked
	for _, pr := range links.PRs {
		switch {
		case isVisible(links, pr, maySee):
			visible.PRs = append(visible.PRs, pr)
			lines = append(lines, describePR(pr, record)...)
		case pr.Via == preview.PR{} && !pr.ByBranch:
			hidden = true
			lines = append(lines, Line{PR: pr.PR, Words: "is linked while it is open, unless an earlier PR has its app. " + onlyForSome})
		case !pr.ByBranch && isVisible(links, links.Find(pr.Via), maySee):
			mayHide = true
		}
	}
	if mayHide {
		lines = append(lines, Line{Words: "PRs of other repositories may be linked too. They are shown only to those who may see them."})
	}
	if links.TooMany {
		lines = append(lines, Line{Warning: true, Words: fmt.Sprintf("Links are followed to %d PRs, and there are more. The rest are left out.", preview.MostLinked)})
	}
	lines = slices.Concat(lines, furtherCallLines(app.Config(), visible), descriptionLines(app, record))
	if unlinked := unlinkedLines(app, links); len(unlinked) > 0 && !hidden && !mayHide {
		return append(lines, unlinked...)
	}
	if len(lines) > 0 {
		lines = append(lines, Line{Words: "Any app that is not linked comes from staging."})
	}
	return lines
}

const onlyForSome = "Its state is only for those who may see its repository, in the console and in prpod explain."

// unlinkedLines is for the apps that the templates name, and that have no linked PR.
func unlinkedLines(app *config.App, links preview.Linked) (lines []Line) {
	var staging []string
	for _, name := range app.Named() {
		switch {
		case links.Named[name] != 0:
		case app.Config().App(name).Fallback == nil:
			lines = append(lines, Line{Apps: []string{name}, Warning: true, Words: "No PR of " + name + " is linked, and that app has no fallback, so calls to it fail."})
		default:
			staging = append(staging, name)
		}
	}
	if len(staging) > 0 {
		lines = append(lines, Line{Apps: staging, Words: "From staging: " + strings.Join(staging, ", ") + ", and any other app that is not linked."})
	}
	return lines
}

// furtherCallLines says where one linked preview may miss another, since its templates follow its own links.
func furtherCallLines(cfg *config.Config, links preview.Linked) (lines []Line) {
	for _, caller := range links.PRs {
		for _, callee := range links.PRs {
			if callee.PR == caller.PR || callee.Via == caller.PR {
				continue
			}
			called := slices.DeleteFunc(linkedApps(callee), func(name string) bool {
				return !slices.ContainsFunc(linkedApps(caller), func(app string) bool { return cfg.App(app) != nil && cfg.App(app).Names(name) })
			})
			if len(called) > 0 {
				lines = append(lines, Line{PR: caller.PR, Words: "calls " + strings.Join(called, ", ") + " by its own links. Unless it is linked to the same PR, those calls go elsewhere."})
			}
		}
	}
	return lines
}

func linkedApps(pr preview.LinkedPR) (names []string) {
	for _, app := range pr.Apps {
		if !app.LeftOut {
			names = append(names, app.Name)
		}
	}
	return names
}

// isVisible is false also for a PR that a hidden one leads to, since it shows what that one's description says.
func isVisible(links preview.Linked, pr preview.LinkedPR, maySee func(repo.Name) bool) bool {
	isKnown := pr.Public || pr.State == preview.PRUnconfigured || maySee(pr.Repository)
	return isKnown && (pr.Via == preview.PR{} || isVisible(links, links.Find(pr.Via), maySee))
}

func describePR(pr preview.LinkedPR, record *preview.Record) (lines []Line) {
	about := func(warning bool, apps []string, words string) {
		lines = append(lines, Line{PR: pr.PR, Apps: apps, Warning: warning, Words: howFound(pr) + words})
	}
	switch {
	case pr.PR == record.Pull.PR():
		return []Line{{Apps: groupApps(pr.Apps)[0].names, Words: "The other previews of this PR are linked."}}
	case pr.State == preview.PRUnconfigured:
		about(true, nil, "is left out, since no app has its repository.")
	case pr.State == preview.PRMissing:
		about(true, nil, "is left out, since GitHub has no such PR. Check the number.")
	case pr.State == preview.PRMerged:
		about(false, nil, "was merged, so it is no longer linked.")
	case pr.State == preview.PRUnmerged:
		about(true, nil, "was closed without a merge, so it is no longer linked.")
	case len(pr.Apps) == 0:
		about(false, nil, "has no preview, since it changes no app.")
	}
	for _, group := range groupApps(pr.Apps) {
		switch apps := strings.Join(group.names, ", "); {
		case group.LeftOut:
			about(true, group.names, "is left out for "+apps+", since only the first PR of an app is linked.")
		case group.Trouble == "":
			about(false, group.names, "is linked for "+apps+".")
		case group.Trouble == preview.Failed:
			about(true, group.names, "is linked for "+apps+", and its preview has failed.")
		default:
			about(true, group.names, fmt.Sprintf("is linked for %s, and has no preview (%s). Calls to it fail until it has one.", apps, group.Trouble))
		}
	}
	return lines
}

func howFound(pr preview.LinkedPR) string {
	switch further := pr.Via != (preview.PR{}); {
	case further && pr.ByBranch:
		return "(on the branch of a linked PR) "
	case further:
		return "(named by a linked PR) "
	case pr.ByBranch:
		return "(on the same branch) "
	}
	return ""
}

// appGroup is those of a PR's apps of which the same is said.
type appGroup struct {
	preview.LinkedApp
	names []string
}

func groupApps(apps []preview.LinkedApp) (groups []appGroup) {
	for _, app := range apps {
		at := slices.IndexFunc(groups, func(g appGroup) bool { return g.Trouble == app.Trouble && g.LeftOut == app.LeftOut })
		if at < 0 {
			groups, at = append(groups, appGroup{LinkedApp: app}), len(groups)
		}
		groups[at].names = append(groups[at].names, app.Name)
	}
	return groups
}

// descriptionLines has nothing that a fork's author could change after the approval.
func descriptionLines(app *config.App, record *preview.Record) (lines []Line) {
	if record.Pull.Fork {
		if len(app.Named()) > 0 && len(record.Linked.PRs) > 0 {
			lines = append(lines, Line{Warning: true, Words: "No login and no NetworkPolicy lets the preview of a fork call a linked one."})
		}
		return lines
	}
	if app.LinkedPRs.DependsOn {
		for _, text := range record.Pull.Unreadable {
			lines = append(lines, Line{Quote: text, Warning: true, Words: "names no PR. Write one as owner/repo#NUMBER, or give its address."})
		}
	}
	return lines
}

// AwaitsApproval reports whether a fork's description names other PRs than it did at its last approval.
func AwaitsApproval(app *config.App, record *preview.Record) bool {
	return app != nil && app.LinkedPRs.DependsOn && !slices.Equal(record.Pull.DependsOn, record.DependsOn())
}
