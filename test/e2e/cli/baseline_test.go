package cli

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/prpod/prpod/internal/cli/baseline"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/test/await"
	"github.com/prpod/prpod/test/e2e/rig"
)

const enforce = "pod-security.kubernetes.io/enforce"

func TestTheServerEnforcesTheBaselineAndTheAuthorHearsOfIt(t *testing.T) {
	r := rig.NewAlone(t, rig.Configured(rig.ResourcesKey(rig.MapResource)))
	r.InstallStandalone()

	r.Must(r.TryPodAs("prpod", "prpod"))
	r.Put("theirs", "{apiVersion: v1, kind: ConfigMap}")
	configMaps := r.As("prpod").ConfigMaps(r.Namespace)
	_, adoptErr := configMaps.Update(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "theirs", Labels: rig.SamplePod("prpod", "").Labels}}, metav1.UpdateOptions{})
	for _, err := range []error{r.TryPodAs("prpod", "helm"), adoptErr, configMaps.Delete(t.Context(), "theirs", rig.DeleteNow)} {
		r.Contains(fmt.Sprint(err), "only objects with the labels")
	}
	for image, unpinned := range map[string]bool{"a": true, "a:latest": true, "host:5000/a": true, "host:5000/a:1": false, "a@sha256:0": false} {
		if warnings := r.WarningsFor(image); strings.Contains(fmt.Sprint(warnings), "a tag other than latest") != unpinned {
			t.Errorf("%s gets %q", image, warnings)
		}
	}

	// From here on prpod has only its account's rights.
	r.API.As.Store(new("system:serviceaccount:prpod:prpod"))
	opened := r.Web.Open()
	warned := []string{`would violate PodSecurity`, "allowPrivilegeEscalation"}
	for _, args := range []string{"plan", "explain web 1"} {
		out, _ := r.Prpod(0, args)
		r.Contains(out, warned...)
	}
	in := r.Serve()
	r.AwaitComment(1, append(warned, "| web | Ready |", "<details><summary><b>web</b>: the cluster has warnings")...)

	rig.Configured(`pod: {spec: {hostNetwork: true, containers: [{name: a, image: "a:1"}]}}`)(r)
	refused := []string{`violates PodSecurity "baseline:v1.30"`, "hostNetwork=true"}
	r.AwaitComment(1, append(refused, "| web | Failed |", rig.Short(opened.SHA))...)
	for _, args := range []string{"plan", "explain web 1"} {
		out, _ := r.Prpod(0, args)
		r.Contains(out, refused...)
	}
	failures := r.Record("web-pr-1").Wanted.Failures
	for range 10 {
		in.Resync()
	}
	r.Must(r.Serves("web", r.Web.Heads()))
	if r.Record("web-pr-1").Wanted.Failures > failures+2 {
		t.Error("it was tried again with no back-off")
	}

	rig.Configured(`pod: {spec: {automountServiceAccountToken: true, containers: [{name: a, image: a, ` + rig.RestrictedContext + `}]}}`)(r)
	r.AwaitComment(1, "| web | Ready |", "give the image of a a digest", "should have no service account token")
	in.Deliver(r.Web.Close(1))
	r.AwaitState("web-pr-1", preview.Closed, "")
	r.AwaitServed("web", nil)
}

func TestCheckRaiseExceptAndRestore(t *testing.T) {
	r := rig.NewAlone(t, rig.Configured(rig.ResourcesKey(`{apiVersion: batch/v1, kind: Job, metadata: {name: "{{ .name }}-seed"}, spec: {template: {spec: {restartPolicy: Never, containers: [{name: s, image: s}]}}}}`)))
	r.InstallStandalone("restore")
	status := func(code int) baseline.Status {
		t.Helper()
		out, _ := r.Prpod(code, "baseline status -o json")
		return rig.Decode[[]baseline.Status](r, out)[0]
	}
	check := func(code int, args string) baseline.Report {
		t.Helper()
		out, _ := r.Prpod(code, "baseline check -o json "+args)
		return rig.Decode[[]baseline.Report](r, out)[0]
	}
	var offenders []*unstructured.Unstructured
	for i := range 30 {
		offenders = append(offenders, r.Manifests(fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: offender-%d, namespace: previews}, spec: {containers: [{name: a, image: a}]}}", i))...)
	}
	r.Apply(offenders...)
	r.Put("harmless", "{apiVersion: v1, kind: Pod, spec: {containers: [{name: a, image: a, "+rig.RestrictedContext+"}]}}")

	out, _ := r.Prpod(2, "doctor", "PRPOD_ADMIN_ADDR=127.0.0.1:1")
	r.Contains(out, "give the image of s a digest")
	writes := r.API.Writes.Load()
	report := check(2, "--level restricted")
	if len(report.Refused) != 32 || report.Pods != 31 || !strings.Contains(fmt.Sprint(report.Server), "(and 29 other pods)") || len(check(0, "--level baseline").Refused) > 0 {
		t.Errorf("got %+v", report)
	}
	out, _ = r.Prpod(2, "baseline raise")
	r.Contains(out, "Pod offender-0\n", "Pod offender-29\n", "app web\n", "app web, Job web-pr-", "must set securityContext.allowPrivilegeEscalation=false", "--force")
	if r.API.Writes.Load() != writes {
		t.Fatal("a check, or a raise that was refused, wrote")
	}

	r.Prpod(0, "baseline raise --force --version 1.31")
	pinned := baseline.Mode{Level: "restricted", Version: "v1.31"}
	// The server says nothing of a label that would stay as it is.
	if s, again := status(0), check(2, "--level restricted --version v1.31"); s.Enforce != pinned || s.Warn != pinned || len(again.Server) > 0 || len(again.Refused) != 32 {
		t.Errorf("got %+v and %+v", s, again)
	}
	for _, pod := range offenders {
		r.Must(r.Request("DELETE", pod).Do(t.Context()).Error())
	}
	r.Configure(rig.App("web", "acme/web", rig.Container(rig.RestrictedContext)))
	r.Prpod(0, "baseline raise --version v1.31")

	for args, want := range map[string]string{
		"except --level baseline --until 2999-01-01":              "needs a reason",
		"except --level baseline --reason x":                      "needs an end",
		"except --level baseline --reason x --until 2001-01-01":   "has passed",
		"except --level baseline --reason x --until 03/04/2999":   "could be read two ways, as 3 April 2999 or as 4 March 2999",
		"except --level restricted --reason x --until 2999-01-01": "is not below",
		"raise --level baseline":                                  "lowers it for a time",
		"raise --version v1.0":                                    "has fewer rules",
		"raise -A":                                                "add --level",
		"raise --level privileged":                                "enforces nothing",
		"raise --version v1.99":                                   "would change with an upgrade",
		"check --level strict":                                    "use privileged, baseline or restricted",
		"status -n absent":                                        `namespace "absent" does not exist`,
	} {
		_, problem := r.Prpod(1, "baseline "+args)
		r.Contains(problem, want)
	}
	r.Prpod(0, "baseline except --level baseline --reason profiler --until 2999-01-01")
	r.Prpod(0, "baseline restore")
	out, _ = r.Prpod(0, "baseline status -A")
	r.Contains(out, "baseline:v1.31", "until 2999-01-01 23:59 UTC, then restricted:v1.31: profiler", "kube-system")
	r.Apply(offenders[0])

	r.Prpod(0, "baseline except --level privileged --reason again --until "+time.Now().Add(5*time.Second).Format(time.RFC3339))
	await.True(t, "the exception to pass", func() bool {
		namespaces, err := baseline.Namespaces(t.Context(), r.Plane.Core, "previews")
		return err == nil && baseline.StatusOf(&namespaces[0], time.Now()).Overdue
	})
	out, _ = r.Prpod(2, "doctor")
	r.Contains(out, "FAULT        Pod Security in previews: the exception of previews ended on")
	if !status(2).Overdue {
		t.Error("status does not say so")
	}

	// The CronJob's account can do that, and nothing else.
	for _, labels := range []map[string]string{nil, {enforce: "baseline"}, {enforce: "restricted", enforce + "-version": "v1.0"}, {enforce: "restricted", "prpod/nats-client": "true"}} {
		namespace, err := r.Plane.Namespaces().Get(t.Context(), "previews", metav1.GetOptions{})
		r.Must(err)
		namespace.Annotations = nil
		maps.Copy(namespace.Labels, labels)
		_, err = r.As("restore").Namespaces().Update(t.Context(), namespace, metav1.UpdateOptions{})
		r.Contains(fmt.Sprint(err), "only to end its exception")
	}
	r.API.As.Store(new("system:serviceaccount:prpod:restore"))
	out, _ = r.Prpod(0, "baseline restore --all-namespaces")
	r.Contains(out, "offender-0")
	_, problem := r.Prpod(1, "baseline except -A --level privileged --reason x --until 2999-01-01")
	r.Contains(problem, "only to end its exception")
	r.API.As.Store(nil)
	if status(0).Enforce != pinned || status(0).Exception != nil {
		t.Errorf("got %+v", status(0))
	}
}

func TestARemovedAPIIsExplained(t *testing.T) {
	r := rig.New(t, rig.Configured(rig.ResourcesKey(`{apiVersion: extensions/v1beta1, kind: Ingress, metadata: {name: "{{ .name }}"}}`)))
	r.Web.Open()
	for args, code := range map[string]int{"plan": 0, "explain web 1": 0, "doctor": 2} {
		out, _ := r.Prpod(code, args, "PRPOD_ADMIN_ADDR=127.0.0.1:1")
		r.Contains(out, `no matches for kind "Ingress" in version "extensions/v1beta1"`, "gone since Kubernetes 1.22", "apiVersion: networking.k8s.io/v1", "pathType")
	}
	for written, served := range map[string]string{"apiVersion: apps/v2, kind: Deployment": "apps/v1", "apiVersion: v1beta1, kind: Service": "v1"} {
		rig.Configured(rig.ResourcesKey(`{` + written + `, metadata: {name: "{{ .name }}"}}`))(r)
		out, _ := r.Prpod(0, "plan")
		r.Contains(out, "the cluster serves it as "+served+",")
	}
}
