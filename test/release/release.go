// Package release holds what each release of prpod stored and offered, as files that its own
// code wrote. Every later release must open and offer all of it, so the files are never edited.
//
// To add a release, add its commit to [All], and run this in a checkout of that commit:
//
//	go test ./test/e2e/upgrade -run TestFreeze -freeze COMMIT
package release

import (
	"embed"
	"encoding/json"
	"io/fs"
	"path"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
)

//go:embed testdata
var files embed.FS

// Release is the commit of a release.
type Release string

// All lists the releases, oldest first.
func All() []Release { return []Release{"c4594ac"} }

// Stored is what a release left in a cluster, in NATS and on GitHub, with previews in every state.
type Stored struct {
	At            time.Time          `json:"at"`
	Configuration string             `json:"configuration"`
	Records       []corev1.ConfigMap `json:"records"`
	Pods          []corev1.Pod       `json:"pods"`
	Ledger        string             `json:"ledger"`
	Status        string             `json:"status"`
	// Namespace has an exception from the baseline.
	Namespace corev1.Namespace `json:"namespace"`
	// Comments maps "owner/name#12" to the body of prpod's comment.
	Comments map[string]string `json:"comments"`
	Events   []Event           `json:"events"`
}

// Event is a message in NATS, with the PR that the release read from it.
type Event struct {
	Subject    string              `json:"subject"`
	Header     map[string][]string `json:"header"`
	Data       string              `json:"data"`
	Function   string              `json:"function"`
	Repository string              `json:"repository,omitempty"`
	Number     int                 `json:"number,omitempty"`
}

// File returns one of the release's files.
func (r Release) File(t testing.TB, name string) []byte {
	t.Helper()
	data, err := fs.ReadFile(files, path.Join("testdata", string(r), name))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// Stored reads the release's stored.json.
func (r Release) Stored(t testing.TB) Stored {
	t.Helper()
	var stored Stored
	if err := json.Unmarshal(r.File(t, "stored.json"), &stored); err != nil {
		t.Fatal(err)
	}
	return stored
}
