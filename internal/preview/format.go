package preview

import (
	"encoding/json"
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	recordVersion = 2
	recordKey     = "record.json"
)

type storedRecord struct {
	Version int `json:"version"`
	Record
}

// DecodeRecord reads a record of any version so far from its ConfigMap. A damaged one comes back
// blank, and the next read of GitHub fills it in. One from a later prpod is an error, so that it
// is not overwritten.
func DecodeRecord(object *corev1.ConfigMap) (*Record, error) {
	data := []byte(object.Data[recordKey])
	var stored storedRecord
	err := json.Unmarshal(data, &stored)
	switch {
	case stored.Version > recordVersion:
		return nil, fmt.Errorf("record %s/%s has format %d, and this prpod reads up to %d: upgrade prpod", object.Namespace, object.Name, stored.Version, recordVersion)
	case stored.Version == 1:
		stored.Record, err = migrateVersion1(data)
	}
	record := stored.Record
	if err != nil || stored.Version < 1 || record.Blank() || record.State.Runs() != (record.Wanted != nil) {
		// A slow pass may still create a Pod under the old count, so the count must go on from there.
		generation, _ := strconv.Atoi(object.Annotations[AnnotationGeneration])
		record = Record{Rollouts: Rollouts{Generation: generation}}
	}
	record.Meta = new(object.ObjectMeta)
	record.Meta.ManagedFields = nil
	return &record, nil
}

// Encode makes the ConfigMap to write. It keeps the metadata that others have put on the one that was read.
func (r *Record) Encode(ref Ref) (*corev1.ConfigMap, error) {
	data, err := json.Marshal(storedRecord{Version: recordVersion, Record: *r})
	if err != nil {
		return nil, err
	}
	object := &corev1.ConfigMap{Data: map[string]string{recordKey: string(data)}}
	if r.Meta != nil {
		object.ObjectMeta = *r.Meta.DeepCopy()
		object.ManagedFields = nil
	} else {
		object.ObjectMeta = metav1.ObjectMeta{Namespace: ref.Namespace, Name: ref.Name(), Labels: ref.Labels()}
	}
	metav1.SetMetaDataAnnotation(&object.ObjectMeta, AnnotationGeneration, strconv.Itoa(r.Generation))
	delete(object.Labels, LabelBranch)
	if r.BranchKey != "" {
		metav1.SetMetaDataLabel(&object.ObjectMeta, LabelBranch, r.BranchKey)
	}
	return object, nil
}
