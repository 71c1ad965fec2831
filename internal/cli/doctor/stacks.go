package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/cluster/store"
	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/github"
	"github.com/prpod/prpod/internal/preview/repo"
	"github.com/prpod/prpod/internal/stack"
)

// checkStack looks at what a stack needs of the cluster. Its files are for `prpod render`.
func (d *Doctor) checkStack(ctx context.Context, app *config.App) {
	c := d.check("app %s", app.Name)
	client, err := store.New(d.Target)
	if c.unread(err) {
		return
	}
	for _, name := range []string{stack.ApplyRole(d.config.Instance), stack.GuardRole(d.config.Instance)} {
		switch err := d.Target.JSON("GET", "rbac.authorization.k8s.io/v1").Resource("clusterroles").Name(name).Do(ctx).Error(); {
		case cluster.IgnoreGone(err) != nil:
			c.unread(err)
		case err != nil:
			c.fault("the ClusterRole "+name+" does not exist", "apply what `prpod rbac` prints, also if prpod runs outside the cluster")
		}
	}
	expected, err := client.Expect(ctx, app.Ref(1), app.Stack.Secrets)
	if !c.unread(err) && len(expected.Missing) > 0 {
		c.fault(fmt.Sprintf("%s has no Secret %s", app.Namespace, strings.Join(expected.Missing, ", ")), "create it, or take it out of the stack's secrets")
	}
	for _, kind := range app.Stack.CustomKinds() {
		if versions, err := d.Target.Versions(ctx, kind); !c.unread(err) && len(versions) == 0 {
			c.fault("the cluster has no kind "+kind.String(), "install its CRD, or take it out of allowKinds")
		}
	}
	if c.clean() {
		c.ok("the cluster has what its stack needs; `prpod render %s` checks the files", app.Name)
	}
}

// checkContents reads a commit of each repository that a stack's files come from.
func (d *Doctor) checkContents(ctx context.Context, client *github.Client) {
	var checked []stack.Source
	for _, app := range d.config.Apps {
		if app.Stack == nil {
			continue
		}
		source := *cmp.Or(app.Stack.Source, &stack.Source{})
		source.Repository = cmp.Or(source.Repository, string(app.Repository))
		if strings.Contains(source.Ref, "{{") {
			source.Ref = ""
		}
		if slices.Contains(checked, source) {
			continue
		}
		checked = append(checked, source)
		c := d.check("files of %s", source.Repository)
		if _, err := client.Commit(ctx, repo.Name(source.Repository), source.Ref); err != nil {
			c.failed(err)
		} else {
			c.ok("they can be read")
		}
	}
}
