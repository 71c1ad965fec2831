package preview

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/prpod/prpod/pkg/kube"
)

const (
	recordVersion = 1
	recordKey     = "record.json"
)

// State is where a preview stands.
type State string

// The states. A preview that is Waiting, Starting or Failed may still be served by an older commit.
const (
	Waiting  State = "waiting"
	Starting State = "starting"
	Ready    State = "ready"
	Failed   State = "failed"

	Unapproved State = "unapproved"
	Queued     State = "queued"
	Stopped    State = "stopped"
	Expired    State = "expired"
	Skipped    State = "skipped"
	Closed     State = "closed"
)

// Wanted reports whether a preview in this state should have a Pod.
func (s State) Wanted() bool { return s == Waiting || s == Starting || s == Ready || s == Failed }

// Record holds what neither GitHub nor the Pods can tell about a preview. Its lists are
// replaced and never edited, so copies can share them.
type Record struct {
	Version int   `json:"version"`
	State   State `json:"state"`
	// Reason is "plain words" or "plain words: detail". The detail may quote the Pod's spec
	// or the PR, so public pages show the words alone.
	Reason string `json:"reason,omitempty"`
	// Pull is the newest read of GitHub that was acted on.
	Pull Pull `json:"pull"`
	// Generation rises for each new Pod, and is part of its name.
	Generation int `json:"generation"`
	// Wanted is nil when the preview should have no Pod.
	Wanted *Rollout `json:"wanted,omitempty"`
	// Previous is the last rollout that was ready. It is kept running until Wanted is.
	Previous *Rollout `json:"previous,omitempty"`

	// Serving is the commit that the link shows, if any.
	Serving string `json:"serving,omitempty"`

	HeadSeenAt time.Time `json:"headSeenAt,omitzero"`
	ExpiresAt  time.Time `json:"expiresAt,omitzero"`
	EndedAt    time.Time `json:"endedAt,omitzero"`

	// Ticket is the preview's turn in its app's queue. It is zero until one has been drawn.
	Ticket   int      `json:"ticket,omitempty"`
	Commands Commands `json:"commands,omitzero"`
	Paths    Paths    `json:"paths,omitzero"`
	// Original is the digest of what was last copied from the replicated Deployment.
	Original  string    `json:"original,omitempty"`
	Resources Resources `json:"resources,omitzero"`
	Shown     Shown     `json:"shown,omitzero"`

	// Object is the ConfigMap that this was read from, or nil before the first write.
	Object *corev1.ConfigMap `json:"-"`
}

// Rollout is one revision's turn at being the preview. It has one Pod at a time.
type Rollout struct {
	// Order is the generation at which the rollout began. A later rollout wins.
	Order      int    `json:"order"`
	Generation int    `json:"generation"`
	Revision   string `json:"revision"`
	// Pull is what the Pod is made from, so that it can be replaced while GitHub is away.
	Pull     Pull `json:"pull"`
	Recreate bool `json:"recreate,omitempty"`
	// HeldSince is set until the checks that come before the first Pod have passed.
	HeldSince time.Time `json:"heldSince,omitzero"`
	Obstacle  Obstacle  `json:"obstacle,omitzero"`
	// StartedAt is set once this generation's Pod has existed. From then on its absence is a loss.
	StartedAt time.Time `json:"startedAt,omitzero"`
	WasReady  bool      `json:"wasReady,omitempty"`

	// Warnings are what the API server said of the Pod as it took it.
	Warnings []string `json:"warnings,omitempty"`

	Failures int       `json:"failures,omitempty"`
	Failure  string    `json:"failure,omitempty"`
	RetryAt  time.Time `json:"retryAt,omitzero"`
}

// Held reports whether the rollout may not start yet.
func (r *Rollout) Held() bool { return r != nil && !r.HeldSince.IsZero() }

// DecodeRecord reads a record from its ConfigMap. A damaged one comes back as a blank record
// of version 0, which the next read of GitHub fills in. One from a later prpod is an error,
// so that it is not overwritten.
func DecodeRecord(object *corev1.ConfigMap) (*Record, error) {
	var record Record
	err := json.Unmarshal([]byte(object.Data[recordKey]), &record)
	if record.Version > recordVersion {
		return nil, fmt.Errorf("record %s/%s has format %d, and this prpod reads up to %d: upgrade prpod", object.Namespace, object.Name, record.Version, recordVersion)
	}
	if err != nil || record.Version < 1 || record.State.Wanted() != (record.Wanted != nil) {
		record = Record{}
	}
	record.Object = object
	return &record, nil
}

// Blank reports whether the record is absent or damaged.
func (r *Record) Blank() bool { return r == nil || r.Pull.Repository == "" }

// Allowed is the PR at the commit that may run: its head, or for a fork the approved
// commit, which is "" while there is none.
func (r *Record) Allowed() Pull {
	pull := r.Pull
	if pull.Fork {
		pull.HeadSHA = r.Commands.Approved
	}
	return pull
}

// Warnings lists what the API server has said of the wanted Pod and of the resources.
func (r *Record) Warnings() []string {
	if r == nil || r.Wanted == nil {
		return nil
	}
	return slices.Concat(r.Wanted.Warnings, r.Resources.Warnings)
}

// Encode makes the ConfigMap to write, keeping whatever others have put on the one that was read.
func (r *Record) Encode(ref kube.Ref) (*corev1.ConfigMap, error) {
	object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: ref.Namespace, Name: ref.Name(), Labels: ref.Labels()}}
	if r.Object != nil {
		object.ObjectMeta = *r.Object.ObjectMeta.DeepCopy()
		object.ManagedFields = nil
	}
	stored := *r
	stored.Version = recordVersion
	data, err := json.Marshal(stored)
	object.Data = map[string]string{recordKey: string(data)}
	return object, err
}

// Clone returns a copy that can be changed.
func (r *Record) Clone() *Record {
	clone := *r
	if r.Wanted != nil {
		clone.Wanted = new(*r.Wanted)
	}
	if r.Previous != nil {
		clone.Previous = new(*r.Previous)
	}
	return &clone
}

// Owns reports whether the Pod was made for this record, and not for an earlier one of the same name.
func (r *Record) Owns(pod Pod) bool {
	return r != nil && r.Object != nil && pod.RecordUID == r.Object.UID
}

// Owner is for the preview's other objects. The record is their controller, so that no
// ReplicaSet with a matching selector adopts one.
func (r *Record) Owner() []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: r.Object.Name, UID: r.Object.UID, Controller: new(true)}}
}

// PodName names a rollout's Pod. The record must have been written. With the generation
// and the record's UID in it, a name is never needed while an earlier Pod still holds it.
// Recreate wants just that clash, so that two Pods can never run.
func (r *Record) PodName(rollout *Rollout) string {
	if rollout.Recreate {
		return r.Object.Name
	}
	uid := sha256.Sum256([]byte(r.Object.UID))
	return fmt.Sprintf("%s-%x-%d", r.Object.Name, uid[:3], rollout.Generation)
}

// PodNames names the Pods that the record wants.
func (r *Record) PodNames() []string {
	if r == nil {
		return nil
	}
	var names []string
	for _, rollout := range []*Rollout{r.Wanted, r.Previous} {
		if rollout != nil {
			names = append(names, r.PodName(rollout))
		}
	}
	return names
}
