package preview

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// Health says whether an object has become what its spec asks for.
type Health struct {
	// State is Ready, Starting or Failed. A Job is Ready once it has succeeded.
	State  State
	Reason Reason
	// FailedAt is when a Job failed.
	FailedAt time.Time
	// Unobserved is true while the status is still about an earlier spec.
	Unobserved bool
	// Down is true for a workload none of whose Pods is ready.
	Down bool
	// ReadyPods is how many ready Pods a workload's status counts.
	ReadyPods int64
	// Unbound is true for a claim that has no volume yet.
	Unbound bool
}

// healthOf asks kstatus, except for four kinds. kstatus takes a running Job and a failed Pod for current,
// waits for ever for a claim that binds on first use, and does not tell what holds up a namespace.
func healthOf(content *unstructured.Unstructured) Health {
	key := KeyOf(content)
	switch key.GroupKind {
	case Job:
		return typed(content, jobHealth)
	case BarePod:
		return typed(content, podHealth)
	case Claim:
		return typed(content, claimHealth)
	case Namespace:
		return typed(content, namespaceHealth)
	}
	health := kstatusHealth(content)
	if !key.Is(Deployment, StatefulSet, DaemonSet, ReplicaSet) {
		return health
	}
	field := "readyReplicas"
	if key.Is(DaemonSet) {
		field = "numberReady"
	}
	ready, _, _ := unstructured.NestedInt64(content.Object, "status", field)
	switch refusal := replicaFailure(content); {
	case health.State == Starting && refusal != "":
		health.Reason = Reason{Code: PodRefused, Detail: cut(refusal)}
	// kstatus takes a StatefulSet for current, whatever its Pods do, if its updateStrategy is OnDelete.
	case health.State == Starting, health.State == Ready && ready < ReplicasOf(content):
		// kstatus's message counts Pods, and each new count would cost an edit of the PR's comment.
		health.State, health.Reason = Starting, Reason{Code: WaitingForObject, Detail: "not all of its Pods are ready"}
	case health.State == Ready && awaitsDeletedPods(content):
		health.State, health.Reason = Starting, Reason{Code: WaitingForObject, Detail: "its updateStrategy is OnDelete, so delete its old Pods or comment /preview restart"}
	}
	health.ReadyPods, health.Down = ready, ready == 0 && ReplicasOf(content) > 0
	return health
}

// replicaFailure is what the API server has said to a workload's controller against its Pods, or "".
func replicaFailure(content *unstructured.Unstructured) string {
	field, _, _ := unstructured.NestedFieldNoCopy(content.Object, "status", "conditions")
	conditions, _ := field.([]any)
	for _, item := range conditions {
		if c, _ := item.(map[string]any); c["type"] == "ReplicaFailure" && c["status"] == "True" {
			return fmt.Sprint(c["message"])
		}
	}
	return ""
}

// namespaceHealth gives the conditions of a namespace that is being deleted.
func namespaceHealth(namespace *corev1.Namespace) Health {
	if namespace.DeletionTimestamp == nil {
		return Health{State: Ready}
	}
	var conditions []string
	for _, c := range namespace.Status.Conditions {
		if c.Status == corev1.ConditionTrue {
			conditions = append(conditions, fmt.Sprintf("%s: %.200s", c.Type, c.Message))
		}
	}
	return Health{State: Starting, Reason: Reason{Code: NamespaceStuck, Detail: cmp.Or(strings.Join(conditions, "; "), "it has no condition")}}
}

// awaitsDeletedPods reports whether a StatefulSet has outdated Pods that its controller will not replace.
func awaitsDeletedPods(content *unstructured.Unstructured) bool {
	strategy, _, _ := unstructured.NestedString(content.Object, "spec", "updateStrategy", "type")
	updated, _, _ := unstructured.NestedInt64(content.Object, "status", "updatedReplicas")
	return strategy == "OnDelete" && updated < ReplicasOf(content)
}

func kstatusHealth(content *unstructured.Unstructured) Health {
	result, err := status.Compute(content)
	switch {
	case err != nil:
		return unreadableStatus(err)
	case result.Status == status.CurrentStatus:
		return Health{State: Ready}
	case result.Status == status.FailedStatus:
		return Health{State: Failed, Reason: Reason{Code: ObjectFailed, Detail: cut(result.Message)}}
	}
	return Health{
		State: Starting, Reason: Reason{Code: WaitingForObject, Detail: cut(result.Message)},
		Unobserved: slices.ContainsFunc(result.Conditions, func(c status.Condition) bool { return c.Reason == "LatestGenerationNotObserved" }),
	}
}

func cut(message string) string { return fmt.Sprintf("%.500s", message) }

func unreadableStatus(err error) Health {
	return Health{State: Starting, Reason: Reason{Code: WaitingForObject, Detail: "its status cannot be read: " + cut(err.Error())}}
}

func typed[T any](content *unstructured.Unstructured, health func(*T) Health) Health {
	object := new(T)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(content.Object, object); err != nil {
		return unreadableStatus(err)
	}
	return health(object)
}

func jobHealth(job *batchv1.Job) Health {
	for _, c := range job.Status.Conditions {
		switch {
		case c.Status != corev1.ConditionTrue:
		case c.Type == batchv1.JobComplete:
			return Health{State: Ready}
		case c.Type == batchv1.JobFailed:
			return Health{State: Failed, Reason: Reason{Code: JobFailed, Detail: cut(c.Message)}, FailedAt: c.LastTransitionTime.Time}
		}
	}
	if job.Spec.Suspend != nil && *job.Spec.Suspend {
		return Health{State: Starting, Reason: Reason{Code: WaitingForObject, Detail: "it is suspended"}}
	}
	return Health{State: Starting, Reason: Reason{Code: WaitingForJob}}
}

func podHealth(object *corev1.Pod) Health {
	switch pod := ReadPod(object); {
	case pod.Ready, pod.Trouble.HasCode(PodCompleted):
		return Health{State: Ready}
	case !pod.Trouble.IsZero():
		return Health{State: Failed, Reason: pod.Trouble}
	}
	return Health{State: Starting, Reason: Reason{Code: WaitingForObject}}
}

// claimHealth takes a pending claim for one that waits for its first Pod, unless a provisioner has
// been asked for its volume. If a Pod does mount the claim, that Pod cannot turn ready without it.
func claimHealth(claim *corev1.PersistentVolumeClaim) Health {
	switch {
	case claim.Status.Phase == corev1.ClaimBound:
		return Health{State: Ready}
	case claim.Status.Phase == corev1.ClaimLost:
		return Health{State: Failed, Reason: Reason{Code: ObjectFailed, Detail: "its volume is lost"}}
	case claim.Annotations["volume.kubernetes.io/storage-provisioner"] != "":
		return Health{State: Starting, Reason: Reason{Code: ClaimNotBound}, Unbound: true}
	}
	return Health{State: Ready, Unbound: true}
}
