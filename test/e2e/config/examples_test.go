package config

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/prpod/prpod/internal/report"
	"github.com/prpod/prpod/test/e2e/rig"
	"github.com/prpod/prpod/test/fakegithub"
)

// Each example's Pods and resources go to the API server, as the dry run of a plan.
func TestExamples(t *testing.T) {
	t.Parallel()
	files, _ := filepath.Glob("../../../examples/*.yaml")
	if len(files) == 0 {
		t.Fatal("there are no examples")
	}
	for _, file := range append(files, "../../../docs/from-argo-cd.md") {
		t.Run(filepath.Base(file), func(t *testing.T) {
			r := rig.New(t)
			text := r.Read(file)
			if at := strings.Index(text, "```yaml\napiVersion: prpod"); at >= 0 {
				text, _, _ = strings.Cut(text[at+len("```yaml\n"):], "```")
			}
			text = regexp.MustCompile(`repository: \S+`).ReplaceAllString(text, "repository: acme/web\n  namespace: "+r.Namespace)
			// Their registries are not ours to ask.
			r.Write("prpod.yaml", strings.NewReplacer("waitForImage: true", "", "staging/shop", r.Namespace+"/shop").Replace(text))
			r.Put("shop", `{apiVersion: apps/v1, kind: Deployment, spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}},
  spec: {serviceAccountName: shop, containers: [{name: shop, image: shop, envFrom: [{secretRef: {name: shop-db}}]}]}}}}`)
			r.Web.Open(rig.Changing("shared/a"), func(pr *fakegithub.PR) { pr.Labels = []string{"preview"} })

			out, _ := r.Prpod(2, "plan --detailed-exitcode -o json")
			result := rig.Decode[report.Summary](r, out)
			if len(result.Created) != strings.Count(text, "repository:") || len(result.Failed) > 0 {
				t.Errorf("got %+v", result)
			}
			r.Prpod(0, "rbac")
		})
	}
}
