package preview

import (
	"cmp"
	"strings"
)

// Serving returns the Pod that the preview's link leads to, or nil. The router, the planner and
// every report ask this one function. The record may be nil or blank.
//
// The wanted rollout serves once all of it has been ready. Until then the previous one does, or
// else the oldest Pod that is ready, which is the wanted one only if there is no other. A doomed
// Pod never serves, and nor does one from before the last sleep.
func Serving(record *Record, pods []Pod) *Pod {
	if !record.Blank() && !record.TakesSlot() {
		return nil
	}
	var best *Pod
	for i := range pods {
		if pod := &pods[i]; pod.Ready && !record.Dooms(pod.Stamp()) && !record.SleptSince(*pod) && (best == nil || compareForServing(record, pod, best) < 0) {
			best = pod
		}
	}
	return best
}

// SleptSince reports whether the preview has fallen asleep after the Pod was made.
func (r *Record) SleptSince(pod Pod) bool {
	return r != nil && (r.Sleep.IsAsleep() || pod.Generation < r.Sleep.Generation)
}

// WokeSince reports whether the preview has woken since an earlier read of the same record.
func (r *Record) WokeSince(earlier *Record) bool {
	return r != nil && earlier != nil && r.Sleep.Generation > earlier.Sleep.Generation
}

func compareForServing(record *Record, a, b *Pod) int {
	return cmp.Or(servingRank(record, a)-servingRank(record, b), a.Order-b.Order, a.Generation-b.Generation, strings.Compare(a.Name, b.Name))
}

func servingRank(record *Record, pod *Pod) int {
	switch {
	case !record.Owns(*pod):
		return 2 // an earlier record made it, so it is older than all of this record's
	case record.IsPodOf(record.Wanted, *pod) && record.Wanted.WasReady:
		return 0
	case record.IsPodOf(record.Previous, *pod):
		return 1
	}
	return 3
}
