package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/prpod/prpod/test/await"
	"github.com/prpod/prpod/test/controlplane"
	"github.com/prpod/prpod/test/fakegithub"
	"github.com/prpod/prpod/test/fakekubelet"
	"github.com/prpod/prpod/test/proc"
)

const (
	namespace = "previews"
	// crashes is the branch whose commits the kubelet's stand-in lets crash.
	crashes = "new-cache"

	configuration = `apiVersion: prpod/v1
url: %s
apps:
- name: web
  repository: acme/web
  badge: true
  pod:
    spec:
      containers:
      - name: web
        image: "registry.example.com/web:{{ .head_sha }}"
        ports: [{containerPort: 8080}]
        env:
        - {name: TITLE, value: "{{ .title }}"}
        - {name: BRANCH, value: "{{ .branch }}"}
- name: shop
  repository: acme/shop
  minReady: 0s
  stack:
    helm: {path: chart}
    images: {shop: "registry.example.com/shop:{{ .head_sha }}"}
    expose: [{service: web}, {name: api, service: api}]
`
)

// stage is everything that the story needs running.
type stage struct {
	dir                    string
	plane                  *controlplane.Plane
	github                 *fakegithub.Server
	repository, shop       *fakegithub.Repository
	prpod                  *proc.Process
	webhook, router, admin string
	// variables point a prpod command at the demo.
	variables []string
	closers   []func()
}

func (s *stage) open(ctx context.Context) (err error) {
	var removeDir func()
	s.dir, removeDir, err = proc.TempDir()
	if err != nil {
		return err
	}
	s.closers = append(s.closers, removeDir)
	fmt.Println("\nBuilding prpod and starting the cluster…")
	if err := proc.Build(ctx, s.dir, "./cmd/prpod"); err != nil {
		return err
	}
	s.plane, err = controlplane.Start(ctx, os.Stdout)
	if err != nil {
		return err
	}
	s.closers = append(s.closers, s.plane.Stop)
	if err := s.plane.CreateNamespace(ctx, namespace); err != nil {
		return err
	}
	kubeletCtx, stopKubelet := context.WithCancel(ctx)
	go (&fakekubelet.Kubelet{Core: s.plane.Core, Status: podStatus, App: podPage, Log: podLog}).Run(kubeletCtx)
	s.github = fakegithub.Start()
	s.repository, s.shop = s.github.AddRepository("acme/web"), s.github.AddRepository("acme/shop")
	s.closers = append(s.closers, stopKubelet, s.github.Close)
	return s.startPrpod(ctx)
}

func (s *stage) startPrpod(ctx context.Context) (err error) {
	s.webhook, s.router, s.admin = proc.FreeAddress(), proc.FreeAddress(), proc.FreeAddress()
	file := filepath.Join(s.dir, "prpod.yaml")
	if err := os.WriteFile(file, fmt.Appendf(nil, configuration, "http://"+localhost(s.router)), 0o600); err != nil {
		return err
	}
	if err := s.plane.ApplyRoles(ctx, filepath.Join(s.dir, "prpod"), file); err != nil {
		return err
	}
	s.variables = []string{
		"KUBECONFIG=" + s.plane.Kubeconfig, "PRPOD_CONFIG=" + file, "PRPOD_DATA_DIR=" + s.dir, "PRPOD_ADMIN_ADDR=" + s.admin,
		"PRPOD_GITHUB_URL=" + s.github.URL, "PRPOD_GITHUB_TOKEN=" + fakegithub.Token,
	}
	cmd := exec.Command(filepath.Join(s.dir, "prpod"), "serve")
	cmd.Env = proc.Environment(append(slices.Clone(s.variables),
		"PRPOD_WEBHOOK_SECRET="+fakegithub.Secret, "PRPOD_WEBHOOK_ADDR="+s.webhook, "PRPOD_ROUTER_ADDR="+s.router, "PRPOD_ROUTER_DIAL=direct",
		"PRPOD_RESYNC_INTERVAL=1h", // the story decides when a resync runs
	)...)
	s.prpod, err = proc.Start(cmd)
	if err != nil {
		return err
	}
	s.closers = append(s.closers, s.prpod.Kill)
	return await.Until(ctx, time.Minute, func() error {
		if _, err := get(ctx, s.admin, "localhost", "/readyz", http.StatusOK); err != nil || len(s.github.Requests("/pulls")) > 0 {
			return err
		}
		return fmt.Errorf("prpod has not asked %s for the open PRs", s.github.URL)
	})
}

func (s *stage) close() {
	for _, closeOne := range slices.Backward(s.closers) {
		closeOne()
	}
}

func localhost(address string) string {
	_, port, _ := net.SplitHostPort(address)
	return "localhost:" + port
}

func get(ctx context.Context, address, host, path string, want int) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+path, nil)
	if err != nil {
		return "", err
	}
	request.Host = host
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != want {
		err = fmt.Errorf("%s%s answered %d, not %d: %s", host, path, response.StatusCode, want, body)
	}
	return string(body), err
}
