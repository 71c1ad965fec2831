package stacks

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/test/await"
	"github.com/prpod/prpod/test/e2e/rig"
	"github.com/prpod/prpod/test/fakegithub"
)

func TestANamespaceFollowsTheApps(t *testing.T) {
	s := newRig(t, rig.Standalone)
	label := func(labels string) {
		_, err := s.Plane.Namespaces().Patch(t.Context(), s.Namespace, types.MergePatchType, []byte(`{"metadata":{"labels":{`+labels+`}}}`), metav1.PatchOptions{})
		s.Must(err)
	}
	label(`"pod-security.kubernetes.io/enforce": "privileged", "pod-security.kubernetes.io/warn": "restricted", "team": "shop"`)
	s.Put("room", `{apiVersion: v1, kind: ResourceQuota, spec: {hard: {pods: "9"}}}`)
	s.Put("sizes", `{apiVersion: v1, kind: LimitRange, spec: {limits: [{type: Container, default: {memory: 1Gi}}]}}`)
	s.Put("no-way-out", `{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, spec: {podSelector: {}, policyTypes: [Egress], egress: [{ports: [{port: 53, protocol: UDP}]}, {to: [{podSelector: {}}]}]}}`)
	s.Put("pull", `{apiVersion: v1, kind: Secret, type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: "{}"}}`)
	s.Shop(stack(small + ", secrets: [pull, payments]"))
	in := s.Serve()

	opened := in.Deliver(s.Web.Open())
	s.AwaitState("shop-pr-1", preview.Waiting, "create payments in "+s.Namespace)
	s.Put("payments", `{apiVersion: v1, kind: Secret, stringData: {key: first-key}}`)
	s.AwaitReady(1, opened.SHA)
	s.AwaitComment(1, "Ready", "the cluster warns: Deployment web: would violate PodSecurity")

	labels := s.StackNamespace(1).Labels
	if labels["pod-security.kubernetes.io/enforce"] != "baseline" || labels["pod-security.kubernetes.io/warn"] != "restricted" || labels["team"] != "" {
		t.Errorf("the namespace has the labels %v", labels)
	}
	spec := func(kind, name string) string { return fmt.Sprint(s.Get(1, kind, name).Object["spec"]) }
	s.Contains(spec("v1 ResourceQuota", "prpod.room"), "pods:9")
	s.Contains(spec("v1 LimitRange", "prpod.sizes"), "memory:1Gi")
	s.Contains(spec("networking.k8s.io/v1 NetworkPolicy", "prpod.network"), "[Ingress Egress]", "port:53", "router", corev1.LabelMetadataName+":"+s.Namespace)
	s.Contains(spec("apps/v1 Deployment", "web"), "imagePullSecrets:[map[name:pull]]")

	// The notes on the last comment may still be on their way.
	downloads := len(s.GitHub.Requests("/git/"))
	await.True(t, "two resyncs that write nothing", func() bool {
		writes := s.API.Writes.Load()
		s.WantChanges(in.Resync(), 0, 0, 0)
		s.WantChanges(in.Resync(), 0, 0, 0)
		return s.API.Writes.Load() == writes
	})
	if more := len(s.GitHub.Requests("/git/")) - downloads; more > 0 {
		t.Errorf("quiet resyncs made %d downloads", more)
	}

	label(`"pod-security.kubernetes.io/warn": null`)
	s.Put("room", `{apiVersion: v1, kind: ResourceQuota, spec: {hard: {pods: "5"}}}`)
	s.Put("payments", `{apiVersion: v1, kind: Secret, stringData: {key: second-key}}`)
	s.Must(s.In(1, "networking.k8s.io/v1 NetworkPolicy").Delete(t.Context(), "prpod.network", metav1.DeleteOptions{}))
	s.Must(s.In(1, "rbac.authorization.k8s.io/v1 RoleBinding").Delete(t.Context(), "prpod.apply", metav1.DeleteOptions{}))
	await.True(t, "a resync with no error", func() bool { return len(in.Resync().Errors) == 0 })
	s.Contains(spec("v1 ResourceQuota", "prpod.room")+spec("networking.k8s.io/v1 NetworkPolicy", "prpod.network"), "pods:5", "router")
	if key, labels := secretValue(s, 1, "payments", "key"), s.StackNamespace(1).Labels; key != "second-key" || labels["pod-security.kubernetes.io/warn"] != "" {
		t.Errorf("the key is %q, and the labels are %v", key, labels)
	}

	s.Shop(stack(small + ", secrets: [pull]"))
	await.True(t, "the copy to go", func() bool { return !slices.Contains(s.Names(1, "v1 Secret"), "payments") })
}

func TestAReopenedPRWaitsForItsNamespaceToGo(t *testing.T) {
	s := newRig(t, rig.Standalone)
	s.Shop(stack(small))
	in := s.Serve()
	opened := in.Deliver(s.Web.Open())
	s.AwaitReady(1, opened.SHA)
	first := s.StackNamespace(1).UID
	setFinalizers := func(list string) {
		_, err := s.In(1, "v1 Service").Patch(t.Context(), "web", types.MergePatchType, []byte(`{"metadata":{"finalizers":`+list+`}}`), metav1.PatchOptions{})
		s.Must(err)
	}
	setFinalizers(`["example.com/hold"]`)

	in.Deliver(s.Web.Close(1))
	await.True(t, "the list to say ending", func() bool { out, _ := s.Prpod(0, "list"); return strings.Contains(out, "ending") })
	s.GitHub.Tick()
	in.Deliver(s.Web.Reopen(1))
	s.AwaitComment(1, "Waiting", "its namespace is being removed")

	// Once it has had its time, the namespace's own conditions are the reason.
	await.NoError(t, func() error {
		content, err := s.Plane.Objects(t.Context(), "", preview.NamespaceKind)
		s.Must(err)
		namespace, err := content.Get(t.Context(), s.StackNamespace(1).Name, metav1.GetOptions{})
		s.Must(err)
		if reason := preview.ReadObject(namespace).Health.Reason; !reason.HasCode(preview.NamespaceStuck) || !strings.Contains(reason.String(), "example.com/hold") {
			return fmt.Errorf("the reason would be %q", reason.String())
		}
		return nil
	})

	setFinalizers("null")
	s.AwaitReady(1, opened.SHA)
	if s.StackNamespace(1).UID == first {
		t.Error("the preview has its old namespace")
	}
}

func TestANamespaceThatIsSomeoneElsesIsNeverUsedOrDeleted(t *testing.T) {
	s := newRig(t, rig.Standalone)
	s.Shop(stack(small))
	name := preview.StackNamespace(s.Ref(1))
	s.Must(s.Plane.CreateNamespace(t.Context(), name))
	in := s.Serve()
	in.Deliver(s.Web.Open())
	s.AwaitComment(1, "Failed", name+" was not made for this preview")
	in.Deliver(s.Web.Close(1))
	s.AwaitState("shop-pr-1", preview.Closed, "")
	s.WantChanges(in.Resync(), 0, 0, 0)
	made := slices.Concat(s.Names(1, "apps/v1 Deployment"), s.Names(1, "v1 Secret"), s.Names(1, "rbac.authorization.k8s.io/v1 RoleBinding"))
	if s.StackNamespace(1).Status.Phase != corev1.NamespaceActive || len(made) > 0 {
		t.Errorf("the namespace is %s, and has %v", s.StackNamespace(1).Status.Phase, made)
	}
}

func TestStopKeepsAStacksDataAndResetDoesNot(t *testing.T) {
	s := newRig(t, rig.Standalone)
	s.Shop(stack(chart))
	in := s.Serve()
	opened := in.Deliver(s.Web.Open())
	generation := s.AwaitReady(1, opened.SHA).Generation
	readyAgain := func() {
		t.Helper()
		await.True(t, "a new rollout", func() bool { return s.Record("shop-pr-1").Generation > generation })
		generation = s.AwaitReady(1, opened.SHA).Generation
	}
	say := func(command string) { in.Deliver(s.Web.Say(1, "maintainer", "/preview "+command)) }
	data := func() string {
		return fmt.Sprint(s.Get(1, "v1 PersistentVolumeClaim", "data-db-0").GetUID(), secretValue(s, 1, "shop-pr-1-db", "password"))
	}
	first := data()

	say("stop")
	await.True(t, "the Pods to go", func() bool { return len(s.Names(1, "v1 Pod")) == 0 })
	say("start")
	readyAgain()
	if jobs := s.Names(1, "batch/v1 Job"); data() != first || slices.Contains(jobs, "seed") {
		t.Errorf("a stop and a start have changed the data, or seeded it again: %v", jobs)
	}

	s.Must(s.Plane.ConfigMaps(s.Namespace).Delete(t.Context(), "shop-pr-1", metav1.DeleteOptions{}))
	readyAgain()
	if jobs := s.Names(1, "batch/v1 Job"); data() != first || slices.Contains(jobs, "seed") {
		t.Errorf("a lost record has changed the data, or seeded it again: %v", jobs)
	}

	web, database := s.Get(1, "apps/v1 Deployment", "web").GetGeneration(), s.Get(1, "v1 Pod", "db-0").GetUID()
	say("restart")
	readyAgain()
	if s.Get(1, "apps/v1 Deployment", "web").GetGeneration() == web || s.Get(1, "v1 Pod", "db-0").GetUID() != database {
		t.Error("a restart should restart the web server, and not the database")
	}

	password := secretValue(s, 1, "shop-pr-1-db", "password")
	say("reset")
	readyAgain()
	if data() == first || secretValue(s, 1, "shop-pr-1-db", "password") == password || !slices.Contains(s.Names(1, "batch/v1 Job"), "seed") {
		t.Error("a reset has kept data, or has not seeded")
	}

	s.Prpod(0, "remove shop 1 --yes")
	await.True(t, "the namespace to be deleted", func() bool {
		namespace := s.StackNamespace(1)
		return namespace == nil || namespace.DeletionTimestamp != nil || s.Record("shop-pr-1").Generation > generation
	})
}

func TestAForkRunsItsApprovedFilesWithItsOwnSecrets(t *testing.T) {
	s := newRig(t, rig.Standalone)
	for _, name := range []string{"public", "private"} {
		s.Put(name, `{apiVersion: v1, kind: Secret, stringData: {key: some-key}}`)
	}
	s.Shop("forks: approve", stack(`kustomize: {path: kustomize/preview}, secrets: [public, private], forkSecrets: [public]`))
	in := s.Serve()
	opened := in.Deliver(s.Web.Open(rig.FromAFork))
	s.AwaitState("shop-pr-1", preview.Unapproved, "")
	if s.StackNamespace(1) != nil || len(s.GitHub.Requests("/git/")) > 0 {
		t.Fatal("a commit that nobody has approved got a namespace, or was downloaded")
	}
	in.Deliver(s.Web.Say(1, "maintainer", "/preview approve "+opened.SHA))
	s.AwaitReady(1, opened.SHA)

	pushed := in.Deliver(s.Web.PushFiles(1, fakegithub.Files{"kustomize/preview/kustomization.yaml": "{resources: [../base], nameSuffix: -unapproved}"}))
	s.AwaitComment(1, "/preview approve "+pushed.SHA)
	generation := s.Record("shop-pr-1").Generation
	in.Deliver(s.Web.Say(1, "maintainer", "/preview restart"))
	await.True(t, "the restart", func() bool { return s.Record("shop-pr-1").Generation > generation })
	s.AwaitReady(1, opened.SHA)
	s.WantChanges(in.Resync(), 0, 0, 0)
	if secrets, workloads := s.Names(1, "v1 Secret"), s.Names(1, "apps/v1 Deployment"); !slices.Contains(secrets, "public") || slices.Contains(secrets, "private") || !slices.Equal(workloads, []string{"web"}) {
		t.Errorf("the fork has the Secrets %v and the Deployments %v", secrets, workloads)
	}
}

func TestAStackExpiresWithItsNamespace(t *testing.T) {
	s := newRig(t, rig.Standalone)
	s.Shop(stack(small))
	in := s.Serve()
	in.Deliver(s.Web.Open())
	s.Get(1, "apps/v1 Deployment", "web")
	s.Shop(stack(small), "ttl: 1s")
	s.AwaitState("shop-pr-1", preview.Expired, "")
	awaitNoNamespace(s)
}
