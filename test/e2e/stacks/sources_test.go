package stacks

import (
	"slices"
	"strings"
	"testing"

	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/test/await"
	"github.com/prpod/prpod/test/e2e/rig"
	"github.com/prpod/prpod/test/fakegithub"
	"github.com/prpod/prpod/test/proc"
	"github.com/prpod/prpod/test/samples"
)

func TestAKustomizationAndAComposeFileFollowAPush(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		keys   string
		change fakegithub.Files
	}{
		"kustomize": {small, fakegithub.Files{"kustomize/base/kustomization.yaml": "{resources: [web.yaml], configMapGenerator: [{name: web, literals: [GREETING=hi]}]}"}},
		"compose":   {`compose: {files: [compose/compose.yaml]}, images: {web: "shop:{{ .head_sha }}"}`, fakegithub.Files{"compose/web.env": "GREETING=hi"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newRig(t, rig.Standalone)
			s.Shop(stack(c.keys))
			in := s.Serve()
			opened := in.Deliver(s.Web.Open())
			s.AwaitReady(1, opened.SHA)
			awaitAnswer(s, in.Router, "shop-pr-1", "web shop:"+opened.SHA)
			maps := len(s.Names(1, "v1 ConfigMap"))

			pushed := in.Deliver(s.Web.PushFiles(1, c.change))
			s.AwaitReady(1, pushed.SHA)
			awaitAnswer(s, in.Router, "shop-pr-1", "web shop:"+pushed.SHA)
			await.True(t, "the old ConfigMap to go", func() bool { return len(s.Names(1, "v1 ConfigMap")) == maps })

			in.Deliver(s.Web.Close(1))
			awaitNoNamespace(s)
		})
	}
}

func TestASourcesRefIsResolvedAtAPushAndARestart(t *testing.T) {
	s := newRig(t, rig.Standalone)
	infra := s.GitHub.AddRepository("acme/infra")
	infra.Merge(samples.Shop())
	s.Shop(stack(small + ", source: {repository: acme/infra, ref: main}"))
	in := s.Serve()
	opened := in.Deliver(s.Web.Open())
	s.AwaitReady(1, opened.SHA)
	move := func(suffix string) {
		infra.Merge(fakegithub.Files{"kustomize/preview/kustomization.yaml": "{resources: [../base], nameSuffix: " + suffix + "}"})
	}
	awaitWorkload := func(name string) {
		t.Helper()
		await.True(t, "the Deployment "+name, func() bool { return slices.Equal(s.Names(1, "apps/v1 Deployment"), []string{name}) })
	}

	move("-b")
	s.WantChanges(in.Resync(), 0, 0, 0)
	awaitWorkload("web")
	in.Deliver(s.Web.Say(1, "maintainer", "/preview restart"))
	awaitWorkload("web-b")
	move("-c")
	in.Deliver(s.Web.Push(1))
	awaitWorkload("web-c")
}

func TestAStackWaitsForItsImageAndForThePermission(t *testing.T) {
	s := newRig(t, rig.Standalone)
	registry := s.StartRegistry()
	s.Head = "url: http://" + strings.Replace(proc.FreeAddress(), "127.0.0.1", "localhost", 1) // for doctor to probe
	s.Shop("waitForImage: true", stack(`kustomize: {path: kustomize/preview}, images: {shop: "`+registry.Host+`/web:{{ .head_sha }}"}`))
	s.GitHub.Deny("contents")
	report, _ := s.Prpod(2, "doctor", "PRPOD_ADMIN_ADDR="+proc.FreeAddress())
	s.Contains(report, "files of acme/web", "Contents: read")

	in := s.Serve()
	opened := in.Deliver(s.Web.Open())
	s.AwaitComment(1, "Waiting", "Contents: read")
	s.GitHub.Deny()
	in.Resync()
	s.AwaitState("shop-pr-1", preview.Waiting, "image")
	if workloads := s.Names(1, "apps/v1 Deployment"); len(workloads) > 0 {
		t.Fatalf("%v started without its image", workloads)
	}
	s.Must(registry.Push(opened.SHA))
	s.AwaitReady(1, opened.SHA)
}

func TestTheCommandsKnowOfStacks(t *testing.T) {
	s := newRig(t, rig.Standalone)
	s.Shop(stack(chart))
	opened := s.Web.Open()

	planned, _ := s.Prpod(0, "plan")
	explained, _ := s.Prpod(0, "explain shop 1")
	rendered, notes := s.Prpod(0, "render shop --pr 1")
	s.Contains(planned, "shop-pr-1", "create")
	s.Contains(explained, "11 objects in the namespace "+preview.StackNamespace(s.Ref(1)), "the link api", "Ingress shop")
	s.Contains(rendered+notes, "image: shop:"+opened.SHA, "password: (hidden)", "Note: ")
	if s.API.Writes.Load() > 0 || s.StackNamespace(1) != nil {
		t.Fatalf("they made %d writes", s.API.Writes.Load())
	}
	if shown, _ := s.Prpod(0, "render shop --pr 1 --show-secrets"); strings.Contains(shown, "(hidden)") {
		t.Errorf("with the flag it prints:\n%s", shown)
	}

	in := s.Serve()
	s.AwaitReady(1, opened.SHA)
	s.AwaitComment(1, "Ready")
	planned, _ = s.Prpod(0, "plan")
	s.Contains(planned, "No changes")
	listed, _ := s.Prpod(0, "list -o json")
	s.Contains(listed, `"serving": "`+opened.SHA, "api--shop-pr-1", preview.StackNamespace(s.Ref(1)))
	in.Opened.Kill()

	s.Web.PushFiles(1, fakegithub.Files{"chart/templates/role.yaml": "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: all}}"})
	explained, _ = s.Prpod(0, "explain shop 1")
	s.Contains(explained, "failed", "ClusterRole all in chart/templates/role.yaml", "omit")
}

func TestAnAppChangesFromAPodToAStackAndBack(t *testing.T) {
	s := newRig(t, rig.Standalone)
	pod := rig.Container("ports: [{containerPort: 8080}]")
	s.Shop(stack(small)) // for its roles
	s.Shop(pod)
	in := s.Serve()
	opened := in.Deliver(s.Web.Open())
	awaitAnswer(s, in.Router, "shop-pr-1", "app app:"+opened.SHA)

	s.Shop(stack(small))
	awaitAnswer(s, in.Router, "shop-pr-1", "web shop:"+opened.SHA)
	await.True(t, "the Pod to go", func() bool { return len(s.PodsWith("prpod/app=shop")) == 0 })

	s.Shop(pod)
	awaitAnswer(s, in.Router, "shop-pr-1", "app app:"+opened.SHA)
	awaitNoNamespace(s)
}
