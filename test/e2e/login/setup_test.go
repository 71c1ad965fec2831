package login

import (
	"fmt"
	"strings"
	"testing"

	"github.com/prpod/prpod/internal/cli/doctor"
	"github.com/prpod/prpod/test/await"
	"github.com/prpod/prpod/test/e2e/rig"
	"github.com/prpod/prpod/test/proc"
)

// loginFindings runs doctor, and returns what it says of the login and the console. It always finds
// a fault, since no controller gives the Services their endpoints here.
func (w *world) loginFindings(variables ...string) (lines string) {
	w.Helper()
	out, _ := w.Prpod(2, "doctor -o json", append(variables, "PRPOD_ADMIN_ADDR="+w.Dispatch.Address)...)
	for _, f := range rig.Decode[doctor.Report](w.Rig, out).Findings {
		if strings.HasPrefix(f.Check, "login") || f.Check == "console" {
			lines += fmt.Sprintf("%s %s: %s: %s\n", f.Result, f.Check, f.Detail, f.Fix)
		}
	}
	return lines
}

func TestALoginThatLacksAKeyOrASecretFailsClosed(t *testing.T) {
	w := newWorld(rig.New(t, withApps)).overPlainHTTP()
	w.configure()
	link, token := w.link("web-pr-1")+"/", w.token("acme/web")

	w.serve("PRPOD_LOGIN_KEY=").Converged()
	w.want(w.person("dev").Open(link), 503, "The login is not set up")
	w.want(w.stranger().Get(link, "X-Prpod-Token", token), 503)
	w.want(w.stranger().Get(link+"?prpod_token="+token), 503)
	w.Dispatch.AwaitLog("set PRPOD_LOGIN_KEY")
	w.Contains(w.loginFindings("PRPOD_LOGIN_KEY="), "fault login's key: every link is closed", "set PRPOD_LOGIN_KEY", "fault console")
	w.Must(w.Dispatch.Stop())

	w.serve("PRPOD_GITHUB_CLIENT_SECRET=")
	w.want(w.person("dev").Open(link), 503, "The login is not set up")
	w.Contains(w.loginFindings("PRPOD_GITHUB_CLIENT_SECRET="), "fault login through GitHub", "PRPOD_GITHUB_CLIENT_SECRET")
	w.Must(w.Dispatch.Stop())

	w.serve("PRPOD_GITHUB_CLIENT_SECRET=wrong")
	w.want(w.person("dev").Open(link), 502, "failed")
	w.Dispatch.AwaitLog("incorrect_client_credentials")
	w.Contains(w.loginFindings(), "ok login's key", "ok login through GitHub", "ok console")

	w.ways = `{oidc: {issuer: "http://` + proc.FreeAddress() + `", viewers: [a@example.com]}}`
	w.configure()
	w.Contains(w.loginFindings(), "fault login through http://127.0.0.1", "exactly its issuer")
}

func TestTheRouterAndTheConsoleAsProcessesOfTheirOwn(t *testing.T) {
	w := newWorld(rig.New(t, withApps))
	w.configure()
	w.serve().Converged()
	w.Must(w.Dispatch.Stop())

	address := proc.FreeAddress()
	console := w.Launch("prpod console", "PRPOD_ADMIN_ADDR", "PRPOD_CONSOLE_ADDR="+address)
	console.AwaitReady()
	var routers []string
	for range 2 {
		w.router = proc.FreeAddress()
		routers = append(routers, w.router)
		w.Launch("prpod route", "PRPOD_ADMIN_ADDR", "PRPOD_ROUTER_ADDR="+w.router, "PRPOD_ROUTER_DIAL=direct", "PRPOD_CONSOLE_URL=http://"+address,
			"PRPOD_GITHUB_TOKEN=", "PRPOD_GITHUB_CLIENT_SECRET=").AwaitReady()
	}

	// One router sets the nonce, and the other takes the ticket.
	v := w.person("dev")
	callback := v.OpenUntil(link+"/deep", "/.prpod/callback").End()
	v.Router = routers[0]
	w.want(v.Open(callback), 200, "shows /deep for dev")
	w.want(w.stranger().Do("POST", link+"/.prpod/token", "X-Prpod-Token", w.Web.IDToken(link, await.Patience)), 200)

	console.Kill()
	for _, v.Router = range routers {
		w.want(v.Open(link+"/"), 200, "for dev")
	}
	w.want(v.Open(w.link("web-pr-2")+"/"), 503, "The login is away")
}
