package preview

import "time"

// SleepPhase says where a preview is between awake and asleep.
type SleepPhase string

// The phases, in their order.
const (
	Awake SleepPhase = ""
	// FallingAsleep lasts until the preview's [Use] has been read once more. Nothing has stopped yet.
	FallingAsleep SleepPhase = "falling"
	Sleeping      SleepPhase = "asleep"
	// WaitingToWake is for a sleeper that is in the queue for a slot.
	WaitingToWake SleepPhase = "queued"
	Waking        SleepPhase = "waking"
)

// Sleep is the record's part for sleepAfter. It stands beside the [Status], which sleep and wake
// leave as it is, so that the PR is told nothing of them.
type Sleep struct {
	Phase SleepPhase `json:"phase,omitempty"`
	// Since is when the preview fell asleep, or when it began to wake.
	Since time.Time `json:"since,omitzero"`
	// Reason says what a wake waits for, if that is more than time.
	Reason Reason `json:"reason,omitzero"`

	// SettledAt is when the preview had finished starting or waking. It is zero until then, and while a Job runs.
	SettledAt time.Time `json:"settledAt,omitzero"`
	// Use is the [Use.Version] at which the preview stopped or joined the queue. Any other version is a visit.
	Use string `json:"use,omitempty"`
	// Visited is true from a visit or a /preview start until the preview has settled. That time is then
	// noted as UsedAt, since the visitor has only just got an answer.
	Visited bool      `json:"visited,omitempty"`
	UsedAt  time.Time `json:"usedAt,omitzero"`

	// Untried is true if the wanted rollout has yet to run. It wakes the preview once it can start,
	// and its PR is told how it goes.
	Untried bool `json:"untried,omitempty"`
	// Generation is the record's at the last wake. An earlier Pod never serves, since a slow pass may yet delete it.
	Generation int `json:"generation,omitempty"`
	// Awaits names the workloads that were ready when the preview fell asleep, until all are so again.
	Awaits []string `json:"awaits,omitempty"`
}

// IsAsleep reports whether the preview's Pod should be gone, and its workloads suspended.
func (s Sleep) IsAsleep() bool { return s.Phase == Sleeping || s.Phase == WaitingToWake }

// AwaitsWorkloads reports whether a wake has yet to bring back the workloads that were ready.
func (s Sleep) AwaitsWorkloads() bool { return s.Phase == Waking && len(s.Awaits) > 0 }

// HoldsRequests reports whether no request may be passed on, even if there is a Pod for it.
func (s Sleep) HoldsRequests() bool {
	return s.Phase == FallingAsleep || s.IsAsleep() || s.AwaitsWorkloads()
}

// AwaitsVisit reports whether the next change of the preview's [Use] wakes it, or moves it up in the queue.
func (r *Record) AwaitsVisit() bool {
	return (r.Sleep.Phase != Awake || r.State == Queued) && !r.Sleep.Visited
}

// sleepStanding is [Record.Standing] for a preview whose sleep hides its state. It reports false for any other.
func (r *Record) sleepStanding() (_ State, _ Reason, hidden bool) {
	switch sleep := r.Sleep; {
	case sleep.Phase == Sleeping:
		return Asleep, r.Reason, true
	case r.IsQueued() && (sleep.Phase == WaitingToWake || sleep.Visited && !sleep.Reason.IsZero()):
		return Queued, sleep.Reason, true
	case sleep.Phase == Waking && !sleep.Untried && sleep.Reason.IsZero():
		return Starting, Reason{Code: IsWaking}, true
	case sleep.Phase == Waking && !sleep.Untried:
		return Starting, sleep.Reason, true
	}
	return "", Reason{}, false
}
