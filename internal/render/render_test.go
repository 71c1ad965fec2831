package render

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/prpod/prpod/internal/preview"
)

func resources(all ...string) string { return "resources: [" + strings.Join(all, ", ") + "]" }

func job(name, annotations string) string {
	return `{apiVersion: batch/v1, kind: Job, metadata: {name: "` + name + `-{{ .number }}", annotations: {` + annotations + `}},
		spec: {ttlSecondsAfterFinished: 0, template: {spec: {containers: [{name: a, image: a}]}}}}`
}

func claim(mode string) string {
	return `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: "{{ .name }}"}, spec: {accessModes: [` + mode + `]}}`
}

// mounting is a Pod's spec. Both arguments are further keys: of the volume's source, and of its mount.
func mounting(source, mount string) string {
	return `{volumes: [{name: v, persistentVolumeClaim: {` + source + `}}], containers: [{name: a, image: a, volumeMounts: [{name: v, mountPath: /v, ` + mount + `}]}]}`
}

func service(selector string) string {
	return `{apiVersion: v1, kind: Service, metadata: {name: "{{ .name }}"}, spec: {selector: {` + selector + `}}}`
}

func deployment(labels, podSpec, keys string) string {
	return `{apiVersion: apps/v1, kind: Deployment, metadata: {name: "{{ .name }}"}, spec: {template: {metadata: {labels: {` + labels + `}}, spec: ` + podSpec + `}, ` + keys + `}}`
}

const ownClaim = `claimName: "{{ .name }}"`

func TestObjectsAreOrderedByPhaseAndHooksByWeight(t *testing.T) {
	bundle := bundleOf(t, plainPod, resources(
		job("smoke", "argocd.argoproj.io/hook: PostSync"),
		job("seed", "helm.sh/hook: post-install, helm.sh/hook-weight: -1"),
		job("plain", ""),
		job("cleanup", "helm.sh/hook: pre-delete"),
		job("a-second", `helm.sh/hook: "pre-install, pre-upgrade", helm.sh/hook-weight: 10`),
		job("first", "argocd.argoproj.io/hook: PreSync, argocd.argoproj.io/sync-wave: 9"),
		claim("ReadWriteOnce")))
	var got []string
	for _, m := range bundle.Manifests {
		got = append(got, fmt.Sprint(m.Phase, " ", m.Name, " ", m.Once))
		if _, set, _ := unstructured.NestedFieldNoCopy(m.Content.Object, "spec", "ttlSecondsAfterFinished"); set {
			t.Errorf("%s would clean itself away, and so run again", m)
		}
	}
	if want := "0 web-pr-12 |1 first-12 |1 a-second-12 |2 plain-12 |3 seed-12 seed-12|3 smoke-12 "; strings.Join(got, "|") != want {
		t.Errorf("got %q", got)
	}
}

func TestWhichPodsMayRunBesideTheirSuccessor(t *testing.T) {
	for _, c := range []struct {
		says, spec, keys string
		want             preview.VolumeUse
	}{
		{"a writer of a single-writer claim", mounting(ownClaim, ""), resources(claim("ReadWriteOnce")), preview.ClaimPerPreview},
		{"a read-only mount", mounting(ownClaim, "readOnly: true"), resources(claim("ReadWriteOnce")), preview.NoSoleClaim},
		{"a read-only volume", mounting(ownClaim+", readOnly: true", ""), resources(claim("ReadWriteOnce")), preview.NoSoleClaim},
		{"a reader of a claim for one Pod", mounting(ownClaim, "readOnly: true"), resources(claim("ReadWriteOncePod")), preview.ClaimPerPreview},
		{"a claim for many writers", mounting(ownClaim, ""), resources(claim("ReadWriteMany")), preview.NoSoleClaim},
		{"someone else's claim", mounting("claimName: theirs", ""), "", preview.ClaimPerPreview},
		{"someone else's claim for many writers", mounting("claimName: shared", ""), "", preview.NoSoleClaim},
		{"a claim for each commit", mounting(`claimName: "{{ .head_sha }}"`, ""), "", preview.ClaimPerCommit},
	} {
		if got := bundleOf(t, "{spec: "+c.spec+"}", c.keys).Volumes; got != c.want {
			t.Errorf("%s: got %d, want %d", c.says, got, c.want)
		}
	}
}

func TestADeploymentThatWritesToAClaimIsRecreated(t *testing.T) {
	for keys, want := range map[string]string{"": "Recreate", "strategy: {type: RollingUpdate}": "RollingUpdate"} {
		m := bundleOf(t, plainPod, resources(claim("ReadWriteOnce"), deployment("", mounting(ownClaim, ""), keys))).Manifests[1]
		if got, _, _ := unstructured.NestedString(m.Content.Object, "spec", "strategy", "type"); got != want || m.RunsAlone != (want == "Recreate") {
			t.Errorf("with %q it has the strategy %q, and runs alone: %t", keys, got, m.RunsAlone)
		}
	}
}

func TestWarnings(t *testing.T) {
	const plainSpec = "{containers: [{name: a, image: a}]}"
	writer := "{spec: " + mounting(ownClaim, "") + "}"
	scratch := func(path, init string) string {
		return "{spec: {volumes: [{name: v, emptyDir: {}}], initContainers: [" + init + "], containers: [{name: a, image: a, volumeMounts: [{name: v, mountPath: " + path + "}]}]}}"
	}
	for _, c := range []struct{ pod, keys, want string }{
		{writer, resources(claim("ReadWriteOnce")), ""},
		{writer, "strategy: RollingUpdate, " + resources(claim("ReadWriteOnce")), "its Pod writes to the claim web-pr-N under strategy: RollingUpdate"},
		{"{spec: " + mounting("claimName: shared", "") + "}", "strategy: RollingUpdate", ""},
		{plainPod, resources(claim("ReadWriteOnce"), deployment("", mounting(ownClaim, ""), "strategy: {type: RollingUpdate}")), "its Deployment web-pr-N writes to a claim"},
		{writer, resources(claim("ReadWriteOnce"), deployment("", mounting(ownClaim, ""), "")), "its Pod and its Deployment web-pr-N both write to the claim web-pr-N"},
		{plainPod, resources(service("app: x"), deployment("app: x", plainSpec, "")), "its Service web-pr-N selects the Pods of every PR"},
		{plainPod, resources(service(`app: "{{ .name }}"`), deployment(`app: "{{ .name }}"`, plainSpec, "")), ""},
		{"{metadata: {labels: {app: x}}, spec: " + plainSpec + "}", resources(service("app: x")), ""},
		{plainPod, resources(job("cleanup", "helm.sh/hook: pre-delete")), "its Job cleanup-N is left out"},
		{scratch("/var/lib/data", ""), "", ""},
		{scratch("/var/lib/data", ""), "sleepAfter: 1h", "its Pod has an emptyDir at /var/lib/data"},
		{scratch("/app/.cache", ""), "sleepAfter: 1h", ""},
		{scratch("/var/lib/data", "{name: seed, image: a, volumeMounts: [{name: v, mountPath: /v}]}"), "sleepAfter: 1h", ""},
	} {
		got := sourceOf(t, c.pod, c.keys).Warnings(isShared)
		if c.want == "" && len(got) > 0 || c.want != "" && (len(got) != 1 || !strings.HasPrefix(got[0].Problem, c.want)) {
			t.Errorf("%s gives %q, want %q", c.keys, got, c.want)
		}
	}
}
