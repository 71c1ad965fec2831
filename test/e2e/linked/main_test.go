// Package linked tests linked PRs.
package linked

import (
	"fmt"
	"testing"

	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/test/await"
	"github.com/prpod/prpod/test/e2e/rig"
	"github.com/prpod/prpod/test/fakegithub"
)

func TestMain(m *testing.M) { rig.Main(m) }

const (
	staging  = "http://api.staging.svc"
	fallback = `fallback: "` + staging + `"`
	// callsAPI is a Pod whose one argument is the address of api.
	callsAPI = `pod: {spec: {containers: [{name: app, image: "app:{{ .head_sha }}", ports: [{containerPort: 8080}], args: ['{{ address "api" }}']}]}}`
)

// withAPI configures web, which has these keys and calls api, and makes api's repository.
func withAPI(api **fakegithub.Repository, keys ...string) func(*rig.Rig) {
	return func(r *rig.Rig) {
		*api = r.GitHub.AddRepository("acme/api")
		r.Web.Permit("maintainer", "write")
		r.Configure(rig.App("web", "acme/web", append(keys, callsAPI, rig.WithFeedback)...), rig.App("api", "acme/api", fallback))
	}
}

func described(body string) func(*fakegithub.PR) { return func(pr *fakegithub.PR) { pr.Body = body } }

func addressOf(r *rig.Rig, number int) string {
	return fmt.Sprintf("http://pr-%d.api-preview.%s.svc:8080", number, r.Namespace)
}

// awaitCalling waits until web-pr-1 is ready, with one Pod that has this address.
func awaitCalling(r *rig.Rig, address string) {
	r.Helper()
	await.NoError(r, func() error {
		var got []string
		for _, pod := range r.Pods("web", 1) {
			got = append(got, pod.Spec.Containers[0].Args[0])
		}
		if state := r.Record("web-pr-1").State; len(got) != 1 || got[0] != address || state != preview.Ready {
			return fmt.Errorf("it is %s and calls %v, want %s", state, got, address)
		}
		return nil
	})
}
