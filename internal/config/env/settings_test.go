package env

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestASecretFileAsPeopleSaveIt(t *testing.T) {
	for _, content := range []string{"a b", "a b\n", "a b\r\n", "\ufeffa b\n\n", "\xff\xfea\x00 \x00b\x00\r\x00\n\x00"} {
		file := filepath.Join(t.TempDir(), "secret")
		if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		t.Setenv("PRPOD_WEBHOOK_SECRET", "")
		t.Setenv("PRPOD_WEBHOOK_SECRET_FILE", file)
		if s, err := Read(); err != nil || s.WebhookSecret != "a b" {
			t.Errorf("%q gives %q, %v", content, string(s.WebhookSecret), err)
		}
	}
}

func TestSecretsDoNotPrint(t *testing.T) {
	t.Setenv("PRPOD_GITHUB_TOKEN", "hunter2")
	t.Setenv("PRPOD_NATS_PASSWORD_FILE", "hunter2")
	t.Setenv("PRPOD_GITHUB_URL", "https://me:hunter2@github.example.com")
	t.Setenv("PRPOD_ROUTER_ADDR", "8081")
	s, err := Read()
	s.GitHubURL = ""
	data, _ := json.Marshal(s)
	if all := fmt.Sprintf("%+v %s %v", s, data, err); strings.Contains(all, "hunter2") || strings.Count(err.Error(), "PRPOD_") != 3 {
		t.Error(all)
	}
}
