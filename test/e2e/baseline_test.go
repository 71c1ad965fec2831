package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/prpod/prpod/internal/baseline"
	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/test/await"
)

const enforce = "pod-security.kubernetes.io/enforce"

const restrictedContext = `securityContext: {runAsNonRoot: true, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}}`

// installStandalone applies what `task deploy:standalone` does. Nothing starts its Deployment.
func (r *rig) installStandalone(components ...string) {
	r.Helper()
	objects := r.kustomize("standalone", components...)
	r.createPrpodNamespace(objects)
	roles, _ := r.prpod(0, "rbac --standalone")
	r.apply(slices.Concat(r.manifests(r.read("../../deploy/previews.yaml")), objects, r.manifests(roles))...)
	// The server takes a moment to load a policy, and loads all that it has.
	await.True(r, "the policies to hold", func() bool {
		return strings.Contains(fmt.Sprint(r.tryPodAs("prpod", "")), "prpod-own-objects") && len(r.warningsFor("a:latest")) > 1
	})
}

func (r *rig) as(account string) *cluster.Core {
	config := *r.plane.REST
	config.Impersonate.UserName = "system:serviceaccount:prpod:" + account
	core, err := cluster.NewCore(&config)
	r.must(err)
	return core
}

func samplePod(managedBy, image string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "sample", Labels: map[string]string{"app.kubernetes.io/managed-by": managedBy, "prpod/instance": "default"}},
		Spec:       corev1.PodSpec{AutomountServiceAccountToken: new(false), Containers: []corev1.Container{{Name: "a", Image: image}}},
	}
}

var dryRun = metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}

func (r *rig) tryPodAs(account, managedBy string) error {
	_, err := r.as(account).Pods(r.namespace).Create(r.Context(), samplePod(managedBy, "a:1"), dryRun)
	return err
}

func (r *rig) warningsFor(image string) (warnings cluster.Warnings) {
	_, err := r.plane.Pods(r.namespace).Create(warnings.Collect(r.Context()), samplePod("prpod", image), dryRun)
	r.must(err)
	return warnings
}

func TestTheServerEnforcesTheBaselineAndTheAuthorHearsOfIt(t *testing.T) {
	r := newLoneRig(t, configured(resourcesKey(mapResource)))
	r.installStandalone()

	r.must(r.tryPodAs("prpod", "prpod"))
	r.put("theirs", "{apiVersion: v1, kind: ConfigMap}")
	configMaps := r.as("prpod").ConfigMaps(r.namespace)
	_, adoptErr := configMaps.Update(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "theirs", Labels: samplePod("prpod", "").Labels}}, metav1.UpdateOptions{})
	for _, err := range []error{r.tryPodAs("prpod", "helm"), adoptErr, configMaps.Delete(t.Context(), "theirs", deleteNow)} {
		r.contains(fmt.Sprint(err), "only objects with the labels")
	}
	for image, unpinned := range map[string]bool{"a": true, "a:latest": true, "host:5000/a": true, "host:5000/a:1": false, "a@sha256:0": false} {
		if warnings := r.warningsFor(image); strings.Contains(fmt.Sprint(warnings), "a tag other than latest") != unpinned {
			t.Errorf("%s gets %q", image, warnings)
		}
	}

	// From here on prpod has only its account's rights.
	r.api.as.Store(new("system:serviceaccount:prpod:prpod"))
	opened := r.web.Open()
	warned := []string{`would violate PodSecurity`, "allowPrivilegeEscalation"}
	for _, args := range []string{"plan", "explain web 1"} {
		out, _ := r.prpod(0, args)
		r.contains(out, warned...)
	}
	in := r.serve()
	r.awaitComment(1, append(warned, "| web | Ready |", "the cluster warns")...)

	configured(`pod: {spec: {hostNetwork: true, containers: [{name: a, image: "a:1"}]}}`)(r)
	refused := []string{`violates PodSecurity "baseline:v1.30"`, "hostNetwork=true"}
	r.awaitComment(1, append(refused, "| web | Failed |", short(opened.SHA))...)
	for _, args := range []string{"plan", "explain web 1"} {
		out, _ := r.prpod(0, args)
		r.contains(out, refused...)
	}
	failures := r.record("web-pr-1").Wanted.Failures
	for range 10 {
		in.resync()
	}
	if r.must(r.serves("web", r.web.Heads())); r.record("web-pr-1").Wanted.Failures > failures+2 {
		t.Error("it was tried again with no back-off")
	}

	configured(`pod: {spec: {automountServiceAccountToken: true, containers: [{name: a, image: a, ` + restrictedContext + `}]}}`)(r)
	r.awaitComment(1, "| web | Ready |", "give the image of a a digest", "should have no service account token")
	in.deliver(r.web.Close(1))
	r.awaitState("web-pr-1", preview.Closed, "")
	r.awaitServed("web", nil)
}

func TestCheckRaiseExceptAndRestore(t *testing.T) {
	r := newLoneRig(t, configured(resourcesKey(`{apiVersion: batch/v1, kind: Job, metadata: {name: "{{ .name }}-seed"}, spec: {template: {spec: {restartPolicy: Never, containers: [{name: s, image: s}]}}}}`)))
	r.installStandalone("restore")
	status := func(code int) baseline.Status {
		t.Helper()
		out, _ := r.prpod(code, "baseline status -o json")
		return decode[[]baseline.Status](r, out)[0]
	}
	check := func(code int, args string) baseline.Report {
		t.Helper()
		out, _ := r.prpod(code, "baseline check -o json "+args)
		return decode[[]baseline.Report](r, out)[0]
	}
	var offenders []*unstructured.Unstructured
	for i := range 30 {
		offenders = append(offenders, r.manifests(fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: offender-%d, namespace: previews}, spec: {containers: [{name: a, image: a}]}}", i))...)
	}
	r.apply(offenders...)
	r.put("harmless", "{apiVersion: v1, kind: Pod, spec: {containers: [{name: a, image: a, "+restrictedContext+"}]}}")

	out, _ := r.prpod(2, "doctor", "PRPOD_ADMIN_ADDR=127.0.0.1:1")
	r.contains(out, "give the image of s a digest")
	writes := r.api.writes.Load()
	report := check(2, "--level restricted")
	if len(report.Refused) != 32 || report.Pods != 31 || !strings.Contains(fmt.Sprint(report.Server), "(and 29 other pods)") || len(check(0, "--level baseline").Refused) > 0 {
		t.Errorf("got %+v", report)
	}
	out, _ = r.prpod(2, "baseline raise")
	r.contains(out, "Pod offender-0\n", "Pod offender-29\n", "app web\n", "app web, Job web-pr-", "must set securityContext.allowPrivilegeEscalation=false", "--force")
	if r.api.writes.Load() != writes {
		t.Fatal("a check, or a raise that was refused, wrote")
	}

	r.prpod(0, "baseline raise --force --version 1.31")
	pinned := baseline.Mode{Level: "restricted", Version: "v1.31"}
	// The server says nothing of a label that would stay as it is.
	if s, again := status(0), check(2, "--level restricted --version v1.31"); s.Enforce != pinned || s.Warn != pinned || len(again.Server) > 0 || len(again.Refused) != 32 {
		t.Errorf("got %+v and %+v", s, again)
	}
	for _, pod := range offenders {
		r.must(r.request("DELETE", pod).Do(t.Context()).Error())
	}
	r.configure(app("web", "acme/web", container(restrictedContext)))
	r.prpod(0, "baseline raise --version v1.31")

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
		_, problem := r.prpod(1, "baseline "+args)
		r.contains(problem, want)
	}
	r.prpod(0, "baseline except --level baseline --reason profiler --until 2999-01-01")
	r.prpod(0, "baseline restore")
	out, _ = r.prpod(0, "baseline status -A")
	r.contains(out, "baseline:v1.31", "until 2999-01-01 23:59 UTC, then restricted:v1.31: profiler", "kube-system")
	r.apply(offenders[0])

	r.prpod(0, "baseline except --level privileged --reason again --until "+time.Now().Add(5*time.Second).Format(time.RFC3339))
	await.True(t, "the exception to pass", func() bool {
		namespaces, err := baseline.Namespaces(t.Context(), r.plane.Core, "previews")
		return err == nil && baseline.StatusOf(&namespaces[0], time.Now()).Overdue
	})
	out, _ = r.prpod(2, "doctor")
	if r.contains(out, "FAULT        Pod Security in previews: the exception of previews ended on"); !status(2).Overdue {
		t.Error("status does not say so")
	}

	// The CronJob's account can do that, and nothing else.
	for _, labels := range []map[string]string{nil, {enforce: "baseline"}, {enforce: "restricted", enforce + "-version": "v1.0"}, {enforce: "restricted", "prpod/nats-client": "true"}} {
		namespace, err := r.plane.Namespaces().Get(t.Context(), "previews", metav1.GetOptions{})
		r.must(err)
		namespace.Annotations = nil
		maps.Copy(namespace.Labels, labels)
		_, err = r.as("restore").Namespaces().Update(t.Context(), namespace, metav1.UpdateOptions{})
		r.contains(fmt.Sprint(err), "only to end its exception")
	}
	r.api.as.Store(new("system:serviceaccount:prpod:restore"))
	out, _ = r.prpod(0, "baseline restore --all-namespaces")
	r.contains(out, "offender-0")
	_, problem := r.prpod(1, "baseline except -A --level privileged --reason x --until 2999-01-01")
	r.contains(problem, "only to end its exception")
	if r.api.as.Store(nil); status(0).Enforce != pinned || status(0).Exception != nil {
		t.Errorf("got %+v", status(0))
	}
}

func TestARemovedAPIIsExplained(t *testing.T) {
	r := newRig(t, configured(resourcesKey(`{apiVersion: extensions/v1beta1, kind: Ingress, metadata: {name: "{{ .name }}"}}`)))
	r.web.Open()
	for args, code := range map[string]int{"plan": 0, "explain web 1": 0, "doctor": 2} {
		out, _ := r.prpod(code, args, "PRPOD_ADMIN_ADDR=127.0.0.1:1")
		r.contains(out, `no matches for kind "Ingress" in version "extensions/v1beta1"`, "gone since Kubernetes 1.22", "apiVersion: networking.k8s.io/v1", "pathType")
	}
	configured(resourcesKey(`{apiVersion: apps/v2, kind: Deployment, metadata: {name: "{{ .name }}"}}`))(r)
	out, _ := r.prpod(0, "plan")
	r.contains(out, "the cluster serves it as apps/v1")
}
