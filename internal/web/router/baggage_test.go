package router

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/preview"
)

func TestBaggageChoosesOnASharedHost(t *testing.T) {
	echo := func(name string) int {
		return serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprintf(w, "%s [%s] %s", name, r.Header.Get(headerPreview), strings.Join(r.Header.Values("Baggage"), "|"))
		})).Port
	}
	f := newFixture(t, "", says(""))
	cfg, err := config.Parse("prpod.yaml", fmt.Appendf(nil, `{apiVersion: prpod/v1, url: "https://preview.example.com", apps: [
  {name: web, repository: a/web, linkedPRs: {dependsOn: true}, fallback: &staging "http://127.0.0.1:%d", pod: &pod {spec: {containers: [{name: a, image: a}]}}},
  {name: api, repository: a/api, fallback: *staging, pod: *pod}, {name: db, repository: a/db, pod: *pod}, {name: old, repository: a/old, pod: *pod}]}`, echo("staging")), nil)
	must(t, err)
	f.snapshot.Config, f.objects = cfg, map[string]*preview.Observed{}
	for _, name := range strings.Fields("web-pr-12 web-pr-13 web-pr-14 api-pr-7 api-pr-12 api-pr-13 old-pr-12") {
		f.add(name, echo(name))
	}
	for name, number := range map[string]int{"web-pr-12": 7, "web-pr-13": 0, "web-pr-14": 8} {
		record := &preview.Record{}
		record.Pull.Repository, record.State, f.objects[name].Record = "a/web", preview.Ready, record
		if number != 0 {
			record.Linked.PRs = []preview.LinkedPR{{PR: preview.PR{Number: number}, Apps: []preview.LinkedApp{{Name: "api"}}}}
		}
	}

	for _, c := range []struct{ host, query, baggage, header, want string }{
		{"web-pr-12", "", "", "", "web-pr-12 [12] prpod=web-pr-12"},
		{"web-pr-12", "", "user=a%2Cb;p=1, prpod=web-pr-13,x=y, prpod = old-pr-1", "", "web-pr-12 [12] prpod=web-pr-12,user=a%2Cb;p=1,x=y"},
		{"web", "", "", "13", "web-pr-13 [13] prpod=web-pr-13"},
		{"web", "", "prpod=web-pr-12", "13", "web-pr-12 [12] prpod=web-pr-12"},
		{"web", "?preview=13", "prpod=web-pr-12", "", "web-pr-13 [13] prpod=web-pr-13"},
		{"web", "?preview=off", "prpod=web-pr-12,x=y", "", "staging [] x=y"},

		{"api", "", "x=y, prpod=web-pr-12;ttl=1", "12", "api-pr-7 [7] prpod=web-pr-12,x=y"},
		{"api-pr-7", "", "prpod=web-pr-12", "12", "api-pr-7 [7] prpod=web-pr-12"},
		{"api", "", "prpod=web-pr-13", "13", "staging [] prpod=web-pr-13"},
		{"api", "", "prpod=web-pr-14", "", "There is no such preview"},
		{"api", "", "prpod=web-pr-99", "", "The preview that this request is for does not run"},
		{"db", "", "prpod=web-pr-12", "", "No PR of this app is linked, and it has no fallback"},

		// For an app that takes no part, nothing changes.
		{"old-pr-12", "", "", "", "old-pr-12 [12] "},
		{"old-pr-12", "", "x=y , prpod=mine", "", "old-pr-12 [12] x=y , prpod=mine"},
		{"api", "", "prpod=old-pr-12", "12", "api-pr-12 [12] prpod=old-pr-12"},
		{"api-pr-7", "", "prpod=old-pr-12", "12", "The request names two previews"},
	} {
		var headers []string
		for name, value := range map[string]string{"Baggage": c.baggage, headerPreview: c.header} {
			if value != "" {
				headers = append(headers, name, value)
			}
		}
		status, body, _ := f.get(c.host+".preview.example.com/"+c.query, headers...)
		if status == http.StatusOK && body != c.want || status != http.StatusOK && !strings.Contains(body, c.want) {
			t.Errorf("%+v: got %d %q", c, status, body)
		}
	}
}
