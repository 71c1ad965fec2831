//go:build cluster

package cluster

import (
	"fmt"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// runDoctor reaches the preview URL through a proxy, which stands in for wildcard DNS and an ingress.
func runDoctor() (string, error) {
	target, _ := url.Parse(router)
	ingress := httptest.NewServer(&httputil.ReverseProxy{Transport: world.inside.Transport, Rewrite: func(p *httputil.ProxyRequest) {
		p.SetURL(target)
		p.Out.Host = p.In.Host
	}})
	defer ingress.Close()
	return run([]string{"HTTP_PROXY=" + ingress.URL, "HTTPS_PROXY=" + ingress.URL, "NO_PROXY=" + os.Getenv("NODE_IP")}, "", filepath.Join(world.dir, "prpod"), "doctor")
}

func doctorOnKnative(t *testing.T) {
	// The app copy has no fault once there is something to copy.
	_, err := run(nil, `{apiVersion: apps/v1, kind: Deployment, metadata: {name: shop, namespace: previews}, spec: {replicas: 0, selector: {matchLabels: {a: b}},
  template: {metadata: {labels: {a: b}}, spec: {containers: [{name: app, image: app, ports: [{containerPort: 8080}], `+restricted+`}]}}}}`, "kubectl", "create", "-f", "-")
	must(t, err)
	defer kubectl(t, "-n previews delete deployment shop")
	world.github.SetWebhook(bridge, "pull_request", "issue_comment")
	const suspend = `-n prpod patch cronjob resync -p {"spec":{"suspend":%t,"schedule":"0\u00200\u00201\u00201\u0020*"}}`
	kubectl(t, fmt.Sprintf(suspend, false))
	out, err := runDoctor()
	kubectl(t, fmt.Sprintf(suspend, true))
	if err != nil || !strings.Contains(out, "0 faults, 1 warning") || !strings.Contains(out, "login: there is none") {
		t.Fatal(out, err)
	}

	// The revision before it goes on serving.
	const image = `-n prpod patch ksvc pr-closed --type json -p [{"op":"replace","path":"/spec/template/spec/containers/0/image","value":"%s"}]`
	defer kubectl(t, fmt.Sprintf(image, kubectl(t, "-n prpod get ksvc pr-closed -o jsonpath={.spec..image}")))
	kubectl(t, fmt.Sprintf(image, lateImage("absent")))
	kubectl(t, "-n prpod wait ksvc/pr-closed --for=condition=Ready=false --timeout=3m")
	kubectl(t, "-n previews create rolebinding extra --role prpod-pr-opened --serviceaccount prpod:pr-closed")
	defer kubectl(t, "-n previews delete rolebinding extra")
	out, err = runDoctor()
	for _, want := range []string{"Knative Service pr-closed: it is not ready", "schedule: the CronJob resync is suspended", "rights of pr-closed: it may create pods in previews"} {
		if err == nil || !strings.Contains(out, "FAULT        "+want) {
			t.Errorf("%q was not found: %v", want, err)
		}
	}
}
