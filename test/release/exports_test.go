package release

import (
	"context"
	"fmt"
	"testing"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/prpod/prpod/pkg/events"
	"github.com/prpod/prpod/pkg/kube"
)

// What c4594ac exported. This file stops compiling if one of these goes or changes its type.
var _ = struct {
	message   func(event.Event) (*nats.Msg, error)
	publish   func(context.Context, jetstream.Publisher, event.Event) error
	refresh   func(string, int) event.Event
	resync    func() event.Event
	newClient func(*rest.Config) (*kube.Client, error)
	pods      func(*kube.Client, context.Context, kube.Ref, ...string) ([]corev1.Pod, error)
	create    func(*kube.Client, context.Context, *corev1.Pod) error
	remove    func(*kube.Client, context.Context, *corev1.Pod) error
	refOf     func(metav1.Object) (kube.Ref, bool)
	nameTaken error
}{
	events.Message, events.Publish, events.Refresh, events.Resync,
	kube.NewClient, (*kube.Client).Pods, (*kube.Client).CreatePod, (*kube.Client).DeletePod, kube.RefOf, kube.ErrNameTaken,
}

func TestExportsKeepTheirValues(t *testing.T) {
	ref := kube.Ref{Instance: "default", Namespace: "previews", App: "web", Number: 12}
	const ours = "app.kubernetes.io/managed-by:prpod prpod/app:web prpod/instance:default"
	for _, pair := range [][2]string{
		{events.Stream, "PRPOD"}, {events.SubjectPrefix, "prpod.events."},
		{events.SubjectRefresh, "prpod.events.refresh"}, {events.SubjectResync, "prpod.events.resync"},
		{events.TypeRefresh, "prpod.refresh"}, {events.TypeResync, "prpod.resync"},
		{events.TypePodChanged, "prpod.pod.changed"}, {events.TypeFeedbackDue, "prpod.feedback.due"},
		{events.TypePullRequestPrefix, "com.github.pull_request."}, {events.TypeCommentPrefix, "com.github.issue_comment."},
		{events.TypeClosed, "com.github.pull_request.closed"},
		{kube.LabelManagedBy, "app.kubernetes.io/managed-by"}, {kube.ManagedBy, "prpod"}, {kube.LabelInstance, "prpod/instance"},
		{kube.LabelApp, "prpod/app"}, {kube.LabelPR, "prpod/pr"}, {kube.LabelSHA, "prpod/sha"}, {kube.LabelResource, "prpod/resource"},
		{kube.Selector("default"), "app.kubernetes.io/managed-by=prpod,prpod/instance=default"},
		{ref.Name(), "web-pr-12"}, {ref.Hostname(), "pr-12"}, {ref.ServiceName(), "web-preview"},
		{fmt.Sprint(ref.AppLabels()), "map[" + ours + "]"}, {fmt.Sprint(ref.Labels()), "map[" + ours + " prpod/pr:12]"},
	} {
		if pair[0] != pair[1] {
			t.Errorf("got %q, want %q", pair[0], pair[1])
		}
	}
}
