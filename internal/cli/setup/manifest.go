package setup

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/preview/repo"
)

// manifest describes the App to GitHub.
type manifest struct {
	Name         string   `json:"name"`
	Description  string   `json:"description"`
	URL          string   `json:"url"`
	RedirectURL  string   `json:"redirect_url"`
	CallbackURLs []string `json:"callback_urls"`
	Hook         struct {
		URL string `json:"url"`
	} `json:"hook_attributes"`
	Public      bool              `json:"public"`
	Events      []string          `json:"default_events"`
	Permissions map[string]string `json:"default_permissions"`
}

// permission is one that the App asks for. Its fields are for the page.
type permission struct{ key, Name, Level, For string }

// permissions has all that any configuration may need, since a later one takes a new approval.
func permissions() []permission {
	return []permission{
		{"pull_requests", "Pull requests", "write", "the comment with the link"},
		{"deployments", "Deployments", "write", "the button View deployment"},
		{"statuses", "Commit statuses", "write", "a check that a preview is ready"},
		{"contents", "Contents", "read", "a stack's files"},
		{"issues", "Issues", "read", "commands in comments"},
		{"metadata", "Metadata", "read", "who may give those"},
	}
}

// manifestFor keeps the App private where it can. But only its owner can install a private App, and only its
// owner, or an organization's members, can sign in through it.
func manifestFor(cfg *config.Config, redirect string, forAPerson bool) string {
	m := manifest{
		Name:        fmt.Sprintf("%.34s", "prpod "+cfg.URL.Hostname()), // GitHub takes no longer one, and no two Apps have the same
		Description: "A preview for every open pull request.",
		URL:         cfg.Origin(cfg.ConsoleHost()), RedirectURL: redirect, CallbackURLs: []string{cfg.CallbackURL()},
		Public: forAPerson || len(owners(cfg)) > 1,
		Events: []string{"pull_request", "issue_comment"}, Permissions: map[string]string{},
	}
	m.Hook.URL = cfg.WebhookURL()
	for _, p := range permissions() {
		m.Permissions[p.key] = p.Level
	}
	data, _ := json.Marshal(m) // plain fields always encode
	return string(data)
}

// repositories lists those that the App must be installed on: the apps', and those that stacks come from.
func repositories(cfg *config.Config) (names []repo.Name) {
	add := func(name repo.Name) {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	for _, app := range cfg.Apps {
		add(app.Repository)
		if app.Stack != nil && app.Stack.Source != nil && app.Stack.Source.Repository != "" {
			add(repo.Name(strings.ToLower(app.Stack.Source.Repository)))
		}
	}
	return names
}

func owners(cfg *config.Config) (names []string) {
	for _, name := range repositories(cfg) {
		if owner, _ := name.Split(); !slices.Contains(names, owner) {
			names = append(names, owner)
		}
	}
	return names
}
