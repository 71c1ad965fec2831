package report

import (
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/preview"
)

// Row is one preview. Its JSON form is public.
type Row struct {
	Name       string        `json:"name"`
	Namespace  string        `json:"namespace"`
	App        string        `json:"app"`
	Repository string        `json:"repository"`
	Number     int           `json:"number"`
	Title      string        `json:"title"`
	State      preview.State `json:"state"`
	Reason     string        `json:"reason,omitempty"`
	// Commit is the PR's head. Serving is the commit that the link shows, if any.
	Commit  string `json:"commit"`
	Serving string `json:"serving,omitempty"`
	Link    string `json:"link"`
	// Links are a stack's further links, and StackNamespace is where it runs.
	Links          []config.Link `json:"links,omitempty"`
	StackNamespace string        `json:"stackNamespace,omitempty"`
	// NoPort is true when the Pod that serves has no port, so that the link leads nowhere.
	NoPort bool `json:"noPort,omitempty"`
	// Retired is true when the app has left the configuration.
	Retired   bool      `json:"retired,omitempty"`
	CreatedAt time.Time `json:"createdAt"`
	ExpiresAt time.Time `json:"expiresAt,omitzero"`
	// AsleepSince is zero for a preview that is awake.
	AsleepSince time.Time `json:"asleepSince,omitzero"`
}

// RowOf describes a preview. It reports false for one that has no record to go by.
func RowOf(cfg *config.Config, observed *preview.Observed) (Row, bool) {
	ref, record := observed.Ref, observed.Record
	if record.Blank() {
		return Row{}, false
	}
	state, reason := record.Standing()
	row := Row{
		Name: ref.Name(), Namespace: ref.Namespace, App: ref.App, Repository: string(record.Pull.Repository), Number: ref.Number,
		Title: record.Pull.Title, State: state, Reason: reason.String(), Commit: record.Pull.HeadSHA,
		Link: cfg.HostURL(ref.Name()), CreatedAt: record.Meta.CreationTimestamp.UTC(), ExpiresAt: record.ExpiresAt,
	}
	if app := cfg.AppFor(observed); app != nil {
		row.Link, row.Links = app.Link(new(record.Allowed())), app.FurtherLinks(ref.Number)
	} else {
		row.Retired = true
	}
	if record.Sleep.IsAsleep() {
		row.AsleepSince = record.Sleep.Since
	} else if pod := preview.Serving(record, observed.Pods); pod != nil {
		row.Serving, row.NoPort = pod.SHA, pod.Port == 0
	} else if record.Wanted.IsStack() {
		row.Serving = record.Serving
	}
	if record.Stack.MayExist {
		row.StackNamespace = preview.StackNamespace(ref)
	}
	return row, true
}

// Rows leaves out closed PRs, whose records stay only to guard against stale reads.
func Rows(cfg *config.Config, all []*preview.Observed) []Row {
	rows := []Row{}
	for _, observed := range all {
		if row, ok := RowOf(cfg, observed); ok && row.State != preview.Closed {
			rows = append(rows, row)
		}
	}
	return rows
}

// Age is written as kubectl writes it.
func (r Row) Age() string { return duration.HumanDuration(time.Since(r.CreatedAt)) }

// Note is the reason, since when the preview sleeps, and whether it has lost its app.
func (r Row) Note() string {
	note := r.Reason
	if r.Retired && note == "" {
		note = "its app is no longer in the configuration"
	}
	if r.NoPort && note == "" {
		note = "it has no port, so its link does not open"
	}
	if r.AsleepSince.IsZero() {
		return note
	}
	return strings.TrimSuffix("asleep for "+duration.HumanDuration(time.Since(r.AsleepSince))+"; "+note, "; ")
}
