//go:build cluster

package cluster

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/prpod/prpod/test/fakegithub"
	"github.com/prpod/prpod/test/visitor"
)

// session is a person who has signed in to one preview.
type session struct {
	*visitor.Visitor
	link string
}

// deployWithLogin adds a login to the installation. The next deploy takes it away again.
func deployWithLogin(t *testing.T, task string) {
	text, err := os.ReadFile(filepath.Join(world.dir, "installed.yaml"))
	must(t, err)
	file := filepath.Join(world.dir, "login.yaml")
	must(t, os.WriteFile(file, []byte(strings.Replace(string(text), "url: http://", "login: {github: true}\nurl: https://", 1)), 0o600))
	world.github.SetCallback("https://prpod.previews.test/login/callback")
	world.shape = "unknown"
	_, err = run([]string{"PRPOD_GITHUB_CLIENT_ID=" + fakegithub.ClientID, "PRPOD_GITHUB_CLIENT_SECRET=" + fakegithub.ClientSecret}, "", "task", task, "CONFIG="+file)
	must(t, err)
	world.shape = task
}

func newVisitor(t *testing.T) *visitor.Visitor {
	v := visitor.New(t, strings.TrimPrefix(router, "http://"), "previews.test")
	v.Transport = &http.Transport{DialContext: world.inside.Transport.(*http.Transport).DialContext, DisableKeepAlives: true}
	return v
}

// signIn opens a PR, and then its preview.
func signIn(t *testing.T, webhook string) session {
	world.repositories["fast"].Permit("dev", "write")
	opened := world.repositories["fast"].Open(titled("private"))
	must(t, world.github.Deliver(t.Context(), webhook, opened))
	s := session{newVisitor(t).OnGitHub(world.github, "dev"), "https://" + host("fast", opened.Number) + "/"}
	eventually(t, func() error {
		if answer := s.Open(s.link); answer.Body != "private" {
			return fmt.Errorf("%s answers %d: %s", answer.End(), answer.Status, answer.Body)
		}
		return nil
	})
	return s
}

// check asks as a page's script would, which cannot sign in again.
func (s session) check() error {
	answer, err := s.Try(http.MethodGet, s.link)
	if err == nil && answer.Body != "private" {
		err = fmt.Errorf("%s answers %d: %s", s.Router, answer.Status, answer.Body)
	}
	return err
}

// worksOnBothRouters also has each refuse a stranger, and take a share link made with the installation's key.
func (s session) worksOnBothRouters(t *testing.T) {
	t.Helper()
	const addresses = "-n prpod get pods -l app.kubernetes.io/name=router -o jsonpath={.items[*].status.podIP}"
	awaitOutput(t, addresses, func(out string) bool { return len(strings.Fields(out)) == 2 })
	shared, err := run(nil, "", filepath.Join(world.dir, "prpod"), "share", "fast", strings.TrimSuffix(strings.TrimPrefix(s.link, "https://fast-pr-"), ".previews.test/"))
	must(t, err)
	for _, address := range strings.Fields(kubectl(t, addresses)) {
		person, stranger := *s.Visitor, newVisitor(t)
		person.Router, stranger.Router = address+":8081", address+":8081"
		must(t, session{&person, s.link}.check())
		if answer := stranger.Get(s.link); answer.Status != http.StatusUnauthorized {
			t.Errorf("a stranger gets %d from %s", answer.Status, address)
		}
		eventually(t, func() error { stranger.Open(shared); return session{stranger, s.link}.check() })
	}
}

func routerHasNoCredentialAndNoLog(t *testing.T) {
	pod := strings.Fields(kubectl(t, "-n previews get pods -o name -l prpod/app=fast"))[0]
	for _, args := range []string{
		"-n prpod get secret prpod-github", "-n prpod get secret prpod-login",
		"get --raw /api/v1/namespaces/previews/" + strings.Replace(pod, "pod/", "pods/", 1) + "/log",
	} {
		kubectl(t, args) // an administrator may
		if _, err := run(nil, "", strings.Fields("kubectl --as system:serviceaccount:prpod:router "+args)...); !strings.Contains(fmt.Sprint(err), "is forbidden: User") {
			t.Errorf("the router's account: %s: %v", args, err)
		}
	}
	spec := kubectl(t, "-n prpod get deployment router -o jsonpath={.spec.template.spec}")
	if strings.Contains(spec, "prpod-github") || strings.Contains(spec, "envFrom") || strings.Count(spec, "secretKeyRef") != 1 {
		t.Errorf("the router should get the login's key, and nothing else of a Secret: %s", spec)
	}
}

// doctorPassesTheLogin looks only at some lines, since no ingress here has TLS.
func doctorPassesTheLogin(t *testing.T) {
	out, _ := runDoctor()
	for _, check := range []string{"Deployment console", "rights of console", "rights of router", "login's key", "login through GitHub", "NetworkPolicy in previews"} {
		if !strings.Contains(out, "ok           "+check+":") {
			t.Errorf("%q is not ok in:\n%s", check, out)
		}
	}
}
