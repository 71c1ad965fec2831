package main

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/cache"

	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/test/fakegithub"
	"github.com/prpod/prpod/test/fakekubelet"
	"github.com/prpod/prpod/test/proc"
)

const (
	stackConfiguration = `apiVersion: prpod/v1
apps:
- name: web
  repository: acme/web
  minReady: 0s
  stack: {helm: {path: deploy/chart, values: {tag: "{{ .head_sha }}"}}, expose: [{service: part-0}]}
`
	parts = 10
	// partTemplate is three objects. Each has the commit in a label, so a push changes them all.
	partTemplate = `apiVersion: v1
kind: ConfigMap
metadata: {name: NAME, labels: {tag: {{ .Values.tag | quote }}}}
data: {tag: {{ .Values.tag | quote }}}
---
apiVersion: v1
kind: Service
metadata: {name: NAME, labels: {tag: {{ .Values.tag | quote }}}}
spec: {selector: {app: NAME}, ports: [{port: 80}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: NAME, labels: {tag: {{ .Values.tag | quote }}}}
spec:
  selector: {matchLabels: {app: NAME}}
  template:
    metadata: {labels: {app: NAME}}
    spec: {containers: [{name: app, image: "registry.example.com/web:{{ .Values.tag }}"}]}
`
)

var partKinds = []preview.Kind{{APIVersion: "v1", Kind: "ConfigMap"}, {APIVersion: "v1", Kind: "Service"}, {APIVersion: "apps/v1", Kind: "Deployment"}}

// stack takes both shapes through pushes to a chart of 30 objects.
func (b *bench) stack() {
	s := b.newStage(0)
	defer s.close()
	must(s.plane.StartControllers())
	go (&fakekubelet.Kubelet{Core: s.plane.Core}).Run(s.ctx)
	handler := cache.ResourceEventHandlerFuncs{AddFunc: s.saw, DeleteFunc: s.saw, UpdateFunc: func(_, object any) { s.saw(object) }}
	must(s.plane.Follow(s.ctx, "pods", "", handler))
	must(s.plane.Follow(s.ctx, "configmaps", namespace, handler))
	s.addChart()

	in := s.serve()
	s.resync(in)
	opened := s.web.Open()
	first := s.toApplied("web-pr-1", opened.SHA, func() { must(s.github.Deliver(s.ctx, in.webhook, opened)) })
	note("A chart of 30 objects, serve: from a new PR's webhook until all is applied; downloads", fmt.Sprintf("%s; %d", short(first), len(s.github.Requests("/git/"))))
	s.chartPushes(in)
	must(in.admin.Stop())

	var renders atomic.Int64
	render, err := url.Parse(s.launch("render", "PORT").url)
	must(err)
	counter := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		renders.Add(1)
		httputil.NewSingleHostReverseProxy(render).ServeHTTP(w, r)
	}))
	defer counter.Close()
	s.variables = append(s.variables, "PRPOD_RENDER_URL="+counter.URL)
	in = s.separate()
	s.chartPushes(in)

	must(errors.Join(in.admin.Stop(), in.opened.Stop()))
	in.opened = s.launch("pr-opened", "PORT")
	in.admin = s.launch("prpod dispatch", "PRPOD_ADMIN_ADDR", "PRPOD_OPENED_URL="+in.opened.url, "PRPOD_CLOSED_URL="+in.closed.url, "PRPOD_RESYNC_URL="+in.resync)
	before := len(s.github.Requests("/git/blobs"))
	s.pushChart(in)
	s.settle()
	files := len(s.github.Requests("/git/blobs")) - before
	row("Files downloaded for a push that changes none of the chart's, by a function that starts from zero", fmt.Sprint(files), "0", files == 0)

	rendered, version := renders.Load(), s.versions()
	took := timed(func() { s.resync(in) })
	rendered, isSame := renders.Load()-rendered, s.versions() == version
	row("A quiet resync with that stack", fmt.Sprintf("%s, %d renders, %s", short(took), rendered, map[bool]string{true: "no write", false: "writes"}[isSame]), "no render and no write", rendered == 0 && isSame)
}

// addChart puts the chart on GitHub and on disk, and applies the roles for it.
func (s *stage) addChart() {
	files := fakegithub.Files{"deploy/chart/Chart.yaml": "{apiVersion: v2, name: web, version: 1.0.0}"}
	for i := range parts {
		files[fmt.Sprintf("deploy/chart/templates/part-%d.yaml", i)] = strings.ReplaceAll(partTemplate, "NAME", fmt.Sprint("part-", i))
	}
	s.web.Merge(files)
	must(os.MkdirAll(s.file("deploy/chart/templates"), 0o700))
	for name, content := range files {
		must(os.WriteFile(s.file(name), []byte(content), 0o600))
	}
	must(os.WriteFile(s.file("prpod.yaml"), []byte(stackConfiguration), 0o600))
	must(s.plane.ApplyRoles(s.ctx, filepath.Join(s.bin, "prpod"), s.file("prpod.yaml")))
}

func (s *stage) pushChart(in installation) time.Duration {
	s.github.Tick()
	s.settle()
	change := s.web.PushFiles(1, fakegithub.Files{"main.go": time.Now().String()})
	return s.toApplied("web-pr-1", change.SHA, func() { must(s.github.Deliver(s.ctx, in.webhook, change)) })
}

// chartPushes takes turns with Helm, if that is on PATH.
func (s *stage) chartPushes(in installation) {
	var ours, helm samples
	measure := "A push to that chart, " + in.shape + ", from its webhook until all is applied"
	_, noHelm := exec.LookPath("helm")
	for i := range 2*s.rounds + 1 {
		ours = append(ours, s.pushChart(in))
		if noHelm != nil {
			continue
		}
		s.settle()
		tag := fmt.Sprint("t", time.Now().UnixNano())
		cmd := exec.Command("helm", "upgrade", "--install", "web", s.file("deploy/chart"), "--namespace", floorSpace, "--set", "tag="+tag)
		cmd.Env = proc.Environment("KUBECONFIG="+s.plane.Kubeconfig, "HELM_CACHE_HOME="+s.dir, "HELM_CONFIG_HOME="+s.dir, "HELM_DATA_HOME="+s.dir)
		if took := s.toApplied(floorSpace, tag, func() { must(proc.Run(s.ctx, cmd)) }); i > 0 { // the first may be an install
			helm = append(helm, took)
		}
	}
	if noHelm != nil {
		note(measure, short(ours.median()))
		return
	}
	row(measure, fmt.Sprintf("%s; `helm upgrade --install` %s", short(ours.median()), short(helm.median())), "faster than Helm", ours.median() < helm.median())
}

// toApplied times from the start of do until watches show all the chart's objects with a tag.
func (s *stage) toApplied(space, tag string, do func()) time.Duration {
	var watches errgroup.Group
	for _, kind := range partKinds {
		api, err := s.plane.WatchedObjects(s.ctx, space, kind)
		must(err)
		changes, err := api.Watch(s.ctx, metav1.ListOptions{LabelSelector: "tag=" + tag, ResourceVersion: "0", TimeoutSeconds: new(int64(120))})
		must(err)
		watches.Go(func() error {
			defer changes.Stop()
			names := map[string]bool{}
			for change := range changes.ResultChan() {
				object, ok := change.Object.(*unstructured.Unstructured)
				if !ok {
					return apierrors.FromObject(change.Object)
				}
				if names[object.GetName()] = true; len(names) == parts {
					return nil
				}
			}
			return fmt.Errorf("only %d %ss got the tag %s", len(names), kind.Kind, tag)
		})
	}
	start, took := time.Now(), make(chan time.Duration, 1)
	go func() { _ = watches.Wait(); took <- time.Since(start) }()
	do()
	must(watches.Wait())
	return <-took
}

// versions stands for all that prpod may write for the stack.
func (s *stage) versions() (all string) {
	kinds := append([]preview.Kind{preview.SecretKind, {APIVersion: "networking.k8s.io/v1", Kind: "NetworkPolicy"}, {APIVersion: "rbac.authorization.k8s.io/v1", Kind: "RoleBinding"}}, partKinds...)
	for _, kind := range append(kinds, preview.NamespaceKind) {
		api, err := s.plane.Objects(s.ctx, "", kind)
		must(err)
		list, err := api.List(s.ctx, metav1.ListOptions{LabelSelector: preview.LabelApp})
		must(err)
		for _, object := range list.Items {
			all += " " + object.GetResourceVersion()
		}
	}
	return all
}
