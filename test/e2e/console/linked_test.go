package console

import (
	"strings"
	"testing"

	"github.com/prpod/prpod/test/e2e/browser"
	"github.com/prpod/prpod/test/e2e/rig"
	"github.com/prpod/prpod/test/fakegithub"
	"github.com/prpod/prpod/test/fakekubelet"
)

func TestALinkedPRIsShownToThoseWhoMaySeeIt(t *testing.T) {
	w := newWorld(t)
	b := browser.Open(w)
	w.api.Permit("dev", "read")
	w.configure("linkedPRs: {dependsOn: true}", rig.Container(`ports: [{containerPort: 8080}], args: ['{{ url "api" }}']`))
	w.api.MergePR(w.api.Open().Number)
	w.PodStatus.Store(w.api.Open(by("other", "A secret plan "+markup)).SHA, fakekubelet.Crashing)
	w.Web.Open(func(pr *fakegithub.PR) {
		pr.Body = "Depends-On: acme/api#1, acme/api#2\nDepends-On: &lt;b>" + strings.Repeat("long", 30)
	})
	w.serve()

	b.Visit(w.page("web-pr-1"))
	b.SignInToGitHub("dev")
	b.Shows("acme/api#1 was merged", "acme/api#2 is linked for api, and its preview has failed", "api-pr-2 A secret plan "+markup, "<b>long")
	b.Look("preview-linked")

	shown := textOf(w.awaitPage(w.person("reader"), w.page("web-pr-1"), "acme/api#2", "only for those who may see its repository"))
	for _, word := range []string{"merged", "has failed", "secret", "api-pr-"} {
		if strings.Contains(shown, word) {
			t.Errorf("someone with no right on acme/api is shown %q: %s", word, shown)
		}
	}
}
