//go:build cluster

// Package cluster installs prpod from the shipped manifests in a real cluster with Knative
// Serving, and tests it there. docs/testing.md says what the cluster needs.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/cluster/portforward"
	"github.com/prpod/prpod/test/fakegithub"
	"github.com/prpod/prpod/test/proc"
)

// scratch is the tests' own namespace, for the relay and for what is not installed by `task deploy`.
const scratch = "prpod-test"

const restricted = "securityContext: {runAsNonRoot: true, runAsUser: 65532, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}}"

// world is what the tests share, since an installation takes a while.
var world struct {
	root, dir, image string
	target           *cluster.Target
	github           *fakegithub.Server
	repositories     map[string]*fakegithub.Repository
	// inside makes its calls from a Pod.
	inside *http.Client
	// shape is the task that made the current installation, or "".
	shape string
}

func TestMain(m *testing.M) {
	tearDown, err := setUp()
	code := 1
	if err == nil {
		code = m.Run()
	}
	err = errors.Join(err, tearDown())
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func setUp() (tearDown func() error, err error) {
	tearDown = func() error { return nil }
	if os.Getenv("NODE_IP") == "" || os.Getenv("KO_DOCKER_REPO") == "" {
		return tearDown, errors.New("set NODE_IP to an address of this machine that Pods can reach, and KO_DOCKER_REPO to a registry that the cluster can pull from")
	}
	world.root, err = proc.Root()
	if err != nil {
		return tearDown, err
	}
	if found, err := run(nil, "", "kubectl", "get", "namespace", "prpod", "previews", scratch, "--ignore-not-found", "-o", "name"); err != nil || found != "" {
		return tearDown, errors.Join(err, fmt.Errorf("these tests make and delete their namespaces, so they need a cluster without them: %s", found))
	}
	dir, remove, err := proc.TempDir()
	if err != nil {
		return tearDown, err
	}
	world.dir = dir
	tearDown = func() error {
		defer remove()
		_, undeployErr := run(nil, "", "task", "undeploy")
		_, err := run(nil, "", "kubectl", "delete", "namespace", scratch, "--ignore-not-found")
		return errors.Join(undeployErr, err)
	}
	world.target, err = cluster.Connect("", "")
	if err != nil {
		return tearDown, err
	}
	_, err = run([]string{"GOBIN=" + dir}, "", "go", "install", "./cmd/prpod", "./cmd/kn-service-invoke")
	if err != nil {
		return tearDown, err
	}
	world.image, err = run(nil, "", "ko", "build", "--sbom=none", "--platform", "linux/"+runtime.GOARCH, "./test/cluster/app")
	if err != nil {
		return tearDown, err
	}
	return tearDown, errors.Join(startRelay(), startGitHub())
}

func startRelay() error {
	_, err := run(nil, fmt.Sprintf(`{apiVersion: v1, kind: Namespace, metadata: {name: %[1]s}}
---
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: relay, namespace: %[1]s}, spec: {selector: {matchLabels: {app: relay}},
  template: {metadata: {labels: {app: relay}}, spec: {containers: [{name: relay, image: %[2]q, env: [{name: VERSION, value: relay}]}]}}}}`,
		scratch, world.image), "kubectl", "create", "-f", "-")
	if err == nil {
		_, err = run(nil, "", "kubectl", "-n", scratch, "rollout", "status", "statefulset/relay", "--timeout=3m")
	}
	world.inside = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 16, DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
		conn, err := portforward.Dial(ctx, world.target, scratch, "relay-0", 8080)
		if err == nil {
			_, err = fmt.Fprintln(conn, address)
		}
		return conn, err
	}}}
	return err
}

func startGitHub() error {
	listener, err := net.Listen("tcp", net.JoinHostPort(os.Getenv("NODE_IP"), "0"))
	if err != nil {
		return err
	}
	world.github, world.repositories = fakegithub.StartOn(listener), map[string]*fakegithub.Repository{}
	world.github.Client = world.inside

	// A PR's title is the version that its container answers.
	app := func(name, delay, metadata, spec string, keys ...string) string {
		world.repositories[name] = world.github.AddRepository("acme/" + name)
		return fmt.Sprintf(`- {name: %[1]s, repository: acme/%[1]s, %s pod: {metadata: {%s}, spec: {%s containers: [{name: app, image: %q,
    `+restricted+`, ports: [{containerPort: 8080}], env: [{name: VERSION, value: "{{ .title }}"}, {name: DELAY, value: %s}]}]}}}`+"\n", name, strings.Join(keys, ""), metadata, spec, world.image, delay)
	}
	const head = "apiVersion: prpod/v1\nurl: http://previews.test\napps:\n"
	const silent = "feedback: {comment: false, deployment: false},"
	installed := head + app("web", "0s", "", "") + app("private", "0s", "", "") + app("fast", "0s", "", "", silent) + app("slow", "3s", "", "", silent, "minReady: 0s,") +
		app("unprobed", "3s", `annotations: {prpod/default-probe: "false"}`, "", silent, "minReady: 0s,") +
		app("gated", "0s", "", "schedulingGates: [{name: example.com/never}],", silent) + // its Pods cost the node nothing
		strings.Replace(app("late", "0s", "", "", "waitForImage: true,"), world.image, lateImage("{{ .head_sha }}"), 1) +
		fmt.Sprintf(`- {name: copy, repository: acme/copy, replicate: {deployment: previews/shop, allowSecrets: [shop], images: {app: %q}},
    resources: [{apiVersion: v1, kind: Service, metadata: {name: "{{ .name }}"}, spec: {selector: {prpod/app: copy, prpod/pr: "{{ .number }}"}, ports: [{port: 8080}]}}]}`,
			world.image) + "\n" + databaseApps()
	for _, name := range []string{"copy", "sidecar", "stateful"} {
		world.repositories[name] = world.github.AddRepository("acme/" + name)
	}
	laptop := strings.Replace(head, "previews.test", "localhost", 1) + strings.Replace(app("laptop", "0s", "", ""), "pod:", "namespace: "+scratch+", pod:", 1)
	return errors.Join(
		os.WriteFile(filepath.Join(world.dir, "installed.yaml"), []byte(installed), 0o600),
		os.WriteFile(filepath.Join(world.dir, "prpod.yaml"), []byte(laptop), 0o600))
}

// environment has the cluster, and nothing else of the caller's that prpod would read.
func environment(extra ...string) []string {
	return proc.Environment(append([]string{"KUBECONFIG=" + os.Getenv("KUBECONFIG")}, extra...)...)
}

// run returns a command's standard output. The error holds all that it printed.
func run(variables []string, input string, args ...string) (string, error) {
	var stdout proc.Log
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stdout = world.root, environment(variables...), strings.NewReader(input), &stdout
	if err := proc.Run(context.Background(), cmd); err != nil {
		return stdout.String(), fmt.Errorf("%w%s", err, stdout.String())
	}
	return strings.TrimSpace(stdout.String()), nil
}
