package repo

import (
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	for _, text := range []string{
		"myorg/next.js", " MyOrg/Next.js\n", "https://github.com/MyOrg/next.js", "https://github.com/MyOrg/next.js.git/", "github.com/myorg/next.js",
		"git@github.com:MyOrg/next.js.git", "ssh://git@github.com/myorg/next.js", "https://api.github.com/repos/MyOrg/next.js",
		"https://ghe.example.com/api/v3/repos/myorg/next.js", "http://127.0.0.1:80/repos/myorg/next.js",
	} {
		if got, err := Parse(text); got != "myorg/next.js" || err != nil {
			t.Errorf("%q gives %q, %v", text, got, err)
		}
	}
	if got, _ := Parse("https://github.com/repos/web"); got != "repos/web" {
		t.Errorf("an owner named repos gives %q", got)
	}
	for _, text := range []string{"", "web", "a/b/c", "acme/..", "../user", "acme/web?x=1", "acme/we b", "https://me:hunter2@github.com/acme"} {
		if got, err := Parse(text); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gives %q, %v", text, got, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("https://github.com/Acme/web.git")
	f.Add("acme/web.git.git")
	f.Fuzz(func(t *testing.T, text string) {
		name, err := Parse(text)
		if err != nil {
			return
		}
		if again, _ := Parse(string(name)); again != name || strings.Count(string(name), "/") != 1 || strings.ContainsAny(string(name), "?#% ") {
			t.Errorf("%q gives %q, and that gives %q", text, name, again)
		}
	})
}
