package inspect

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/prpod/prpod/internal/preview"
)

// Pod is one of a preview's Pods.
type Pod struct {
	preview.Pod
	// Owner is the kind and name of its workload, or "".
	Owner string
	// Wanted is true for the preview's own Pod of the newest commit, and Retried for one of a Job that has since succeeded.
	Wanted, Retried bool
	// Containers has the init containers first.
	Containers []Container
}

func (p Pod) hasFailed() bool { return !p.Trouble.IsZero() && !p.Trouble.HasCode(preview.PodCompleted) }

// Container is one container of a Pod.
type Container struct {
	Pod, Name string
	// Status is in a few words, such as "exited with code 1".
	Status   string
	Restarts int
	Init     bool
	// A container that waits to be started again has only the log of its last run, which is also its previous one.
	Running, Waiting bool
	Ready            bool
	// HasLog is false until the container has started, and HasPrevious until it has been restarted or is about to be.
	HasLog, HasPrevious bool
	// Crashed is true if its last run ended badly, and it has not been ready since.
	Crashed bool
}

// String is how a person tells one container from the others.
func (c Container) String() string { return c.Pod + "/" + c.Name }

// CrashIsInPrevious reports whether the container runs again, so that its present log lacks the crash.
func (c Container) CrashIsInPrevious() bool { return c.Crashed && c.Running }

func readPod(object *corev1.Pod) Pod {
	pod := Pod{Pod: preview.ReadPod(object)}
	statuses := slices.Concat(object.Status.ContainerStatuses, object.Status.InitContainerStatuses)
	for i, spec := range slices.Concat(object.Spec.InitContainers, object.Spec.Containers) {
		var status corev1.ContainerStatus
		if at := slices.IndexFunc(statuses, func(s corev1.ContainerStatus) bool { return s.Name == spec.Name }); at >= 0 {
			status = statuses[at]
		}
		exit := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated)
		pod.Containers = append(pod.Containers, Container{
			Pod: object.Name, Name: spec.Name, Status: statusText(status, exit), Restarts: int(status.RestartCount), Init: i < len(object.Spec.InitContainers),
			Running: status.State.Running != nil, Waiting: status.State.Waiting != nil, Ready: status.Ready,
			HasLog: status.State.Running != nil || exit != nil, HasPrevious: status.LastTerminationState.Terminated != nil,
			// An init container that has done its work counts as ready, and a Job's container does not.
			Crashed: exit != nil && !status.Ready && !pod.Terminating && (exit.ExitCode != 0 || status.RestartCount > 0 && !pod.Ended),
		})
	}
	return pod
}

func statusText(status corev1.ContainerStatus, exit *corev1.ContainerStateTerminated) string {
	switch {
	case status.State.Running != nil && status.Ready:
		return "running"
	case status.State.Running != nil:
		return "running, not ready"
	case exit == nil:
		return "not started"
	case exit.Reason == "OOMKilled":
		return "ran out of memory"
	case exit.ExitCode == 0:
		return "finished"
	}
	return fmt.Sprintf("exited with code %d", exit.ExitCode)
}

// Containers lists all of the preview's containers.
func (p *Parts) Containers() (all []Container) {
	for _, pod := range p.Pods {
		all = append(all, pod.Containers...)
	}
	return all
}

// Likeliest returns the container whose log a person most likely wants, given why the preview is in its
// state. It reports false if there is no container.
func (p *Parts) Likeliest(reason preview.Reason) (best Container, found bool) {
	bestScore := -1
	for _, pod := range p.Pods {
		for _, container := range pod.Containers {
			score := 0
			// Each of these outweighs all that follow it. Among equals, the newest Pod wins.
			for _, holds := range []bool{
				reason.Object != "" && (pod.Owner == reason.Object || "Pod "+pod.Name == reason.Object),
				reason.Object == "" && pod.Wanted, !pod.Retried, container.Crashed, !pod.Terminating, pod.hasFailed(), container.HasLog,
				container.Running && !container.Ready, container.Running, !container.Init, pod.Port != 0,
			} {
				score *= 2
				if holds {
					score++
				}
			}
			if score > bestScore {
				best, bestScore = container, score
			}
		}
	}
	return best, bestScore >= 0
}
