package sim

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/event"
	"github.com/prpod/prpod/internal/linked"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/preview/repo"
)

// This file has the histories with linked PRs. They have three repositories, whose PRs share one series
// of numbers. web and docs are one repository's, web and api name each other, and db names nothing.

const linkedPRs = 5

var (
	linkedRepositories = []repo.Name{repository, "acme/api", "acme/db"}
	// names has the app that each one's template names.
	names = map[string]string{"web": "api", "docs": "web", "api": "web"}
)

// linkedApps takes the way to make an app from its name and its keys.
func linkedApps(app func(name, keys string) string) (apps string) {
	for _, name := range []string{"web", "docs", "api", "db"} {
		keys, env := "linkedPRs: {dependsOn: true, sameBranch: true},", fmt.Sprintf(`[{name: OTHER, value: '{{ address %q }}'}]`, names[name])
		if names[name] == "" {
			keys, env = "", "[]"
		}
		apps += app(name, fmt.Sprintf(`%s minReady: 0s, port: 80, fallback: "http://staging", pod: {spec: {containers: [{name: app, image: "EDITION:{{ .head_sha }}", env: %s}]}}`, keys, env))
	}
	return apps
}

func repositoryOfApp(name string) repo.Name {
	if name == "api" || name == "db" {
		return repo.Name("acme/" + name)
	}
	return repository
}

func (w *world) repositoryOf(number int) repo.Name {
	if w.linked {
		return linkedRepositories[(number-1)%len(linkedRepositories)]
	}
	return repository
}

func (w *world) hint(number int) event.Hint {
	return event.Hint{Repository: w.repositoryOf(number), Number: number}
}

// describeLinks gives a PR its branch, and often new Depends-On lines. They may name any PR, itself and
// one that is yet to be opened included.
func (w *world) describeLinks(pull *preview.Pull) {
	if pull.Branch == "" {
		pull.Branch = fmt.Sprint("branch-", w.random.IntN(4))
	}
	if w.eventsSuffice {
		pull.Labels = nil
	}
	pull.Merged = pull.Closed && w.chance(0.5)
	if w.chance(0.6) {
		pull.DependsOn = nil
		for _, at := range w.random.Perm(linkedPRs)[:w.random.IntN(3)] {
			pull.DependsOn = append(pull.DependsOn, preview.PR{Repository: w.repositoryOf(at + 1), Number: at + 1})
		}
	}
}

func (k *worker) IsPublic(context.Context, repo.Name) (bool, error) {
	k.singleReads++
	if k.turn() != nil || k.fault(0.05) {
		return false, errFault
	}
	return true, nil
}

func (k *worker) RecordsOnBranch(ctx context.Context, instance, namespace, key string) ([]corev1.ConfigMap, error) {
	k.singleReads++
	if err := k.turn(); err != nil {
		return nil, err
	}
	return k.Cluster.RecordsOnBranch(ctx, instance, namespace, key)
}

// watchedRecords is what dispatch finds links from.
func (w *world) watchedRecords() linked.Records {
	if w.off == watchingLinks {
		return unwatchedRecords{}
	}
	records := map[preview.Ref]*preview.Record{}
	if w.linked {
		for _, ref := range w.refs() {
			records[ref] = w.recordOf(ref)
		}
	}
	return linked.NewListed(records)
}

type unwatchedRecords struct{ linked.Listed }

func (unwatchedRecords) Record(preview.Ref) (*preview.Record, error) { return nil, errFault }

// head is zero for a PR that has not been opened.
func (w *world) head(number int) (head preview.Pull) {
	if history := w.versions[number-1]; len(history) > 0 {
		head = history[len(history)-1]
	}
	return head
}

// hasPreview goes by GitHub. A preview that has expired stays so under a label that would leave it out.
func (w *world) hasPreview(app *config.App, number int) bool {
	head, record := w.head(number), w.recordOf(app.Ref(number))
	return head.Number != 0 && !head.Closed && (len(head.Labels) == 0 || record != nil && record.State == preview.Expired)
}

// trueLinks applies the manual's rules to what GitHub has, and gives each app's PR.
func (w *world) trueLinks(ref preview.Ref) map[string]int {
	cfg, links := w.snapshot().Config, map[string]int{ref.App: ref.Number}
	withPreview := func(number int) []*config.App {
		return slices.DeleteFunc(cfg.AppsOf(w.repositoryOf(number)), func(app *config.App) bool { return !w.hasPreview(app, number) })
	}
	for queue, i := []int{ref.Number}, 0; i < len(queue); i++ {
		head, apps := w.head(queue[i]), withPreview(queue[i])
		var next []int
		if len(apps) > 0 {
			for _, pr := range head.DependsOn {
				next = append(next, pr.Number)
			}
			for _, number := range []int{2, 5, 3, 1, 4} { // by the name of the repository
				if other := w.head(number); other.Branch == head.Branch && other.Repository != head.Repository && len(withPreview(number)) > 0 {
					next = append(next, number)
				}
			}
		} else if head.Number != 0 && !head.Closed {
			apps = cfg.AppsOf(head.Repository)
		}
		for _, app := range apps {
			if links[app.Name] == 0 {
				links[app.Name] = head.Number
			}
		}
		for _, number := range next {
			if !slices.Contains(queue, number) {
				queue = append(queue, number)
			}
		}
	}
	return links
}

// settledLinks holds a preview's record, and the address in its wanted Pod, against the true links.
func (w *world) settledLinks(ref preview.Ref) error {
	record := w.recordOf(ref)
	if !w.linked || names[ref.App] == "" || record.Blank() || record.Wanted == nil {
		return nil
	}
	links := w.trueLinks(ref)
	for _, app := range w.snapshot().Config.Apps {
		if got := record.Linked.NumberOf(app.Name); app.Name != ref.App && got != links[app.Name] {
			return fmt.Errorf("is linked to PR %d of %s, and should be to PR %d", got, app.Name, links[app.Name])
		}
	}
	want := "http://staging"
	if number := links[names[ref.App]]; number != 0 {
		want = fmt.Sprintf("http://pr-%d.%s-preview.previews.svc:80", number, names[ref.App])
	}
	if at := find(w.pods, record.PodName(record.Wanted)); at < 0 || w.pods[at].Spec.Containers[0].Env[0].Value != want {
		return errors.New("has no Pod that calls " + want)
	}
	return nil
}

// judgeLinks checks all previews. Before a resync, a PR that has had no record may still be as it was last seen.
func (w *world) judgeLinks(when string, resynced bool) {
	for _, ref := range w.refs() {
		wasLeftOut := slices.ContainsFunc(w.versions[ref.Number-1], func(v preview.Pull) bool { return len(v.Labels) > 0 })
		if !resynced && (wasLeftOut || w.factsOf(ref).meddled) {
			return
		}
	}
	for _, ref := range w.refs() {
		if err := w.settledLinks(ref); err != nil {
			w.fail("%s: %s %w", when, ref.Name(), err)
		}
	}
}
