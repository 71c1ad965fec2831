package reconcile

import (
	"context"
	"reflect"
	"slices"

	"github.com/prpod/prpod/internal/linked"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/preview/repo"
)

// latestRecords gives the records as the resync has listed them, or as its passes have left them.
func (run *resync) latestRecords() map[preview.Ref]*preview.Record {
	latest := map[preview.Ref]*preview.Record{}
	for ref, observed := range run.previews {
		latest[ref] = observed.Record
	}
	for _, outcome := range run.outcomes {
		if outcome.record != nil {
			latest[outcome.Ref] = outcome.record
		}
	}
	return latest
}

// resyncLinked gives a pass to each PR whose links have changed. It comes after all the repositories,
// so it sees what has become of each, and makes no call of its own.
func (run *resync) resyncLinked(ctx context.Context) {
	cfg := run.snapshot.Config
	if !cfg.HasLinks() {
		return
	}
	latest := run.latestRecords()
	finder := linked.Finder{Records: linked.NewListed(latest), Doubts: run.listContradicts}
	var due []preview.PR
	for ref, record := range latest {
		found, _ := finder.Find(cfg.AppOf(ref), record) // these records never fail
		if found == nil || !run.scope.has(record.Pull.Repository, ref.Number) {
			continue
		}
		if !reflect.DeepEqual(*found, record.Linked) || slices.ContainsFunc(found.PRs, func(pr preview.LinkedPR) bool { return pr.Unconfirmed }) {
			due = append(due, record.Pull.PR())
		}
	}
	slices.SortFunc(due, preview.ComparePRs)
	due = slices.Compact(due)
	run.each(len(due), run.Workers, func(i int) {
		request := resyncRequest(due[i].Repository, due[i].Number)
		request.FromRecord, request.doubts = true, run.listContradicts
		run.pass(ctx, request)
	})
}

// noteOpen keeps the numbers in a whole list of a repository's open PRs, if links may need them.
func (run *resync) noteOpen(name repo.Name, pulls []preview.Pull) {
	if !run.snapshot.Config.HasLinks() {
		return
	}
	numbers := map[int]bool{}
	for _, pull := range pulls {
		numbers[pull.Number] = true
	}
	run.mu.Lock()
	defer run.mu.Unlock()
	run.open[name] = numbers
}

// listContradicts is how a lost webhook is made up for where the linked PR has no record.
func (run *resync) listContradicts(pr preview.LinkedPR) bool {
	open, listed := run.open[pr.Repository]
	return listed && open[pr.Number] != (pr.State == preview.PROpen)
}
