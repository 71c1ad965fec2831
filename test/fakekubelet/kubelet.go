// Package fakekubelet stands in for a node where there is only an API server. It runs no
// image: it sets each Pod's status, and can answer HTTP in the Pod's place.
package fakekubelet

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/preview"
)

// Kubelet looks after one namespace, or with "" after all.
type Kubelet struct {
	Core      *cluster.Core
	Namespace string
	// Status says what becomes of a new Pod, or nil to leave it pending. Without it, all turn [Ready].
	Status func(*corev1.Pod) *corev1.PodStatus
	// App makes what answers for a Pod. Without it, nothing listens.
	App func(*corev1.Pod) http.Handler
	// Drains has the app of a deleted Pod answer on for the Pod's preStop sleep, as on a node.
	// Without it, the app ends at once.
	Drains bool
	// Log gives what a run of a container has printed. ctx has ended already unless the log is followed.
	// With Log, the kubelet has a Node and binds its Pods to that, so that the API server can ask it for logs.
	Log func(ctx context.Context, w io.Writer, pod *corev1.Pod, run Run)

	servers sync.Map
	// node is the name of the Node, once there is one.
	node atomic.Pointer[string]
}

// Ready is the status of a Pod that serves.
func Ready() *corev1.PodStatus {
	return &corev1.PodStatus{
		Phase: corev1.PodRunning, PodIP: "127.0.0.1",
		Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now()}},
	}
}

// Succeeded is the status of a Pod whose containers have ended well.
func Succeeded() *corev1.PodStatus { return &corev1.PodStatus{Phase: corev1.PodSucceeded} }

// Evicted is the status of a Pod that its node has thrown out.
func Evicted() *corev1.PodStatus {
	return &corev1.PodStatus{Phase: corev1.PodFailed, Reason: "Evicted"}
}

// Crashing is the status of a Pod whose container keeps exiting with code 1.
func Crashing(pod *corev1.Pod) *corev1.PodStatus {
	return &corev1.PodStatus{Phase: corev1.PodRunning, ContainerStatuses: []corev1.ContainerStatus{{
		Name: pod.Spec.Containers[0].Name, Image: pod.Spec.Containers[0].Image, RestartCount: 2,
		State:                corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}},
		LastTerminationState: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1}},
	}}}
}

// NoImage is the status of a Pod whose image is not in the registry.
func NoImage(pod *corev1.Pod) *corev1.PodStatus {
	return &corev1.PodStatus{Phase: corev1.PodPending, ContainerStatuses: []corev1.ContainerStatus{{
		Name: pod.Spec.Containers[0].Name, Image: pod.Spec.Containers[0].Image,
		State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff"}},
	}}}
}

// Run works until ctx ends.
func (k *Kubelet) Run(ctx context.Context) {
	var busy sync.WaitGroup
	if k.Log != nil {
		defer k.startNode(ctx)()
	}
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(k.Core.Watches(), "pods", k.Namespace, fields.Everything()),
		ObjectType:    &corev1.Pod{},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(object any) { busy.Go(func() { k.admit(ctx, object.(*corev1.Pod)) }) },
			UpdateFunc: func(_, object any) { busy.Go(func() { k.finishDeletion(ctx, object.(*corev1.Pod)) }) },
			DeleteFunc: func(object any) {
				if pod, ok := object.(*corev1.Pod); ok {
					busy.Go(func() { k.drain(ctx, pod); k.stopServer(pod.UID) })
				}
			},
		},
	})
	informer.RunWithContext(ctx)
	busy.Wait()
	k.servers.Range(func(uid, _ any) bool { k.stopServer(uid.(types.UID)); return true })
}

func (k *Kubelet) admit(ctx context.Context, pod *corev1.Pod) {
	status := Ready()
	if k.Status != nil {
		status = k.Status(pod)
	}
	for status != nil && ctx.Err() == nil {
		if err := k.SetStatus(ctx, pod, status); err == nil || apierrors.IsNotFound(err) || apierrors.IsInvalid(err) {
			return
		}
		time.Sleep(100 * time.Millisecond)
	}
}

// SetStatus replaces a Pod's status.
func (k *Kubelet) SetStatus(ctx context.Context, pod *corev1.Pod, status *corev1.PodStatus) error {
	pods := k.Core.Pods(pod.Namespace)
	if k.App != nil && status.PodIP != "" {
		// macOS has one loopback address, so each Pod gets a port of its own in place of an address.
		server := httptest.NewServer(k.App(pod))
		k.stopServer(pod.UID)
		k.servers.Store(pod.UID, server)
		if _, err := pods.Patch(ctx, pod.Name, types.MergePatchType, portPatch(pod, server.Listener.Addr().(*net.TCPAddr).Port), metav1.PatchOptions{}); err != nil {
			return err
		}
	}
	if k.Log != nil {
		if err := k.bind(ctx, pod); err != nil {
			return err
		}
		addContainerStatuses(pod, status)
	}
	status.QOSClass = pod.Status.QOSClass
	value, err := json.Marshal(status)
	if err != nil {
		return err
	}
	patch := fmt.Appendf(nil, `[{"op":"test","path":"/metadata/uid","value":%q},{"op":"replace","path":"/status","value":%s}]`, pod.UID, value)
	_, err = pods.Patch(ctx, pod.Name, types.JSONPatchType, patch, metav1.PatchOptions{}, "status")
	return err
}

// portPatch has each link that leads to a Pod lead to this port.
func portPatch(pod *corev1.Pod, port int) []byte {
	annotations := map[string]string{}
	for _, link := range preview.ReadExposed(pod) {
		annotations[preview.LinkAnnotation(preview.AnnotationPort, link.Link)] = strconv.Itoa(port)
	}
	if pod.Labels[preview.LabelStack] == "" {
		annotations[preview.AnnotationPort] = strconv.Itoa(port)
	}
	encoded, _ := json.Marshal(annotations)
	return fmt.Appendf(nil, `{"metadata":{"annotations":%s}}`, encoded)
}

func (k *Kubelet) drain(ctx context.Context, pod *corev1.Pod) {
	lifecycle := pod.Spec.Containers[0].Lifecycle
	if !k.Drains || lifecycle == nil || lifecycle.PreStop == nil || lifecycle.PreStop.Sleep == nil {
		return
	}
	select {
	case <-ctx.Done():
	case <-time.After(time.Duration(lifecycle.PreStop.Sleep.Seconds) * time.Second):
	}
}

func (k *Kubelet) stopServer(uid types.UID) {
	if server, ok := k.servers.LoadAndDelete(uid); ok {
		server.(*httptest.Server).Close()
	}
}
