package deploy

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"testing"

	"github.com/prpod/prpod/test/await"
	"github.com/prpod/prpod/test/e2e/rig"
	"github.com/prpod/prpod/test/proc"
)

func needProgram(t *testing.T, name string) {
	if _, err := exec.LookPath(name); err != nil && os.Getenv("CI") == "" {
		t.Skip(name, "is not on PATH")
	}
}

func TestPrometheusScrapesTheMetrics(t *testing.T) {
	needProgram(t, "prometheus")
	r := rig.New(t)
	nats, in, address := r.StartNATS(1), r.Separate(), proc.FreeAddress()
	r.Write("prometheus.yaml", fmt.Sprintf("scrape_configs: [{job_name: prpod, scrape_interval: 1s, static_configs: [{targets: [%q]}]}]", in.Dispatch.Address))
	prometheus, err := proc.Start(exec.Command("prometheus", "--config.file", r.File("prometheus.yaml"), "--storage.tsdb.path", r.File("tsdb"), "--web.listen-address", address))
	r.Must(err)
	defer prometheus.Kill()
	holds := func(queries ...string) {
		t.Helper()
		for _, query := range queries {
			await.NoError(t, func() error {
				var answer struct {
					Data struct{ Result []json.RawMessage }
				}
				got, err := rig.Call(t.Context(), http.MethodGet, "http://"+address+"/api/v1/query?query="+url.QueryEscape(query), "")
				if err == nil && (json.Unmarshal([]byte(got.Body), &answer) != nil || len(answer.Data.Result) == 0) {
					err = fmt.Errorf("%s gives %s", query, got.Body)
				}
				return err
			})
		}
	}
	holds("prpod_nats_up == 1", "absent(prpod_last_good_resync_timestamp_seconds)")

	in.Deliver(r.Web.Open(), r.Web.Open())
	r.Converged()
	_, _ = rig.Call(t.Context(), http.MethodPost, in.Webhook, "{}")
	r.Web.Open()
	r.WantChanges(in.Resync(), 1, 0, 0)
	r.Converged()
	_, err = nats.JetStream().Publish(t.Context(), "prpod.events.refresh", []byte("not JSON"))
	r.Must(err)
	// The figures outlast the functions, as they must when those scale to zero.
	r.Must(in.Resyncer.Stop())
	r.Must(in.Opened.Stop())
	holds(
		`prpod_deliveries_total{result="stored"} == 2`, `prpod_deliveries_total{result="unsigned"} == 1`,
		`prpod_events_total{function="pr-opened", result="handled"} >= 2`, `prpod_events_set_aside == 1`,
		`prpod_previews{app="web", state="ready"} == 3`, `prpod_previews{state="failed"} == 0`,
		`prpod_event_to_pod_seconds_count == 2`, `prpod_event_to_pod_seconds_bucket{le="300"} == 2`, `prpod_event_to_pod_seconds_sum > 0`,
		`prpod_resync_repairs_total{change="created"} == 1`, `prpod_resync_repairs_total{change="deleted"} == 0`,
		`time() - prpod_last_good_resync_timestamp_seconds < 600`, `prpod_github_quota_remaining{repository="acme/web"} < prpod_github_quota_limit`,
	)
	in.Deliver(r.Web.Push(1))
	holds("prpod_queue_depth >= 1", "prpod_queue_oldest_age_seconds > 1")

	nats.Nodes[0].Kill()
	holds("prpod_nats_up == 0", `absent({__name__=~"prpod_(queue|resync|last|github|deliveries|event_to|events_set).*"})`, `prpod_previews{state="ready"} == 3`)
}

func TestAlertRules(t *testing.T) {
	needProgram(t, "promtool")
	r := rig.New(t)
	rules, err := json.Marshal(r.Manifests(r.Read("../../../deploy/knative/components/alerts/rules.yaml"))[0].Object["spec"])
	r.Must(err)
	r.Write("rules.yaml", string(rules))
	r.Write("tests.yaml", r.Read("testdata/alerts.yaml"))
	if out, err := exec.Command("promtool", "test", "rules", r.File("tests.yaml")).CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, out)
	}
}
