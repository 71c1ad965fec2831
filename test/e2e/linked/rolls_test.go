package linked

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/test/e2e/rig"
)

func TestALinkRollsTheWorkloadsThatAreGivenItsAddress(t *testing.T) {
	r := rig.New(t)
	api := r.GitHub.AddRepository("acme/api")
	worker := func(name, env string) string {
		return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: "{{ .name }}-%s"}, spec: {selector: {matchLabels: {a: %[1]s}},
    template: {metadata: {labels: {a: %[1]s}}, spec: {containers: [{name: a, image: "a:1", envFrom: [%s]}]}}}}`, name, env)
	}
	r.Configure(rig.App("web", "acme/web", dependsOn, rig.ResourcesKey(
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: "{{ .name }}-env"}, data: {API: '{{ address "api" }}'}}`,
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: "{{ .name }}-page"}, data: {API: '{{ url "api" }}'}}`,
		worker("caller", `{configMapRef: {name: "{{ .name }}-env"}}`), worker("page", `{configMapRef: {name: "{{ .name }}-page"}}`), worker("database", ""),
	)), rig.App("api", "acme/api", fallback))
	template := func(name string) string {
		fields, _, _ := unstructured.NestedMap(r.Object("apps/v1", "Deployment", "web-pr-1-"+name).Object, "spec", "template")
		return fmt.Sprint(fields)
	}
	api.Open()
	r.Web.Open(described("Depends-On: acme/api#1"))
	r.Prpod(0, "resync")
	r.Prpod(0, "resync")
	caller, page, database := template("caller"), template("page"), template("database")
	if !strings.Contains(caller, "default.calls.prpod/api:1") || strings.Contains(page+database, "calls.prpod") {
		t.Errorf("only the first should have the label for the call:\n%s\n%s\n%s", caller, page, database)
	}

	api.MergePR(1)
	r.Prpod(0, "resync")
	if template("caller") == caller || template("page") == page || template("database") != database {
		t.Errorf("only the first two should have changed:\n%s\n%s\n%s", template("caller"), template("page"), template("database"))
	}
}

func TestTwoPrpodsThatDisagreeAboutLinksAreSlowedDown(t *testing.T) {
	r := rig.New(t)
	r.GitHub.AddRepository("acme/api").Open()
	r.Web.Open(described("Depends-On: acme/api#1"))
	for range 5 {
		for _, rules := range []string{dependsOn, "linkedPRs: {}"} {
			r.Configure(rig.App("web", "acme/web", callsAPI, rules), rig.App("api", "acme/api", fallback))
			r.Prpod(0, "resync")
		}
	}
	if record := r.Record("web-pr-1"); !record.Flips.Frequent() || record.Generation > preview.FreeFlips+4 {
		t.Errorf("it is at generation %d, with %+v", record.Generation, record.Flips)
	}
}
