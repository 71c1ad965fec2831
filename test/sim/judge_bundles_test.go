package sim

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/preview/command"
)

// This file holds rule 7, that ready means all of it, and rule 8, that data goes only with the preview.

type objectFacts struct {
	// from and comment are the newest version of the PR and the last comment that the object's maker knew.
	from    time.Time
	comment int64
	// known is the version of the cluster at which its maker's record was written.
	known int
	// appliedFrom is as from, for the last pass that applied the object.
	appliedFrom time.Time
	readySince  time.Time
	// doomed is true for a claim that was there when a record said that the data has ended.
	doomed bool
	// password is the first that a stack's namespace was given.
	password string
}

// judgeWrite checks that no slow pass puts an old bundle over a newer one.
func (k *worker) judgeWrite(ref preview.Ref, object *unstructured.Unstructured, applied bool) {
	record := k.known[ref]
	from := k.truth(&record.Pull).UpdatedAt
	facts := k.objectFacts[object.GetUID()]
	if facts == nil {
		known, _ := strconv.Atoi(record.Version())
		facts = &objectFacts{from: from, comment: record.Commands.Newest, known: known}
		k.objectFacts[object.GetUID()] = facts
	}
	if !applied {
		return
	}
	if from.Before(facts.appliedFrom) && !k.factsOf(ref).meddled {
		k.fail("%s went back to an older bundle", object.GetName())
	}
	facts.appliedFrom = from
}

// judgeReady checks a record that has just turned ready.
func (k *worker) judgeReady(ref preview.Ref, record *preview.Record) {
	commit := record.Wanted.Pull.HeadSHA
	if isBroken(commit) {
		k.fail("%s is called ready at %.7s", ref.Name(), commit)
	}
	if !k.bundles {
		return
	}
	for _, name := range []string{ref.Name() + "-migrate", ref.Name() + "-worker"} {
		if !k.worked[name+"edition-0:"+commit] && !k.worked[name+"edition-1:"+commit] {
			k.fail("%s is called ready at %.7s, where %s has never been", ref.Name(), commit, name)
		}
	}
	if claim := k.claimFacts(ref); claim != nil && claim.doomed {
		k.fail("%s is ready on data that had ended", ref.Name())
	}
}

// claimFacts is nil unless the preview has a claim, or a stack's namespace, that has not been deleted.
func (w *world) claimFacts(ref preview.Ref) *objectFacts {
	name := claimName(ref)
	if w.stacks {
		name = preview.StackNamespace(ref)
	}
	if at := w.findObject(name); at >= 0 && w.objects[at].GetDeletionTimestamp() == nil {
		return w.objectFacts[w.objects[at].GetUID()]
	}
	return nil
}

// noteEndOfData dooms the claim if a record that has just been written ends the preview's data.
func (k *worker) noteEndOfData(ref preview.Ref, before, after *preview.Record) {
	claim := k.claimFacts(ref)
	if before.Blank() || k.factsOf(ref).meddled {
		return // a rebuilt record cannot know of what a slow pass of the lost one has made since
	}
	isNew := func(c comment) bool { return c.ID > before.Commands.Newest && c.ID <= after.Commands.Newest }
	if after.State.DeletesData() || slices.ContainsFunc(k.ordered(ref.Number, "/preview reset"), isNew) || obeyedBy(before, after) == command.Reset {
		k.factsOf(ref).endings++
		if claim != nil {
			claim.doomed = true
		}
	}
}

// judgeDataLoss checks that a claim goes only for a reason that came after its making.
func (w *world) judgeDataLoss(object *unstructured.Unstructured) {
	if !preview.KeyOf(object).IsData() {
		return
	}
	ref := w.ownerOf(object)
	facts, history := w.objectFacts[object.GetUID()], w.versions[ref.Number-1]
	ended := slices.ContainsFunc(history, func(v preview.Pull) bool { return w.unwanted(ref, v) && !v.UpdatedAt.Before(facts.from) })
	reset := slices.ContainsFunc(w.ordered(ref.Number, "/preview reset"), func(c comment) bool { return c.ID > facts.comment })
	reset = reset || w.hasObeyed(ref, command.Reset, facts.known)
	expired := !w.factsOf(ref).expiredAt.Before(facts.from)
	if !ended && !reset && !expired {
		w.fail("the data of %s was deleted with no reason", ref.Name())
	}
}

// judgeServing checks that the link does not move from a commit that works to one that flaps.
func (w *world) judgeServing(ref preview.Ref) {
	observed := w.observe(ref, w.pods)
	works := slices.ContainsFunc(observed.Pods, func(pod preview.Pod) bool {
		return pod.Ready && w.podFacts[pod.UID].proven && !observed.Record.SleptSince(pod)
	})
	if pod := observed.Serving(""); works && pod != nil && isBroken(pod.SHA) && w.factsOf(ref).served {
		w.fail("the link of %s leads to %.7s", ref.Name(), pod.SHA)
	}
}

// settledObjects compares a preview's objects with what its state calls for. commit is "" if it should not run.
func (w *world) settledObjects(observed preview.Observed, commit string, keepsData bool) error {
	record := cmp.Or(observed.Record, &preview.Record{})
	if claim := w.claimFacts(observed.Ref); claim != nil && claim.doomed {
		return fmt.Errorf("still has data that has ended")
	}
	if commit == "" {
		for _, object := range observed.Objects {
			if !keepsData || !object.IsData() {
				return fmt.Errorf("should not have the %s", object)
			}
		}
		return nil
	}
	want := preview.Ready
	if isBroken(commit) {
		want = preview.Failed
	}
	if len(observed.Objects) != len(w.snapshot().Config.Apps[0].Kinds())+map[bool]int{false: 1}[w.sidecar] || record.State != want {
		return fmt.Errorf("has %d objects and is %s (%s), and should be %s", len(observed.Objects), record.State, record.Reason.String(), want)
	}
	for _, object := range observed.Objects {
		atHead := imageOf(object.Content) == fmt.Sprintf("edition-%d:%s", w.edition, commit)
		switch {
		case object.Is(preview.Claim, preview.StatefulSet):
		case object.Is(preview.Deployment) && w.isHeldBack(observed.Ref, commit):
			// Its configuration is new, and its workloads are untouched.
		case !atHead:
			return fmt.Errorf("has the %s at %.17s", object, imageOf(object.Content))
		}
	}
	return nil
}

// isHeldBack reports whether a failed migration has kept a commit's Pod from starting.
func (w *world) isHeldBack(ref preview.Ref, commit string) bool {
	record := w.observe(ref, nil).Record
	return is(commit, migrationFails) && record.Wanted != nil && record.Wanted.StartedAt.IsZero()
}
