package data

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/test/await"
	"github.com/prpod/prpod/test/e2e/rig"
)

// claims waits for the two claims of PR 1, and returns their UIDs.
func claims(r *rig.Rig) map[string]types.UID {
	r.Helper()
	uids := map[string]types.UID{}
	for _, name := range []string{"web-pr-1-data", "rows-web-pr-1-db-0"} {
		uids[name] = r.Object("v1", "PersistentVolumeClaim", name).GetUID()
	}
	return uids
}

func TestClaimsGoOnlyWithThePreview(t *testing.T) {
	r := rig.NewAlone(t, rig.WithControllers, rig.Configured("maxPreviews: 1", rig.WritingPod, rig.ResourcesKey(rig.ClaimResource, rig.DatabaseResource)))
	in := r.Serve()
	command := func(body string) { r.AwaitReaction(in.Deliver(r.Web.Say(1, "maintainer", body)), "+1") }
	// after makes a change, and waits for the new Pod that it leads to.
	after := func(change func()) map[string]types.UID {
		t.Helper()
		before := fmt.Sprint(r.PodUIDs("web"))
		change()
		await.True(t, "a new Pod", func() bool { pods := r.PodUIDs("web"); return len(pods) == 1 && fmt.Sprint(pods) != before })
		r.Converged()
		return claims(r)
	}
	deleteRecord := func() { r.Must(r.Plane.ConfigMaps(r.Namespace).Delete(t.Context(), "web-pr-1", rig.DeleteNow)) }
	first := after(func() { in.Deliver(r.Web.Open()) })

	for _, step := range []struct {
		says   string
		change func()
	}{
		{"a push", func() { in.Deliver(r.Web.Push(1)) }},
		{"a restart", func() { command("/preview restart") }},
		{"a damaged record", func() { r.Put("web-pr-1", `{apiVersion: v1, kind: ConfigMap, data: {record.json: "{oops"}}`) }},
		{"a deleted record", deleteRecord},
		{"a stop and a start", func() {
			command("/preview stop")
			r.AwaitObjects(false, "pods/web-pr-1", "pods/web-pr-1-db-0")
			command("/preview start")
		}},
	} {
		if got := after(step.change); !maps.Equal(got, first) {
			t.Fatalf("after %s the claims are %v, and were %v", step.says, got, first)
		}
	}

	second := after(func() { command("/preview reset") })
	for name, uid := range second {
		if uid == first[name] {
			t.Errorf("the reset kept %s", name)
		}
	}
	if got := after(deleteRecord); !maps.Equal(got, second) {
		t.Errorf("a rebuilt record repeated the reset: %v", got)
	}

	// The PR reopens while its claims are still there.
	held := r.Object("v1", "PersistentVolumeClaim", "web-pr-1-data")
	hold := func(finalizers string) {
		r.Must(r.Request("PATCH", held).SetHeader("Content-Type", string(types.MergePatchType)).Body([]byte(`{"metadata":{"finalizers":` + finalizers + `}}`)).Do(t.Context()).Error())
	}
	hold(`["example.com/hold"]`)
	in.Deliver(r.Web.Close(1))
	r.AwaitState("web-pr-1", preview.Closed, "")
	in.Deliver(r.Web.Reopen(1))
	r.AwaitComment(1, "| web | Starting |", "waiting for an old resource to be deleted: `PersistentVolumeClaim web-pr-1-data`")
	for name, uid := range after(func() { hold("null") }) {
		if uid == second[name] {
			t.Errorf("%s came back from a close", name)
		}
	}

	command("/preview stop")
	in.Deliver(r.Web.Close(1))
	r.AwaitObjects(false, "persistentvolumeclaims/web-pr-1-data", "persistentvolumeclaims/rows-web-pr-1-db-0", "pods/web-pr-1-db-0")
}

func TestAWriterWaitsForTheLastOnesPodsToGo(t *testing.T) {
	writer := strings.NewReplacer(`-worker"`, `-{{ .head_short_sha }}"`,
		"spec: {containers: [{", `spec: {volumes: [{name: v, persistentVolumeClaim: {claimName: "{{ .name }}-data"}}], containers: [{volumeMounts: [{name: v, mountPath: /v}], `).Replace(rig.WorkerResource)
	r := rig.NewAlone(t, rig.WithControllers, rig.Configured(rig.ResourcesKey(rig.ClaimResource, writer, rig.MigrationResource)))
	in := r.Serve()
	// waitsFor holds the only Pod that a selector picks while a commit is pushed, and checks that none joins it.
	waitsFor := func(selector, reason string) {
		t.Helper()
		await.True(t, "one Pod", func() bool { return len(r.PodsWith(selector)) == 1 })
		release := r.HoldTerminating(r.PodsWith(selector)[0])
		in.Deliver(r.Web.Push(1))
		r.AwaitState("web-pr-1", preview.Starting, reason)
		await.True(t, "the old Pod to be deleted", func() bool { return r.PodsWith(selector)[0].DeletionTimestamp != nil })
		in.Resync()
		if record, pods := r.Record("web-pr-1"), r.PodsWith(selector); len(pods) != 1 || !strings.Contains(record.Reason.String(), reason) {
			t.Fatalf("%d Pods have %s, and the preview says: %s", len(pods), selector, record.Reason)
		}
		release()
		r.Converged()
	}
	in.Deliver(r.Web.Open())
	r.Converged()
	waitsFor("worker", "waiting for the old Pod to stop: Deployment")

	slow := r.Web.Push(1)
	r.PodStatus.Store("migrate:"+slow.SHA, rig.Pending)
	in.Deliver(slow)
	await.True(t, "the slow migration", func() bool {
		pods := r.PodsWith("job-name")
		return len(pods) == 1 && pods[0].Spec.Containers[0].Image == "migrate:"+slow.SHA
	})
	waitsFor("job-name", "waiting for an old resource to be deleted: Job")
}

func TestResyncAndRemoveFindAClaimWhoseRecordIsLost(t *testing.T) {
	r := rig.New(t, func(r *rig.Rig) { r.Configure(rig.App("web", "acme/web", rig.ResourcesKey(rig.ClaimResource))) })
	r.Web.Open()
	r.Web.Open()
	r.Prpod(0, "resync")
	for _, pod := range r.Pods("web", 0) {
		r.Must(r.Plane.Pods(r.Namespace).Delete(t.Context(), pod.Name, rig.DeleteNow))
		r.Must(r.Plane.ConfigMaps(r.Namespace).Delete(t.Context(), pod.OwnerReferences[0].Name, rig.DeleteNow))
	}
	r.Configure(rig.App("other", "acme/web", "filter: {labels: [never]}"))
	// No controller takes a claim's finalizer off here.
	deleted := func(name string) bool {
		api, err := r.Plane.Objects(t.Context(), r.Namespace, preview.ClaimKind)
		r.Must(err)
		claim, err := api.Get(t.Context(), name, metav1.GetOptions{})
		r.Must(err)
		return claim.GetDeletionTimestamp() != nil
	}

	r.Web.Close(1)
	out, _ := r.Prpod(0, "resync")
	r.Contains(out, "delete PersistentVolumeClaim web-pr-1-data", "prpod remove web")
	if !deleted("web-pr-1-data") || deleted("web-pr-2-data") {
		t.Fatal("the resync was to delete the closed PR's claim, and no other")
	}
	out, _ = r.Prpod(0, "remove web 2 --yes")
	r.Contains(out, "PersistentVolumeClaim web-pr-2-data")
	if !deleted("web-pr-2-data") {
		t.Error("the claim outlived its preview's removal")
	}
}

func TestAPodThatWritesToAClaimNeverRunsBesideItsSuccessor(t *testing.T) {
	rig.BothWays(t, rig.Configured(rig.WritingPod, rig.ResourcesKey(rig.ClaimResource)), func(w rig.Way) {
		w.Tell(w.Web.Open())
		w.Converged()
		release := w.HoldTerminating(w.Pods("web", 1)[0])
		w.Tell(w.Web.Push(1))
		w.AwaitState("web-pr-1", preview.Starting, "waiting for the old Pod to stop")
		w.Command(1, "stranger", "/preview", "confused") // one more pass
		if pods := w.PodsWith("prpod/pr=1"); len(pods) != 1 || pods[0].DeletionTimestamp == nil {
			w.Fatalf("there are %d Pods, and should be only the old one, terminating", len(pods))
		}
		release()
		w.Converged()
	})
}

func TestPlanWarnsOfARollingUpdateOnAClaim(t *testing.T) {
	r := rig.New(t)
	const warning = "writes to the claim web-pr-N-data under strategy: RollingUpdate"
	plan := func(keys ...string) string {
		r.Configure(rig.App("web", "acme/web", append(keys, rig.WritingPod, rig.ResourcesKey(rig.ClaimResource))...))
		out, errOut := r.Prpod(0, "plan")
		return out + errOut
	}
	r.Contains(plan("strategy: RollingUpdate"), warning)
	if out := plan(); strings.Contains(out, warning) {
		t.Errorf("with no strategy:\n%s", out)
	}
}

func TestAClaimForManyWritersKeepsTheRollingUpdate(t *testing.T) {
	r := rig.New(t, rig.Configured(strings.Replace(rig.WritingPod, "{{ .name }}-data", "assets", 1)))
	r.Put("assets", "{apiVersion: v1, kind: PersistentVolumeClaim, spec: {accessModes: [ReadWriteMany], resources: {requests: {storage: 1Gi}}}}")
	in := r.Serve()
	in.Deliver(r.Web.Open())
	r.Converged()
	in.Deliver(r.PushWith(1, rig.Pending))
	await.True(t, "two Pods", func() bool { return len(r.Pods("web", 1)) == 2 })
	in.Deliver(r.Web.Close(1))
	r.AwaitServed("web", nil)
	r.Object("v1", "PersistentVolumeClaim", "assets")
}
