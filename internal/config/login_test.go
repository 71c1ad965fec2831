package config

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
)

func parseWithLogin(head, appKeys string) (*Config, error) {
	return Parse("prpod.yaml", fmt.Appendf(nil, "apiVersion: prpod/v1\n%s\napps:\n- {repository: a/b, pod: {spec: {containers: [{name: a, image: a}]}}, %s}\n", head, appKeys), nil)
}

func TestEachMistakeInALoginIsNamed(t *testing.T) {
	const https = "url: https://preview.example.com\n"
	oidc := func(keys string) string { return https + "login: {oidc: {" + keys + "}}" }
	for _, c := range []struct{ head, appKeys, want string }{
		{https + "login:", "name: web", "prpod.yaml:3: login: the key is empty"},
		{https + "login: {}", "name: web", "no way in"},
		{https + "login: {github: false}", "name: web", "no way in"},
		{https + "login: true", "name: web", "write keys and values"},
		{https + "login: {gitub: true}", "name: web", `did you mean "github"`},
		{https + "login: {github: true, duration: 8}", "name: web", "not a length of time"},
		{https + "login: {github: true, oidc: yes}", "name: web", "write keys and values"},
		{"url: http://preview.example.com\nlogin: {github: true}", "name: web", "needs https"},
		{"url: http://localhost.example.com\nlogin: {github: true}", "name: web", "needs https"},
		{https + "login: {github: true}", "name: prpod", "where people sign in"},
		{https + "login: {github: true}", "name: web, hosts: [PRPOD.preview.example.com]", "where people sign in"},
		{oidc("viewers: [a@example.com]"), "name: web", "login.oidc.issuer: the key is missing"},
		{oidc("issuer: http://id.example.com, viewers: [a@example.com]"), "name: web", "not an https address"},
		{oidc("issuer: https://id.example.com/.well-known/openid-configuration, viewers: [a@example.com]"), "name: web", "leave out"},
		{oidc("issuer: https://id.example.com"), "name: web", "nobody would get in"},
		{oidc(`issuer: https://id.example.com, viewers: [example.com]`), "name: web", "is no rule"},
		{oidc(`issuer: https://id.example.com, viewers: ["*@*.example.com"]`), "name: web", "is no rule"},
		{oidc(`issuer: https://id.example.com, operators: ["dev-*@example.com"]`), "name: web", "is no rule"},
		{oidc(`issuer: https://id.example.com, operators: ["group: design"]`), "name: web", "is no rule"},
		{https, "name: web, publicPaths: [webhooks/**]", "start it with /"},
		{https, `name: web, publicPaths: ["/a/[b"]`, "not a glob"},
	} {
		if _, err := parseWithLogin(c.head, c.appKeys); err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s with %s: got %v, want only %q", c.head, c.appKeys, err, c.want)
		}
	}
	if cfg, err := parseWithLogin("login: {github: true}", "name: web"); err != nil || cfg.Login.Duration != 8*time.Hour {
		t.Errorf("on localhost: %v", err)
	}
	if _, err := parseWithLogin(https, "name: prpod"); err != nil {
		t.Errorf("an app named prpod, with no login: %v", err)
	}
}

func TestARuleMatchesOnlyAWholeAddressOrDomain(t *testing.T) {
	people := People{"*@Example.com", "kim@other.example"}
	for address, want := range map[string]bool{
		"a@example.com": true, "A@EXAMPLE.COM": true, "Kim@other.example": true,
		"a@evil.example@example.com": false, "a@example.com@evil.example": false, "a@notexample.com": false, "a@sub.example.com": false,
		"a@example.com.evil.example": false, "@example.com": false, "": false, "\u212aim@other.example": false, "a b@example.com": false, "*@other.example": false,
	} {
		if people.Has(address, nil) != want {
			t.Errorf("%q: want %t", address, want)
		}
	}
}

func TestTheExampleOnTheLoginsPageLoads(t *testing.T) {
	page, err := os.ReadFile("../../docs/login.md")
	if err != nil {
		t.Fatal(err)
	}
	if cfg, err := Parse("login.md", []byte(strings.TrimPrefix(strings.Split(string(page), "```")[1], "yaml")), nil); err != nil || len(cfg.Login.Ways()) != 2 {
		t.Fatal(err)
	}
}
