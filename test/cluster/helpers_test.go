//go:build cluster

package cluster

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prpod/prpod/test/await"
	"github.com/prpod/prpod/test/fakegithub"
)

const (
	bridge = "http://bridge.prpod.svc.cluster.local/webhook"
	router = "http://router.prpod.svc.cluster.local"
	// Knative takes a minute and a half to scale to zero.
	patience = 4 * time.Minute
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// kubectl splits its arguments at spaces.
func kubectl(t testing.TB, args string) string {
	t.Helper()
	out, err := run(nil, "", strings.Fields("kubectl "+args)...)
	must(t, err)
	return out
}

func eventually(t testing.TB, check func() error) {
	t.Helper()
	must(t, await.Until(t.Context(), patience, check))
}

// awaitOutput asks kubectl once a second, since each call costs the node's CPU too.
func awaitOutput(t testing.TB, args string, done func(out string) bool) {
	t.Helper()
	eventually(t, func() error {
		if out := kubectl(t, args); !done(out) {
			time.Sleep(time.Second)
			return fmt.Errorf("kubectl %s still prints %q", args, out)
		}
		return nil
	})
}

func empty(out string) bool { return out == "" }

func credentials() []string {
	return []string{"PRPOD_GITHUB_URL=" + world.github.URL, "PRPOD_GITHUB_TOKEN=" + fakegithub.Token, "PRPOD_WEBHOOK_SECRET=" + fakegithub.Secret}
}

func configFlag() string { return "CONFIG=" + filepath.Join(world.dir, "installed.yaml") }

// install makes sure of an installation by the given task. Its CronJob is suspended, so
// that no resync can hide a lost event.
func install(t testing.TB, task string) {
	t.Helper()
	t.Cleanup(func() {
		if t.Failed() {
			pods, _ := run(nil, "", "kubectl", "get", "pods", "-A")
			logs, _ := run(nil, "", "kubectl", "-n", "prpod", "logs", "-l", "!none", "--prefix", "--tail=15", "--ignore-errors")
			t.Log(pods, "\n", logs)
		}
	})
	if world.shape == task {
		return
	}
	undeploy(t)
	deploy(t, task, credentials()...)
}

func deploy(t testing.TB, task string, variables ...string) {
	t.Helper()
	world.shape = "unknown"
	out, err := run(variables, "", "task", task, configFlag())
	must(t, err)
	if !strings.Contains(out, "Webhook address: http") {
		t.Errorf("it does not print the webhook's address:\n%s", out)
	}
	world.shape = task
	if task == "deploy" {
		kubectl(t, `-n prpod patch cronjob resync -p {"spec":{"suspend":true}}`)
	}
}

func undeploy(t testing.TB) {
	t.Helper()
	if world.shape != "" {
		_, err := run(nil, "", "task", "undeploy")
		must(t, err)
		world.shape = ""
	}
}

func awaitZero(t testing.TB, function string) {
	t.Helper()
	// A Pod that is terminating takes no more requests.
	awaitOutput(t, "-n prpod get deployment -l serving.knative.dev/service="+function+" -o jsonpath={.items[*].spec.replicas}",
		func(out string) bool { return strings.Trim(out, "0 ") == "" })
}

func titled(title string) func(*fakegithub.PR) { return func(pr *fakegithub.PR) { pr.Title = title } }

func push(app string, number int, version string) fakegithub.Change {
	world.repositories[app].Edit(number, "edited", titled(version))
	return world.repositories[app].Push(number)
}

func get(ctx context.Context, client *http.Client, address, host string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return "", err
	}
	request.Host = host
	response, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s answers %d: %s", host, response.StatusCode, body)
	}
	return string(body), err
}

func awaitAnswer(t testing.TB, client *http.Client, address, host, want string) {
	t.Helper()
	eventually(t, func() error {
		got, err := get(t.Context(), client, address, host)
		if err == nil && got != want {
			err = fmt.Errorf("%s answers %q, want %q", host, got, want)
		}
		return err
	})
}

// awaitListener waits for any answer. A Service leads to a Pod only a moment after the Pod is ready.
func awaitListener(t testing.TB, address string) {
	t.Helper()
	eventually(t, func() error {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, address, nil)
		must(t, err)
		response, err := world.inside.Do(request)
		if err != nil {
			return err
		}
		return response.Body.Close()
	})
}

func host(app string, number int) string { return fmt.Sprintf("%s-pr-%d.previews.test", app, number) }

func podsOf(namespace, app string, number int) string {
	return fmt.Sprintf("-n %s get pods -o name -l prpod/app=%s,prpod/pr=%d", namespace, app, number)
}

// site is where a running prpod takes webhooks and serves one app's previews.
type site struct {
	client                         *http.Client
	webhook, router                string
	namespace, app, previewsDomain string
}

// lifeOfAPreview opens, pushes and closes, by webhook alone.
func lifeOfAPreview(t testing.TB, s site) {
	t.Helper()
	world.github.Client = s.client
	defer func() { world.github.Client = world.inside }()
	opened, start := world.repositories[s.app].Open(titled("v1")), time.Now()
	link := fmt.Sprintf("%s-pr-%d.%s", s.app, opened.Number, s.previewsDomain)
	must(t, world.github.Deliver(t.Context(), s.webhook, opened))
	awaitAnswer(t, s.client, s.router, link, "v1")
	t.Logf("from the webhook to the first answer: %s", time.Since(start).Round(100*time.Millisecond))

	must(t, world.github.Deliver(t.Context(), s.webhook, push(s.app, opened.Number, "v2")))
	awaitAnswer(t, s.client, s.router, link, "v2")
	awaitAnswer(t, world.inside, fmt.Sprintf("http://pr-%d.%s-preview.%s.svc.cluster.local:8080", opened.Number, s.app, s.namespace), "", "v2")
	awaitOutput(t, podsOf(s.namespace, s.app, opened.Number), func(out string) bool { return len(strings.Fields(out)) == 1 })

	must(t, world.github.Deliver(t.Context(), s.webhook, world.repositories[s.app].Close(opened.Number)))
	awaitOutput(t, podsOf(s.namespace, s.app, opened.Number), empty)
}

// keepCalling calls some links until it is stopped.
func keepCalling(t *testing.T, links ...string) (stop func() (requests int, failures []error)) {
	var mu sync.Mutex
	var load sync.WaitGroup
	var requests int
	var failures []error
	ctx, cancel := context.WithCancel(t.Context())
	for _, link := range links {
		host, path, _ := strings.Cut(link, "/")
		load.Go(func() {
			for ticks := time.Tick(40 * time.Millisecond); ctx.Err() == nil; <-ticks {
				_, err := get(context.WithoutCancel(ctx), world.inside, router+"/"+path, host)
				mu.Lock()
				requests++
				if err != nil {
					failures = append(failures, err)
				}
				mu.Unlock()
			}
		})
	}
	t.Cleanup(load.Wait)
	return func() (int, []error) {
		cancel()
		load.Wait()
		return requests, failures
	}
}
