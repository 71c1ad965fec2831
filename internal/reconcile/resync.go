package reconcile

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/prpod/prpod/internal/cluster/resources"
	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/config/load"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/preview/repo"
	"github.com/prpod/prpod/internal/render/replica"
	"github.com/prpod/prpod/internal/report"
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
	snapshot *load.Snapshot
	objects  map[kube.Ref]*preview.Objects
	// resources and originals are what the apps with such keys have in the cluster.
	resources map[kube.Ref][]resources.Object
	originals map[*config.App]*replica.Copy
	// unlisted holds the namespaces of which nothing is known.
	unlisted []string
	// partial is true if one of those may yet turn out to hold previews.
	partial bool

	mu          sync.Mutex
	summary     report.Summary
	outcomes    []Outcome
	done, total int
}

// Resync compares all PRs with all previews and repairs each difference. It goes on past
// whatever fails, and the summary says what did.
func (r *Reconciler) Resync(ctx context.Context, scope Scope) report.Summary {
	if scope.DryRun {
		r = r.rehearse()
	}
	run := &resync{
		Reconciler: r, scope: scope, summary: report.NewSummary(r.now(), scope.DryRun),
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
