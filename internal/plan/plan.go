// Package plan decides what a preview needs. It does no I/O and reads no clock.
package plan

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/render/replica"
)

// Input is all that a decision rests on.
type Input struct {
	// App is nil when the configuration no longer has the preview's app.
	App *config.App
	// Pull is nil when GitHub gave no evidence. The record's last word then stands.
	Pull *preview.Pull
	// Record is nil when the preview has none. It must have been read before the Pods.
	Record *preview.Record
	Pods   []preview.Pod
	Now    time.Time

	// The rest is read only where it matters, and is nil if it has not been.

	Comments *Comments
	// Touched says whether the PR changes a file of filter.paths. See [NeedsFiles].
	Touched *bool
	// Line must have been read after the record.
	Line     Line
	Original *replica.Copy
	// Obstacle answers the plan's [Check]. The zero Obstacle is none.
	Obstacle *preview.Obstacle
}

// Change is what a plan comes to, in the user's words.
type Change string

// The changes. A plan that at most updates the record has none.
const (
	Create  Change = "create"
	Replace Change = "replace"
	Delete  Change = "delete"
	// Clean removes Pods that a preview has moved on from.
	Clean Change = "clean"
	// Repair makes or removes further objects, and no Pod.
	Repair Change = "repair"
)

// Plan is the steps for one preview. The record is written first.
type Plan struct {
	Change Change
	// Why explains the change, or why the PR has no preview.
	Why string

	// Record is the record as it should be, or nil if there should be none.
	Record *preview.Record
	Write  bool
	// Start lists the rollouts of Record whose Pod is to be created.
	Start  []*preview.Rollout
	Delete []preview.Pod
	// NextCheck is when time alone will next change the plan, or zero.
	NextCheck time.Time

	// Check is nil when the plan has no question. Polls is true if NextCheck is for asking it again.
	Check *Check
	Polls bool
	// Again is true when writing the record is only a step, and the next can follow at once.
	Again bool
}

// Empty reports whether there is nothing to write.
func (p Plan) Empty() bool { return !p.Write && len(p.Start) == 0 && len(p.Delete) == 0 }

// planner is a plan in the making. It changes only its own copy of the record.
type planner struct {
	Input
	record *preview.Record
	why    string
	// followed is true once the queue has been dealt with.
	followed, again bool
}

// Make plans one preview.
func Make(in Input) Plan {
	p := planner{Input: in, record: startingRecord(in)}
	// A Pod of a generation that this record does not know is a later pass's business.
	p.Pods = slices.DeleteFunc(slices.Clone(in.Pods), func(pod preview.Pod) bool {
		return p.record.Owns(pod) && pod.Generation > p.record.Generation
	})

	p.notePods()
	p.followPull()
	if p.record.Blank() {
		return Plan{Why: p.why}
	}
	p.expire()
	p.replaceLost()
	p.followRecord()
	p.expire() // a preview that has just got a place needs its time too
	check, poll := p.check()
	p.describe()
	p.noteKinds()

	plan := Plan{
		Record:    p.record,
		Write:     in.Record == nil || !reflect.DeepEqual(p.record, in.Record),
		Start:     p.starts(),
		Delete:    p.unwanted(),
		NextCheck: p.nextCheck(poll),
		Check:     check,
		Polls:     check != nil && !poll.IsZero(),
		Again:     p.again,
	}
	plan.Change, plan.Why = p.summarize(plan)
	return plan
}

func startingRecord(in Input) *preview.Record {
	if !in.Record.Blank() {
		return in.Record.Clone()
	}
	record := &preview.Record{}
	if in.Record != nil {
		record.Object = in.Record.Object
	}
	// A damaged record keeps its UID, so it must count on from the Pods that it made.
	for _, pod := range in.Pods {
		if record.Owns(pod) {
			record.Generation = max(record.Generation, pod.Generation)
		}
	}
	return record
}

// noteKinds adds to the kinds. They are taken out again where their objects are deleted.
func (p *planner) noteKinds() {
	if p.App == nil || p.record.Wanted == nil {
		return
	}
	for _, kind := range p.App.Kinds() {
		if known := p.record.Resources.Kinds; !slices.Contains(known, kind) {
			p.record.Resources.Kinds = append(slices.Clone(known), kind)
		}
	}
}

func (p *planner) summarize(plan Plan) (Change, string) {
	renewed := !p.Record.Blank() && p.Record.Generation != p.record.Generation
	hadPreview := preview.AnyLive(p.Pods) || !p.Record.Blank() && p.Record.Wanted != nil && renewed
	switch {
	case p.record.Wanted == nil && len(plan.Delete) > 0:
		return Delete, p.record.Reason
	case p.record.Wanted == nil, p.record.Wanted.Held() && len(plan.Start)+len(plan.Delete) == 0:
		return "", p.record.Reason
	case renewed || len(plan.Start) > 0 || p.Record.Blank():
		p.why = cmp.Or(p.why, "its Pod has yet to be made")
		if hadPreview {
			return Replace, p.why
		}
		return Create, p.why
	case len(plan.Delete) > 0:
		return Clean, "a newer Pod has taken over"
	}
	return "", ""
}
