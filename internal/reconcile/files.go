package reconcile

import (
	"context"
	"fmt"
	"slices"

	"github.com/prpod/prpod/internal/github"
	"github.com/prpod/prpod/internal/plan"
)

// observeFiles compares the PR's files with filter.paths, for the previews that need it.
func (p *pass) observeFiles(ctx context.Context, pull *github.Detail, previews []*plan.Input) {
	previews = slices.DeleteFunc(slices.Clone(previews), func(in *plan.Input) bool { return !plan.NeedsFiles(in.App, &pull.Pull, in.Record) })
	if len(previews) == 0 {
		return
	}
	files, err := p.GitHub.Files(ctx, pull.Repository, pull.Number)
	if err != nil {
		p.fail(err)
		return
	}
	cutOff := len(files) >= github.MostFiles
	whole := pull.ChangedFiles == 0 || len(files) == pull.ChangedFiles || len(files) > 0 && !p.mayLag(pull)
	var names []string
	for _, file := range files {
		names = append(names, file.Name)
		if file.Former != "" {
			names = append(names, file.Former)
		}
	}
	for _, in := range previews {
		if touched := cutOff || in.App.Touches(names); touched || whole { // a list that is cut off rules nothing out
			in.Touched = &touched
		} else {
			p.fail(fmt.Errorf("%w: PR %d of %s changes %d files, and %d are listed", ErrLagging, pull.Number, pull.Repository, pull.ChangedFiles, len(files)))
		}
	}
}
