package fakekubelet

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// startNode registers a Node whose kubelet answers on loopback.
func (k *Kubelet) startNode(ctx context.Context) (stop func()) {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /containerLogs/{namespace}/{pod}/{container}", k.serveLog)
	server := httptest.NewTLSServer(mux)
	port := server.Listener.Addr().(*net.TCPAddr).Port
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{GenerateName: "node-"}, Status: corev1.NodeStatus{
		Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "127.0.0.1"}},
		DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: int32(port)}},
	}}
	if err := k.Core.Watches().Post().Resource("nodes").Body(node).Do(ctx).Into(node); err != nil && ctx.Err() == nil {
		panic(fmt.Errorf("registering the stand-in's node: %w", err))
	}
	k.node.Store(&node.Name)
	return func() { server.CloseClientConnections(); server.Close() }
}

// bind does the scheduler's part. A Pod that has a node already gives a conflict.
func (k *Kubelet) bind(ctx context.Context, pod *corev1.Pod) error {
	binding := &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}, Target: corev1.ObjectReference{Kind: "Node", Name: *k.node.Load()}}
	err := k.Core.Watches().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("binding").Body(binding).Do(ctx).Error()
	if apierrors.IsConflict(err) {
		return nil
	}
	return err
}

// finishDeletion removes a deleted Pod of this node, which the API server leaves to the kubelet.
func (k *Kubelet) finishDeletion(ctx context.Context, pod *corev1.Pod) {
	if node := k.node.Load(); node != nil && pod.Spec.NodeName == *node && pod.DeletionTimestamp != nil {
		options := metav1.DeleteOptions{GracePeriodSeconds: new(int64), Preconditions: metav1.NewUIDPreconditions(string(pod.UID))}
		_ = k.Core.Pods(pod.Namespace).Delete(ctx, pod.Name, options) // it may have gone already
	}
}

// addContainerStatuses gives each container that has no status one that fits the Pod's phase.
func addContainerStatuses(pod *corev1.Pod, status *corev1.PodStatus) {
	for _, container := range pod.Spec.Containers {
		if slices.ContainsFunc(status.ContainerStatuses, func(s corev1.ContainerStatus) bool { return s.Name == container.Name }) {
			continue
		}
		added := corev1.ContainerStatus{Name: container.Name, Image: container.Image}
		switch status.Phase {
		case corev1.PodRunning:
			added.Ready, added.State.Running = true, &corev1.ContainerStateRunning{}
		case corev1.PodSucceeded:
			added.State.Terminated = &corev1.ContainerStateTerminated{Reason: "Completed"}
		case corev1.PodFailed:
			added.State.Terminated = &corev1.ContainerStateTerminated{Reason: "Error", ExitCode: 1}
		default:
			added.State.Waiting = &corev1.ContainerStateWaiting{Reason: "ContainerCreating"}
		}
		status.ContainerStatuses = append(status.ContainerStatuses, added)
	}
}
