package upgrade

import (
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"sigs.k8s.io/yaml"

	"github.com/prpod/prpod/internal/cli"
	"github.com/prpod/prpod/internal/config/env"
	"github.com/prpod/prpod/test/await"
	"github.com/prpod/prpod/test/e2e/rig"
	"github.com/prpod/prpod/test/release"
)

func TestAllThatAReleaseOfferedIsStillOffered(t *testing.T) {
	r := rig.New(t)
	in := r.Serve()
	in.Deliver(r.Web.Open())
	r.Converged()
	for _, released := range release.All() {
		want := strings.Split(strings.TrimSpace(string(released.File(t, "offered.txt"))), "\n")
		await.NoError(t, func() error { // some metrics are written a moment after their event
			got := offered(in)
			if missing := slices.DeleteFunc(slices.Clone(want), func(line string) bool { return slices.Contains(got, line) }); len(missing) > 0 {
				return fmt.Errorf("%s offered:\n%s", released, strings.Join(missing, "\n"))
			}
			return nil
		})
	}
}

// offered lists the commands, flags, variables, tasks, routes and metrics, one to a line.
func offered(in *rig.Installation) []string {
	lines := slices.Concat(commands(cli.New()), pluginFlags(in), variables(), tasks(in), routes(in), metrics(in))
	slices.Sort(lines)
	return slices.Compact(lines)
}

func commands(cmd *cobra.Command) []string {
	lines := []string{"command " + cmd.CommandPath()}
	for _, alias := range cmd.Aliases {
		lines = append(lines, "command "+cmd.Parent().CommandPath()+" "+alias)
	}
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		lines = append(lines, fmt.Sprintf("flag %s --%s %s, default %q", cmd.CommandPath(), flag.Name, flag.Value.Type(), flag.DefValue))
		if flag.Shorthand != "" {
			lines = append(lines, fmt.Sprintf("flag %s -%s for --%s", cmd.CommandPath(), flag.Shorthand, flag.Name))
		}
	})
	for _, child := range cmd.Commands() {
		lines = append(lines, commands(child)...)
	}
	return lines
}

func pluginFlags(in *rig.Installation) (lines []string) {
	help, err := exec.Command(filepath.Join(in.Bin, "kn-service-invoke"), "--help").Output()
	in.Must(err)
	for _, match := range regexp.MustCompile(`(?m)^ +((-\w, )?--[\w-]+)`).FindAllSubmatch(help, -1) {
		lines = append(lines, "flag kn service invoke "+string(match[1]))
	}
	return lines
}

func variables() (lines []string) {
	for field := range reflect.TypeFor[env.Settings]().Fields() {
		lines = append(lines, "variable "+field.Tag.Get("envconfig"))
		if field.Type == reflect.TypeFor[env.Secret]() {
			lines = append(lines, "variable "+field.Tag.Get("envconfig")+"_FILE")
		}
	}
	return lines
}

func tasks(in *rig.Installation) (lines []string) {
	var file struct {
		Tasks map[string]struct{ Env map[string]string }
	}
	in.Must(yaml.Unmarshal([]byte(in.Read("../../../Taskfile.yml")), &file))
	for name, task := range file.Tasks {
		lines = append(lines, "task "+name)
		for variable := range task.Env {
			lines = append(lines, "task "+name+" "+variable)
		}
	}
	return lines
}

// routes gives the status of a bare request to each. A route that went would give a plain 404 or 405.
func routes(in *rig.Installation) (lines []string) {
	try := func(port, address string, routes ...string) {
		for _, route := range routes {
			method, path, _ := strings.Cut(route, " ")
			answer, err := rig.Call(in.Context(), method, address+path, "")
			in.Must(err)
			if answer.Status != http.StatusMethodNotAllowed && !strings.HasPrefix(answer.Body, "404 page not found") {
				lines = append(lines, fmt.Sprintf("route %s %s answers %d", port, route, answer.Status))
			}
		}
	}
	probes := []string{"GET /healthz", "GET /readyz"}
	try("admin", in.Dispatch.URL(""), append(probes, "GET /", "GET /?q=web", "GET /metrics", "GET /status", "POST /resync",
		"POST /resync?repository=acme/web&number=1", "GET /events", "POST /events/1/retry", "DELETE /events/1")...)
	try("bridge", strings.TrimSuffix(in.Webhook, "/webhook"), append(probes, "POST /webhook")...)
	for _, function := range []string{"pr-opened", "pr-closed", "resync"} {
		program := in.Launch(function, "PORT")
		try(function, program.URL(""), append(probes, "GET /", "POST /")...)
		in.Must(program.Stop())
	}
	return lines
}

var (
	series     = regexp.MustCompile(`(?m)^(prpod_\w+)(\{.*\})? `)
	labelValue = regexp.MustCompile(`="[^"]*"`)
)

func metrics(in *rig.Installation) (lines []string) {
	for _, match := range series.FindAllStringSubmatch(in.AwaitStatus(in.Dispatch.URL("/metrics"), http.StatusOK).Body, -1) {
		lines = append(lines, "metric "+match[1]+labelValue.ReplaceAllString(match[2], ""))
	}
	return lines
}
