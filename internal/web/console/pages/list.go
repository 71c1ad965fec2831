package pages

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"

	"github.com/prpod/prpod/internal/login/provider"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/preview/repo"
	"github.com/prpod/prpod/internal/report"
	"github.com/prpod/prpod/internal/report/text"
)

const rowsPerPage = 50

var listPage = newPage[listData]("list.html", "live.js", "list.js")

var roleNames = map[provider.Role]string{provider.Viewer: "a viewer", provider.Operator: "an operator"}

type listData struct {
	layout
	Filter filter
	Apps   []string
	Counts []count
	// Matches says how many previews match, and Total is how many the visitor may see.
	Matches string
	Total   int
	Rows    []row
	// Newer and Older lead to the pages beside this one, if there are any.
	Newer, Older string
	// Unread is true until the cluster has been read.
	Unread bool
	// Roles has one line for each repository that the visitor has a role on.
	Roles []string
	// Admin is nil except on the admin port.
	Admin *adminData
}

type adminData struct {
	Problem string
	// Resync is nil when the last resync is not known.
	Resync   *report.Brief
	ResyncAt moment
}

// count is the number of previews in one state, or with no State in all.
type count struct {
	State   preview.State
	Number  int
	Address string
	Chosen  bool
}

// row is one preview, in the list and at the top of its own page.
type row struct {
	report.Row
	Standing         preview.State
	Page, Pull       string
	Author           string
	Own, Opens       bool
	Head, StillShown commit
	Created          moment
}

func (v *visit) list() {
	query := v.r.URL.Query()
	data := listData{layout: v.layout("Previews"), Filter: filterOf(query), Unread: v.Index.Ready(v.r.Context()) != nil, Admin: v.adminData()}
	for _, at := range v.snapshot.Locations() {
		if role := v.Role(at.Repository); role != provider.None {
			data.Apps, data.Roles = append(data.Apps, at.App), append(data.Roles, string(at.Repository)+", as "+roleNames[role])
		}
	}
	slices.Sort(data.Apps)
	slices.Sort(data.Roles)
	data.Apps, data.Roles = slices.Compact(data.Apps), slices.Compact(data.Roles)

	entries := v.entries()
	data.Total = len(entries)
	entries = slices.DeleteFunc(entries, func(e entry) bool { return !data.Filter.matches(e, data.Apps) })
	data.Counts = countsOf(entries, data.Filter)
	entries = slices.DeleteFunc(entries, func(e entry) bool { return data.Filter.State != "" && e.state != data.Filter.State })
	data.Matches = text.Count(data.Total, "preview")
	if data.Filter != (filter{}) {
		data.Matches = "The filter matches " + strconv.Itoa(len(entries)) + " of " + data.Matches
	}

	page, _ := strconv.Atoi(query.Get("page")) // anything else is the first page
	for _, e := range data.turnTo(page, entries) {
		data.Rows = append(data.Rows, v.rowOf(e.Observed))
	}
	listPage.Write(v.w, http.StatusOK, data)
}

// entries lists the visitor's own previews first, and then the newest. A closed PR's record stays only to
// guard against stale reads.
func (v *visit) entries() []entry {
	var own, others []entry
	roles := map[repo.Name]provider.Role{}
	for _, observed := range v.Index.All() {
		if observed.Record.Blank() {
			continue
		}
		name := observed.Repository()
		if _, asked := roles[name]; !asked {
			roles[name] = v.Role(name)
		}
		switch e := (entry{observed, standing(observed)}); {
		case roles[name] == provider.None, e.state == preview.Closed:
		case v.owns(observed):
			own = append(own, e)
		default:
			others = append(others, e)
		}
	}
	newestFirst := func(a, b entry) int {
		return cmp.Or(b.Record.Meta.CreationTimestamp.Compare(a.Record.Meta.CreationTimestamp.Time), b.Ref.Number-a.Ref.Number, preview.CompareRefs(a.Ref, b.Ref))
	}
	slices.SortFunc(own, newestFirst)
	slices.SortFunc(others, newestFirst)
	return append(own, others...)
}

func (v *visit) owns(observed *preview.Observed) bool {
	return v.Login != "" && entry{Observed: observed}.hasAuthor(v.Login)
}

func countsOf(entries []entry, f filter) []count {
	numbers := map[preview.State]int{"": len(entries)}
	for _, e := range entries {
		numbers[e.state]++
	}
	var counts []count
	for _, state := range append([]preview.State{""}, states...) {
		if chosen := state == f.State; numbers[state] > 0 || chosen || state == "" {
			with := f
			with.State = state
			counts = append(counts, count{State: state, Number: numbers[state], Address: with.address(1), Chosen: chosen})
		}
	}
	return counts
}

// turnTo returns the entries of one page, or of the last if there are fewer.
func (d *listData) turnTo(page int, entries []entry) []entry {
	last := max(1, (len(entries)+rowsPerPage-1)/rowsPerPage)
	page = min(max(page, 1), last)
	if page > 1 {
		d.Newer = d.Filter.address(page - 1)
	}
	if page < last {
		d.Older = d.Filter.address(page + 1)
	}
	if last > 1 {
		d.Matches += ", page " + strconv.Itoa(page) + " of " + strconv.Itoa(last)
	}
	return entries[(page-1)*rowsPerPage : min(page*rowsPerPage, len(entries))]
}

// rowOf takes a preview that has a record.
func (v *visit) rowOf(observed *preview.Observed) row {
	record := observed.Record
	plain, _ := report.RowOf(v.cfg, observed)
	r := row{
		Row: plain, Standing: standing(observed), Page: v.pageOf(observed.Ref), Pull: v.pullURL(record.Pull.Repository, observed.Ref.Number),
		Author: record.Pull.Author, Own: v.owns(observed), Head: commit(plain.Commit), Created: moment{plain.CreatedAt},
		Opens: !plain.NoPort && (record.Wanted != nil || record.IsQueued()),
	}
	if plain.Serving != plain.Commit {
		r.StillShown = commit(plain.Serving)
	}
	return r
}

func (v *visit) adminData() *adminData {
	if !v.isAdmin() {
		return nil
	}
	data := &adminData{Resync: v.LastResync(v.r.Context())}
	if data.Resync != nil {
		data.ResyncAt = moment{data.Resync.At}
	}
	if err := v.Index.Ready(v.r.Context()); err != nil {
		data.Problem = err.Error()
	}
	if v.snapshot.Broken != nil {
		data.Problem = "The configuration is broken, so the last good one stays in force.\n" + v.snapshot.Broken.Error()
	}
	return data
}
