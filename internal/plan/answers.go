package plan

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/prpod/prpod/internal/preview"
)

// StepID tells the steps of one pass apart. A step that has had its answer is not planned again.
type StepID struct {
	Record types.UID
	// Object is zero for the preview's Pod.
	Object     preview.Key
	Generation int
	// Selects is as in [preview.Stamp]. The serving Pod can change in the middle of a pass.
	Selects string
	// Sleep is the verb of a [Suspend] or a [Resume], and else "".
	Sleep Verb
}

// Answer is what came of a [PodStep] or an [ObjectStep]. If the step was neither accepted nor
// refused, a pass beside this one had taken it.
type Answer struct {
	Step StepID
	// Verb is "" for the Pod.
	Verb     Verb
	At       time.Time
	Accepted bool
	// Refusal is in the server's words. Cause stays the same for as long as their meaning does.
	Refusal, Cause string
	Warnings       []string
}

// answerTo returns the latest answer about an object's manifest at a generation, or nil.
func (p *planner) answerTo(object preview.Key, generation int) *Answer {
	for i, answer := range slices.Backward(p.in.Answers) {
		if step := answer.Step; step.Record == p.record.UID() && step.Object == object && step.Generation == generation && step.Sleep == "" {
			return &p.in.Answers[i]
		}
	}
	return nil
}
