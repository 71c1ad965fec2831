// Package site says what a host name stands for. Routing and the login both ask it, so that they
// cannot disagree.
package site

import (
	"net"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/config/load"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/preview/repo"
	"github.com/prpod/prpod/internal/stack"
)

// Site is one host.
type Site struct {
	// Host is in lower case, with no port.
	Host string
	// Ours is true for one of an app's hosts, and for any name of one label under the configuration's url.
	Ours bool
	// Name is the app's name, or "" if the host is no app's. App is nil in that case, and also for a retired app.
	Name       string
	App        *config.App
	Repository repo.Name
	// Number is the PR whose own host this is. It is zero on a host that serves all of an app's previews.
	Number int
	// Link names one of a stack's further links, and is "" for the preview's own.
	Link string
}

// Of takes a Host header.
func Of(snapshot *load.Snapshot, hostAndPort string) Site {
	cfg, host := snapshot.Config, Hostname(hostAndPort)
	for _, app := range cfg.Apps {
		if slices.Contains(app.Hosts, host) {
			return Site{Host: host, Ours: true, Name: app.Name, App: app, Repository: app.Repository}
		}
	}
	label, under := strings.CutSuffix(host, "."+cfg.URL.Hostname())
	if !under {
		return Site{Host: host}
	}
	name, number, ownHost := preview.ParseName(label)
	if !ownHost {
		name = label
	}
	s, known := ofApp(snapshot, name, "")
	if link, rest, ok := preview.CutLink(name); ok && ownHost && !known {
		s, known = ofApp(snapshot, rest, link)
	}
	if !known {
		return Site{Host: host, Ours: len(validation.IsDNS1123Label(label)) == 0}
	}
	s.Host, s.Ours, s.Number = host, true, number
	return s
}

// ofApp reports false unless the app is in the configuration, or has previews that live on, and may have the link.
func ofApp(snapshot *load.Snapshot, name, link string) (s Site, known bool) {
	if app := snapshot.Config.App(name); app != nil {
		hasLink := link == "" || app.Stack != nil && slices.ContainsFunc(app.Stack.Expose, func(e stack.Expose) bool { return e.Name == link })
		return Site{Name: name, App: app, Repository: app.Repository, Link: link}, hasLink
	}
	for _, at := range snapshot.Retired {
		if at.App == name {
			// Nothing says which links a retired app had, but a host has only these characters.
			return Site{Name: name, Repository: at.Repository, Link: link}, link == "" || len(validation.IsDNS1123Label(link)) == 0
		}
	}
	return Site{}, false
}

// IsShared reports whether the host serves all of an app's previews.
func (s Site) IsShared() bool { return s.Name != "" && s.Number == 0 }

// IsSamePreview reports whether both are own hosts of one preview.
func (s Site) IsSamePreview(other Site) bool {
	return s.Number != 0 && s.Number == other.Number && s.Name == other.Name
}

// PreviewName is the name of the app's preview of a PR.
func (s Site) PreviewName(number int) string { return preview.Ref{App: s.Name, Number: number}.Name() }

// Hostname returns the name in a Host header, in the form that names are compared in.
func Hostname(host string) string {
	if strings.Contains(host, ":") {
		if name, _, err := net.SplitHostPort(host); err == nil {
			host = name
		}
	}
	return strings.TrimSuffix(strings.ToLower(host), ".")
}
