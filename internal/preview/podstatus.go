package preview

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// readySince also looks at the containers, since the kubelet can restart one between two of its
// reports, and so never show the Pod as not ready.
func readySince(status corev1.PodStatus) (since time.Time, ready bool) {
	at := slices.IndexFunc(status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
	if at < 0 {
		return time.Time{}, false
	}
	since = status.Conditions[at].LastTransitionTime.Time
	for _, c := range slices.Concat(status.InitContainerStatuses, status.ContainerStatuses) {
		if running := c.State.Running; running != nil && running.StartedAt.After(since) {
			since = running.StartedAt.Time
		}
	}
	return since, true
}

func mayLackSecret(pod *corev1.Pod, trouble Reason) bool {
	fromSecret := func(volume corev1.Volume) bool { return volume.Secret != nil || volume.Projected != nil }
	mounting := slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReadyToStartContainers && c.Status == corev1.ConditionFalse
	})
	return pod.Status.Phase == corev1.PodPending &&
		(mounting && slices.ContainsFunc(pod.Spec.Volumes, fromSecret) || trouble.HasCode(ImagePullFails) && len(pod.Spec.ImagePullSecrets) > 0)
}

// ending says how a Pod ended. It is zero for one that may still run.
func ending(status corev1.PodStatus) Reason {
	switch {
	case status.Phase == corev1.PodSucceeded:
		return Reason{Code: PodCompleted}
	case status.Phase != corev1.PodFailed:
		return Reason{}
	case status.Reason == "Evicted":
		return Reason{Code: PodEvicted}
	case status.Reason != "":
		return Reason{Code: PodFailedWith, Value: status.Reason}
	}
	return Reason{Code: PodFailed}
}

// trouble must give the same reason through every phase of a crash loop or a pull back-off, or
// each phase would cost a write. It quotes no container output.
func trouble(status corev1.PodStatus) Reason {
	for _, c := range status.Conditions {
		if c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable {
			return Reason{Code: Unschedulable}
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
			return Reason{Code: ImagePullFails, Value: c.Image}
		case waiting == "CreateContainerConfigError":
			return Reason{Code: ContainerConfig, Value: c.Name, Detail: c.State.Waiting.Message}
		case exit != nil && exit.Reason == "OOMKilled":
			return Reason{Code: OutOfMemory, Value: c.Name}
		case exit != nil:
			return Reason{Code: Crashing, Value: strconv.Itoa(int(exit.ExitCode)), Detail: c.Name}
		case waiting == "CreateContainerError":
			return Reason{Code: ContainerStart, Value: c.Name}
		}
	}
	return Reason{}
}
