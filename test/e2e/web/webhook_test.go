package web

import (
	"net/http"
	"testing"

	"github.com/prpod/prpod/test/e2e/rig"
	"github.com/prpod/prpod/test/fakegithub"
	"github.com/prpod/prpod/test/proc"
)

func TestTheWebhookIsAlsoOnPrpodsOwnHostAndTakesEachOfItsSecrets(t *testing.T) {
	r := rig.New(t)
	r.StartNATS(1)
	r.Set("PRPOD_WEBHOOK_SECRET=the new one\r\n\n" + fakegithub.Secret)
	in, router := r.Separate(), proc.FreeAddress()
	r.Launch("prpod route", "PRPOD_ADMIN_ADDR", "PRPOD_ROUTER_ADDR="+router, "PRPOD_BRIDGE_URL="+in.Bridge.URL("")).AwaitReady()
	deliver := func(host, secret string, want int) {
		t.Helper()
		body := r.GitHub.Payload(r.Web.Open())
		got, err := rig.Call(t.Context(), http.MethodPost, "http://"+router+"/webhook", string(body),
			"Host", host, "X-GitHub-Event", "pull_request", "X-Hub-Signature-256", fakegithub.Sign(secret, body))
		if err != nil || got.Status != want {
			t.Errorf("%s with %q: got %d %s, %v", host, secret, got.Status, got.Body, err)
		}
	}
	deliver("prpod.localhost", fakegithub.Secret, http.StatusAccepted)
	deliver("PRPOD.localhost:8081", "the new one", http.StatusAccepted)
	r.Converged()
	deliver("prpod.localhost", "", http.StatusUnauthorized)
	deliver("other.localhost", fakegithub.Secret, http.StatusNotFound)
	r.Must(in.Bridge.Stop())
	deliver("prpod.localhost", fakegithub.Secret, http.StatusServiceUnavailable)
}
