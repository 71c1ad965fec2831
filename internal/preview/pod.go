package preview

import (
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/prpod/prpod/internal/preview/repo"
)

// The annotations of a preview's Pod.
const (
	AnnotationFormat     = "prpod/format"
	AnnotationRepository = "prpod/repository"
	AnnotationRecord     = "prpod/record"
	AnnotationGeneration = "prpod/generation"
	AnnotationRollout    = "prpod/rollout"
	AnnotationComment    = "prpod/comment"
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
	// Comment is as in [Stamp].
	Comment int64
	IP      string
	// Claims names the claims that the Pod mounts.
	Claims []string
	// Port is zero when the Pod serves nothing.
	Port int
	// Link names the further link of a stack that leads to this port. It is "" for the preview's own.
	Link string
	// H2C is true for a port that speaks only HTTP/2 without TLS.
	H2C bool

	// Ready is false for a Pod that is terminating or has ended, whatever its conditions say.
	Ready       bool
	Terminating bool
	// MayLackSecret is true while a Pod is stuck on its volumes or its image, and names a
	// Secret for them. If that Secret is missing, only Kubernetes' events say so.
	MayLackSecret bool
	// Ended is true for a Pod that will never run again.
	Ended bool
	// ReadySince is by the node's clock, in whole seconds.
	ReadySince time.Time
	// Trouble says how the Pod ended, or what keeps it from turning ready when that is more than time.
	Trouble Reason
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
		SHA:         object.Labels[LabelSHA],
		RecordUID:   types.UID(object.Annotations[AnnotationRecord]),
		Generation:  number(AnnotationGeneration),
		Order:       number(AnnotationRollout),
		Port:        number(AnnotationPort),
		H2C:         object.Annotations[AnnotationProtocol] == "h2c",
		IP:          object.Status.PodIP,
		Claims:      ClaimsOf(&object.Spec),
		Terminating: object.DeletionTimestamp != nil,
		Trouble:     ending(object.Status),
	}
	pod.Repository, _ = repo.Parse(object.Annotations[AnnotationRepository])
	if comment, ok := object.Annotations[AnnotationComment]; ok {
		pod.Comment, _ = strconv.ParseInt(comment, 10, 64)
	}
	pod.Ended = !pod.Trouble.IsZero()
	if pod.Ended {
		return pod
	}
	pod.ReadySince, pod.Ready = readySince(object.Status)
	pod.Ready = pod.Ready && !pod.Terminating
	if !pod.Ready {
		pod.Trouble = trouble(object.Status)
		pod.MayLackSecret = mayLackSecret(object, pod.Trouble)
	}
	return pod
}

// ClaimsOf names the claims that a Pod mounts.
func ClaimsOf(spec *corev1.PodSpec) (names []string) {
	for _, volume := range spec.Volumes {
		if claim := volume.PersistentVolumeClaim; claim != nil {
			names = append(names, claim.ClaimName)
		}
	}
	return names
}

// Identity is enough of the Kubernetes Pod to delete it as it was seen.
func (p Pod) Identity() *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: p.Namespace, Name: p.Name, UID: p.UID, ResourceVersion: p.ResourceVersion}}
}

// Stamp tells when the Pod was made, as the stamp of any other object does.
func (p Pod) Stamp() Stamp { return Stamp{Generation: p.Order, Comment: p.Comment} }

// AnyLive reports whether one of the Pods has not been deleted.
func AnyLive(pods []Pod) bool {
	return slices.ContainsFunc(pods, func(pod Pod) bool { return !pod.Terminating })
}

// IsRunBy reports whether a workload controls the Pod. A Deployment does so through a ReplicaSet,
// which is named after the Deployment and the Pod's template hash.
func IsRunBy(pod *corev1.Pod, workload Key) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	switch {
	case owner == nil:
		return false
	case workload.GroupKind == Deployment:
		return owner.Kind == "ReplicaSet" && strings.TrimSuffix(owner.Name, "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]) == workload.Name
	}
	return owner.Kind == workload.Kind && owner.Name == workload.Name
}
