package cli

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/prpod/prpod/internal/cli/doctor"
	"github.com/prpod/prpod/test/await"
	"github.com/prpod/prpod/test/e2e/rig"
	"github.com/prpod/prpod/test/fakegithub"
	"github.com/prpod/prpod/test/proc"
)

const (
	// The Prometheus Operator's kinds, with no schema: only their fields are read.
	monitoringCRD = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[1]s.monitoring.coreos.com}, spec: {
  group: monitoring.coreos.com, scope: Namespaced, names: {plural: %[1]s, kind: %[2]s},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`
	aPrometheus = `{apiVersion: monitoring.coreos.com/v1, kind: Prometheus, metadata: {name: main, namespace: default}, spec: {%s}}`
	takesAll    = "serviceMonitorSelector: {}, serviceMonitorNamespaceSelector: {}"
	aMonitor    = `{apiVersion: monitoring.coreos.com/v1, kind: ServiceMonitor, metadata: {name: prpod, namespace: prpod, labels: {release: stack}},
  spec: {selector: {matchLabels: {app.kubernetes.io/component: %s}}, endpoints: [{port: %s}]}}`
	binding = `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: prpod-own-objects}, spec: {policyName: prpod-own-objects, validationActions: [%s]}}`
	// No controller makes these here.
	endpoints = `{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, addressType: IPv4, metadata: {name: %[1]s, namespace: %[2]s, labels: {kubernetes.io/service-name: %[1]s}},
  ports: [{name: admin, port: 8082}], endpoints: [{addresses: [10.1.0.1], conditions: {ready: %[3]t}}]}`
	aService = `{apiVersion: v1, kind: Service, metadata: {name: "{{ .name }}", labels: {scrape: "yes"}},
    spec: {clusterIP: None, selector: {prpod/app: web, prpod/pr: "{{ .number }}"}, ports: [{name: metrics, port: 80, targetPort: http}]}}`
	itsMonitor = `{apiVersion: monitoring.coreos.com/v1, kind: ServiceMonitor, metadata: {name: "{{ .name }}"}, spec: {selector: {matchLabels: {scrape: "yes"}}, endpoints: [{port: metrics}]}}`
)

func TestDoctorFindsEachPlantedFault(t *testing.T) {
	r := rig.NewAlone(t)
	key, err := r.GitHub.InstallApp(time.Hour)
	r.Must(err)
	put := func(format string, args ...any) { r.Apply(r.Manifests(fmt.Sprintf(format, args...))...) }
	put(monitoringCRD, "servicemonitors", "ServiceMonitor")
	put(monitoringCRD, "prometheuses", "Prometheus")
	put(aPrometheus, takesAll)
	router := proc.FreeAddress()
	_, port, _ := net.SplitHostPort(router)
	good := r.Configuration(rig.App("web", "acme/web", rig.WithFeedback, rig.ResourcesKey(aService, itsMonitor), rig.Container("ports: [{name: http, containerPort: 8080}], "+rig.RestrictedContext))) +
		"url: http://localhost:" + port + "\n"
	r.Write("prpod.yaml", good)
	r.InstallStandalone("monitor")
	credential := func(data string) {
		put(`{apiVersion: v1, kind: Secret, metadata: {name: prpod-github, namespace: prpod}, stringData: {PRPOD_GITHUB_URL: %q, %s}}`, r.GitHub.URL, data)
	}
	appCredential := fmt.Sprintf("PRPOD_GITHUB_APP_ID: %q, PRPOD_GITHUB_APP_KEY: %q", fakegithub.AppID, key)
	available := func(count int) {
		r.Must(r.Plane.JSON("PATCH", "apps/v1").Namespace("prpod").Resource("deployments").Name("prpod").SubResource("status").SetHeader("Content-Type", string(types.MergePatchType)).
			Body(fmt.Appendf(nil, `{"status": {"replicas": 1, "readyReplicas": %d, "availableReplicas": %[1]d}}`, count)).Do(t.Context()).Error())
	}
	nats := r.StartNATS(1)
	in := r.Serve("PRPOD_ROUTER_ADDR=" + router)
	in.Deliver(r.Web.Open())
	r.AwaitDeployments("web-pr-1", r.Web.Heads()[1], "success")
	roles, _ := r.Prpod(0, "rbac --standalone")
	fix := func() {
		r.Write("doctored.yaml", good)
		r.Apply(r.Manifests(roles)...)
		credential(appCredential)
		available(1)
		put(aPrometheus, takesAll)
		put(aMonitor, "admin", "admin")
		put(endpoints, "admin", "prpod", true)
		put(endpoints, "web-preview", "previews", true)
		put(endpoints, "web-pr-1", "previews", true)
		r.GitHub.Deny()
		r.GitHub.SetQuota(5000, time.Now().Add(time.Hour))
		put(binding, "Deny")
		r.GitHub.SetWebhook(strings.Replace(in.Webhook, "//", "//bot:hunter2@", 1), "pull_request", "issue_comment")
	}
	findings := func(code int, result doctor.Result) (lines []string) {
		t.Helper()
		out, _ := r.Prpod(code, "doctor -o json --config doctored.yaml", "PRPOD_ADMIN_ADDR="+in.Dispatch.Address)
		if code != 0 {
			r.Contains(out, `"check":`, `"result":`, `"detail":`, `"mend":`)
		}
		for _, f := range rig.Decode[doctor.Report](r, out).Findings {
			if f.Result == doctor.Fault && f.Fix == "" || strings.Contains(f.Detail, "hunter2") {
				t.Errorf("%+v has no fix, or a password", f)
			}
			if f.Result == result || result == "" && f.Result != doctor.OK {
				lines = append(lines, f.Check+": "+f.Detail+": "+f.Fix)
			}
		}
		return lines
	}
	fix()
	r.Contains(fmt.Sprint(findings(0, doctor.Warning)), "kubectl label namespace default prpod/admin-client=true")
	put(`{apiVersion: v1, kind: Namespace, metadata: {name: default, labels: {prpod/admin-client: "true"}}}`)
	if lines := findings(0, ""); len(lines) > 0 {
		t.Fatalf("on a good installation: %q", lines)
	}

	edit := func(from, to string) func() {
		return func() { r.Write("doctored.yaml", strings.Replace(good, from, to, 1)) }
	}
	for _, c := range []struct {
		plant func()
		want  string
	}{
		{func() { put(aMonitor, "admim", "admin") }, "the Service admin has app.kubernetes.io/component=admin, where the selector has app.kubernetes.io/component=admim"},
		{func() { put(aMonitor, "admin", "metrics") }, `the Service admin has no port named "metrics", only admin`},
		{func() { put(endpoints, "admin", "prpod", false) }, "has no ready endpoint for the port"},
		{func() { put(aPrometheus, "serviceMonitorSelector: {}") }, "does not look in its namespace"},
		{func() { put(aPrometheus, "serviceMonitorNamespaceSelector: {}") }, "has no serviceMonitorSelector"},
		{func() { put(aPrometheus, strings.Replace(takesAll, "{}", "{matchLabels: {release: stacks}}", 1)) }, "the monitor has release=stack, where the selector has release=stacks"},
		{edit("prpod/app: web", "prpod/app: wbe"), "the Pod has prpod/app=web, where the selector has prpod/app=wbe"},
		{edit("targetPort: http", "targetPort: htp"), `no port named "htp": did you mean "http"?`},
		{edit("port: metrics}", "port: metric}"), `did you mean "metrics"?`},
		{func() { put(endpoints, "web-pr-1", "previews", false) }, "web-pr-1 has no ready endpoint"},
		{edit("containers:", "hostPID: true, containers:"), "would refuse its Pod"},
		{edit("clusterIP", "clusterIp"), "would refuse its Service"},
		{edit("repository", "repo"), `did you mean "repository"?`},
		{edit("acme/web", "acme/absent"), "GitHub for acme/absent"},
		{edit("namespace: previews", "namespace: absent"), `namespace "absent" does not exist`},
		{edit(port, r.GitHub.URL[strings.LastIndex(r.GitHub.URL, ":")+1:]), "and not from prpod's router"},
		{func() { credential("PRPOD_GITHUB_TOKEN: " + fakegithub.Token) }, "both a GitHub token and a GitHub App"},
		{func() { r.GitHub.Deny("deployments") }, `lacks "Deployments: write"`},
		{func() { edit("deployment: true", "status: true")(); r.GitHub.Deny("statuses") }, `lacks "Commit statuses: write"`},
		{edit("url: ", "login: {github: true}\nurl: "), "the Secret prpod-login has no PRPOD_LOGIN_KEY"},
		{func() { r.GitHub.SetQuota(1, time.Now().Add(time.Hour)) }, "0 of 1 calls are left"},
		{func() { r.GitHub.SetWebhook(in.Webhook, "push") }, "is not sent pull requests"},
		{func() { put(binding, "Warn") }, "is not bound with Deny"},
		{func() { available(0) }, "Deployment prpod: none of its Pods is ready"},
		{func() { r.Apply(r.Manifests(strings.Replace(roles, "  - create\n  - delete\n", "  - delete\n", 1))...) }, "it may not create pods in previews"},
		{func() { r.Apply(r.Manifests(strings.Replace(roles, "  - pods\n", "  - pods\n  - secrets\n", 1))...) }, "it may get secrets in previews"},
	} {
		c.plant()
		if lines := findings(2, doctor.Fault); !strings.Contains(strings.Join(lines, "\n"), c.want) {
			t.Errorf("%q is not among %q", c.want, lines)
		}
		r.Must(r.Plane.JSON("DELETE", "v1").Namespace("prpod").Resource("secrets").Name("prpod-github").Do(t.Context()).Error())
		fix()
	}
	edit("url: ", "login: {github: true}\nurl: ")()
	r.Contains(fmt.Sprint(findings(2, doctor.Warning)), "prpod-login is missing, so any Pod")
	withLogin, _ := r.Prpod(0, "rbac --standalone --config doctored.yaml")
	r.Apply(r.Manifests(withLogin)...)
	r.Contains(fmt.Sprint(findings(2, doctor.OK)), "NetworkPolicy in previews")
	edit(", targetPort: http", "")()
	r.Contains(fmt.Sprint(findings(0, doctor.Warning)), "it sends to port 80, and its Pods declare only [8080]")
	// The roles of the last release know nothing of a StatefulSet's claims, and let dispatch watch no resource.
	edit("resources: [", "resources: ["+rig.DatabaseResource+", ")()
	put(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: old, namespace: previews},
  rules: [{apiGroups: [apps], resources: [statefulsets], verbs: [get, list, create, patch, delete]}]}`)
	put(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: old, namespace: previews},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: old}, subjects: [{kind: ServiceAccount, name: prpod, namespace: prpod}]}`)
	r.Contains(fmt.Sprint(findings(0, doctor.Warning)), "so a StatefulSet's volume claims stay after a close", "watch statefulsets in previews")
	sharedLabel := strings.ReplaceAll(rig.DatabaseResource, `db: "{{ .name }}"`, "db: any")
	edit("resources: [", "resources: ["+sharedLabel+`, {apiVersion: v1, kind: Service, metadata: {name: "{{ .name }}-db"}, spec: {selector: {db: any}, ports: [{port: 1}]}}, `)()
	r.Contains(fmt.Sprint(findings(0, doctor.Warning)), "its Service web-pr-N-db selects the Pods of every PR")
	fix()

	// What may not be checked is never passed.
	r.API.As.Store(new("nobody"))
	passed, skipped := findings(0, doctor.OK), strings.Join(findings(0, doctor.NotChecked), "\n")
	r.Contains(skipped, "installation", "GitHub credential", "rights", "app web", "exceptions", "ServiceMonitors in prpod")
	for _, line := range passed {
		if check, _, _ := strings.Cut(line, ":"); !slices.Contains([]string{"cluster", "configuration", "NATS", "last resync", "preview URL", "login", "Service web-pr-9999999 of web"}, check) {
			t.Errorf("someone with no rights is told %q", line)
		}
	}
	r.Must(os.Remove(r.File("prpod.yaml")))
	out, _ := r.Prpod(0, "doctor", "PRPOD_CONFIG=", "PRPOD_ADMIN_ADDR="+in.Dispatch.Address)
	r.Contains(out, "not checked  configuration")
	r.Write("prpod.yaml", good)
	r.API.As.Store(nil)

	r.GitHub.Break(fakegithub.Answer(http.StatusBadGateway, ""))
	in.Resync()
	r.GitHub.Break(nil)
	r.Contains(fmt.Sprint(findings(2, doctor.Fault)), "last resync", "GitHub answered 502")
	nats.Nodes[0].Kill()
	await.True(t, "a delivery to fail", func() bool { return r.GitHub.Deliver(t.Context(), in.Webhook+"s", r.Web.Push(1)) != nil })
	r.Contains(fmt.Sprint(findings(2, doctor.Fault)), "NATS: events cannot be stored", "the latest with the answer 404")
}
