package install

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/prpod/prpod/test/await"
	"github.com/prpod/prpod/test/e2e/rig"
)

func TestUninstallWaitsForTheMinutesWritesAndNotForTheHours(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		writes         int
		age            time.Duration
		flags, printed string
		comment        string
	}{
		"the minute's are used": {70, 62 * time.Second, "", "Waiting for GitHub's limit on writes, with 1 preview left", "prpod was uninstalled"},
		"the hour's are used":   {450, 10 * time.Minute, "", "Some PRs may still show their previews: GitHub took no more writes", "| Ready"},
		"as the task does":      {0, 0, " --keep-comments", "are removed", "| Ready"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, rig.WithControllers)
			s.configure(team, rig.App("web", "acme/web", rig.WithFeedback))
			s.install("", token)
			await.NoError(t, func() error { // until the controllers have made the namespace ready
				_, err := s.Plane.Pods("previews").Create(t.Context(), rig.SamplePod("someone", "a:1"), metav1.CreateOptions{})
				return err
			})
			s.Web.Open()
			in := s.Serve(token)
			s.AwaitComment(1, "| Ready")
			s.AwaitDeployments("web-pr-1", s.Web.Heads()[1], "success")
			s.Must(in.Dispatch.Stop())

			ledger, err := s.Plane.ConfigMaps("previews").Get(t.Context(), "prpod-default-feedback", metav1.GetOptions{})
			s.Must(err)
			writes := strings.Repeat(fmt.Sprintf(`,{"at": %d, "pr": "acme/other#1"}`, time.Now().Add(-c.age).Unix()), c.writes)
			ledger.Data["feedback.json"] = `{"version": 1, "writes": [` + strings.TrimPrefix(writes, ",") + "]}"
			_, err = s.Plane.ConfigMaps("previews").Update(t.Context(), ledger, metav1.UpdateOptions{})
			s.Must(err)

			out, _ := s.Prpod(0, "uninstall --yes"+c.flags)
			s.Contains(out, c.printed, "The namespace previews stays")
			s.AwaitComment(1, c.comment)
			if left := difference(nil, s.inventory()); left != "+LimitRange previews/previews, +Namespace previews, +ResourceQuota previews/previews" {
				t.Errorf("it left %s", left)
			}
		})
	}
}
