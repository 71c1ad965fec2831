package install

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/prpod/prpod/test/await"
	"github.com/prpod/prpod/test/e2e/browser"
	"github.com/prpod/prpod/test/e2e/rig"
	"github.com/prpod/prpod/test/fakegithub"
)

// internet carries GitHub's deliveries to a router, once there is one.
type internet struct{ router atomic.Pointer[string] }

func (i *internet) RoundTrip(r *http.Request) (*http.Response, error) {
	router := i.router.Load()
	if router == nil {
		return nil, fmt.Errorf("no such host %s", r.URL.Host)
	}
	r = r.Clone(r.Context())
	r.URL.Scheme, r.URL.Host = "http", *router
	return http.DefaultTransport.RoundTrip(r)
}

// installed has a standalone installation with no credentials yet.
func installed(t *testing.T, apps ...string) (scene, *internet) {
	s, dns := newScene(t, rig.WithControllers), &internet{}
	s.GitHub.Client = &http.Client{Transport: dns}
	s.configure(withLogin, apps...)
	out, _ := s.Prpod(0, "install --yes --images "+s.images)
	s.Contains(out, "not checked  GitHub App", "0 faults", "Run `prpod setup`")
	// These stand in for the programs that open a browser.
	for _, name := range []string{"xdg-open", "open"} {
		s.Must(os.WriteFile(s.File(name), []byte("#!/bin/sh\necho \"$1\" >opening && mv opening opened"), 0o700))
	}
	s.Set("PATH=" + s.File("") + ":" + os.Getenv("PATH"))
	return s, dns
}

// serve runs prpod with what the Secrets have, as the Pod would.
func (s scene) serve(dns *internet) *rig.Installation {
	var variables []string
	for _, name := range []string{"prpod-github", "prpod-webhook", "prpod-login"} {
		for key, value := range s.secret(name) {
			variables = append(variables, key+"="+string(value))
		}
	}
	in := s.Serve(variables...)
	dns.router.Store(&in.Router)
	return in
}

func (s scene) wantNoSecret(printed ...string) {
	s.Helper()
	for _, secret := range []string{fakegithub.Secret, fakegithub.ClientSecret, "PRIVATE KEY"} {
		if strings.Contains(fmt.Sprint(printed), secret) {
			s.Errorf("%q is in:\n%s", secret, printed)
		}
	}
}

func TestSetUpUseAndUninstall(t *testing.T) {
	s, dns := installed(t, rig.App("web", "acme/web", rig.WithFeedback), rig.App("api", "acme/api"))
	s.GitHub.AddRepository("acme/api")
	setup := s.Begin("setup")
	var address []byte
	await.NoError(t, func() (err error) {
		address, err = os.ReadFile(s.File("opened"))
		return err
	})
	local, _ := url.Parse(strings.TrimSpace(string(address)))
	s.AwaitStatus("http://"+local.Host+"/created?code=mine&state=guessed", http.StatusForbidden)

	b := browser.Open(t)
	b.Visit(local.String())
	b.Shows("Pull requests: write", "Contents: read")
	b.Look("setup")
	b.Click("For the organization acme")
	b.CreateApp("acme/web")
	setup.AwaitOutput("not installed on acme/api: choose them at " + s.GitHub.URL)
	b.Visit(regexp.MustCompile(`http\S+/installations/new`).FindString(setup.Output()))
	b.InstallApp("acme/web", "acme/api")
	setup.AwaitOutput("fails (failed to connect to host): check the DNS record")
	in := s.serve(dns)
	out, said := setup.End(0)
	s.Contains(out, "A delivery has arrived", "prpod is set up")
	s.Contains(s.read("apps/v1 deployments prpod/prpod"), `"availableReplicas":1`, "prpod/secrets")
	s.wantNoSecret(out, said)
	if m := s.GitHub.Registered(); m.Owner != "acme" || m.Public || fmt.Sprint(m.CallbackURLs, m.Events) != "[https://prpod.preview.example.com/login/callback] [pull_request issue_comment]" {
		t.Errorf("the App is %+v", m)
	}

	// The App's permissions are enough, and its webhook leads through the router.
	for range 2 {
		s.Must(s.GitHub.Deliver(t.Context(), s.GitHub.Registered().Hook.URL, s.Web.Open()))
	}
	commentSays := func(number int, text string) error {
		if comments := s.Web.Comments(number, fakegithub.AppUser); len(comments) != 1 || !strings.Contains(comments[0].Body, text) {
			return fmt.Errorf("PR %d has the comments %v, want %q", number, comments, text)
		}
		return nil
	}
	for number := 1; number <= 2; number++ {
		await.NoError(t, func() error { return commentSays(number, "| web | Ready") })
		s.AwaitDeployments(fmt.Sprint("web-pr-", number), s.Web.Heads()[number]+" success")
	}
	again, _ := s.Prpod(0, "setup")
	s.Contains(again, "A delivery has arrived")

	s.Must(in.Dispatch.Stop())
	s.changes(func() {
		out, said = s.Prpod(1, "uninstall")
		s.Contains(out+said, "2 previews in the namespace previews", "the namespace prpod, with its Secrets", "add --yes")
	})
	s.Prpod(0, "uninstall --yes")
	for number := 1; number <= 2; number++ {
		s.Must(commentSays(number, "it has ended, since prpod was uninstalled"))
		s.AwaitDeployments(fmt.Sprint("web-pr-", number), s.Web.Heads()[number]+" inactive")
	}
	if left := s.inventory(); len(left) > 0 {
		t.Errorf("it left %v", left)
	}
	out, _ = s.Prpod(0, "uninstall")
	s.Contains(out, "is not installed")
}

func TestSetUpOverSSHWhileTheClusterRefusesTheCredentials(t *testing.T) {
	s, dns := installed(t, rig.App("web", "acme/web"))
	setup := s.Begin("setup", "SSH_CONNECTION=a 1 b 22")
	setup.AwaitOutput("Paste that page's address")
	s.API.Forbidden.Store(new("PUT /api/v1/namespaces/prpod/secrets"))

	// On the other machine, nothing answers at the address that GitHub sends the browser back to.
	gitHub, _ := url.Parse(s.GitHub.URL)
	back := make(chan string, 1)
	elsewhere := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Host == gitHub.Host:
			httputil.NewSingleHostReverseProxy(gitHub).ServeHTTP(w, r)
		case r.URL.Path == "/created":
			back <- r.URL.String()
		}
	}))
	t.Cleanup(elsewhere.Close)
	b := browser.Open(t, chromedp.Flag("no-proxy-server", false), chromedp.ProxyServer(elsewhere.URL), chromedp.Flag("proxy-bypass-list", "<-loopback>"))
	b.Visit(regexp.MustCompile(`data:\S+`).FindString(setup.Output()))
	b.Click("For my personal account")
	b.Click("Create GitHub App")
	fmt.Fprintf(setup.Input, "what?\nhttp://127.0.0.1/created?code=a&state=b\n %s\r\n", <-back)
	out, said := setup.End(1)
	s.Contains(out+said, "That has no code in it", "from another run", "could not be stored", "prpod setup --from")
	s.wantNoSecret(out, said)
	file := regexp.MustCompile(`--from "(.*)"`).FindStringSubmatch(said)[1]
	if info, err := os.Stat(file); err != nil || info.Mode().Perm() != 0o600 {
		t.Fatalf("the file is %v, %v", info, err)
	}
	if _, err := os.Stat(s.File("opened")); err == nil {
		t.Error("it opened a browser")
	}

	s.API.Forbidden.Store(nil)
	out, said = s.Prpod(1, "setup --timeout 10s --from "+file)
	s.Contains(out+said, "and the repositories to acme", "not installed on acme/web", "Run `prpod setup` again")
	if _, err := os.Stat(file); err == nil {
		t.Error("the file is still there")
	}
	s.serve(dns)
	b.Visit(s.GitHub.URL + "/github-apps/" + strings.TrimSuffix(fakegithub.AppUser, "[bot]") + "/installations/new")
	b.InstallApp("acme/web")
	s.Prpod(0, "setup")
}

func TestSetupRefusesBeforeThereIsAnApp(t *testing.T) {
	s := newScene(t)
	refusal := func(want string) {
		t.Helper()
		_, said := s.Prpod(1, "setup --no-browser")
		s.Contains(said, want)
	}
	refusal("run `prpod install` first")
	s.configure("", rig.App("web", "acme/web"))
	s.install("")
	refusal("GitHub cannot deliver to localhost")
	s.configure(team, rig.App("prpod", "acme/web"))
	s.install("", token)
	refusal("an app has the host prpod.preview.example.com")
	s.configure(team, rig.App("web", "acme/web"))
	s.install("")
	refusal("add --replace")
	s.API.Forbidden.Store(new("POST /api/v1/namespaces/prpod/secrets"))
	refusal("ask the cluster's administrator")
}
