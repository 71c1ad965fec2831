package guard

// A preview's page may call a linked preview if its app's configuration names that app, and it is no
// fork's. So a PR's description alone opens nothing. The person still needs a session of their own on
// the other host, which only the console can give, since that preview is another repository's.

import (
	"slices"
	"strings"

	"github.com/prpod/prpod/internal/login"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/web/site"
)

// mayBeCalledFrom reports whether the configuration lets a host's preview call this host, if they are linked.
func (v *visit) mayBeCalledFrom(caller site.Site) bool {
	return caller.Number != 0 && caller.App != nil && caller.App != v.Site.App && v.Site.Number != 0 && v.Site.Link == "" && caller.App.Names(v.Site.Name)
}

// isCalledBy reports whether a host's preview may call this host now.
func (v *visit) isCalledBy(caller site.Site) bool {
	if !v.mayBeCalledFrom(caller) {
		return false
	}
	observed, _ := v.previews.Get(caller.App.Ref(caller.Number))
	return callees(caller, observed)[v.Site.Name] == v.Site.Number
}

// callees gives, by app, the PRs whose previews a host's page may call.
func callees(caller site.Site, observed *preview.Observed) map[string]int {
	if record := observed.Record; !record.Blank() && !record.Pull.Fork && record.Pull.Repository == caller.Repository {
		return record.Linked.Named
	}
	return nil
}

// linkedHosts lists the hosts that this one's page may call, and that need a session. A share link or a
// token is for one preview, and gets none.
func (v *visit) linkedHosts(grant login.Grant) (hosts []site.Site) {
	if v.Site.Number == 0 || v.Site.App == nil || grant.Preview != "" {
		return nil
	}
	for name, number := range callees(v.Site, v.Observed) {
		other := site.Of(v.Snapshot, preview.Ref{App: name, Number: number}.Name()+"."+v.cfg.URL.Hostname())
		if other.App != nil && !other.App.Public && v.Site.App.Names(name) {
			hosts = append(hosts, other)
		}
	}
	slices.SortFunc(hosts, func(a, b site.Site) int { return strings.Compare(a.Host, b.Host) })
	return hosts
}
