package reconcile

import (
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/plan"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/pkg/kube"
)

// mostWarnings is how many of the API server's warnings a record keeps for one object.
const mostWarnings = 5

// noteAnswer keeps the server's answer to a step for the next plan, which puts it into the record.
func (p *pass) noteAnswer(ref preview.Ref, step plan.StepID, verb plan.Verb, err error, warnings cluster.Warnings) {
	answer := plan.Answer{Step: step, Verb: verb, At: p.now(), Accepted: err == nil, Warnings: warnings[:min(len(warnings), mostWarnings)]}
	if isRefusal(err) {
		answer.Refusal, answer.Cause = fmt.Sprintf("%.2000s", err), fmt.Sprint(isOwnFault(err), apierrors.ReasonForError(err))
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.answers[ref] = append(p.answers[ref], answer)
}

func (p *pass) answersFor(ref preview.Ref) []plan.Answer {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.answers[ref]
}

// isRefusal reports whether an error is the server's verdict on an object. A conflict is none: it
// is also what two Pods get that update a ResourceQuota at once.
func isRefusal(err error) bool {
	_, answered := errors.AsType[*apierrors.StatusError](err)
	return isOwnFault(err) || answered && !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err)
}

// isOwnFault reports whether an object was refused for what it is. That fails its preview and not
// the pass, since trying the event again would not help.
func isOwnFault(err error) bool {
	_, unknownKind := errors.AsType[*cluster.KindError](err)
	return unknownKind || errors.Is(err, kube.ErrNameTaken) || cluster.Refused(err) || cluster.Mistyped(err)
}
