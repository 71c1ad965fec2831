// Package version tells which build this is, and where its images are.
package version

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"

	"golang.org/x/mod/module"
	"golang.org/x/mod/semver"
)

// A release sets these through the linker.
var version, commit, images string

// published is where the project's release workflow pushes the images of each tagged version.
const published = "ghcr.io/prpod/prpod"

// built returns what the go command has noted: the module's version, and the commit. Either may be "".
func built() (moduleVersion, revision string) {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return "", ""
	}
	for _, setting := range info.Settings {
		if setting.Key == "vcs.revision" {
			revision = setting.Value
		}
	}
	return strings.TrimPrefix(info.Main.Version, "(devel)"), revision
}

func name() string {
	moduleVersion, _ := built()
	return cmp.Or(version, moduleVersion, "devel")
}

// String returns the version, the commit and the platform.
func String() string {
	_, revision := built()
	return fmt.Sprintf("%s (commit %.12s, %s, %s/%s)", name(), cmp.Or(commit, revision, "unknown"), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

// Tag is the version as an image's tag.
func Tag() string { return strings.NewReplacer("+", "_", "/", "_").Replace(name()) }

// Images returns the prefix of this build's images, or "" if none have been published.
func Images() string {
	moduleVersion, _ := built()
	if images == "" && version == "" && isTagged(moduleVersion) {
		return published
	}
	return images
}

// isTagged is false for a commit between tags, and for a checkout with changes.
func isTagged(moduleVersion string) bool {
	return semver.IsValid(moduleVersion) && semver.Build(moduleVersion) == "" && !module.IsPseudoVersion(moduleVersion)
}
