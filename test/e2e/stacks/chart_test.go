package stacks

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/test/await"
	"github.com/prpod/prpod/test/e2e/rig"
	"github.com/prpod/prpod/test/fakegithub"
	"github.com/prpod/prpod/test/proc"
	"github.com/prpod/prpod/test/samples"
)

// The functions, the renderer, dispatch and the router each run by themselves, with their own rights.
func TestTheLifeOfAChart(t *testing.T) {
	s := newRig(t, rig.Functions)
	s.Shop(stack(chart))
	s.StartNATS(1)
	s.Set("PRPOD_RENDER_URL=" + s.Launch("render", "PORT").URL("/"))
	in := s.Separate()
	in.Router = proc.FreeAddress()
	router := s.Launch("prpod route", "PRPOD_ADMIN_ADDR", "PRPOD_ROUTER_ADDR="+in.Router, "PRPOD_ROUTER_DIAL=direct")
	router.AwaitReady()

	opened := in.Deliver(s.Web.Open())
	s.AwaitReady(1, opened.SHA)
	reply := awaitAnswer(s, in.Router, "shop-pr-1", "web shop:"+opened.SHA)
	if got := reply.Header.Get("X-Preview-Commit"); got != opened.SHA {
		t.Errorf("the link names the commit %q", got)
	}
	awaitAnswer(s, in.Router, "api--shop-pr-1", "api shop:"+opened.SHA)
	s.AwaitStatus("http://"+in.Router, http.StatusNotFound, "Host", "db--shop-pr-1.localhost")
	s.AwaitComment(1, "Ready", "[api](<http://api--shop-pr-1.localhost", "<details>", "Ingress shop", "Service web")
	s.AwaitDeployments(s.Instance+"-shop-pr-1", opened.SHA, "success")

	password := secretValue(s, 1, "shop-pr-1-db", "password")
	uid := func(kind, name string) types.UID { return s.Get(1, kind, name).GetUID() }
	database, seed, migration := uid("v1 Pod", "db-0"), uid("batch/v1 Job", "seed"), uid("batch/v1 Job", "migrate")
	push := func(change fakegithub.Files) fakegithub.Change { return in.Deliver(s.Web.PushFiles(1, change)) }
	wantDataKept := func(after string) {
		t.Helper()
		if secretValue(s, 1, "shop-pr-1-db", "password") != password || uid("v1 Pod", "db-0") != database || uid("batch/v1 Job", "seed") != seed {
			t.Fatalf("%s has changed the password, restarted the database, or seeded it again", after)
		}
	}

	downloads := len(s.GitHub.Requests("/git/blobs"))
	pushed := push(fakegithub.Files{"README.md": "not part of the chart"})
	s.AwaitReady(1, pushed.SHA)
	awaitAnswer(s, in.Router, "shop-pr-1", "web shop:"+pushed.SHA)
	wantDataKept("a new image")
	if now := len(s.GitHub.Requests("/git/blobs")); now != downloads || downloads == 0 {
		t.Errorf("%d files were downloaded at first, and %d for a push that changes none", downloads, now-downloads)
	}
	if uid("batch/v1 Job", "migrate") != migration {
		t.Error("a migration that has not changed has run again")
	}

	another := "{apiVersion: v1, kind: Secret, metadata: {name: session}, stringData: {key: {{ randAlphaNum 24 }}}}\n---\n"
	pushed = push(fakegithub.Files{"chart/templates/database.yaml": another + samples.Shop()["chart/templates/database.yaml"]})
	s.AwaitReady(1, pushed.SHA)
	wantDataKept("a further random call")
	if key := secretValue(s, 1, "session", "key"); len(key) != 24 || key == password {
		t.Errorf("the new call has given %q", key)
	}

	push(fakegithub.Files{"chart/templates/broken.yaml": "# the first line\n{{ .Values.absent.key }}"})
	s.AwaitComment(1, "Failed", "chart/templates/broken.yaml:2", rig.Short(pushed.SHA))
	awaitAnswer(s, in.Router, "shop-pr-1", "web shop:"+pushed.SHA)

	s.PodStatus.Store("psql -c nonsense", rig.Failed)
	push(fakegithub.Files{"chart/templates/broken.yaml": "", "chart/values.yaml": "{image: shop, greeting: hi, migration: nonsense}"})
	s.AwaitComment(1, "a Job has failed", "Job migrate", rig.Short(pushed.SHA))
	awaitAnswer(s, in.Router, "shop-pr-1", "web shop:"+pushed.SHA)

	pushed = push(fakegithub.Files{"chart/values.yaml": samples.Shop()["chart/values.yaml"]})
	s.AwaitReady(1, pushed.SHA)
	wantDataKept("the mended commit")
	if bundles := slices.DeleteFunc(s.Names(1, "v1 Secret"), func(name string) bool { return !strings.HasPrefix(name, "prpod.bundle.") }); len(bundles) != 1 {
		t.Errorf("the stored bundles are %v", bundles)
	}

	second := in.Deliver(s.Web.Open())
	s.AwaitReady(2, second.SHA)
	if secretValue(s, 2, "shop-pr-2-db", "password") == password {
		t.Error("two previews have one password")
	}

	// A repair needs neither GitHub's files nor a render.
	s.GitHub.Deny("contents")
	service := uid("v1 Service", "api")
	s.Must(s.In(1, "v1 Service").Delete(t.Context(), "api", metav1.DeleteOptions{}))
	await.True(t, "the Service to come back", func() bool { return uid("v1 Service", "api") != service })

	in.Deliver(s.Web.Close(1))
	awaitNoNamespace(s)
	s.AwaitState("shop-pr-1", preview.Closed, "")
	s.AwaitStatus("http://"+in.Router, http.StatusGone, "Host", "api--shop-pr-1.localhost")
	awaitAnswer(s, in.Router, "shop-pr-2", "web shop:"+second.SHA)
	for _, program := range []*rig.Program{in.Opened, in.Closed, in.Dispatch, router} {
		if log := program.Output(); strings.Contains(log, password) || strings.Contains(log, "is forbidden: User") {
			t.Errorf("the log of %v has the password, or a lack of rights:\n%s", program.Args, log)
		}
	}
}
