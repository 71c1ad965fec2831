package admin

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/prpod/prpod/internal/login"
	"github.com/prpod/prpod/internal/login/provider"
	"github.com/prpod/prpod/internal/preview/repo"
	"github.com/prpod/prpod/internal/report"
	"github.com/prpod/prpod/internal/web"
	"github.com/prpod/prpod/internal/web/console/pages"
)

// showPages gives whoever reaches the port the same role on every repository.
func showPages(o Options) http.HandlerFunc {
	role, cache := provider.Viewer, o.Stream.Cache()
	if o.Loopback {
		role = provider.Operator
	}
	visitor := pages.Visitor{
		User: "the admin port",
		Role: func(repo.Name) provider.Role { return role },
		LastResync: func(ctx context.Context) (brief *report.Brief) {
			if json.Unmarshal(cache.Get(ctx, report.BriefKey), &brief) != nil {
				return nil
			}
			return brief
		},
	}
	return func(w http.ResponseWriter, r *http.Request) {
		if login.IsByAnotherSitesPage(r) {
			web.Text(w, http.StatusForbidden, "another site's page may not use the console: open it in a tab of its own")
			return
		}
		w.Header().Set("Cross-Origin-Opener-Policy", "same-origin")
		o.Pages.Serve(w, r, visitor)
	}
}
