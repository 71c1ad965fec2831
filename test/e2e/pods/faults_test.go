package pods

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/report"
	"github.com/prpod/prpod/pkg/kube"
	"github.com/prpod/prpod/test/await"
	"github.com/prpod/prpod/test/e2e/rig"
	"github.com/prpod/prpod/test/fakegithub"
	"github.com/prpod/prpod/test/fakekubelet"
)

func TestALostPodOrRecordIsReplacedWithNoResync(t *testing.T) {
	r := rig.New(t)
	pods, records := r.Plane.Pods(r.Namespace), r.Plane.ConfigMaps(r.Namespace)
	harms := []func(pod corev1.Pod, record string) error{
		func(pod corev1.Pod, _ string) error {
			return pods.Delete(t.Context(), pod.Name, metav1.DeleteOptions{})
		},
		func(pod corev1.Pod, _ string) error {
			return r.Kubelet.SetStatus(t.Context(), &pod, fakekubelet.Evicted())
		},
		func(pod corev1.Pod, _ string) error {
			return r.Kubelet.SetStatus(t.Context(), &pod, &corev1.PodStatus{Phase: corev1.PodSucceeded})
		},
		func(pod corev1.Pod, _ string) error {
			r.HoldTerminating(pod)
			return pods.Delete(t.Context(), pod.Name, metav1.DeleteOptions{})
		},
		func(_ corev1.Pod, record string) error {
			return records.Delete(t.Context(), record, metav1.DeleteOptions{})
		},
		func(pod corev1.Pod, record string) error { // as with a garbage collector
			r.Must(records.Delete(t.Context(), record, metav1.DeleteOptions{}))
			_ = pods.Delete(t.Context(), pod.Name, metav1.DeleteOptions{}) // prpod may have been quicker
			return nil
		},
		func(_ corev1.Pod, record string) error {
			_, err := records.Patch(t.Context(), record, types.MergePatchType, []byte(`{"data":{"record.json":"{oops"}}`), metav1.PatchOptions{})
			return err
		},
	}
	for range harms {
		r.Web.Open()
	}
	r.Serve()
	r.Converged()
	before := r.PodUIDs("web")
	for i, harm := range harms {
		r.Must(harm(r.Pods("web", i+1)[0], fmt.Sprint("web-pr-", i+1)))
	}
	await.True(t, "all Pods to be new", func() bool {
		return !slices.ContainsFunc(r.PodUIDs("web"), func(uid types.UID) bool { return slices.Contains(before, uid) })
	})
	r.Converged()
	if listings := len(r.GitHub.Requests("/pulls")) - len(r.GitHub.Requests("/pulls/")); listings != 1 {
		t.Errorf("the PRs were listed %d times, want only the resync at start", listings)
	}
}

func TestAPodThatKeepsDyingIsReplacedEverMoreSlowly(t *testing.T) {
	r := rig.New(t)
	starts := make(chan time.Time, 100)
	opened := r.Web.Open()
	r.PodStatus.Store(opened.SHA, func(pod *corev1.Pod) *corev1.PodStatus {
		starts <- pod.CreationTimestamp.Time
		return fakekubelet.Evicted()
	})
	r.Serve()
	await.True(t, "four Pods", func() bool { return len(starts) >= 4 })
	<-starts
	second, third, fourth := <-starts, <-starts, <-starts
	if third.Sub(second) < 2*time.Second || fourth.Sub(third) < 4*time.Second {
		t.Errorf("the waits were %s and %s, want at least 2s and 4s", third.Sub(second), fourth.Sub(third))
	}
	r.AwaitState("web-pr-1", preview.Failed, "evicted")
}

func TestANameStillInUseBlocksNothing(t *testing.T) {
	r := rig.New(t)
	in := r.Serve()
	first := in.Deliver(r.Web.Open())
	for _, change := range []func() fakegithub.Change{
		func() fakegithub.Change {
			in.Deliver(r.Web.Close(1))
			r.Converged()
			return r.Web.Reopen(1)
		},
		func() fakegithub.Change { return r.Web.Push(1) },
		func() fakegithub.Change { return r.Web.PushCommit(1, first.SHA) },
	} {
		r.Converged()
		r.HoldTerminating(r.Pods("web", 1)[0])
		in.Deliver(change())
	}
	r.Converged()
}

func TestRecreateNeverRunsTwoPods(t *testing.T) {
	r := rig.New(t)
	r.Configure(rig.App("web", "acme/web", "strategy: Recreate"))
	in := r.Serve()
	in.Deliver(r.Web.Open())
	r.Converged()
	release := r.HoldTerminating(r.Pods("web", 1)[0])
	in.Deliver(r.Web.Push(1))
	r.AwaitState("web-pr-1", preview.Starting, "old Pod")
	r.Contains(r.AwaitStatus("http://"+in.Router, http.StatusServiceUnavailable, "Host", "web-pr-1.localhost").Body, "starting")
	in.Resync()
	if len(r.Pods("web", 1)) != 0 {
		t.Error("a new Pod was made beside the terminating one")
	}
	release()
	r.Converged()
}

func TestTheOldCommitServesWhileTheNewOneCannotStart(t *testing.T) {
	r := rig.New(t)
	in := r.Serve()
	good := in.Deliver(r.Web.Open())
	r.Converged()
	servesGood := func() bool {
		pods := r.Pods("web", 1)
		return len(pods) == 2 && slices.ContainsFunc(pods, func(p corev1.Pod) bool { return preview.ReadPod(&p).Ready && p.Labels[kube.LabelSHA] == good.SHA })
	}

	noImage := in.Deliver(r.PushWith(1, fakekubelet.NoImage))
	r.AwaitState("web-pr-1", preview.Failed, "app:"+noImage.SHA)
	in.Deliver(r.PushWith(1, rig.Pending), r.PushWith(1, rig.Pending), r.PushWith(1, fakekubelet.Crashing))
	r.AwaitState("web-pr-1", preview.Failed, "exit code 1")
	await.True(t, "the good Pod and the newest alone", servesGood)

	r.Must(r.Plane.Pods(r.Namespace).Delete(t.Context(), r.Pods("web", 1)[0].Name, metav1.DeleteOptions{}))
	await.True(t, "the good commit to be started again", servesGood)
	in.Deliver(r.Web.Push(1))
	r.Converged()
}

func TestOneRefusedPodStopsNoOther(t *testing.T) {
	r := rig.New(t)
	r.Configure(rig.App("web", "acme/web", `pod: {metadata: {labels: {branch: "{{ .branch }}"}}, spec: {containers: [{name: app, image: app}]}}`))
	r.Web.Open(func(pr *fakegithub.PR) { pr.Branch = "not/a label" })
	r.Web.Open()
	r.Web.Open()
	out, _ := r.Prpod(2, "resync -o json")
	result := rig.Decode[report.Summary](r, out)
	r.WantChanges(result, 2, 0, 0)
	if len(result.Failed) != 1 || !strings.Contains(result.Failed[0].Why, "metadata.labels") {
		t.Errorf("the refusal is not reported in the server's words: %+v", result.Failed)
	}

	in := r.Serve()
	if result := in.Resync(); len(result.Failed) != 1 || len(result.Errors) > 0 {
		t.Errorf("a refused Pod is to be listed under status 200, got %+v", result)
	}
	in.Deliver(r.Web.Edit(1, "edited", func(pr *fakegithub.PR) { pr.Branch = "fine" }))
	r.Converged()
}

func TestWhatIsNotOursIsLeftAlone(t *testing.T) {
	r := rig.New(t)
	r.Configure(rig.App("web", "acme/web", "strategy: Recreate"))
	ctx := t.Context()
	theirs := func(number int) map[string]string {
		return kube.Ref{Instance: "theirs", App: "web", Number: number}.Labels()
	}
	spec := corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app"}}}
	r.PodStatus.Store("", rig.Pending)
	_, err := r.Plane.ConfigMaps(r.Namespace).Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "web-pr-1"}}, metav1.CreateOptions{})
	r.Must(err)
	_, err = r.Plane.ConfigMaps(r.Namespace).Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "web-pr-2", Labels: theirs(2)}}, metav1.CreateOptions{})
	r.Must(err)
	_, err = r.Plane.Pods(r.Namespace).Create(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "web-pr-3"}, Spec: spec}, metav1.CreateOptions{})
	r.Must(err)
	_, err = r.Plane.Pods(r.Namespace).Create(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "their-pod", Labels: theirs(4)}, Spec: spec}, metav1.CreateOptions{})
	r.Must(err)
	_, err = r.Plane.Services(r.Namespace).Create(ctx, &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: "web-preview"}, Spec: corev1.ServiceSpec{ClusterIP: "None"}}, metav1.CreateOptions{})
	r.Must(err)
	versions := func() (all []string) {
		for _, object := range []string{"configmaps/web-pr-1", "configmaps/web-pr-2", "pods/web-pr-3", "pods/their-pod", "services/web-preview"} {
			data, err := r.Plane.Watches().Get().Namespace(r.Namespace).Resource(strings.Split(object, "/")[0]).Name(strings.Split(object, "/")[1]).DoRaw(ctx)
			r.Must(err)
			all = append(all, string(data))
		}
		return all
	}
	before := versions()

	for range 4 {
		r.Web.Open()
	}
	out, _ := r.Prpod(2, "resync")
	if strings.Count(out, "the name is taken") != 4 || len(r.Pods("web", 4)) != 1 {
		t.Errorf("want three previews and the Service reported, and PR 4 made:\n%s", out)
	}
	for number := range 4 {
		r.Web.Close(number + 1)
	}
	r.Prpod(0, "resync")
	r.Prpod(0, "remove web --yes")
	if !slices.Equal(versions(), before) {
		t.Error("an object that is not ours was changed")
	}
}

func TestAMissingRightIsAnErrorAndShowsOnThePreview(t *testing.T) {
	r := rig.New(t)
	r.Web.Open()
	r.API.Forbidden.Store(new("POST /api/v1/namespaces/" + r.Namespace + "/pods"))
	out, _ := r.Prpod(1, "resync")
	r.Contains(out, "prpod rbac")
	r.AwaitState("web-pr-1", preview.Failed, "cannot create")

	r.API.Forbidden.Store(nil)
	r.Serve()
	r.Converged()
}
