package sim

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/test/fakekubelet"
)

// This file has the apps with resources, and plays Kubernetes' controllers for their objects.

const (
	commonResources = `
   {apiVersion: v1, kind: ConfigMap, metadata: {name: "{{ .name }}-settings"}, data: {image: "EDITION:{{ .head_sha }}"}},
   {apiVersion: batch/v1, kind: Job, metadata: {name: "{{ .name }}-migrate", annotations: {helm.sh/hook: "pre-install,pre-upgrade"}}, spec: {template: TEMPLATE}},
   {apiVersion: apps/v1, kind: Deployment, metadata: {name: "{{ .name }}-worker"}, spec: {template: TEMPLATE}}`
	template = `{spec: {containers: [{name: app, image: "EDITION:{{ .head_sha }}"}]}}`

	// In one app the preview's Pod writes to a claim. In the other a StatefulSet has the data.
	withSidecar = `minReady: 3s, resources: [` + commonResources + `,
   {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: "data-{{ .name }}-db-0"}, spec: {accessModes: [ReadWriteOnce]}}],
   pod: {spec: {volumes: [{name: data, persistentVolumeClaim: {claimName: "data-{{ .name }}-db-0"}}],
     containers: [{name: app, image: "EDITION:{{ .head_sha }}", volumeMounts: [{name: data, mountPath: /data}]}]}}`
	withStatefulSet = `minReady: 3s, pod: TEMPLATE, resources: [` + commonResources + `,
   {apiVersion: apps/v1, kind: StatefulSet, metadata: {name: "{{ .name }}-db"},
    spec: {template: {spec: {containers: [{name: db, image: "db:aaa"}]}}, volumeClaimTemplates: [{metadata: {name: data}}]}}]`
)

// A commit's first three digits say what is wrong with it.
const (
	crashes        = "bad"
	migrationFails = "dbf"
	renderFails    = "e44"
	// These two are ready again and again, each time for less than a second.
	podFlaps    = "f1a"
	workerFlaps = "f1b"
)

func is(sha string, faults ...string) bool { return slices.Contains(faults, sha[:3]) }

// isBroken reports whether a commit must never be called ready.
func isBroken(sha string) bool {
	return is(sha, crashes, migrationFails, renderFails, podFlaps, workerFlaps)
}

func claimName(ref preview.Ref) string { return "data-" + ref.Name() + "-db-0" }

// imageOf is the edition and the commit that an object was rendered from.
func imageOf(object *unstructured.Unstructured) string {
	containers, _, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", "template", "spec", "containers")
	if containers, ok := containers.([]any); ok {
		return containers[0].(map[string]any)["image"].(string)
	}
	image, _, _ := unstructured.NestedString(object.Object, "data", "image")
	return image
}

func commitOf(object *unstructured.Unstructured) string {
	_, commit, _ := strings.Cut(imageOf(object), ":")
	return commit
}

// runObject is one object's controller, and the garbage collector.
func (w *world) runObject(at int) {
	object := w.objects[at]
	ref, _ := preview.RefOf(object)
	switch owners, key := object.GetOwnerReferences(), preview.KeyOf(object); {
	case object.GetDeletionTimestamp() != nil && key.Is(preview.Namespace):
		w.emptyNamespace(at)
	case object.GetDeletionTimestamp() != nil:
		if !w.isMounted(ref) {
			w.note("%s is gone", key)
			w.removeObject(at)
		}
	case len(owners) > 0 && w.cascading[owners[0].UID]:
		w.note("%s is collected", key)
		w.judgeDataLoss(object)
		w.deleteObject(at)
	case key.Is(preview.Job) && object.Object["status"] == nil && preview.ReadObject(object).Active:
		w.finishJob(at)
	case key.Is(preview.StatefulSet) && w.findObject(claimName(ref)) < 0:
		w.makeClaim(object, ref)
	case key.Is(preview.Deployment, preview.StatefulSet) && preview.ReadObject(object).Health.State != preview.Ready:
		w.setWorkload(at, !is(commitOf(object), workerFlaps) || !w.quiet)
	}
}

// isMounted reports whether a Pod that has been scheduled keeps the preview's claim from going.
func (w *world) isMounted(ref preview.Ref) bool {
	return slices.ContainsFunc(w.pods, func(pod *corev1.Pod) bool { return belongs(pod, ref) && w.podFacts[pod.UID].mounted })
}

// canMount reports whether the scheduler would place a Pod.
func (w *world) canMount(pod *corev1.Pod) bool {
	if len(pod.Spec.Volumes) == 0 || w.podFacts[pod.UID].mounted {
		return true
	}
	at := w.findObject(pod.Spec.Volumes[0].PersistentVolumeClaim.ClaimName)
	if at < 0 || w.objects[at].GetDeletionTimestamp() != nil {
		return false
	}
	w.podFacts[pod.UID].mounted = true
	return true
}

func (w *world) finishJob(at int) {
	job, outcome := w.objects[at], "Complete"
	if is(commitOf(job), migrationFails) {
		outcome = "Failed"
	} else {
		w.worked[job.GetName()+imageOf(job)] = true
	}
	w.note("the Job %s at %.7s is %s", job.GetName(), commitOf(job), outcome)
	w.editObject(at, func(job *unstructured.Unstructured) { job.Object["status"] = jobStatus(outcome, w.now) })
}

func jobStatus(outcome string, at time.Time) map[string]any {
	return map[string]any{"conditions": []any{map[string]any{"type": outcome, "status": "True", "lastTransitionTime": at.Format(time.RFC3339)}}}
}

// makeClaim gives the claim the labels and annotations of its template, as the StatefulSet controller does.
func (w *world) makeClaim(statefulSet *unstructured.Unstructured, ref preview.Ref) {
	claim := preview.ClaimTemplates(statefulSet)[0].DeepCopy()
	claim.SetAPIVersion("v1")
	claim.SetKind(preview.Claim.Kind)
	claim.SetNamespace(ref.Namespace)
	claim.SetName(claimName(ref))
	w.stamp(claim)
	w.objects = append(w.objects, claim)
	w.objectFacts[claim.GetUID()] = new(*w.objectFacts[statefulSet.GetUID()])
	w.note("the StatefulSet makes %s", claim.GetName())
}

func (w *world) setWorkload(at int, ready bool) {
	workload := w.objects[at]
	w.note("%s at %.7s: ready=%t", workload.GetName(), commitOf(workload), ready)
	w.editObject(at, func(workload *unstructured.Unstructured) { workload.Object["status"] = workloadStatus(workload, ready) })
	w.objectFacts[workload.GetUID()].readySince = time.Time{}
	if ready && preview.ReplicasOf(workload) > 0 {
		w.worked[workload.GetName()+imageOf(workload)] = true
		w.objectFacts[workload.GetUID()].readySince = w.now
	}
}

func workloadStatus(workload *unstructured.Unstructured, ready bool) map[string]any {
	wanted, count, available := preview.ReplicasOf(workload), int64(0), "False"
	if ready || wanted == 0 {
		count, available = wanted, "True"
	}
	return map[string]any{
		"observedGeneration": workload.GetGeneration(), "replicas": wanted, "updatedReplicas": wanted, "currentReplicas": wanted,
		"readyReplicas": count, "availableReplicas": count, "conditions": []any{map[string]any{"type": "Available", "status": available}},
	}
}

// advance lets time pass. Whatever flaps stops being ready first.
func (w *world) advance(d time.Duration) {
	for at, pod := range w.pods {
		if d > 0 && is(pod.Labels[preview.LabelSHA], podFlaps) && len(pod.Status.Conditions) > 0 {
			w.podFacts[pod.UID].killed = true
			w.editPod(at, func(pod *corev1.Pod) { pod.Status = corev1.PodStatus{} })
		}
	}
	for at, object := range w.objects {
		if d > 0 && object.GetKind() == "Deployment" && is(commitOf(object), workerFlaps) && preview.ReplicasOf(object) > 0 {
			w.setWorkload(at, false)
		}
	}
	w.now = w.now.Add(d)
}

// harmObject has someone delete an object that is not data, or has a workload falter.
func (w *world) harmObject() {
	if len(w.objects) == 0 {
		return
	}
	at := w.random.IntN(len(w.objects))
	switch key := preview.KeyOf(w.objects[at]); {
	case key.IsData(), key.Name == "prpod.generated":
	case key.Is(preview.Deployment, preview.StatefulSet) && w.chance(0.7):
		w.setWorkload(at, false)
	default:
		w.note("someone deletes the %s", key)
		w.deleteObject(at)
	}
}

func (k *worker) Objects(ctx context.Context, namespace string, kind preview.Kind, selector string) ([]unstructured.Unstructured, error) {
	if !k.bundles {
		return nil, nil
	}
	// A stack's kinds are listed side by side, and a history has only so many turns.
	if k.stacks && k.listedObjects && k.chance(0.8) {
		return k.Cluster.Objects(ctx, namespace, kind, selector)
	}
	if err := k.turn(); err != nil {
		return nil, err
	}
	k.listedObjects = true
	items, err := k.Cluster.Objects(ctx, namespace, kind, selector)
	for i := range items {
		if k.off != "" {
			items[i] = *k.disguise(items[i].DeepCopy())
		}
	}
	return items, err
}

// disguise changes what a worker reads of an object, to switch a safeguard off.
func (k *worker) disguise(object *unstructured.Unstructured) *unstructured.Unstructured {
	ref, _ := preview.RefOf(object)
	switch read := preview.ReadObject(object); {
	case k.off == healthOfObjects && read.Is(preview.Job):
		object.Object["status"] = jobStatus("Complete", k.now)
	case k.off == healthOfObjects:
		object.Object["status"] = workloadStatus(object, true)
	case k.off == resetNotedOnData && k.known[ref].Blank():
		read.Stamp.Comment = 0
		annotations := object.GetAnnotations()
		annotations[preview.AnnotationStamp] = read.Stamp.String()
		object.SetAnnotations(annotations)
	}
	return object
}

func (k *worker) Claim(ctx context.Context, namespace, name string) (*unstructured.Unstructured, error) {
	if err := k.turn(); err != nil {
		return nil, err
	}
	k.listedObjects = true
	return k.Cluster.Claim(ctx, namespace, name)
}

// WorkloadPods makes up the one Pod that goes with a workload's status.
func (k *worker) WorkloadPods(_ context.Context, workload preview.Manifest) ([]corev1.Pod, error) {
	if err := k.turn(); err != nil {
		return nil, err
	}
	at := k.findObject(workload.Name)
	if at < 0 || workload.Is(preview.Job) || k.objects[at].Object["status"] == nil || preview.ReplicasOf(k.objects[at]) == 0 {
		return nil, nil
	}
	pod := corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "app"}}}}
	pod.Status = *fakekubelet.Crashing(&pod)
	if k.off == minReady {
		pod.Status = readySince(time.Time{})
	} else if since := k.objectFacts[k.objects[at].GetUID()].readySince; !since.IsZero() {
		pod.Status = readySince(since)
	}
	return []corev1.Pod{pod}, nil
}

func readySince(t time.Time) corev1.PodStatus {
	status := *fakekubelet.Ready()
	status.Conditions[0].LastTransitionTime = metav1.NewTime(t)
	return status
}

func (k *worker) ApplyObject(ctx context.Context, object *unstructured.Unstructured) (string, error) {
	return k.writeObject(ctx, "applies", object, k.Cluster.ApplyObject)
}

func (k *worker) PatchObject(ctx context.Context, fields *unstructured.Unstructured) (string, error) {
	if at := k.locate(fields.GetNamespace(), fields.GetName()); k.off == markingAtWake && at >= 0 && fields.GetLabels() == nil && fields.Object["spec"] == nil {
		return k.objects[at].GetResourceVersion(), nil
	}
	if at := k.locate(fields.GetNamespace(), fields.GetName()); at >= 0 && preview.ReadObject(fields).Suspension.Suspended {
		k.invite(k.ownerOf(k.objects[at]), 600)
	}
	return k.writeObject(ctx, "patches", fields, k.Cluster.PatchObject)
}

func (k *worker) writeObject(ctx context.Context, verb string, object *unstructured.Unstructured, write func(context.Context, *unstructured.Unstructured) (string, error)) (string, error) {
	k.mayTimeOut()
	if err := k.turn(); err != nil {
		return "", err
	}
	ref := k.ownerOf(object)
	if at := k.locate(object.GetNamespace(), object.GetName()); at >= 0 && object.GetLabels() == nil {
		return k.writeSleepPatch(ctx, k.ownerOf(k.objects[at]), object)
	}
	if at := k.locate(object.GetNamespace(), object.GetName()); k.off == pinnedValues && at >= 0 && object.GetName() == "prpod.generated" {
		object.SetResourceVersion(k.objects[at].GetResourceVersion())
	}
	if at := k.locate(object.GetNamespace(), object.GetName()); k.off == pinnedApplies && at >= 0 {
		object.SetUID(k.objects[at].GetUID())
		object.SetResourceVersion(k.objects[at].GetResourceVersion())
	}
	if k.off == dataHasNoOwner && preview.KeyOf(object).IsData() {
		object.SetOwnerReferences([]metav1.OwnerReference{{UID: k.known[ref].UID()}})
	}
	version, err := write(ctx, object)
	k.say("%s %s at %.7s, %s: %v", verb, object.GetName(), commitOf(object), object.GetAnnotations()[preview.AnnotationStamp], err)
	if err == nil {
		k.judgeWrite(ref, k.objects[k.locate(object.GetNamespace(), object.GetName())], imageOf(object) != "")
	}
	if err == nil && k.stacks && object.GetNamespace() != "" {
		k.judgeStackWrite(ctx, object)
	}
	return version, k.wrote(err)
}

func (k *worker) DeleteObject(ctx context.Context, object *unstructured.Unstructured) error {
	if err := k.turn(); err != nil {
		return err
	}
	there := k.locate(object.GetNamespace(), object.GetName()) >= 0
	err := k.Cluster.DeleteObject(ctx, object)
	k.say("deletes %s: %v", object.GetName(), err)
	if there && err == nil {
		k.judgeDataLoss(object)
		k.judgeJobDelete(object)
	}
	if there && err == nil && k.stacks {
		k.judgeStackDelete(object)
		if namespace := k.namespace(object.GetName()); namespace != nil && object.GetNamespace() == "" {
			namespace.SetDeletionTimestamp(&metav1.Time{Time: k.now}) // the model has no clock
		}
	}
	return k.wrote(err)
}

// bundleKeys is an app's keys for one edition.
func bundleKeys(keys string, edition int) string {
	return strings.ReplaceAll(strings.ReplaceAll(keys, "TEMPLATE", template), "EDITION", fmt.Sprint("edition-", edition))
}
