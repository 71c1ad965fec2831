//go:build cluster

package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/prpod/prpod/internal/cluster/portforward"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/report"
	"github.com/prpod/prpod/pkg/events"
	"github.com/prpod/prpod/pkg/kube"
	"github.com/prpod/prpod/test/proc"
)

// The tests are in the order that spends least time waiting for Knative to scale to zero.

func TestClusterDeployNamesWhatIsMissingBeforeItApplies(t *testing.T) {
	undeploy(t)
	_, err := run([]string{"KO_DOCKER_REPO="}, "", "task", "deploy", configFlag(), "STORAGE_CLASS=absent", "COMPONENTS=wram")
	for _, named := range []string{"KO_DOCKER_REPO", "PRPOD_GITHUB_TOKEN", "PRPOD_WEBHOOK_SECRET", "STORAGE_CLASS", "wram"} {
		if !strings.Contains(fmt.Sprint(err), named) {
			t.Errorf("%s is not named in: %v", named, err)
		}
	}
	if made := kubectl(t, "get namespace prpod previews --ignore-not-found"); made != "" {
		t.Errorf("it made %s", made)
	}
}

func TestClusterAccountsAreRefusedWhatTheyMustNotDo(t *testing.T) {
	install(t, "deploy")
	as := func(account, input, args string) error {
		_, err := run(nil, input, strings.Fields("kubectl --as system:serviceaccount:prpod:"+account+" "+args)...)
		return err
	}
	const pod = `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "probe", "labels": {"app.kubernetes.io/managed-by": "prpod", "prpod/instance": "default"}},
	  "spec": {"containers": [{"name": "a", "image": "a"}]}}`
	const create = "create --dry-run=server --validate=false -f - -n "
	must(t, as("pr-opened", pod, create+"previews"))
	if err := as("pr-opened", strings.Replace(pod, "managed-by", "name", 1), create+"previews"); !strings.Contains(fmt.Sprint(err), "only objects with the labels") {
		t.Errorf("a Pod without prpod's labels: %v", err)
	}

	refused := [][2]string{
		{"pr-closed", create + "previews"}, {"dispatch", create + "previews"}, {"router", create + "previews"}, {"pr-opened", create + "prpod"},
		{"resync", create + "default"}, {"resync", "-n prpod label configmap prpod a=b"}, {"router", "-n prpod label configmap prpod-status a=b"},
		{"bridge", "-n previews get pods"}, {"bridge", "-n prpod get configmap prpod"},
	}
	for _, account := range strings.Fields("pr-opened pr-closed resync dispatch router") {
		refused = append(refused, [2]string{account, "-n prpod get secret prpod-github"}, [2]string{account, "-n previews get secrets"})
	}
	for _, c := range refused {
		if err := as(c[0], pod, c[1]); !strings.Contains(fmt.Sprint(err), "is forbidden: User") {
			t.Errorf("%s: %s: %v", c[0], c[1], err)
		}
	}

	for _, namespace := range []string{"prpod", "previews"} {
		rights := func(account string) string {
			return kubectl(t, "auth can-i --list -n "+namespace+" --as system:serviceaccount:prpod:"+account)
		}
		for _, account := range []string{"bridge", "nats", "schedule"} {
			if rights(account) != rights("one-that-does-not-exist") {
				t.Errorf("%s has rights in %s:\n%s", account, namespace, rights(account))
			}
		}
	}
	if volumes := kubectl(t, "-n prpod get pods -l app.kubernetes.io/name=bridge -o jsonpath={..volumes}"); strings.Contains(volumes, "serviceAccountToken") {
		t.Errorf("the bridge has a token: %s", volumes)
	}
}

// prpod is installed outside the checkout, and reaches the Pod by port-forward.
func TestClusterServeOnALaptop(t *testing.T) {
	webhook, previews, admin := proc.FreeAddress(), proc.FreeAddress(), proc.FreeAddress()
	cmd := exec.Command(filepath.Join(world.dir, "prpod"), "serve")
	cmd.Dir, cmd.Env = world.dir, environment(append(credentials(), "PRPOD_DATA_DIR="+t.TempDir(), "PRPOD_RESYNC_INTERVAL=1h",
		"PRPOD_WEBHOOK_ADDR="+webhook, "PRPOD_ROUTER_ADDR="+previews, "PRPOD_ADMIN_ADDR="+admin)...)
	serve, err := proc.Start(cmd)
	must(t, err)
	defer serve.Kill()
	awaitAnswer(t, http.DefaultClient, "http://"+admin+"/readyz", "", "ok\n")
	lifeOfAPreview(t, site{http.DefaultClient, "http://" + webhook + "/webhook", "http://" + previews, scratch, "laptop", "localhost"})
	must(t, serve.Stop())
	if !strings.Contains(serve.Output(), "through the API server") {
		t.Errorf("it did not choose port-forward:\n%s", serve.Output())
	}
}

func TestClusterWebhookWakesAFunctionAndAContainerAnswers(t *testing.T) {
	install(t, "deploy")
	awaitZero(t, "pr-opened")
	awaitZero(t, "pr-closed")
	lifeOfAPreview(t, site{world.inside, bridge, router, "previews", "web", "previews.test"})

	password := kubectl(t, "-n prpod get secret prpod-nats -o go-template={{.data.PRPOD_NATS_PASSWORD|base64decode}}")
	conn, err := nats.Connect("", nats.UserInfo("prpod", password), nats.SetCustomDialer(natsDialer{}))
	must(t, err)
	defer conn.Close()
	if _, err := nats.Connect("", nats.SetCustomDialer(natsDialer{})); !errors.Is(err, nats.ErrAuthorization) || len(password) < 32 {
		t.Errorf("without the password: %v", err)
	}
	number := world.repositories["web"].Open(titled("published")).Number
	_, err = conn.Request(events.SubjectRefresh, fmt.Appendf(nil, `{"repository": "acme/web", "number": %d}`, number), time.Minute)
	must(t, err)
	awaitAnswer(t, world.inside, router, host("web", number), "published")
}

type natsDialer struct{}

func (natsDialer) Dial(string, string) (net.Conn, error) {
	return portforward.Dial(context.Background(), world.target, "prpod", "nats-0", 4222)
}

func TestClusterPluginResyncsFromZero(t *testing.T) {
	install(t, "deploy")
	awaitZero(t, "resync")
	invoke := func(args string) (string, error) {
		return run(nil, "", append([]string{filepath.Join(world.dir, "kn-service-invoke")}, strings.Fields(args)...)...)
	}
	first, second := world.repositories["gated"].Open().Number, world.repositories["gated"].Open().Number
	out, err := invoke(fmt.Sprint("resync -n prpod --repository acme/gated --pr ", first))
	must(t, err)
	if !strings.Contains(out, fmt.Sprint("created  gated-pr-", first)) || !strings.Contains(out, "1 created") {
		t.Errorf("it printed:\n%s", out)
	}
	out, err = invoke("resync -n prpod -o json")
	var result report.Summary
	must(t, errors.Join(err, json.Unmarshal([]byte(out), &result)))
	if len(result.Created) != 1 || result.Created[0].Number != second {
		t.Errorf("it printed:\n%s", out)
	}
	for args, want := range map[string]string{"resync -n prpod --repository acme/absent": "no app has", "resync -n " + scratch: "with -n"} {
		if _, err := invoke(args); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: %v", args, err)
		}
	}

	// The operator's commands find the installation by themselves.
	for command, want := range map[string]string{"list": fmt.Sprint("gated-pr-", second), "events": "No events are set aside"} {
		if out, err := run(nil, "", filepath.Join(world.dir, "prpod"), command); !strings.Contains(out, want) {
			t.Errorf("prpod %s: %s, %v", command, out, err)
		}
	}
}

func TestClusterWhatRuns(t *testing.T) {
	install(t, "deploy")
	t.Run("an image that comes a minute late", imageThatComesLate)
	t.Run("a replicated Deployment", replicatedDeployment)
}

func TestClusterDoctor(t *testing.T) {
	install(t, "deploy")
	doctorOnKnative(t)
}

func TestClusterTenPushesUnderLoadFailNoRequest(t *testing.T) {
	install(t, "deploy")
	// The second app differs only in having the default probe switched off.
	for app, wantFailures := range map[string]bool{"slow": false, "unprobed": true} {
		t.Run(app, func(t *testing.T) {
			t.Parallel()
			requests, failures := pushUnderLoad(t, app)
			t.Logf("%d of %d requests failed", len(failures), requests)
			if (len(failures) > 0) != wantFailures || requests < 500 {
				t.Errorf("the first failures: %v", failures[:min(len(failures), 5)])
			}
		})
	}
}

func pushUnderLoad(t *testing.T, app string) (requests int, failures []error) {
	opened := world.repositories[app].Open(titled("v0"))
	link := host(app, opened.Number)
	must(t, world.github.Deliver(t.Context(), bridge, opened))
	awaitAnswer(t, world.inside, router, link, "v0")
	record := fmt.Sprintf("-n previews get configmap %s-pr-%d -o jsonpath={.data}", app, opened.Number)
	awaitOutput(t, record, func(out string) bool { return strings.Contains(out, "wasReady") })

	stop := keepCalling(t, link, link, link, link+"/slow") // a slow request is in flight whenever a Pod is deleted
	for i := 1; i <= 10; i++ {
		if i == 5 {
			must(t, world.github.Deliver(t.Context(), bridge, push(app, opened.Number, "broken")))
			awaitOutput(t, record, func(out string) bool { return strings.Contains(out, string(preview.Crashing)) })
			continue
		}
		must(t, world.github.Deliver(t.Context(), bridge, push(app, opened.Number, fmt.Sprint("v", i))))
		awaitAnswer(t, world.inside, router, link, fmt.Sprint("v", i))
	}
	awaitOutput(t, podsOf("previews", app, opened.Number), func(out string) bool { return len(strings.Fields(out)) == 1 })
	return stop()
}

// It leaves the login on, which the next test's deploy takes away.
func TestClusterRestartingEveryPartLosesNoWebhookAndNoSession(t *testing.T) {
	install(t, "deploy")
	deployWithLogin(t, "deploy")
	kubectl(t, `-n prpod patch cronjob resync -p {"spec":{"suspend":true}}`)
	person := signIn(t, bridge)
	person.worksOnBothRouters(t)
	routerHasNoCredentialAndNoLog(t)
	doctorPassesTheLogin(t)
	t.Run("the console", consoleInABrowser)
	pods := func() []string {
		return strings.Fields(kubectl(t, "-n prpod get pods -l !batch.kubernetes.io/job-name -o jsonpath={.items[*].metadata.uid}"))
	}
	var senders sync.WaitGroup
	var sent []int
	ctx, stop := context.WithCancel(t.Context())
	defer senders.Wait()
	defer stop()
	senders.Go(func() {
		for ticks := time.Tick(500 * time.Millisecond); ctx.Err() == nil; <-ticks {
			change := world.repositories["gated"].Open()
			sent = append(sent, change.Number)
			senders.Go(func() {
				if err := world.github.Deliver(t.Context(), bridge, change); err != nil {
					t.Errorf("PR %d: %v", change.Number, err)
				}
			})
		}
	})

	requests := 0
	senders.Go(func() {
		for ticks := time.Tick(100 * time.Millisecond); ctx.Err() == nil; <-ticks {
			requests++
			if err := person.check(); err != nil {
				t.Errorf("the session: %v", err)
			}
		}
	})

	before := pods()
	kubectl(t, "-n prpod rollout restart statefulset/nats")
	kubectl(t, "-n prpod rollout status statefulset/nats --timeout=3m")
	kubectl(t, "-n prpod rollout restart deployment/dispatch deployment/router deployment/console")
	for _, service := range strings.Fields("bridge pr-opened pr-closed resync") {
		kubectl(t, fmt.Sprintf(`-n prpod patch ksvc %s --type merge -p {"spec":{"template":{"metadata":{"annotations":{"restarted":"%d"}}}}}`, service, time.Now().Unix()))
	}
	eventually(t, func() error {
		time.Sleep(time.Second)
		if slices.ContainsFunc(pods(), func(uid string) bool { return slices.Contains(before, uid) }) {
			return errors.New("a Pod from before the restart is still there")
		}
		return nil
	})
	stop()
	senders.Wait()

	eventually(t, func() error {
		list, err := world.target.Pods("previews").List(t.Context(), metav1.ListOptions{LabelSelector: kube.LabelApp + "=gated"})
		if err != nil {
			return err
		}
		missing := slices.Clone(sent)
		for _, pod := range list.Items {
			missing = slices.DeleteFunc(missing, func(number int) bool { return fmt.Sprint(number) == pod.Labels[kube.LabelPR] })
		}
		if len(missing) > 0 {
			return fmt.Errorf("no Pod for the PRs %v", missing)
		}
		return nil
	})
	t.Logf("%d deliveries, and %d requests with the session", len(sent), requests)
	person.worksOnBothRouters(t)
	// The new console knows the person without asking GitHub.
	asked := len(world.github.Requests("/login/"))
	if answer := person.Open("https://prpod.previews.test/"); !strings.Contains(answer.Body, "Signed in as <bdi>dev") || len(world.github.Requests("/login/")) != asked {
		t.Errorf("the console answers %d, by way of %q", answer.Status, answer.Path)
	}
	for _, number := range sent {
		world.repositories["gated"].Close(number)
	}
}

// From here on, the installations have stacks.
func TestClusterStacks(t *testing.T) {
	install(t, "deploy")
	stacksOnKnative(t)
}

func TestClusterCronJobRepairsWithTheBridgeAndNATSDown(t *testing.T) {
	install(t, "deploy")
	web := world.repositories["web"]
	closing := web.Open(titled("to be closed"))
	must(t, world.github.Deliver(t.Context(), bridge, closing))
	awaitAnswer(t, world.inside, router, host("web", closing.Number), "to be closed")

	world.shape = "unknown"
	kubectl(t, "-n prpod delete ksvc bridge")
	kubectl(t, "-n prpod scale statefulset nats --replicas=0")
	awaitOutput(t, "-n prpod get pods -o name -l app.kubernetes.io/name=nats", empty)
	web.Close(closing.Number)
	missed := web.Open(titled("missed"))

	kubectl(t, "-n prpod delete jobs --all")
	kubectl(t, `-n prpod patch cronjob resync -p {"spec":{"suspend":false,"schedule":"*\u0020*\u0020*\u0020*\u0020*"}}`)
	awaitAnswer(t, world.inside, router, host("web", missed.Number), "missed")
	awaitOutput(t, podsOf("previews", "web", closing.Number), empty)
	awaitOutput(t, "-n prpod get jobs -o jsonpath={.items[*].status.succeeded}", func(out string) bool { return out != "" })

	// Deploying again repairs the installation and upgrades it. It needs no secret a second time, and rolls no preview.
	// Nor does it undo an exception.
	prpod := func(args string) string {
		out, err := run(nil, "", append([]string{filepath.Join(world.dir, "prpod")}, strings.Fields(args)...)...)
		must(t, err)
		return out
	}
	prpod("baseline except --level privileged --reason test --until " + time.Now().Add(10*time.Second).Format(time.RFC3339))
	kept := podsOf("previews", "web", missed.Number)
	pod, password := kubectl(t, kept), kubectl(t, "-n prpod get secret prpod-nats -o jsonpath={.data}")
	deploy(t, "deploy", "COMPONENTS=nats-cluster warm ingress restore")
	if kubectl(t, kept) != pod || kubectl(t, "-n prpod get secret prpod-nats -o jsonpath={.data}") != password {
		t.Error("the preview or the password changed")
	}
	if got := kubectl(t, "-n prpod get ingress/previews statefulset/nats -o jsonpath={..rules[0].host},{..readyReplicas}"); got != "*.previews.test,3" {
		t.Errorf("the components gave %s", got)
	}
	const enforced = `get namespace previews -o jsonpath={.metadata.labels.pod-security\.kubernetes\.io/enforce}`
	if kubectl(t, enforced) != "privileged" && kubectl(t, "-n prpod get cronjob restore -o jsonpath={.status.lastScheduleTime}") == "" {
		t.Error("the deploy undid the exception")
	}
	kubectl(t, "-n prpod create job --from=cronjob/restore now")
	awaitOutput(t, enforced, func(out string) bool { return out == "baseline" })
	prpod("baseline status")
	lifeOfAPreview(t, site{world.inside, bridge, router, "previews", "web", "previews.test"})
}

func TestClusterStandaloneAndUndeploy(t *testing.T) {
	leavesNothing := func() {
		t.Helper()
		undeploy(t)
		if left := kubectl(t, "get namespace prpod previews --ignore-not-found -o name") +
			kubectl(t, "get namespaces -o name -l prpod/stack") +
			kubectl(t, "get networkpolicies,roles,rolebindings,clusterroles,clusterrolebindings,validatingadmissionpolicies,validatingadmissionpolicybindings -A -o name -l app.kubernetes.io/part-of=prpod"); left != "" {
			t.Errorf("left behind: %s", left)
		}
	}
	leavesNothing()
	addStacks(t)
	install(t, "deploy:standalone")
	const webhook = "http://webhook.prpod.svc.cluster.local/webhook"
	awaitListener(t, webhook)
	stack := openShop(t, "overlay", webhook) // it too is left open
	lifeOfAPreview(t, site{world.inside, webhook, router, "previews", "web", "previews.test"})
	stack.awaitServing("v0", "hello")
	number := world.repositories["web"].Open(titled("left open")).Number
	_, err := run(nil, "", filepath.Join(world.dir, "kn-service-invoke"), "resync", "-n", "prpod", "--repository", "acme/web")
	must(t, err)
	awaitAnswer(t, world.inside, router, host("web", number), "left open")
	deployWithLogin(t, "deploy:standalone")
	must(t, signIn(t, webhook).check())
	leavesNothing()
}
