package preview

// State is where a preview stands. What a state means for the preview's workloads, its slot and
// its data is asked through the methods below, so that a new state has to be added only there.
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

	Expired State = "expired"
	Skipped State = "skipped"
	Closed  State = "closed"

	// These two are never stored. [Record.Standing] shows them in the place of another state.
	Ending State = "ending"
	Asleep State = "asleep"
)

// Runs reports whether a preview in this state should have its Pod and its other objects while it is awake.
func (s State) Runs() bool { return s == Waiting || s == Starting || s == Ready || s == Failed }

// MayRun reports whether a preview in this state runs, or will in its turn.
func (s State) MayRun() bool { return s.Runs() || s == Queued }

// DeletesData reports whether this state ends the life of the preview's volume claims.
func (s State) DeletesData() bool { return s == Expired || s == Skipped || s == Closed }

// TakesSlot reports whether the preview counts towards maxPreviews.
func (r *Record) TakesSlot() bool { return r.State.Runs() && !r.Sleep.IsAsleep() }

// IsQueued reports whether the preview waits for a slot, to start or to wake.
func (r *Record) IsQueued() bool { return r.State == Queued || r.Sleep.Phase == WaitingToWake }

// Standing is the state and the reason that people are shown. It differs from the record's own while
// the preview sleeps or wakes, and while the stack of a preview that has ended is being removed.
func (r *Record) Standing() (State, Reason) {
	if !r.State.Runs() && !r.Stack.Ending.IsZero() {
		return Ending, r.Stack.Ending
	}
	if state, reason, hidden := r.sleepStanding(); hidden {
		return state, reason
	}
	return r.State, r.Reason
}
