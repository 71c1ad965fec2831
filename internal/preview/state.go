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

	// Ending is never stored. [Record.Standing] shows it in the place of another state.
	Ending State = "ending"
)

// Runs reports whether a preview in this state should have its Pod and its other objects.
func (s State) Runs() bool { return s == Waiting || s == Starting || s == Ready || s == Failed }

// TakesSlot reports whether a preview in this state counts towards maxPreviews.
func (s State) TakesSlot() bool { return s.Runs() }

// DeletesData reports whether this state ends the life of the preview's volume claims.
func (s State) DeletesData() bool { return s == Expired || s == Skipped || s == Closed }
