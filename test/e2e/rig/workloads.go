package rig

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/test/await"
)

// Entries for the key resources that need [WithControllers]. The worker and the migration run the
// images worker:COMMIT and migrate:COMMIT.
const (
	claimSpec     = `{accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}`
	ClaimResource = `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: "{{ .name }}-data"}, spec: ` + claimSpec + `}`

	WorkerResource = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: "{{ .name }}-worker"}, spec: {selector: {matchLabels: {worker: "{{ .name }}"}},
    template: {metadata: {labels: {worker: "{{ .name }}"}}, spec: {containers: [{name: worker, image: "worker:{{ .head_sha }}"}]}}}}`
	DatabaseResource = `{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: "{{ .name }}-db"}, spec: {selector: {matchLabels: {db: "{{ .name }}"}},
    template: {metadata: {labels: {db: "{{ .name }}"}}, spec: {containers: [{name: db, image: "db:1"}]}},
    volumeClaimTemplates: [{metadata: {name: rows}, spec: ` + claimSpec + `}]}}`
	MigrationResource = `{apiVersion: batch/v1, kind: Job, metadata: {name: "{{ .name }}-migrate", annotations: {helm.sh/hook: "pre-install,pre-upgrade"}},
    spec: {backoffLimit: 0, template: {spec: {restartPolicy: Never, containers: [{name: migrate, image: "migrate:{{ .head_sha }}"}]}}}}`
)

// WritingPod is the key pod, for a Pod that writes to the claim of [ClaimResource].
const WritingPod = `pod: {spec: {volumes: [{name: data, persistentVolumeClaim: {claimName: "{{ .name }}-data"}}],
    containers: [{name: app, image: "app:{{ .head_sha }}", volumeMounts: [{name: data, mountPath: /data}]}]}}`

// Failed is the status of a Pod whose container has exited with an error, and is not restarted.
func Failed(*corev1.Pod) *corev1.PodStatus { return &corev1.PodStatus{Phase: corev1.PodFailed} }

// Object waits for an object to exist, and not to be terminating.
func (r *Rig) Object(apiVersion, kind, name string) (object *unstructured.Unstructured) {
	r.Helper()
	api, err := r.Plane.Objects(r.Context(), r.Namespace, preview.Kind{APIVersion: apiVersion, Kind: kind})
	r.Must(err)
	await.NoError(r, func() error {
		object, err = api.Get(r.Context(), name, metav1.GetOptions{})
		if err == nil && object.GetDeletionTimestamp() != nil {
			return fmt.Errorf("the %s %s is terminating", kind, name)
		}
		return err
	})
	return object
}

// PodsWith lists the Pods that a label selector picks.
func (r *Rig) PodsWith(selector string) []corev1.Pod {
	r.Helper()
	list, err := r.Plane.Pods(r.Namespace).List(r.Context(), metav1.ListOptions{LabelSelector: selector})
	r.Must(err)
	return list.Items
}
