package sleep

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/test/await"
	"github.com/prpod/prpod/test/e2e/rig"
	"github.com/prpod/prpod/test/fakegithub"
	"github.com/prpod/prpod/test/fakekubelet"
)

const extras = `{apiVersion: batch/v1, kind: CronJob, metadata: {name: nightly}, spec: {schedule: "0 0 1 1 *",
  jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: "a:1"}]}}}}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: cache}, spec: {replicas: 2, selector: {matchLabels: {app: cache}},
  template: {metadata: {labels: {app: cache}}, spec: {volumes: [{name: a, emptyDir: {}}, {name: b, emptyDir: {}}],
    containers: [{name: a, image: "a:1", volumeMounts: [{name: a, mountPath: /data}, {name: b, mountPath: /tmp}]}]}}}}`

// Each part runs by itself, with its own rights.
func TestAStackSleepsAndWakes(t *testing.T) {
	s := &rig.Stacks{}
	r := rig.New(t, rig.WithStacks(s, rig.Functions))
	s.Web.Merge(fakegithub.Files{"chart/templates/extras.yaml": extras})
	s.Shop(sleepAfter, `stack: {helm: {path: chart}, images: {shop: "shop:{{ .head_sha }}"}, expose: [{service: web}, {name: api, service: api}]}`)
	servers := s.StartNATS(1)
	s.Set("PRPOD_RENDER_URL=" + s.Launch("render", "PORT").URL("/"))
	in, router := s.Separate(), startRouter(r)

	opened := s.Web.Open()
	planned, _ := s.Prpod(0, "plan")
	s.Contains(planned, "its Deployment cache has an emptyDir at /data")
	in.Deliver(opened)
	s.AwaitReady(1, opened.SHA)
	kept := func() string {
		return fmt.Sprint(s.Get(1, "batch/v1 Job", "seed").GetUID(), s.Get(1, "v1 PersistentVolumeClaim", "data-db-0").GetUID(), s.Get(1, "v1 Secret", "shop-pr-1-db").Object["data"])
	}
	isSuspended := func() bool {
		suspended, _, _ := unstructured.NestedBool(s.Get(1, "batch/v1 CronJob", "nightly").Object, "spec", "suspend")
		return suspended
	}
	awaitNoPod := func() {
		t.Helper()
		await.NoError(t, func() error {
			if pods := s.Names(1, "v1 Pod"); len(pods) > 0 || !isSuspended() {
				return fmt.Errorf("it has the Pods %v, or its CronJob runs", pods)
			}
			return nil
		})
	}
	wantAnswer := func(host, want string) {
		t.Helper()
		if reply, err := rig.Call(t.Context(), http.MethodGet, "http://"+router, "", "Host", host+".localhost"); err != nil || reply.Body != want {
			t.Fatalf("%s answers %d %q, %v", host, reply.Status, reply.Body, err)
		}
	}
	before := kept()
	awaitNoPod()

	pushed := in.Deliver(s.Web.PushFiles(1, fakegithub.Files{"chart/values.yaml": "{image: shop, greeting: hi, migration: alter}"}))
	s.AwaitReady(1, pushed.SHA)
	migration := s.Get(1, "batch/v1 Job", "migrate").GetUID()
	awaitNoPod()
	s.AwaitComment(1, "| Ready |", rig.Short(pushed.SHA))
	s.AwaitDeployments(s.Instance+"-shop-pr-1", opened.SHA, "inactive", pushed.SHA, "success")
	await.True(t, "a resync that writes nothing, once the feedback is noted", func() bool {
		writes := s.API.Writes.Load()
		if result := in.Resync(); result.Changes() > 0 {
			t.Fatalf("a resync says: %s", result.Headline())
		}
		return s.API.Writes.Load() == writes
	})

	servers.Nodes[0].Kill()
	s.GitHub.Break(fakegithub.Answer(503, ""))
	wantAnswer("api--shop-pr-1", "api shop:"+pushed.SHA)
	if pods := s.Names(1, "v1 Pod"); len(pods) != 5 || !slices.Contains(pods, "db-0") || isSuspended() {
		t.Errorf("the request was passed on with the Pods %v, and the CronJob suspended=%t", pods, isSuspended())
	}
	wantAnswer("shop-pr-1", "web shop:"+pushed.SHA)
	if kept() != before || s.Get(1, "batch/v1 Job", "migrate").GetUID() != migration || s.Record("shop-pr-1").State != preview.Ready {
		t.Error("a Job has run again, or the claim or the password has changed")
	}
}

// Kubernetes scales up only a Deployment's newest ReplicaSet.
func TestAStackWhoseNewestCommitCrashesWakesWithItsReason(t *testing.T) {
	s := &rig.Stacks{}
	rig.New(t, rig.WithStacks(s, rig.Standalone))
	s.Shop(sleepAfter, `stack: {kustomize: {path: kustomize/preview}, images: {shop: "shop:{{ .head_sha }}"}}`)
	in := s.Serve()
	s.AwaitReady(1, in.Deliver(s.Web.Open()).SHA)
	broken := s.Web.Push(1)
	s.PodStatus.Store("shop:"+broken.SHA, fakekubelet.Crashing)
	in.Deliver(broken)
	await.True(t, "it to fail and sleep", func() bool {
		record := s.Record("shop-pr-1")
		return record.State == preview.Failed && record.Sleep.IsAsleep()
	})
	s.AwaitComment(1, "crashing", "|  | "+rig.Short(broken.SHA)) // no commit serves any more

	reply, err := rig.Call(t.Context(), http.MethodGet, "http://"+in.Router, "", "Host", "shop-pr-1.localhost")
	if err != nil || !strings.Contains(reply.Body, "crashing") {
		t.Errorf("the link answers %d %q, %v", reply.Status, reply.Body, err)
	}
	await.True(t, "the wake to end", func() bool {
		sleep := s.Record("shop-pr-1").Sleep
		return sleep.Generation > 0 && sleep.Phase == preview.Awake
	})
}
