package release

import (
	"strings"
	"testing"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/preview"
)

// Example is a configuration, with the revision that a release gave each of its apps for one PR.
type Example struct {
	Configuration string            `json:"configuration"`
	Revisions     map[string]string `json:"revisions"`
}

// Revisions returns the revision that this checkout gives each app of a configuration, for that PR.
func Revisions(t testing.TB, configuration string) map[string]string {
	t.Helper()
	cfg, err := config.Parse("prpod.yaml", []byte(configuration), nil)
	if err != nil {
		t.Fatal(err)
	}
	revisions := map[string]string{}
	for _, app := range cfg.Apps {
		revisions[app.Name] = app.Render(&preview.Pull{
			Repository: app.Repository, Number: 12, Title: `Add "search" for $5`, Author: "octocat", Labels: []string{"preview", "bug"},
			Branch: "Feat/Süche_" + strings.Repeat("long-", 12), TargetBranch: "release/1.x", HeadSHA: strings.Repeat("0123abcd", 5),
		}).Revision
	}
	return revisions
}
