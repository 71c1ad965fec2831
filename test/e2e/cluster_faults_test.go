package e2e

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
	"github.com/prpod/prpod/internal/summary"
	"github.com/prpod/prpod/pkg/kube"
	"github.com/prpod/prpod/test/await"
	"github.com/prpod/prpod/test/fakegithub"
	"github.com/prpod/prpod/test/fakekubelet"
)

func TestALostPodOrRecordIsReplacedWithNoResync(t *testing.T) {
	r := newRig(t)
	pods, records := plane.Pods(r.namespace), plane.ConfigMaps(r.namespace)
	harms := []func(pod corev1.Pod, record string) error{
		func(pod corev1.Pod, _ string) error {
			return pods.Delete(t.Context(), pod.Name, metav1.DeleteOptions{})
		},
		func(pod corev1.Pod, _ string) error {
			return r.kubelet.SetStatus(t.Context(), &pod, fakekubelet.Evicted())
		},
		func(pod corev1.Pod, _ string) error {
			return r.kubelet.SetStatus(t.Context(), &pod, &corev1.PodStatus{Phase: corev1.PodSucceeded})
		},
		func(pod corev1.Pod, _ string) error {
			r.holdTerminating(pod)
			return pods.Delete(t.Context(), pod.Name, metav1.DeleteOptions{})
		},
		func(_ corev1.Pod, record string) error {
			return records.Delete(t.Context(), record, metav1.DeleteOptions{})
		},
		func(pod corev1.Pod, record string) error { // as with a garbage collector
			r.must(records.Delete(t.Context(), record, metav1.DeleteOptions{}))
			_ = pods.Delete(t.Context(), pod.Name, metav1.DeleteOptions{}) // prpod may have been quicker
			return nil
		},
		func(_ corev1.Pod, record string) error {
			_, err := records.Patch(t.Context(), record, types.MergePatchType, []byte(`{"data":{"record.json":"{oops"}}`), metav1.PatchOptions{})
			return err
		},
	}
	for range harms {
		r.web.Open()
	}
	r.serve()
	r.converged()
	before := r.podUIDs("web")
	for i, harm := range harms {
		r.must(harm(r.pods("web", i+1)[0], fmt.Sprint("web-pr-", i+1)))
	}
	await.True(t, "all Pods to be new", func() bool {
		return !slices.ContainsFunc(r.podUIDs("web"), func(uid types.UID) bool { return slices.Contains(before, uid) })
	})
	r.converged()
	if listings := len(r.github.Requests("/pulls")) - len(r.github.Requests("/pulls/")); listings != 1 {
		t.Errorf("the PRs were listed %d times, want only the resync at start", listings)
	}
}

func TestAPodThatKeepsDyingIsReplacedEverMoreSlowly(t *testing.T) {
	r := newRig(t)
	starts := make(chan time.Time, 100)
	opened := r.web.Open()
	r.podStatus.Store(opened.SHA, func(pod *corev1.Pod) *corev1.PodStatus {
		starts <- pod.CreationTimestamp.Time
		return fakekubelet.Evicted()
	})
	r.serve()
	await.True(t, "four Pods", func() bool { return len(starts) >= 4 })
	<-starts
	second, third, fourth := <-starts, <-starts, <-starts
	if third.Sub(second) < 2*time.Second || fourth.Sub(third) < 4*time.Second {
		t.Errorf("the waits were %s and %s, want at least 2s and 4s", third.Sub(second), fourth.Sub(third))
	}
	r.awaitState("web-pr-1", preview.Failed, "evicted")
}

func TestANameStillInUseBlocksNothing(t *testing.T) {
	r := newRig(t)
	in := r.serve()
	first := in.deliver(r.web.Open())
	for _, change := range []func() fakegithub.Change{
		func() fakegithub.Change {
			in.deliver(r.web.Close(1))
			r.converged()
			return r.web.Reopen(1)
		},
		func() fakegithub.Change { return r.web.Push(1) },
		func() fakegithub.Change { return r.web.PushCommit(1, first.SHA) },
	} {
		r.converged()
		r.holdTerminating(r.pods("web", 1)[0])
		in.deliver(change())
	}
	r.converged()
}

func TestRecreateNeverRunsTwoPods(t *testing.T) {
	r := newRig(t)
	r.configure(app("web", "acme/web", "strategy: Recreate"))
	in := r.serve()
	in.deliver(r.web.Open())
	r.converged()
	release := r.holdTerminating(r.pods("web", 1)[0])
	in.deliver(r.web.Push(1))
	r.awaitState("web-pr-1", preview.Starting, "old Pod")
	r.contains(r.awaitStatus("http://"+in.router, http.StatusServiceUnavailable, "Host", "web-pr-1.localhost").body, "starting")
	if in.resync(); len(r.pods("web", 1)) != 0 {
		t.Error("a new Pod was made beside the terminating one")
	}
	release()
	r.converged()
}

func TestTheOldCommitServesWhileTheNewOneCannotStart(t *testing.T) {
	r := newRig(t)
	in := r.serve()
	good := in.deliver(r.web.Open())
	r.converged()
	servesGood := func() bool {
		pods := r.pods("web", 1)
		return len(pods) == 2 && slices.ContainsFunc(pods, func(p corev1.Pod) bool { return preview.ReadPod(&p).Ready && p.Labels[kube.LabelSHA] == good.SHA })
	}

	noImage := in.deliver(r.pushWith(1, fakekubelet.NoImage))
	r.awaitState("web-pr-1", preview.Failed, "app:"+noImage.SHA)
	in.deliver(r.pushWith(1, pending), r.pushWith(1, pending), r.pushWith(1, fakekubelet.Crashing))
	r.awaitState("web-pr-1", preview.Failed, "exit code 1")
	await.True(t, "the good Pod and the newest alone", servesGood)

	r.must(plane.Pods(r.namespace).Delete(t.Context(), r.pods("web", 1)[0].Name, metav1.DeleteOptions{}))
	await.True(t, "the good commit to be started again", servesGood)
	in.deliver(r.web.Push(1))
	r.converged()
}

func TestOneRefusedPodStopsNoOther(t *testing.T) {
	r := newRig(t)
	r.configure(app("web", "acme/web", `pod: {metadata: {labels: {branch: "{{ .branch }}"}}, spec: {containers: [{name: app, image: app}]}}`))
	r.web.Open(func(pr *fakegithub.PR) { pr.Branch = "not/a label" })
	r.web.Open()
	r.web.Open()
	out, _ := r.prpod(2, "resync -o json")
	result := decode[summary.Summary](r, out)
	if r.wantChanges(result, 2, 0, 0); len(result.Failed) != 1 || !strings.Contains(result.Failed[0].Why, "metadata.labels") {
		t.Errorf("the refusal is not reported in the server's words: %+v", result.Failed)
	}

	in := r.serve()
	if result := in.resync(); len(result.Failed) != 1 || len(result.Errors) > 0 {
		t.Errorf("a refused Pod is to be listed under status 200, got %+v", result)
	}
	in.deliver(r.web.Edit(1, "edited", func(pr *fakegithub.PR) { pr.Branch = "fine" }))
	r.converged()
}

func TestWhatIsNotOursIsLeftAlone(t *testing.T) {
	r := newRig(t)
	r.configure(app("web", "acme/web", "strategy: Recreate"))
	ctx := t.Context()
	theirs := func(number int) map[string]string {
		return kube.Ref{Instance: "theirs", App: "web", Number: number}.Labels()
	}
	spec := corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app"}}}
	r.podStatus.Store("", pending)
	_, err := plane.ConfigMaps(r.namespace).Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "web-pr-1"}}, metav1.CreateOptions{})
	r.must(err)
	_, err = plane.ConfigMaps(r.namespace).Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "web-pr-2", Labels: theirs(2)}}, metav1.CreateOptions{})
	r.must(err)
	_, err = plane.Pods(r.namespace).Create(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "web-pr-3"}, Spec: spec}, metav1.CreateOptions{})
	r.must(err)
	_, err = plane.Pods(r.namespace).Create(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "their-pod", Labels: theirs(4)}, Spec: spec}, metav1.CreateOptions{})
	r.must(err)
	_, err = plane.Services(r.namespace).Create(ctx, &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: "web-preview"}, Spec: corev1.ServiceSpec{ClusterIP: "None"}}, metav1.CreateOptions{})
	r.must(err)
	versions := func() (all []string) {
		for _, object := range []string{"configmaps/web-pr-1", "configmaps/web-pr-2", "pods/web-pr-3", "pods/their-pod", "services/web-preview"} {
			data, err := plane.Watches().Get().Namespace(r.namespace).Resource(strings.Split(object, "/")[0]).Name(strings.Split(object, "/")[1]).DoRaw(ctx)
			r.must(err)
			all = append(all, string(data))
		}
		return all
	}
	before := versions()

	for range 4 {
		r.web.Open()
	}
	out, _ := r.prpod(2, "resync")
	if strings.Count(out, "the name is taken") != 4 || len(r.pods("web", 4)) != 1 {
		t.Errorf("want three previews and the Service reported, and PR 4 made:\n%s", out)
	}
	for number := range 4 {
		r.web.Close(number + 1)
	}
	r.prpod(0, "resync")
	r.prpod(0, "remove web --yes")
	if !slices.Equal(versions(), before) {
		t.Error("an object that is not ours was changed")
	}
}

func TestAMissingRightIsAnErrorAndShowsOnThePreview(t *testing.T) {
	r := newRig(t)
	r.web.Open()
	r.api.forbidden.Store(new("POST /api/v1/namespaces/" + r.namespace + "/pods"))
	out, _ := r.prpod(1, "resync")
	r.contains(out, "prpod rbac")
	r.awaitState("web-pr-1", preview.Failed, "cannot create")

	r.api.forbidden.Store(nil)
	r.serve()
	r.converged()
}
