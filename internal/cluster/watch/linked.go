package watch

import (
	"fmt"

	"github.com/prpod/prpod/internal/preview"
)

// Record returns a preview's record, or nil. It fails while that may be only because its namespace is
// still being read.
func (x *Index) Record(ref preview.Ref) (*preview.Record, error) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return x.observed(ref).Record, x.stillReading(scopeOf(ref))
}

// OnBranch lists the PRs that have a record with this [preview.BranchKey]. It fails as [Index.Record] does.
func (x *Index) OnBranch(key string) (prs []preview.PR, _ error) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	for s := range x.watches {
		if err := x.stillReading(s); err != nil {
			return nil, err
		}
	}
	for ref := range x.byBranch[key] {
		if record := x.observed(ref).Record; !record.Blank() {
			prs = append(prs, record.Pull.PR())
		}
	}
	return prs, nil
}

// stillReading is nil for a namespace that cannot be read, since that must hold up no other.
func (x *Index) stillReading(s scope) error {
	if w := x.watches[s]; w != nil && !w.records.synced && !w.records.isFailing() {
		return fmt.Errorf("namespace %s has not been read yet", s.namespace)
	}
	return nil
}

// noteBranch follows a change of a record, from or to nil. The caller holds the lock.
func (x *Index) noteBranch(ref preview.Ref, before, after *preview.Record) {
	if before != nil && before.BranchKey != "" {
		delete(x.byBranch[before.BranchKey], ref)
		if len(x.byBranch[before.BranchKey]) == 0 {
			delete(x.byBranch, before.BranchKey)
		}
	}
	if after != nil && after.BranchKey != "" {
		if x.byBranch[after.BranchKey] == nil {
			x.byBranch[after.BranchKey] = map[preview.Ref]bool{}
		}
		x.byBranch[after.BranchKey][ref] = true
	}
}
