package pages

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/config/load"
	"github.com/prpod/prpod/internal/login/provider"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/preview/repo"
)

// fixedIndex is a view of the cluster that does not change.
type fixedIndex struct {
	snapshot *load.Snapshot
	all      []*preview.Observed
}

func (x *fixedIndex) Snapshot() *load.Snapshot                  { return x.snapshot }
func (x *fixedIndex) All() []*preview.Observed                  { return slices.Clone(x.all) }
func (x *fixedIndex) Get(preview.Ref) (*preview.Observed, bool) { return &preview.Observed{}, true }
func (x *fixedIndex) Ready(context.Context) error               { return nil }
func (x *fixedIndex) StaleSince([]string) time.Time             { return time.Time{} }

func newIndex(t testing.TB) *fixedIndex {
	cfg, err := config.Parse("prpod.yaml", []byte(`{apiVersion: prpod/v1, apps: [{name: web, repository: acme/web, pod: &pod {spec: {containers: [{name: a, image: a}]}}},
  {name: web-admin, repository: acme/admin, pod: *pod}, {name: hidden, repository: acme/hidden, pod: *pod}]}`), nil)
	if err != nil {
		t.Fatal(err)
	}
	return &fixedIndex{snapshot: &load.Snapshot{Config: cfg}}
}

// add makes a preview that is newer than those before it.
func (x *fixedIndex) add(name string, state preview.State, author, title string) {
	appName, number, _ := preview.ParseName(name)
	app := x.snapshot.Config.App(appName)
	record := &preview.Record{Meta: &metav1.ObjectMeta{CreationTimestamp: metav1.Unix(int64(len(x.all)), 0)}}
	record.State, record.Pull = state, preview.Pull{Repository: app.Repository, Number: number, Author: author, Title: title, HeadSHA: fmt.Sprintf("1234abc%033d", number)}
	x.all = append(x.all, &preview.Observed{Ref: app.Ref(number), Record: record})
}

func get(p *Pages, query string) string {
	answer := httptest.NewRecorder()
	p.Serve(answer, httptest.NewRequest(http.MethodGet, "/?"+query, nil), Visitor{Login: "Kim", Role: func(name repo.Name) provider.Role {
		if name == "acme/hidden" {
			return provider.None
		}
		return provider.Viewer
	}})
	return answer.Body.String()
}

func rowsOf(page string) (names []string) {
	for _, match := range regexp.MustCompile(`id="row-previews-(.*?)"`).FindAllStringSubmatch(page, -1) {
		names = append(names, match[1])
	}
	return names
}

func TestFiltersAreExact(t *testing.T) {
	x := newIndex(t)
	x.add("web-pr-12", preview.Ready, "kim", "Retry a failed payment")
	x.add("web-pr-120", preview.Failed, "kimberly", "Get ready for #12")
	x.add("web-admin-pr-12", preview.Stopped, "sam", "A web shop's Größe")
	x.add("web-pr-3", preview.Closed, "kim", "Closed")
	x.add("hidden-pr-12", preview.Ready, "kim", "Hidden")
	p := New(Options{Index: x})
	for query, want := range map[string]string{
		"":                       "web-pr-12 web-admin-pr-12 web-pr-120",
		"state=ready":            "web-pr-12",
		"q=Failed":               "web-pr-120",
		"q=ready":                "web-pr-12",
		"app=web":                "web-pr-12 web-pr-120",
		"q=web":                  "web-pr-12 web-pr-120",
		"number=12":              "web-pr-12 web-admin-pr-12",
		"number=+%2312+":         "web-pr-12 web-admin-pr-12",
		"q=%2312":                "web-pr-12 web-admin-pr-12",
		"q=12":                   "web-pr-12 web-admin-pr-12",
		"q=acme/web%2312":        "web-pr-12",
		"q=web-pr-12":            "web-pr-12",
		"author=KIM":             "web-pr-12",
		"q=@kim":                 "web-pr-12",
		"q=größe+shop":           "web-admin-pr-12",
		"q=1234abc&state=failed": "web-pr-120",
		"q=1234":                 "",
		"app=hidden":             "",
		"number=twelve":          "",
		"state=closed":           "",
	} {
		if got := strings.Join(rowsOf(get(p, query)), " "); got != want {
			t.Errorf("%q gives %q, want %q", query, got, want)
		}
	}
}

func TestTheCountsAddUpAndThePagesHaveEachPreviewOnce(t *testing.T) {
	x := newIndex(t)
	stored := []preview.State{preview.Ready, preview.Starting, preview.Failed, preview.Waiting, preview.Queued, preview.Unapproved, preview.Stopped, preview.Expired, preview.Skipped}
	for n := range 14 * len(stored) {
		x.add(fmt.Sprint("web-pr-", n+1), stored[n%len(stored)], "sam", "")
	}
	p := New(Options{Index: x})
	first := get(p, "")
	if strings.Count(first, "</span> 14</a>") != len(stored) || !strings.Contains(first, "126 previews, page 1 of 3") || !strings.Contains(first, `href="./?page=2"`) {
		t.Errorf("the first page is: %s", first)
	}
	names := slices.Concat(rowsOf(first), rowsOf(get(p, "page=2")), rowsOf(get(p, "page=99")))
	slices.Sort(names)
	if len(names) != 126 || len(slices.Compact(names)) != 126 {
		t.Errorf("the pages have %q", names)
	}
}

func BenchmarkTheListOf5000(b *testing.B) {
	x := newIndex(b)
	for n := range 5000 {
		x.add(fmt.Sprint("web-pr-", n+1), preview.Ready, fmt.Sprint("author", n%100), fmt.Sprint("Change number ", n))
	}
	p := New(Options{Index: x})
	for name, query := range map[string]string{"all": "", "search": "q=number+change"} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				b.ReportMetric(float64(len(get(p, query))), "bytes/page")
			}
		})
	}
}
