package linked

import "github.com/prpod/prpod/internal/preview"

// Listed is [Records] that are all in memory. It never fails, and its zero value has none.
type Listed struct {
	byRef    map[preview.Ref]*preview.Record
	byBranch map[string][]preview.PR
}

// NewListed takes records that may be nil.
func NewListed(records map[preview.Ref]*preview.Record) Listed {
	listed := Listed{byRef: records, byBranch: map[string][]preview.PR{}}
	for _, record := range records {
		if !record.Blank() && record.BranchKey != "" {
			listed.byBranch[record.BranchKey] = append(listed.byBranch[record.BranchKey], record.Pull.PR())
		}
	}
	return listed
}

// Record implements [Records].
func (l Listed) Record(ref preview.Ref) (*preview.Record, error) { return l.byRef[ref], nil }

// OnBranch implements [Records].
func (l Listed) OnBranch(key string) ([]preview.PR, error) { return l.byBranch[key], nil }
