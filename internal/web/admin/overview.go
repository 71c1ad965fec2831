package admin

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/prpod/prpod/internal/cluster/watch"
	"github.com/prpod/prpod/internal/event/stream"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/report"
	"github.com/prpod/prpod/internal/report/text"
	"github.com/prpod/prpod/internal/web/page"
)

var (
	//go:embed overview.html
	overviewHTML string
	//go:embed overview.js
	overviewScript string
)

type overview struct {
	index  *watch.Index
	cache  *stream.Cache
	gitHub string
	page   *page.Page[overviewData]
}

type overviewData struct {
	Filter, GitHub string
	Rows           []report.Row
	Count          string
	Problem        string
	// Resync is nil when the last resync is not known.
	Resync    *report.Brief
	ResyncAge string
}

func newOverview(o Options) *overview {
	site, _ := url.Parse(cmp.Or(o.GitHubURL, "https://github.com")) // env.Read has checked it
	return &overview{
		index: o.Index, cache: o.Stream.Cache(), gitHub: site.Scheme + "://" + strings.TrimPrefix(site.Host, "api."),
		page: page.New[overviewData](overviewHTML, overviewScript),
	}
}

func (o *overview) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	data := overviewData{Filter: r.URL.Query().Get("q"), GitHub: o.gitHub}
	if err := o.index.Ready(r.Context()); err != nil {
		data.Problem = err.Error()
	}
	if snapshot := o.index.Snapshot(); snapshot != nil {
		all := report.Rows(snapshot.Config, o.index.All())
		data.Count = countByState(all)
		data.Rows = slices.DeleteFunc(all, func(row report.Row) bool { return !matches(row, data.Filter) })
		if snapshot.Broken != nil {
			data.Problem = "The configuration is broken, so the last good one stays in force.\n" + snapshot.Broken.Error()
		}
	}
	if json.Unmarshal(o.cache.Get(r.Context(), report.BriefKey), &data.Resync) == nil && data.Resync != nil {
		data.ResyncAge = duration.HumanDuration(time.Since(data.Resync.At))
	}
	o.page.Write(w, http.StatusOK, data)
}

func countByState(rows []report.Row) string {
	line := text.Count(len(rows), "preview")
	for _, state := range []preview.State{preview.Ready, preview.Starting, preview.Failed, preview.Asleep, preview.Expired, preview.Skipped} {
		n := 0
		for _, row := range rows {
			if row.State == state {
				n++
			}
		}
		if n > 0 {
			line += fmt.Sprintf(", %d %s", n, state)
		}
	}
	return line
}

// matches reports whether a row contains every word of the filter. A commit matches only by its
// prefix, because otherwise any short number would match some commit.
func matches(row report.Row, filter string) bool {
	all := strings.ToLower(fmt.Sprint(row.Name, " ", row.Repository, "#", row.Number, " ", row.Title, " ", row.State, " ", row.Note()))
	for word := range strings.FieldsSeq(strings.ToLower(filter)) {
		commit := len(word) >= 4 && (strings.HasPrefix(row.Commit, word) || strings.HasPrefix(row.Serving, word))
		if !commit && !strings.Contains(all, word) {
			return false
		}
	}
	return true
}
