package store_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/cluster/store"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/reconcile"
	"github.com/prpod/prpod/internal/web/use"
	"github.com/prpod/prpod/test/controlplane"
	"github.com/prpod/prpod/test/sim"
)

var plane *controlplane.Plane

func TestMain(m *testing.M) {
	plane = controlplane.MustStart()
	defer plane.Stop()
	m.Run()
}

func ok(err error) bool { return err == nil }

func want(t *testing.T, what string, is func(error) bool, err error) {
	t.Helper()
	if !is(err) {
		t.Fatalf("%s: got %v", what, err)
	}
}

func realClient(t *testing.T, namespace string) *store.Client {
	t.Helper()
	want(t, "making the namespace", ok, plane.CreateNamespace(t.Context(), namespace))
	client, err := store.New(&cluster.Target{Core: plane.Core, REST: plane.REST})
	want(t, "making the client", ok, err)
	return client
}

// The simulation is worth only as much as its model is true, so both take the same test.
func TestTheServerAndItsModelKeepOneContract(t *testing.T) {
	ref := preview.Ref{Instance: "default", Namespace: "contract", App: "web", Number: 12}
	for name, cluster := range map[string]reconcile.Cluster{"server": realClient(t, ref.Namespace), "model": &sim.Cluster{}} {
		t.Run(name+"/records", func(t *testing.T) { recordContract(t, cluster, ref) })
		t.Run(name+"/pods", func(t *testing.T) { podContract(t, cluster, ref) })
		t.Run(name+"/objects", func(t *testing.T) { objectContract(t, cluster, ref) })
		t.Run(name+"/leases", func(t *testing.T) { leaseContract(t, cluster.(notingCluster), ref) })
	}
}

type notingCluster interface {
	reconcile.Uses
	use.Leases
}

func leaseContract(t *testing.T, c notingCluster, ref preview.Ref) {
	ctx, record := t.Context(), &preview.Record{Meta: &metav1.ObjectMeta{Name: ref.Name(), UID: "a"}}
	last, err := c.Use(ctx, ref)
	if last != (preview.Use{}) || err != nil {
		t.Fatalf("an absent Lease: %v, %v", last, err)
	}
	// The second router's clock is behind the first's.
	for _, at := range []time.Time{time.Unix(2000, 1000), time.Unix(1000, 0)} {
		seen := &preview.Observed{Ref: ref, Record: record, Use: last}
		version, err := c.NoteUse(ctx, seen, at)
		want(t, "a note", ok, err)
		_, err = c.NoteUse(ctx, seen, at.Add(time.Second))
		want(t, "a note from an old read", apierrors.IsConflict, err)
		read, err := c.Use(ctx, ref)
		want(t, "a read", ok, err)
		all, err := c.Uses(ctx, ref.Instance, ref.Namespace)
		if err != nil || !read.At.Equal(at) || read.Version != version || version == last.Version || len(all) != 1 || all[ref].Version != version {
			t.Errorf("a note at %s with the version %s reads as %v, and lists as %v, %v", at, version, read, all, err)
		}
		last = read
	}
}

func recordContract(t *testing.T, c reconcile.Cluster, ref preview.Ref) {
	ctx := t.Context()
	if record, err := c.Record(ctx, ref); record != nil || err != nil {
		t.Fatalf("an absent record: %v, %v", record, err)
	}
	fresh := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: ref.Namespace, Name: ref.Name(), Labels: ref.Labels()}}
	first, err := c.SaveRecord(ctx, fresh)
	want(t, "create", ok, err)
	_, err = c.SaveRecord(ctx, fresh)
	want(t, "a second create", apierrors.IsAlreadyExists, err)

	edited := first.DeepCopy()
	edited.Data = map[string]string{"a": "b"}
	second, err := c.SaveRecord(ctx, edited)
	want(t, "update", ok, err)
	_, err = c.SaveRecord(ctx, edited)
	want(t, "an update from an old read", apierrors.IsConflict, err)
	want(t, "a delete from an old read", apierrors.IsConflict, c.DeleteRecord(ctx, first))
	want(t, "delete", ok, c.DeleteRecord(ctx, second))
	want(t, "a second delete", ok, c.DeleteRecord(ctx, second))
	_, err = c.SaveRecord(ctx, second)
	want(t, "an update after the delete", func(err error) bool { return apierrors.IsNotFound(err) || apierrors.IsConflict(err) }, err)

	third, err := c.SaveRecord(ctx, fresh)
	want(t, "creating it again", ok, err)
	if third.UID == first.UID {
		t.Error("the UID was used again")
	}
	_, err = c.SaveRecord(ctx, second)
	want(t, "an update meant for the earlier record", apierrors.IsConflict, err)
}

func podContract(t *testing.T, c reconcile.Cluster, ref preview.Ref) {
	ctx := t.Context()
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: ref.Namespace, Name: "a-pod", Labels: ref.Labels()},
		Spec:       corev1.PodSpec{NodeName: "a-node", Containers: []corev1.Container{{Name: "app", Image: "app"}}},
	}
	read := func() *corev1.Pod {
		pods, err := c.Pods(ctx, ref, pod.Name, "absent")
		if err != nil || len(pods) != 1 {
			t.Fatalf("got %d Pods, %v", len(pods), err)
		}
		return &pods[0]
	}
	want(t, "create", ok, c.CreatePod(ctx, pod))
	seen := read()
	other := seen.DeepCopy()
	other.UID = "another"
	want(t, "a delete meant for another Pod", apierrors.IsConflict, c.DeletePod(ctx, other))
	want(t, "delete", ok, c.DeletePod(ctx, seen))
	if read().DeletionTimestamp == nil {
		t.Error("the Pod is not terminating")
	}
	want(t, "a delete from an old read", apierrors.IsConflict, c.DeletePod(ctx, seen))
	want(t, "a create over a terminating Pod", apierrors.IsAlreadyExists, c.CreatePod(ctx, pod))
	if pods, err := c.Pods(ctx, preview.Ref{Instance: "other", Namespace: ref.Namespace, App: ref.App, Number: ref.Number}, pod.Name); len(pods) > 0 || err != nil {
		t.Errorf("another instance sees %d Pods, %v", len(pods), err)
	}
}

func claimOf(ref preview.Ref, name string) *unstructured.Unstructured {
	claim := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "v1", "kind": "PersistentVolumeClaim",
		"spec": map[string]any{"accessModes": []any{"ReadWriteOnce"}, "resources": map[string]any{"requests": map[string]any{"storage": "1Gi"}}},
	}}
	claim.SetNamespace(ref.Namespace)
	claim.SetName(name)
	claim.SetLabels(preview.ObjectLabels(ref))
	return claim
}

func objectContract(t *testing.T, c reconcile.Cluster, ref preview.Ref) {
	ctx := t.Context()
	list := func() []unstructured.Unstructured {
		items, err := c.Objects(ctx, ref.Namespace, preview.ClaimKind, preview.ObjectSelector(ref.Instance))
		want(t, "list", ok, err)
		return items
	}
	// pinned is the claim with a note, to be written over what was read.
	pinned := func(read unstructured.Unstructured, note string) *unstructured.Unstructured {
		claim := claimOf(ref, read.GetName())
		claim.SetUID(read.GetUID())
		claim.SetResourceVersion(read.GetResourceVersion())
		claim.SetAnnotations(map[string]string{"note": note})
		return claim
	}
	_, err := c.ApplyObject(ctx, claimOf(ref, "data"))
	want(t, "create", ok, err)
	_, err = c.ApplyObject(ctx, claimOf(ref, "data"))
	want(t, "a second create", apierrors.IsConflict, err)

	first := list()[0]
	version, err := c.ApplyObject(ctx, pinned(first, "a"))
	want(t, "update", ok, err)
	if again, err := c.ApplyObject(ctx, pinned(list()[0], "a")); err != nil || again != version || version == first.GetResourceVersion() {
		t.Errorf("an update gives the version %s, and one that changes nothing %s, %v", version, again, err)
	}
	_, err = c.ApplyObject(ctx, pinned(first, "b"))
	want(t, "an update from an old read", apierrors.IsConflict, err)
	_, err = c.PatchObject(ctx, pinned(first, "b"))
	want(t, "a patch from an old read", apierrors.IsConflict, err)
	want(t, "a delete from an old read", apierrors.IsConflict, c.DeleteObject(ctx, &first))
	_, err = c.PatchObject(ctx, pinned(list()[0], "b"))
	want(t, "patch", ok, err)

	want(t, "delete", ok, c.DeleteObject(ctx, &list()[0]))
	if claim := list()[0]; claim.GetDeletionTimestamp() == nil || claim.GetAnnotations()["note"] != "b" {
		t.Errorf("the claim is not terminating, or has lost its patch: %v", claim)
	}
	_, err = c.ApplyObject(ctx, claimOf(ref, "data"))
	want(t, "a create over a terminating claim", apierrors.IsConflict, err)

	first.SetName("gone")
	_, err = c.ApplyObject(ctx, pinned(first, "c"))
	want(t, "an update of what is gone", apierrors.IsConflict, err)
	_, err = c.PatchObject(ctx, pinned(first, "c"))
	want(t, "a patch of what is gone", apierrors.IsNotFound, err)
	want(t, "a delete of what is gone", ok, c.DeleteObject(ctx, &first))
}

func TestAListOfSeveralPagesIsAsOfOneMoment(t *testing.T) {
	const count = 201
	ctx, client := t.Context(), realClient(t, "pages")
	var last *corev1.ConfigMap
	for number := 1000; number < 1000+count; number++ {
		ref := preview.Ref{Instance: "default", Namespace: "pages", App: "web", Number: number}
		saved, err := client.SaveRecord(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: ref.Namespace, Name: ref.Name(), Labels: ref.Labels()}})
		want(t, "create", ok, err)
		last = saved
	}
	seen := map[string]bool{}
	want(t, "list", ok, client.EachRecord(ctx, "default", "pages", func(record *corev1.ConfigMap) {
		if len(seen) == 0 {
			want(t, "delete", ok, client.DeleteRecord(ctx, last))
		}
		seen[record.Name] = true
	}))
	if len(seen) != count {
		t.Errorf("saw %d records, want %d", len(seen), count)
	}
}

func TestEnsureServiceRestoresTheSelector(t *testing.T) {
	ref := preview.AppRef{Instance: "default", Namespace: "services", App: "web"}
	client, services := realClient(t, ref.Namespace), plane.Services(ref.Namespace)
	want(t, "create", ok, client.EnsureService(t.Context(), ref))
	service, err := services.Get(t.Context(), "web-preview", metav1.GetOptions{})
	want(t, "get", ok, err)
	service.Spec.Selector = map[string]string{"something": "else"}
	_, err = services.Update(t.Context(), service, metav1.UpdateOptions{})
	want(t, "update", ok, err)

	want(t, "restore", ok, client.EnsureService(t.Context(), ref))
	service, err = services.Get(t.Context(), "web-preview", metav1.GetOptions{})
	if err != nil || service.Spec.Selector[preview.LabelApp] != "web" {
		t.Errorf("got %v, %v", service.Spec.Selector, err)
	}
}
