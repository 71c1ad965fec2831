// Package repo reads repository names in the forms that people and programs write them.
package repo

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
)

// Name is "owner/name" in lower case. GitHub ignores case, so two Names can be compared with ==.
type Name string

// valid matches a Name. Parse checks the lengths separately, because a counted repeat would add a
// millisecond of compiling to a function's start.
var valid = regexp.MustCompile(`^[a-z0-9_][a-z0-9_-]*/[a-z0-9._-]+$`)

// Parse reads "owner/name", or the repository's web, API or clone address.
func Parse(text string) (Name, error) {
	name := strings.ToLower(strings.TrimSpace(text))
	if u, err := url.Parse(name); err == nil && u.Host != "" {
		name = strings.TrimPrefix(u.Path, "/")
		if strings.HasPrefix(u.Host, "api.") || strings.Count(strings.Trim(name, "/"), "/") > 1 {
			name = strings.TrimPrefix(strings.TrimPrefix(name, "api/v3/"), "repos/")
		}
	} else if host, path, ok := strings.Cut(name, ":"); ok && strings.HasPrefix(host, "git@") {
		name = path
	} else if host, path, _ := strings.Cut(name, "/"); strings.Contains(host, ".") {
		name = path // an owner has no dot, so this is an address without its scheme
	}
	name = strings.TrimSuffix(strings.Trim(name, "/"), ".git")
	owner, short := Name(name).Split()
	if !valid.MatchString(name) || max(len(owner), len(short)) > 100 || strings.HasSuffix(name, "/.") || strings.HasSuffix(name, "/..") || strings.HasSuffix(name, ".git") {
		return "", fmt.Errorf("%.120q is not a repository: write it as owner/name, such as acme/web", withoutPassword(text))
	}
	return Name(name), nil
}

// withoutPassword removes the user and password from an address, because a clone address may hold a
// token.
func withoutPassword(text string) string {
	if u, err := url.Parse(text); err == nil && u.User != nil {
		u.User = nil
		return u.String()
	}
	return text
}

// Split returns the owner and the repository's own name.
func (n Name) Split() (owner, name string) {
	owner, name, _ = strings.Cut(string(n), "/")
	return owner, name
}
