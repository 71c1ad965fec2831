package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestRBACWithNoClusterWarnsOnceOfEachGuessedName(t *testing.T) {
	const app = `repository: acme/web, pod: {spec: {containers: [{name: web, image: web, ports: [{containerPort: 80}]}]}},
    resources: [{apiVersion: example.com/v1, kind: Proxy, metadata: {name: "{{ .name }}-proxy"}}]`
	dir := t.TempDir()
	file := filepath.Join(dir, "prpod.yaml")
	if err := os.WriteFile(file, []byte("apiVersion: prpod/v1\napps:\n- {name: web, "+app+"}\n- {name: api, "+app+"}\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	var roles, warnings strings.Builder
	cmd := New()
	cmd.SetArgs([]string{"rbac", "--config", file, "--kubeconfig", filepath.Join(dir, "absent")})
	cmd.SetOut(&roles)
	cmd.SetErr(&warnings)
	if err := cmd.ExecuteContext(t.Context()); err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(roles.String(), "proxies") || strings.Count(warnings.String(), "taken to be proxies") != 1 {
		t.Errorf("it warns:\n%s\nand prints:\n%s", &warnings, &roles)
	}
}
