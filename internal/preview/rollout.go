package preview

import (
	"crypto/sha256"
	"fmt"
	"time"
)

// Rollouts is what the preview runs.
type Rollouts struct {
	// Generation rises for each new Pod, and is part of the Pod's name.
	Generation int `json:"generation"`
	// Inherited is the latest generation that was in the cluster when the record was made.
	Inherited int `json:"inherited,omitempty"`
	// DataFrom is the first generation after the preview's data last ended. Whatever an earlier
	// generation made is doomed.
	DataFrom int `json:"dataFrom,omitempty"`
	// DataUpTo is set if that end was a close or a filter miss. It is the PR's updated_at then, or that
	// of the latest stamp that was doomed already. What was made from a later state of the PR is not
	// doomed. A lost record may have left such an object.
	DataUpTo time.Time `json:"dataUpTo,omitzero"`

	// Wanted is set exactly in the states that [State.Runs].
	Wanted *Rollout `json:"wanted,omitempty"`
	// Previous is the rollout that served before. It is kept running until Wanted is ready.
	Previous *Rollout `json:"previous,omitempty"`

	// Original is the digest of what was last copied from the replicated Deployment.
	Original string `json:"original,omitempty"`
	Flips    Flips  `json:"flips,omitzero"`
	Tags     Tags   `json:"tags,omitzero"`
}

// Rollout is one revision's turn at being the preview. It has one Pod at a time.
type Rollout struct {
	// Order is the generation at which the rollout began, and Generation that of its present Pod.
	Order      int       `json:"order"`
	Generation int       `json:"generation"`
	Revision   string    `json:"revision"`
	BeganAt    time.Time `json:"beganAt,omitzero"`
	// Pull is what the bundle is rendered from, so that it can be repaired while GitHub is away.
	Pull     Pull `json:"pull"`
	Recreate bool `json:"recreate,omitempty"`
	// Restart is true if /preview restart asked for the rollout.
	Restart bool `json:"restart,omitempty"`

	// Stack is nil unless the rollout is a stack's. It then has no Pod of its own.
	Stack *StackRollout `json:"stack,omitempty"`

	// Unchecked is true until it is known that the Pod's images and ConfigMaps exist.
	Unchecked bool     `json:"unchecked,omitempty"`
	Obstacle  Obstacle `json:"obstacle,omitzero"`
	// UnansweredSince is when the registry began to give no answer about the images. It stays set if
	// the rollout has started without one.
	UnansweredSince time.Time `json:"unansweredSince,omitzero"`
	// ImageWarning says why the images may not be the commit's, or were not waited for.
	ImageWarning Reason `json:"imageWarning,omitzero"`
	// PulledAt is the generation at which the resources with a reused tag last had to pull it anew.
	PulledAt int `json:"pulledAt,omitempty"`
	// AwaitsJobs is true until the early Jobs have finished, if something else serves meanwhile.
	AwaitsJobs bool `json:"awaitsJobs,omitempty"`
	JobRetries int  `json:"jobRetries,omitempty"`

	// StartedAt is set once this generation's Pod has existed. From then on its absence is a loss.
	// For a stack, it is when its workloads were let through.
	StartedAt time.Time `json:"startedAt,omitzero"`
	// HealthySince is when the other workloads were first seen ready, while minReady runs.
	HealthySince time.Time `json:"healthySince,omitzero"`
	// WasReady is true once all of the rollout has been ready.
	WasReady bool `json:"wasReady,omitempty"`

	// Warnings are what the API server said of the Pod as it took it.
	Warnings []string `json:"warnings,omitempty"`

	// Failures counts the Pods that were lost or refused in a row, and Failure is about the last.
	Failures int       `json:"failures,omitempty"`
	Failure  Reason    `json:"failure,omitzero"`
	RetryAt  time.Time `json:"retryAt,omitzero"`
}

func (r *Rollout) clone() *Rollout {
	if r == nil {
		return nil
	}
	clone := *r
	if r.Stack != nil {
		clone.Stack = new(*r.Stack)
	}
	return &clone
}

// Obstacle is what keeps a rollout's Pod from starting, where the Pod itself cannot show that.
type Obstacle struct {
	// State is Waiting for what may pass by itself, and Failed for what a person must fix.
	State  State  `json:"state"`
	Reason Reason `json:"reason"`
}

// Flips follows the changes of revision that no change of the PR explains.
type Flips struct {
	// Left lists the revisions that such changes have left, and At is the time of the last change.
	Left []string  `json:"left"`
	At   time.Time `json:"at"`
	// Count is how often a change went back to one of Left.
	Count int `json:"count,omitempty"`
}

// FreeFlips is how often a revision may come back before it has to wait.
const FreeFlips = 3

// FlipWarning is what people are told of a preview whose flips are [Flips.Frequent].
const FlipWarning = "its template keeps changing back and forth, so each change now waits for up to 5 minutes: " +
	"check that no two prpods with different configurations have the same instance"

// Frequent reports whether the revision has flipped so often that it backs off.
func (f Flips) Frequent() bool { return f.Count >= FreeFlips }

// Owns reports whether the Pod was made for this record, and not for an earlier one of the same name.
func (r *Record) Owns(pod Pod) bool { return r.UID() != "" && pod.RecordUID == r.UID() }

// IsPodOf reports whether the Pod is the present one of a rollout, which may be nil.
func (r *Record) IsPodOf(rollout *Rollout, pod Pod) bool {
	return rollout != nil && r.Owns(pod) && pod.Generation == rollout.Generation
}

// PodName names a rollout's Pod. The record must have been written. With the generation
// and the record's UID in it, a name is never needed while an earlier Pod still holds it.
// Recreate wants just that clash, so that two Pods can never run.
func (r *Record) PodName(rollout *Rollout) string {
	if rollout.Recreate {
		return r.Meta.Name
	}
	uid := sha256.Sum256([]byte(r.Meta.UID))
	return fmt.Sprintf("%s-%x-%d", r.Meta.Name, uid[:3], rollout.Generation)
}

// PodNames names the Pods that the record wants.
func (r *Record) PodNames() []string {
	if r == nil {
		return nil
	}
	var names []string
	for _, rollout := range []*Rollout{r.Wanted, r.Previous} {
		if rollout != nil && !rollout.IsStack() {
			names = append(names, r.PodName(rollout))
		}
	}
	return names
}
