//go:build cluster

package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/test/fakegithub"
	"github.com/prpod/prpod/test/samples"
)

func shopImage(commit string) string { return os.Getenv("KO_DOCKER_REPO") + "/shop:" + commit }

// addStacks adds the sample shop to the configuration, in each of its three forms, and once more with sleepAfter. It also adds the [linkedApps].
func addStacks(t *testing.T) {
	if world.repositories["chart"] != nil {
		return
	}
	file := filepath.Join(world.dir, "installed.yaml")
	text, err := os.ReadFile(file)
	must(t, err)
	images := fmt.Sprintf("images: {shop: %q, ", shopImage("{{ .head_sha }}"))
	chart := fmt.Sprintf("helm: {path: chart}, %s postgres: %q}, expose: [{service: web}, {name: api, service: api}]", images, postgresImage())
	for app, keys := range map[string]string{
		"chart":   chart,
		"sleeper": chart,
		"overlay": "kustomize: {path: kustomize/preview}, " + images + "}",
		"compose": fmt.Sprintf("compose: {files: [compose/compose.yaml]}, %s web: %q}", images, shopImage("{{ .head_sha }}")),
	} {
		world.repositories[app] = world.github.AddRepository("acme/" + app)
		world.repositories[app].Merge(samples.Shop())
		text = fmt.Appendf(text, "- {name: %s, repository: acme/%[1]s, stack: {%s}, sleepAfter: %s}\n", app, keys, map[bool]string{true: "5s", false: "never"}[app == "sleeper"])
	}
	must(t, os.WriteFile(file, append(text, linkedApps()...), 0o600))
}

// shop is one PR's preview of the sample shop.
type shop struct {
	database
	webhook string
}

// openShop opens a PR whose image answers v0.
func openShop(t *testing.T, app, webhook string) *shop {
	opened := world.repositories[app].Open()
	s := &shop{database: database{T: t, app: app, number: opened.Number}, webhook: webhook}
	s.build(opened, "v0")
	return s
}

func (s *shop) push(version string, change fakegithub.Files) {
	s.build(world.repositories[s.app].PushFiles(s.number, change), version)
}

// build pushes a commit's image, as CI would, and delivers its webhook.
func (s *shop) build(change fakegithub.Change, version string) {
	s.Helper()
	pushApp(s.T, shopImage(change.SHA), version)
	must(s, world.github.Deliver(s.Context(), s.webhook, change))
}

// pushApp pushes the test app, made to answer this version.
func pushApp(t *testing.T, reference, version string) {
	login := remote.WithAuthFromKeychain(authn.DefaultKeychain)
	from, err := name.ParseReference(world.image)
	must(t, err)
	image, err := remote.Image(from, login)
	must(t, err)
	config, err := image.ConfigFile()
	must(t, err)
	config.Config.Env = append(config.Config.Env, "VERSION="+version)
	image, err = mutate.Config(image, config.Config)
	must(t, err)
	to, err := name.ParseReference(reference)
	must(t, err)
	must(t, remote.Write(to, image, login))
}

// awaitServing waits until the head commit is ready as a whole, and its link answers this.
func (s *shop) awaitServing(version, greeting string) {
	s.Helper()
	eventually(s, func() error {
		if serving, head := s.awaitState(preview.Ready, 0).Serving, world.repositories[s.app].Heads()[s.number]; serving != head {
			return fmt.Errorf("%s serves %.7s, and not %.7s", s.name(), serving, head)
		}
		return nil
	})
	awaitAnswer(s, world.inside, router, host(s.app, s.number), version)
	awaitAnswer(s, world.inside, router+"/greeting", host(s.app, s.number), greeting)
}

func (s *shop) close() {
	s.Helper()
	must(s, world.github.Deliver(s.Context(), s.webhook, world.repositories[s.app].Close(s.number)))
	awaitOutput(s, "get namespace --ignore-not-found -o name "+s.name(), empty)
}

func (s *shop) password() string {
	return kubectl(s, fmt.Sprintf("-n %s get secret %[1]s-db -o go-template={{.data.password|base64decode}}", s.name()))
}

// query runs in this preview's database Pod, and logs in to a host with a password.
func (s *shop) query(host, password, statement string) (string, error) {
	return run(nil, "", "kubectl", "-n", s.name(), "exec", "db-0", "--", "psql", fmt.Sprintf("host=%s password=%s connect_timeout=3", host, password), "-Atqc", statement)
}

// wantRows logs in with the password that the chart's Secret has now.
func (s *shop) wantRows(after string, want ...string) {
	s.Helper()
	rows, err := s.query(s.name()+"-db", s.password(), "select note from notes")
	must(s, err)
	if !slices.Equal(strings.Fields(rows), want) {
		s.Fatalf("after %s, %s has the rows %q, want %q", after, s.name(), rows, want)
	}
}

func lifeOfAChart(t *testing.T) {
	t.Parallel()
	start := time.Now()
	first := openShop(t, "chart", bridge)
	first.awaitServing("v0", "hello")
	t.Logf("from the webhook until all is ready and seeded: %s", time.Since(start).Round(time.Second))
	link, password := host("chart", first.number), first.password()
	awaitComment(t, "chart", first.number, "http://api--"+link)
	_, err := first.query(first.name()+"-db", password, "insert into notes values ('mine')")
	must(t, err)
	database := kubectl(t, "-n "+first.name()+" get pod db-0 -o jsonpath={.metadata.uid}")
	stop := keepCalling(t, link, link+"/slow", link+"/upstream/greeting", "api--"+link)

	first.push("v1", nil)
	first.awaitServing("v1", "hello")
	first.wantRows("a new image", "seed", "mine")

	values := "{image: shop, greeting: hi, migration: %q}"
	first.push("v1", fakegithub.Files{
		"chart/values.yaml":      fmt.Sprintf(values, "alter table notes add column author text"),
		"chart/templates/a.yaml": "{apiVersion: v1, kind: Secret, metadata: {name: session}, stringData: {key: {{ randAlphaNum 24 }}}}",
	})
	first.awaitServing("v1", "hi")
	_, err = first.query(first.name()+"-db", password, "select author from notes")
	must(t, err)

	first.push("v2", fakegithub.Files{"chart/values.yaml": fmt.Sprintf(values, "alter table absent add column a int")})
	awaitComment(t, "chart", first.number, "a Job has failed: `Job migrate")
	if answer, err := get(t.Context(), world.inside, router, link); answer != "v1" {
		t.Errorf("after a failed migration the link answers %q, %v", answer, err)
	}

	second := openShop(t, "chart", bridge)
	first.push("v3", fakegithub.Files{"chart/values.yaml": fmt.Sprintf(values, "alter table notes add column a int")})
	first.awaitServing("v3", "hi")
	first.wantRows("four pushes", "seed", "mine")
	if first.password() != password || kubectl(t, "-n "+first.name()+" get pod db-0 -o jsonpath={.metadata.uid}") != database {
		t.Error("the password has changed, or the database has restarted")
	}
	awaitOutput(t, "-n "+first.name()+" get pods -o name -l prpod/stack", func(out string) bool { return len(strings.Fields(out)) == 2 })
	requests, failures := stop()
	t.Logf("%d of %d requests failed", len(failures), requests)
	if len(failures) > 0 || requests < 500 {
		t.Errorf("the first failures: %v", failures[:min(len(failures), 5)])
	}

	second.awaitServing("v0", "hello")
	second.wantRows("its opening", "seed")
	rows, err := second.query(first.name()+"-db."+first.name(), second.password(), "select note from notes")
	// Where NetworkPolicy is enforced, the call does not get as far as the password.
	if said := fmt.Sprint(err); !strings.Contains(said, "password authentication failed") && !strings.Contains(said, "timeout expired") {
		t.Errorf("one preview reads another's database, and gets %q, %v", rows, err)
	}

	must(t, world.github.Deliver(t.Context(), bridge, world.repositories["chart"].Close(second.number)))
	first.close()
	awaitOutput(t, "get namespaces -o name -l prpod/app=chart", empty)
	awaitOutput(t, "get persistentvolumes -o jsonpath={.items[?(@.status.phase==\"Bound\")].spec.claimRef.namespace}", func(out string) bool { return !strings.Contains(out, "chart-pr-") })
}

func lifeOfAKustomization(t *testing.T) {
	s := openShop(t, "overlay", bridge)
	s.awaitServing("v0", "hello")
	s.push("v1", fakegithub.Files{"kustomize/base/kustomization.yaml": "{resources: [web.yaml], configMapGenerator: [{name: web, literals: [GREETING=hi]}]}"})
	s.awaitServing("v1", "hi")
	s.close()
}

func lifeOfAComposeFile(t *testing.T) {
	s := openShop(t, "compose", bridge)
	s.awaitServing("v0", "hello")
	// The other service has an underscore in its name, and declares no port.
	awaitAnswer(t, world.inside, router+"/upstream/greeting", host(s.app, s.number), "api")
	s.push("v1", fakegithub.Files{"compose/web.env": "GREETING=hi"})
	s.awaitServing("v1", "hi")
	s.close()
}

// stacksOnKnative adds stacks to an installation that has had none.
func stacksOnKnative(t *testing.T) {
	wider := func() string {
		return kubectl(t, "get clusterroles -o name -l app.kubernetes.io/part-of=prpod") + kubectl(t, "-n prpod get ksvc render -o name --ignore-not-found")
	}
	if had := wider(); had != "" && world.repositories["chart"] == nil {
		t.Errorf("an installation without stacks has %s", had)
	}
	pushPostgres(t)
	addStacks(t)
	deploy(t, "deploy")
	if pod := kubectl(t, "-n prpod get pods -l serving.knative.dev/service=render -o json"); !strings.Contains(pod, "user-port") || strings.Contains(pod, "serviceAccountToken") || strings.Contains(pod, "secretRef") {
		t.Errorf("the function render should run with no token and no Secret:\n%s", pod)
	}
	t.Run("a chart", lifeOfAChart)
	t.Run("a chart that sleeps", sleepOfAChart)
	t.Run("linked PRs", linkedPRs)
	t.Run("a kustomization and a Compose file", func(t *testing.T) {
		t.Parallel()
		lifeOfAKustomization(t)
		lifeOfAComposeFile(t)
	})
}
