package preview

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/prpod/prpod/internal/preview/repo"
	"github.com/prpod/prpod/pkg/kube"
)

// The annotations of a preview's Pod.
const (
	AnnotationFormat     = "prpod/format"
	AnnotationRepository = "prpod/repository"
	AnnotationRecord     = "prpod/record"
	AnnotationGeneration = "prpod/generation"
	AnnotationRollout    = "prpod/rollout"
	AnnotationPort       = "prpod/port"
	AnnotationProtocol   = "prpod/protocol"

	// PodFormat is the version of the labels and annotations.
	PodFormat = "1"
)

// Pod is what prpod needs to know of a Kubernetes Pod. It is small, since a watch keeps one for each.
type Pod struct {
	Namespace, Name string
	UID             types.UID
	ResourceVersion string
	CreatedAt       time.Time

	Repository        repo.Name
	SHA               string
	RecordUID         types.UID
	Generation, Order int
	IP                string
	// Port is zero when the Pod serves nothing.
	Port int
	// H2C is true for a port that speaks only HTTP/2 without TLS.
	H2C bool

	// Ready is false for a Pod that is terminating or has ended, whatever its conditions say.
	Ready       bool
	Terminating bool
	// Ended says how a Pod that will never run again ended.
	Ended string
	// MayLackSecret is true while a Pod is stuck on its volumes or its image, and names a
	// Secret for them. If that is missing, only Kubernetes' events say so.
	MayLackSecret bool
	// Trouble says what keeps a Pod from turning ready, when that is more than time.
	Trouble string
}

// ReadPod sums up a Pod.
func ReadPod(object *corev1.Pod) Pod {
	number := func(key string) int {
		n, _ := strconv.Atoi(object.Annotations[key]) // a damaged annotation makes the Pod unwanted
		return n
	}
	pod := Pod{
		Namespace: object.Namespace, Name: object.Name, UID: object.UID, ResourceVersion: object.ResourceVersion,
		CreatedAt:   object.CreationTimestamp.Time,
		SHA:         object.Labels[kube.LabelSHA],
		RecordUID:   types.UID(object.Annotations[AnnotationRecord]),
		Generation:  number(AnnotationGeneration),
		Order:       number(AnnotationRollout),
		Port:        number(AnnotationPort),
		H2C:         object.Annotations[AnnotationProtocol] == "h2c",
		IP:          object.Status.PodIP,
		Terminating: object.DeletionTimestamp != nil,
		Ended:       ending(object.Status),
	}
	pod.Repository, _ = repo.Parse(object.Annotations[AnnotationRepository])
	pod.Ready = !pod.Terminating && pod.Ended == "" && slices.ContainsFunc(object.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
	if !pod.Ready {
		pod.Trouble = trouble(object.Status)
		pod.MayLackSecret = mayLackSecret(object, pod.Trouble)
	}
	return pod
}

// Identity is enough of the Kubernetes Pod to delete it as it was seen.
func (p Pod) Identity() *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: p.Namespace, Name: p.Name, UID: p.UID, ResourceVersion: p.ResourceVersion}}
}

// ReadyPods returns the ready Pods, the one that should serve first.
func ReadyPods(record *Record, pods []Pod) []Pod {
	ready := slices.DeleteFunc(slices.Clone(pods), func(p Pod) bool { return !p.Ready })
	slices.SortFunc(ready, func(a, b Pod) int {
		if owned := record.Owns(a); owned != record.Owns(b) {
			if owned {
				return -1
			}
			return 1
		}
		return cmp.Or(b.Order-a.Order, b.Generation-a.Generation, strings.Compare(a.Name, b.Name))
	})
	return ready
}

func mayLackSecret(pod *corev1.Pod, trouble string) bool {
	fromSecret := func(volume corev1.Volume) bool { return volume.Secret != nil || volume.Projected != nil }
	mounting := slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReadyToStartContainers && c.Status == corev1.ConditionFalse
	})
	return pod.Status.Phase == corev1.PodPending &&
		(mounting && slices.ContainsFunc(pod.Spec.Volumes, fromSecret) || strings.HasPrefix(trouble, noImage) && len(pod.Spec.ImagePullSecrets) > 0)
}

const noImage = "its image cannot be pulled: "

func ending(status corev1.PodStatus) string {
	switch {
	case status.Phase == corev1.PodSucceeded:
		return "the Pod ran to its end"
	case status.Phase != corev1.PodFailed:
		return ""
	case status.Reason == "Evicted":
		return "the Pod was evicted"
	case status.Reason != "":
		return "the Pod failed (" + status.Reason + ")"
	}
	return "the Pod failed"
}

// trouble must give the same words through every phase of a crash loop or a pull
// back-off, or each phase would cost a write. It quotes no container output.
func trouble(status corev1.PodStatus) string {
	for _, c := range status.Conditions {
		if c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable {
			return "no node has room for the Pod, or none suits it"
		}
	}
	for _, c := range slices.Concat(status.InitContainerStatuses, status.ContainerStatuses) {
		exit := cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated)
		waiting := ""
		if c.State.Waiting != nil {
			waiting = c.State.Waiting.Reason
		}
		switch {
		case c.Ready, c.State.Terminated != nil && c.State.Terminated.ExitCode == 0 && c.RestartCount == 0:
		case slices.Contains([]string{"ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName"}, waiting):
			return noImage + c.Image
		case waiting == "CreateContainerConfigError":
			return fmt.Sprintf("a container cannot be set up: %s: %s", c.Name, c.State.Waiting.Message)
		case exit != nil && exit.Reason == "OOMKilled":
			return "a container runs out of memory: " + c.Name
		case exit != nil:
			return fmt.Sprintf("a container is crashing with exit code %d: %s", exit.ExitCode, c.Name)
		case waiting == "CreateContainerError":
			return "a container cannot be started: " + c.Name
		}
	}
	return ""
}
