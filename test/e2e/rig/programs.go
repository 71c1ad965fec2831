package rig

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/rest"

	"github.com/prpod/prpod/internal/report"

	"github.com/prpod/prpod/test/await"
	"github.com/prpod/prpod/test/controlplane"
	"github.com/prpod/prpod/test/fakegithub"
	"github.com/prpod/prpod/test/proc"
)

// Program is a long-running process that can be killed and started again on the same address.
type Program struct {
	*proc.Process
	Rig       *Rig
	Args      []string
	variables []string
	Address   string
}

// accounts maps the long-running programs to their service accounts.
var accounts = map[string]string{
	"prpod serve": "prpod", "prpod dispatch": "dispatch", "prpod route": "router", "prpod console": "console",
	"pr-opened": "pr-opened", "pr-closed": "pr-closed", "resync": "resync",
}

func (r *Rig) command(args []string, variables ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(r.Bin, args[0]), args[1:]...)
	account := accounts[strings.Join(args, " ")]
	if _, hasToken := r.API.tokens.Load(account); hasToken || r.OwnAccounts && account != "" {
		config := &rest.Config{Host: r.API.server.URL, Impersonate: rest.ImpersonationConfig{UserName: "system:serviceaccount:prpod:" + account}}
		if hasToken {
			config = &rest.Config{Host: r.API.hostFor(account)}
		}
		r.Must(controlplane.WriteKubeconfig(r.File(account+".kubeconfig"), config))
		variables = append(slices.Clone(variables), "KUBECONFIG="+r.File(account+".kubeconfig"))
	}
	cmd.Dir, cmd.Env = r.dir, proc.Environment(slices.Concat(r.variables, variables)...)
	return cmd
}

// Launch gives the program an address in the variable, where it must answer /healthz.
func (r *Rig) Launch(args, addressVariable string, variables ...string) *Program {
	p := &Program{Rig: r, Args: strings.Fields(args), Address: proc.FreeAddress()}
	p.variables = append(slices.Clone(variables), addressVariable+"="+p.Address)
	p.Start()
	return p
}

// Start starts the program, and waits until it answers.
func (p *Program) Start() {
	p.Rig.Helper()
	p.Spawn()
	p.awaitAlive()
}

func (p *Program) awaitAlive() {
	p.Rig.Helper()
	p.Rig.AwaitStatus(p.URL("/healthz"), http.StatusOK)
}

// Spawn starts the program. When the test ends, it checks that there was no data race and no secret in the log.
func (p *Program) Spawn() {
	p.Rig.Helper()
	process, err := proc.Start(p.Rig.command(p.Args, p.variables...))
	p.Rig.Must(err)
	p.Process = process
	p.Rig.Cleanup(func() {
		process.Kill()
		for _, never := range []string{
			"DATA RACE", "panic", fakegithub.Token, fakegithub.Secret, NATSPassword, "stand-in-installation", "PRIVATE KEY",
			fakegithub.ClientSecret, fakegithub.PersonsToken, "eyJhbGci", // the start of every JSON Web Token
		} {
			if strings.Contains(process.Output(), never) {
				p.Rig.Errorf("the log of %v has %q", p.Args, never)
			}
		}
		if p.Rig.Failed() {
			p.Rig.Logf("%v said:\n%s", p.Args, process.Tail())
		}
	})
}

// URL is the address of a path on the program's port.
func (p *Program) URL(path string) string { return "http://" + p.Address + path }

// AwaitReady waits for /readyz to answer 200.
func (p *Program) AwaitReady() { p.Rig.Helper(); p.Rig.AwaitStatus(p.URL("/readyz"), http.StatusOK) }

// AwaitLog waits for the program to log this text.
func (p *Program) AwaitLog(text string) {
	p.Rig.Helper()
	await.True(p.Rig, "the log to say "+text, func() bool { return strings.Contains(p.Output(), text) })
}

// Installation is prpod running, in either shape. Under serve, all its programs are one.
type Installation struct {
	*Rig
	Bridge, Dispatch, Opened, Closed, Resyncer *Program
	Webhook, Router                            string
}

// Serve starts `prpod serve` and lets its first resync finish. No further one runs unasked.
func (r *Rig) Serve(variables ...string) *Installation {
	r.Helper()
	webhook, router := proc.FreeAddress(), proc.FreeAddress()
	p := r.Launch("prpod serve", "PRPOD_ADMIN_ADDR", append([]string{
		"PRPOD_WEBHOOK_ADDR=" + webhook, "PRPOD_ROUTER_ADDR=" + router, "PRPOD_ROUTER_DIAL=direct", "PRPOD_RESYNC_INTERVAL=1h", "PRPOD_LOG_LEVEL=debug",
	}, variables...)...)
	p.AwaitReady()
	p.AwaitLog("resync done")
	return &Installation{Rig: r, Bridge: p, Dispatch: p, Opened: p, Closed: p, Resyncer: p, Webhook: "http://" + webhook + "/webhook", Router: router}
}

// Separate starts the bridge, dispatch and the three functions as processes of their own.
func (r *Rig) Separate() *Installation {
	r.Helper()
	in := &Installation{Rig: r, Opened: r.Launch("pr-opened", "PORT"), Closed: r.Launch("pr-closed", "PORT"), Resyncer: r.Launch("resync", "PORT")}
	in.Bridge, in.Dispatch = in.NewBridge(), in.NewDispatch(in.Opened)
	in.Webhook = in.Bridge.URL("/webhook")
	return in
}

// NewBridge starts one more bridge.
func (in *Installation) NewBridge() *Program {
	p := in.Launch("prpod bridge", "PRPOD_WEBHOOK_ADDR")
	p.AwaitReady()
	return p
}

// NewDispatch starts one more dispatch, which delivers to this pr-opened.
func (in *Installation) NewDispatch(opened *Program) *Program {
	p := in.Launch("prpod dispatch", "PRPOD_ADMIN_ADDR",
		"PRPOD_OPENED_URL="+opened.URL("/"), "PRPOD_CLOSED_URL="+in.Closed.URL("/"), "PRPOD_RESYNC_URL="+in.Resyncer.URL("/"))
	p.AwaitReady()
	return p
}

// Deliver sends each change's webhook, and returns the last change.
func (in *Installation) Deliver(changes ...fakegithub.Change) fakegithub.Change {
	in.Helper()
	for _, change := range changes {
		in.Must(in.GitHub.Deliver(in.Context(), in.Webhook, change))
	}
	return changes[len(changes)-1]
}

// Resync asks through the admin port, and checks that the status agrees with the summary.
func (in *Installation) Resync() report.Summary {
	in.Helper()
	answer, err := Call(in.Context(), http.MethodPost, in.Dispatch.URL("/resync"), "")
	in.Must(err)
	result := Decode[report.Summary](in.Rig, answer.Body)
	if (answer.Status == http.StatusOK) != (len(result.Errors) == 0) {
		in.Errorf("status %d with the errors %q", answer.Status, result.Errors)
	}
	return result
}

// Decode parses JSON.
func Decode[T any](r *Rig, text string) (value T) {
	r.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		r.Fatalf("%v in: %s", err, text)
	}
	return value
}

// WantChanges fails the test unless a resync made these changes, with no error.
func (r *Rig) WantChanges(result report.Summary, created, replaced, deleted int) {
	r.Helper()
	if len(result.Created) != created || len(result.Replaced) != replaced || len(result.Deleted) != deleted || len(result.Errors) > 0 {
		r.Fatalf("got %q %q, want %d created, %d replaced, %d deleted", result.Headline(), result.Errors, created, replaced, deleted)
	}
}

// Prpod runs a command to its end and checks its exit code.
func (r *Rig) Prpod(wantCode int, args string, variables ...string) (stdout, stderr string) {
	r.Helper()
	return r.Begin(args, variables...).End(wantCode)
}

// Command is a run of prpod that has begun.
type Command struct {
	rig            *Rig
	args           string
	process        *proc.Process
	stdout, stderr proc.Log
	// Input is its standard input.
	Input io.WriteCloser
}

// Begin starts a command.
func (r *Rig) Begin(args string, variables ...string) *Command {
	r.Helper()
	c, cmd := &Command{rig: r, args: args}, r.command(strings.Fields("prpod "+args), variables...)
	cmd.Stdout, cmd.Stderr = &c.stdout, &c.stderr
	var err error
	c.Input, err = cmd.StdinPipe()
	r.Must(err)
	c.process, err = proc.Start(cmd)
	r.Must(err)
	r.Cleanup(c.process.Kill)
	return c
}

// Output is what the command has printed so far on standard output.
func (c *Command) Output() string { return c.stdout.String() }

// AwaitProgress waits for the command to print this text on standard error.
func (c *Command) AwaitProgress(text string) { c.rig.Helper(); c.await(&c.stderr, text) }

// AwaitOutput does so for standard output.
func (c *Command) AwaitOutput(text string) { c.rig.Helper(); c.await(&c.stdout, text) }

func (c *Command) await(printed *proc.Log, text string) {
	c.rig.Helper()
	await.NoError(c.rig, func() error {
		if said := printed.String(); !strings.Contains(said, text) {
			return fmt.Errorf("prpod %s has not said %q, but: %s", c.args, text, said)
		}
		return nil
	})
}

// Interrupt presses Ctrl-C, and returns the standard output of a command that then ends well.
func (c *Command) Interrupt() string {
	c.rig.Helper()
	c.process.Signal(os.Interrupt)
	stdout, _ := c.End(0)
	return stdout
}

// End waits for the command to end, and checks its exit code.
func (c *Command) End(wantCode int) (stdout, stderr string) {
	c.rig.Helper()
	code := 0
	if exit, ok := errors.AsType[*exec.ExitError](c.process.Wait(2 * time.Minute)); ok {
		code = exit.ExitCode()
	}
	if code != wantCode {
		c.rig.Fatal(fmt.Sprintf("prpod %s exited %d, want %d\n", c.args, code, wantCode), c.stdout.String(), c.stderr.String())
	}
	return c.stdout.String(), c.stderr.String()
}
