package preview

import (
	"encoding/json"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// This file knows how an object of each kind is kept from running Pods while its preview sleeps. A
// HorizontalPodAutoscaler needs nothing, since it leaves a workload at zero alone.

const (
	// AnnotationSleep holds an object's [Suspension].
	AnnotationSleep   = "prpod/sleep"
	suspensionVersion = 1

	// selectorOfNoNode keeps a DaemonSet, which has no count, off every node.
	selectorOfNoNode = "prpod/asleep"
	annotationPaused = "autoscaling.keda.sh/paused"
	// missedRunSeconds keeps a CronJob from making up, at the wake, for a run that it has slept through.
	missedRunSeconds int64 = 60
)

var (
	scaledObject = schema.GroupKind{Group: "keda.sh", Kind: "ScaledObject"}
	scaledJob    = schema.GroupKind{Group: "keda.sh", Kind: "ScaledJob"}
)

// Suspension is what sleep notes on an object, so that even a rebuilt record can resume it.
type Suspension struct {
	Suspended bool `json:"suspended,omitempty"`
	// Replicas is the count to go back to.
	Replicas int64 `json:"replicas,omitempty"`
	// Generation is the record's at the last write. Each wake raises it, also on an object that has
	// not been suspended yet, so that a slow pass can no longer do that.
	Generation int `json:"generation"`
}

type storedSuspension struct {
	Version int `json:"version"`
	Suspension
}

// readSuspension is zero for an annotation that prpod cannot have written. A chart can set any.
func readSuspension(text string) Suspension {
	var stored storedSuspension
	if text == "" || json.Unmarshal([]byte(text), &stored) != nil || stored.Version != suspensionVersion || stored.Generation >= maxGeneration {
		return Suspension{}
	}
	return stored.Suspension
}

// isActive reports whether an object runs Pods or may start some, and is of a kind that prpod can stop.
func isActive(content *unstructured.Unstructured, health Health) bool {
	suspended, _, _ := unstructured.NestedBool(content.Object, "spec", "suspend")
	switch KeyOf(content).GroupKind {
	case Deployment, StatefulSet, ReplicaSet:
		return ReplicasOf(content) > 0
	case DaemonSet:
		_, isOff, _ := unstructured.NestedString(content.Object, "spec", "template", "spec", "nodeSelector", selectorOfNoNode)
		return !isOff
	case CronJob:
		return !suspended
	case Job:
		return !suspended && health.State == Starting
	case BarePod:
		phase, _, _ := unstructured.NestedString(content.Object, "status", "phase")
		return phase != "Succeeded" && phase != "Failed"
	case scaledObject, scaledJob:
		return content.GetAnnotations()[annotationPaused] != "true"
	}
	return false
}

// SleepPatch is the merge patch that suspends the object as it was read, or that resumes it.
func (o Object) SleepPatch(suspend bool, generation int) *unstructured.Unstructured {
	patch := o.Identity()
	note := Suspension{Suspended: suspend, Generation: generation}
	replicas, switchedOn := o.Suspension.Replicas, any(nil) // null removes a field
	if suspend {
		note.Replicas, replicas, switchedOn = o.Replicas, 0, "true"
	}
	set := func(value any, path ...string) { _ = unstructured.SetNestedField(patch.Object, value, path...) } // the patch has only maps
	text, _ := json.Marshal(storedSuspension{Version: suspensionVersion, Suspension: note})                  // plain fields always encode
	set(string(text), "metadata", "annotations", AnnotationSleep)
	if isAlreadySo := suspend == !o.Active; isAlreadySo {
		return patch
	}
	switch o.GroupKind {
	case Deployment, StatefulSet, ReplicaSet:
		set(replicas, "spec", "replicas")
	case DaemonSet:
		set(switchedOn, "spec", "template", "spec", "nodeSelector", selectorOfNoNode)
	case CronJob, Job:
		set(suspend, "spec", "suspend")
	case scaledObject, scaledJob:
		set(switchedOn, "metadata", "annotations", annotationPaused)
	}
	switch {
	case suspend && o.Is(StatefulSet):
		set("Retain", "spec", "persistentVolumeClaimRetentionPolicy", "whenScaled")
	case suspend && o.Is(CronJob):
		set(missedRunSeconds, "spec", "startingDeadlineSeconds")
	}
	return patch
}
