package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/prpod/prpod/internal/summary"
	"github.com/prpod/prpod/test/await"
	"github.com/prpod/prpod/test/fakegithub"
	"github.com/prpod/prpod/test/proc"
)

// program is a long-running process that can be killed and started again on the same address.
type program struct {
	*proc.Process
	rig       *rig
	args      []string
	variables []string
	address   string
}

func (r *rig) command(args []string, variables ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(bin, args[0]), args[1:]...)
	cmd.Dir, cmd.Env = r.dir, proc.Environment(slices.Concat(r.variables, variables)...)
	return cmd
}

// launch gives the program an address in the variable, where it must answer /healthz.
func (r *rig) launch(args, addressVariable string, variables ...string) *program {
	p := &program{rig: r, args: strings.Fields(args), address: proc.FreeAddress()}
	p.variables = append(slices.Clone(variables), addressVariable+"="+p.address)
	p.start()
	return p
}

func (p *program) start() {
	p.rig.Helper()
	p.spawn()
	p.awaitAlive()
}

func (p *program) awaitAlive() {
	p.rig.Helper()
	p.rig.awaitStatus(p.url("/healthz"), http.StatusOK)
}

// spawn also checks, when the test ends, that the program had no data race and logged no secret.
func (p *program) spawn() {
	p.rig.Helper()
	process, err := proc.Start(p.rig.command(p.args, p.variables...))
	p.rig.must(err)
	p.Process = process
	p.rig.Cleanup(func() {
		process.Kill()
		for _, never := range []string{"DATA RACE", "panic", fakegithub.Token, fakegithub.Secret, natsPassword, "stand-in-installation", "PRIVATE KEY"} {
			if strings.Contains(process.Output(), never) {
				p.rig.Errorf("the log of %v has %q", p.args, never)
			}
		}
		if p.rig.Failed() {
			p.rig.Logf("%v said:\n%s", p.args, process.Tail())
		}
	})
}

func (p *program) url(path string) string { return "http://" + p.address + path }

func (p *program) awaitReady() { p.rig.Helper(); p.rig.awaitStatus(p.url("/readyz"), http.StatusOK) }

func (p *program) awaitLog(text string) {
	p.rig.Helper()
	await.True(p.rig, "the log to say "+text, func() bool { return strings.Contains(p.Output(), text) })
}

// installation is prpod running, in either shape. Under serve, all its programs are one.
type installation struct {
	*rig
	bridge, dispatch, opened, closed, resyncer *program
	webhook, router                            string
}

// serve starts `prpod serve` and lets its first resync finish. No further one runs unasked.
func (r *rig) serve(variables ...string) *installation {
	r.Helper()
	webhook, router := proc.FreeAddress(), proc.FreeAddress()
	p := r.launch("prpod serve", "PRPOD_ADMIN_ADDR", append([]string{
		"PRPOD_WEBHOOK_ADDR=" + webhook, "PRPOD_ROUTER_ADDR=" + router, "PRPOD_ROUTER_DIAL=direct", "PRPOD_RESYNC_INTERVAL=1h", "PRPOD_LOG_LEVEL=debug",
	}, variables...)...)
	p.awaitReady()
	p.awaitLog("resync done")
	return &installation{rig: r, bridge: p, dispatch: p, opened: p, closed: p, resyncer: p, webhook: "http://" + webhook + "/webhook", router: router}
}

// separate starts the bridge, dispatch and the three functions as processes of their own.
func (r *rig) separate() *installation {
	r.Helper()
	in := &installation{rig: r, opened: r.launch("pr-opened", "PORT"), closed: r.launch("pr-closed", "PORT"), resyncer: r.launch("resync", "PORT")}
	in.bridge, in.dispatch = in.newBridge(), in.newDispatch(in.opened)
	in.webhook = in.bridge.url("/webhook")
	return in
}

func (in *installation) newBridge() *program {
	p := in.launch("prpod bridge", "PRPOD_WEBHOOK_ADDR")
	p.awaitReady()
	return p
}

func (in *installation) newDispatch(opened *program) *program {
	p := in.launch("prpod dispatch", "PRPOD_ADMIN_ADDR",
		"PRPOD_OPENED_URL="+opened.url("/"), "PRPOD_CLOSED_URL="+in.closed.url("/"), "PRPOD_RESYNC_URL="+in.resyncer.url("/"))
	p.awaitReady()
	return p
}

// deliver sends each change's webhook, and returns the last change.
func (in *installation) deliver(changes ...fakegithub.Change) fakegithub.Change {
	in.Helper()
	for _, change := range changes {
		in.must(in.github.Deliver(in.Context(), in.webhook, change))
	}
	return changes[len(changes)-1]
}

// resync asks through the admin port, and checks that the status agrees with the summary.
func (in *installation) resync() summary.Summary {
	in.Helper()
	answer, err := call(in.Context(), http.MethodPost, in.dispatch.url("/resync"), "")
	in.must(err)
	result := decode[summary.Summary](in.rig, answer.body)
	if (answer.status == http.StatusOK) != (len(result.Errors) == 0) {
		in.Errorf("status %d with the errors %q", answer.status, result.Errors)
	}
	return result
}

func decode[T any](r *rig, text string) (value T) {
	r.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		r.Fatalf("%v in: %s", err, text)
	}
	return value
}

func (r *rig) wantChanges(result summary.Summary, created, replaced, deleted int) {
	r.Helper()
	if len(result.Created) != created || len(result.Replaced) != replaced || len(result.Deleted) != deleted || len(result.Errors) > 0 {
		r.Fatalf("got %q %q, want %d created, %d replaced, %d deleted", result.Headline(), result.Errors, created, replaced, deleted)
	}
}

// prpod runs a command to its end and checks its exit code.
func (r *rig) prpod(wantCode int, args string, variables ...string) (stdout, stderr string) {
	r.Helper()
	var out, errOut proc.Log
	cmd := r.command(strings.Fields("prpod "+args), variables...)
	cmd.Stdout, cmd.Stderr = &out, &errOut
	process, err := proc.Start(cmd)
	r.must(err)
	code := 0
	if exit, ok := errors.AsType[*exec.ExitError](process.Wait(2 * time.Minute)); ok {
		code = exit.ExitCode()
	}
	if code != wantCode {
		r.Fatal(fmt.Sprintf("prpod %s exited %d, want %d\n", args, code, wantCode), out.String(), errOut.String())
	}
	return out.String(), errOut.String()
}
