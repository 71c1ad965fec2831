package config

import (
	"strconv"
	"strings"

	"github.com/prpod/prpod/internal/config/tmpl"
	"github.com/prpod/prpod/internal/preview"
)

// variables holds the values that a template can use. It is a map because the names are Argo CD's,
// which are not Go identifiers.
type variables map[string]any

func (a *App) variables(pull *preview.Pull) variables {
	name := a.Ref(pull.Number).Name()
	links := map[string]string{}
	for _, link := range a.FurtherLinks(pull.Number) {
		links[link.Name] = link.URL
	}
	a.addNamedApps(links, pull)
	return variables{
		"number":             strconv.Itoa(pull.Number),
		"title":              pull.Title,
		"author":             pull.Author,
		"labels":             pull.Labels,
		"branch":             pull.Branch,
		"branch_slug":        slug(pull.Branch),
		"target_branch":      pull.TargetBranch,
		"target_branch_slug": slug(pull.TargetBranch),
		"head_sha":           pull.HeadSHA,
		"head_short_sha":     tmpl.Trunc(8, pull.HeadSHA),
		"head_short_sha_7":   tmpl.Trunc(7, pull.HeadSHA),
		"app":                a.Name,
		"name":               name,
		"repository":         string(a.Repository),
		"url":                a.config.HostURL(name),
		"host":               name + "." + a.config.URL.Hostname(),
		"namespace":          a.WorkloadNamespace(pull.Number),

		tmpl.LinksVariable: links,
	}
}

// slug makes a DNS label of at most 50 characters.
func slug(text string) string {
	words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') })
	if len(words) == 0 {
		return "branch"
	}
	return strings.TrimRight(tmpl.Trunc(50, strings.Join(words, "-")), "-")
}
