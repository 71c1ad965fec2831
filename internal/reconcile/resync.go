package reconcile

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/hint"
	"github.com/prpod/prpod/internal/plan"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/replica"
	"github.com/prpod/prpod/internal/repo"
	"github.com/prpod/prpod/internal/resources"
	"github.com/prpod/prpod/internal/source"
	"github.com/prpod/prpod/internal/summary"
	"github.com/prpod/prpod/pkg/kube"
)

const repositoriesAtOnce = 4

// Scope says what a resync covers. The zero Scope is everything.
type Scope struct {
	Repository repo.Name
	// Number narrows it further, to one PR of Repository.
	Number int
	// DryRun reports the changes and makes none.
	DryRun bool
	// Progress is told of each PR that is done. It may be nil.
	Progress func(done, total int)
}

func (s Scope) has(name repo.Name, number int) bool {
	return (s.Repository == "" || s.Repository == name) && (s.Number == 0 || s.Number == number)
}

// resync is one run. Its methods may be called from several goroutines.
type resync struct {
	*Reconciler
	scope    Scope
	snapshot *source.Snapshot
	objects  map[kube.Ref]*preview.Objects
	// resources and originals are what the apps with such keys have in the cluster.
	resources map[kube.Ref][]resources.Object
	originals map[*config.App]*replica.Copy
	// unlisted holds the namespaces of which nothing is known.
	unlisted []string
	// partial is true if one of those may yet turn out to hold previews.
	partial bool

	mu          sync.Mutex
	summary     summary.Summary
	outcomes    []Outcome
	done, total int
}

// Resync compares all PRs with all previews and repairs each difference. It goes on past
// whatever fails, and the summary says what did.
func (r *Reconciler) Resync(ctx context.Context, scope Scope) summary.Summary {
	if scope.DryRun {
		r = r.rehearse()
	}
	run := &resync{
		Reconciler: r, scope: scope, summary: summary.New(r.now(), scope.DryRun),
		objects: map[kube.Ref]*preview.Objects{}, resources: map[kube.Ref][]resources.Object{}, originals: map[*config.App]*replica.Copy{},
	}
	var err error
	if run.snapshot, err = r.Source.Reload(ctx); err != nil {
		run.fail(fmt.Errorf("no usable configuration: %w", err))
		return run.finish()
	}
	if run.snapshot.Broken != nil {
		run.fail(fmt.Errorf("the configuration is broken, so the last good one was used: %w", run.snapshot.Broken))
	}
	run.readCluster(ctx)
	names := run.repositories()
	run.each(len(names), repositoriesAtOnce, func(i int) { run.repository(ctx, names[i]) })
	if !scope.DryRun {
		run.tendApps(ctx)
		run.report(ctx)
	}
	return run.finish()
}

func (run *resync) readCluster(ctx context.Context) {
	for _, namespace := range run.snapshot.Namespaces() {
		all, err := Inventory(ctx, run.Cluster, run.snapshot.Config.Instance, namespace)
		if outOfReach(run.snapshot, namespace, err) {
			run.warn(fmt.Sprintf("no app has the namespace %s any more, and prpod may not read it: delete any previews left there yourself", namespace))
		} else if err != nil {
			run.fail(err)
			run.partial = true
		}
		if err != nil {
			run.unlisted = append(run.unlisted, namespace)
		}
		for _, objects := range all {
			run.objects[objects.Ref] = objects
		}
	}
	run.listResources(ctx)
	for _, app := range run.snapshot.Config.Apps {
		if app.Replicate != nil && run.scope.has(app.Repository, run.scope.Number) {
			original, err := run.Replicas.Copy(ctx, app.Replicate)
			run.fail(err)
			run.originals[app] = original
		}
	}
}

// repositoryOf is "" for objects that nothing ties to a repository.
func (run *resync) repositoryOf(objects *preview.Objects) repo.Name {
	if app := run.snapshot.Config.AppOf(objects.Ref); app != nil && objects.Repository() == "" {
		return app.Repository
	}
	return objects.Repository()
}

func (run *resync) repositories() []repo.Name {
	set := map[repo.Name]bool{}
	for _, app := range run.snapshot.Config.Apps {
		set[app.Repository] = true
	}
	for _, objects := range run.objects {
		set[run.repositoryOf(objects)] = true
	}
	delete(set, "")
	switch only := run.scope.Repository; {
	case only == "":
		return slices.Sorted(maps.Keys(set))
	case set[only]:
		return []repo.Name{only}
	default:
		run.fail(fmt.Errorf("no app has the repository %s: name one of %v", only, slices.Sorted(maps.Keys(set))))
		return nil
	}
}

// pullWork is one PR that the listing or the cluster knows of.
type pullWork struct {
	request Request
	// listed is nil if the listing does not have the PR.
	listed *preview.Pull
}

func (run *resync) repository(ctx context.Context, name repo.Name) {
	work := map[int]*pullWork{}
	of := func(number int) *pullWork {
		if work[number] == nil {
			work[number] = &pullWork{request: Request{Hint: hint.Hint{Repository: name, Number: number}, EventID: "resync"}}
		}
		return work[number]
	}
	for ref, objects := range run.objects {
		if run.repositoryOf(objects) == name {
			of(ref.Number).request.found = append(of(ref.Number).request.found, ref)
			slices.SortFunc(of(ref.Number).request.found, preview.CompareRefs)
		}
	}
	if run.scope.Number != 0 {
		run.pass(ctx, of(run.scope.Number).request)
		run.fillPlaces(ctx, name)
		return
	}

	pulls, err := run.GitHub.OpenPulls(ctx, name)
	run.fail(err)
	for i := range pulls {
		of(pulls[i].Number).listed = &pulls[i]
	}
	run.listed(pulls, len(work))
	apps := run.snapshot.Config.AppsOf(name)
	if len(pulls) > 0 && len(apps) > 0 && err == nil && !run.GitHub.Anonymous() {
		run.findCommands(ctx, name, work)
	}
	// PRs that have yet to join a queue go one by one, so that the older is first in it.
	var inTurn, atOnce []int
	for _, number := range slices.Sorted(maps.Keys(work)) {
		if slices.ContainsFunc(apps, func(app *config.App) bool { return app.MaxPreviews > 0 && run.objects[app.Ref(number)] == nil }) {
			inTurn = append(inTurn, number)
		} else {
			atOnce = append(atOnce, number)
		}
	}
	do := func(numbers []int, workers int) {
		run.each(len(numbers), workers, func(i int) {
			run.pull(ctx, work[numbers[i]], err == nil)
			run.progress()
		})
	}
	do(atOnce, run.Workers)
	do(inTurn, 1)
	run.fillPlaces(ctx, name)
}

// findCommands is for a comment that left its PR's updated_at as it was, being from the same second.
func (run *resync) findCommands(ctx context.Context, name repo.Name, work map[int]*pullWork) {
	comments, err := run.GitHub.NewestComments(ctx, name)
	run.fail(err)
	for _, comment := range comments {
		if w := work[comment.Number]; w != nil && w.listed != nil && comment.Command != "" {
			w.request.Claim.Comment = max(w.request.Claim.Comment, comment.ID)
		}
	}
}

// fillPlaces comes after the PRs, so that it hands out the places that this resync has freed.
func (run *resync) fillPlaces(ctx context.Context, name repo.Name) {
	for _, app := range run.snapshot.Config.AppsOf(name) {
		if app.MaxPreviews == 0 || slices.Contains(run.unlisted, app.Namespace) {
			continue
		}
		line, err := run.readLine(ctx, &subject{ref: app.Ref(0)})
		run.fail(err)
		for _, record := range line.Due(app) {
			run.pass(ctx, Request{Hint: hint.Hint{Repository: name, Number: record.Pull.Number}, EventID: "resync"})
		}
	}
}

// pull acts on the listing only to create a preview that has nothing yet. The listing is
// older than a read of the PR would be, so all else goes through a pass.
func (run *resync) pull(ctx context.Context, work *pullWork, wholeListing bool) {
	if ctx.Err() != nil {
		run.fail(fmt.Errorf("the resync was cut short, and the next one carries on: %w", ctx.Err()))
		return
	}
	subjects := run.subjects(work.request)
	plans := make([]plan.Plan, len(subjects))
	for i, s := range subjects {
		plans[i] = plan.Make(run.input(s, work.listed))
		if differs(s, plans[i], work, wholeListing) || run.resourcesDiffer(s) {
			outcomes := run.pass(ctx, work.request)
			if work.listed == nil && wholeListing && slices.ContainsFunc(outcomes, func(o Outcome) bool { return o.State.Wanted() }) {
				run.warn(fmt.Sprintf("GitHub's list of the open PRs of %s left some out; each was read by itself", work.request.Repository))
			}
			return
		}
	}
	for i, s := range subjects {
		outcome, err := run.apply(ctx, work.request, s, &plans[i])
		if errors.Is(err, errRaced) {
			run.pass(ctx, work.request)
			return
		}
		run.note([]Outcome{outcome}, err)
		if plan.Forgettable(run.input(s, nil)) && !run.awaitsFeedback(s) {
			if err := run.Cluster.DeleteRecord(ctx, s.record.Object); err != nil && !apierrors.IsConflict(err) {
				run.fail(s.failed("deleting the record", err))
			}
		}
	}
}

func (run *resync) subjects(request Request) []*subject {
	return slices.DeleteFunc(subjectsOf(run.snapshot, request), func(s *subject) bool {
		if objects := run.objects[s.ref]; objects != nil {
			s.record, s.pods, s.blocked = objects.Record, objects.Pods, objects.Unreadable
		}
		s.inBulk, s.original = true, run.originals[s.app]
		return slices.Contains(run.unlisted, s.ref.Namespace) || s.movedOn(request.Repository)
	})
}

func differs(s *subject, p plan.Plan, work *pullWork, wholeListing bool) bool {
	listed, command := work.listed, work.request.Claim.Comment
	switch {
	case listed != nil && plan.NeedsFiles(s.app, listed, s.record):
		return true
	case s.record == nil && s.blocked == nil && !preview.AnyLive(s.pods):
		// The listing does for a Pod that needs nothing else to be read.
		return p.Write && (len(p.Start) == 0 || command != 0 || len(s.app.Kinds()) > 0)
	case s.blocked != nil, !p.Empty(), p.Check != nil:
		return true
	case listed != nil:
		return older(listed, s.record) || s.app != nil && samePR(listed, s.record) && command > s.record.Commands.Newest
	}
	// Without the whole listing, reading each PR would be a storm just when GitHub is unwell.
	return wholeListing && !plan.Settled(s.app, s.record)
}

func (run *resync) pass(ctx context.Context, request Request) []Outcome {
	outcomes, err := run.Pass(ctx, request)
	run.note(outcomes, err)
	return outcomes
}

// tendApps sees to what belongs to an app and not to a preview: its Service, and the note
// of where a retired app's previews are.
func (run *resync) tendApps(ctx context.Context) {
	for _, app := range run.snapshot.Config.Apps {
		if !slices.ContainsFunc(run.outcomes, func(o Outcome) bool { return o.State.Wanted() && o.Ref == app.Ref(o.Ref.Number) }) {
			continue
		}
		if err := run.Cluster.EnsureService(ctx, app.Ref(0)); errors.Is(err, kube.ErrNameTaken) {
			run.warn(fmt.Sprintf("the previews of %s have no names in cluster DNS: %v", app.Name, err))
		} else if err != nil {
			run.fail(fmt.Errorf("making the Service of %s: %w", app.Name, cluster.Explain(err)))
		}
	}
	if run.partial {
		return
	}
	var found []source.Place
	for _, ref := range slices.SortedFunc(maps.Keys(run.objects), preview.CompareRefs) {
		if name := run.repositoryOf(run.objects[ref]); name != "" && appOf(run.snapshot.Config, ref, name) == nil {
			found = append(found, source.Place{App: ref.App, Namespace: ref.Namespace, Repository: name})
		}
	}
	for _, place := range run.snapshot.Retired {
		ref := kube.Ref{Instance: run.snapshot.Config.Instance, Namespace: place.Namespace, App: place.App}
		inUse := slices.ContainsFunc(found, func(p source.Place) bool { return p.App == ref.App && p.Namespace == ref.Namespace })
		if !inUse && run.snapshot.Config.AppOf(ref) == nil && !slices.Contains(run.unlisted, ref.Namespace) {
			run.fail(cluster.Explain(run.Cluster.DeleteService(ctx, ref)))
		}
	}
	if len(found)+len(run.snapshot.Retired) > 0 {
		run.fail(run.Source.Retire(ctx, found))
	}
}
