package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"testing"

	"github.com/prpod/prpod/test/await"
	"github.com/prpod/prpod/test/proc"
)

func needProgram(t *testing.T, name string) {
	if _, err := exec.LookPath(name); err != nil && os.Getenv("CI") == "" {
		t.Skip(name, "is not on PATH")
	}
}

func TestPrometheusScrapesTheMetrics(t *testing.T) {
	needProgram(t, "prometheus")
	r := newRig(t)
	nats, in, address := r.startNATS(1), r.separate(), proc.FreeAddress()
	r.write("prometheus.yaml", fmt.Sprintf("scrape_configs: [{job_name: prpod, scrape_interval: 1s, static_configs: [{targets: [%q]}]}]", in.dispatch.address))
	prometheus, err := proc.Start(exec.Command("prometheus", "--config.file", r.file("prometheus.yaml"), "--storage.tsdb.path", r.file("tsdb"), "--web.listen-address", address))
	r.must(err)
	defer prometheus.Kill()
	holds := func(queries ...string) {
		t.Helper()
		for _, query := range queries {
			await.NoError(t, func() error {
				var answer struct {
					Data struct{ Result []json.RawMessage }
				}
				got, err := call(t.Context(), http.MethodGet, "http://"+address+"/api/v1/query?query="+url.QueryEscape(query), "")
				if err == nil && (json.Unmarshal([]byte(got.body), &answer) != nil || len(answer.Data.Result) == 0) {
					err = fmt.Errorf("%s gives %s", query, got.body)
				}
				return err
			})
		}
	}
	holds("prpod_nats_up == 1", "absent(prpod_last_good_resync_timestamp_seconds)")

	in.deliver(r.web.Open(), r.web.Open())
	r.converged()
	_, _ = call(t.Context(), http.MethodPost, in.webhook, "{}")
	r.web.Open()
	r.wantChanges(in.resync(), 1, 0, 0)
	r.converged()
	_, err = nats.jetStream().Publish(t.Context(), "prpod.events.refresh", []byte("not JSON"))
	r.must(err)
	// The figures outlast the functions, as they must when those scale to zero.
	r.must(in.resyncer.Stop())
	r.must(in.opened.Stop())
	holds(
		`prpod_deliveries_total{result="stored"} == 2`, `prpod_deliveries_total{result="unsigned"} == 1`,
		`prpod_events_total{function="pr-opened", result="handled"} >= 2`, `prpod_events_set_aside == 1`,
		`prpod_previews{app="web", state="ready"} == 3`, `prpod_previews{state="failed"} == 0`,
		`prpod_event_to_pod_seconds_count == 2`, `prpod_event_to_pod_seconds_bucket{le="300"} == 2`, `prpod_event_to_pod_seconds_sum > 0`,
		`prpod_resync_repairs_total{change="created"} == 1`, `prpod_resync_repairs_total{change="deleted"} == 0`,
		`time() - prpod_last_good_resync_timestamp_seconds < 600`, `prpod_github_quota_remaining{repository="acme/web"} < prpod_github_quota_limit`,
	)
	in.deliver(r.web.Push(1))
	holds("prpod_queue_depth >= 1", "prpod_queue_oldest_age_seconds > 1")

	nats.nodes[0].Kill()
	holds("prpod_nats_up == 0", `absent({__name__=~"prpod_(queue|resync|last|github|deliveries|event_to|events_set).*"})`, `prpod_previews{state="ready"} == 3`)
}

func TestAlertRules(t *testing.T) {
	needProgram(t, "promtool")
	r := newRig(t)
	rules, err := json.Marshal(r.manifests(r.read("../../deploy/knative/components/alerts/rules.yaml"))[0].Object["spec"])
	r.must(err)
	r.write("rules.yaml", string(rules))
	r.write("tests.yaml", r.read("testdata/alerts.yaml"))
	if out, err := exec.Command("promtool", "test", "rules", r.file("tests.yaml")).CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, out)
	}
}
