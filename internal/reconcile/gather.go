package reconcile

import (
	"context"
	"fmt"
	"slices"

	"github.com/prpod/prpod/internal/github"
	"github.com/prpod/prpod/internal/plan"
	"github.com/prpod/prpod/internal/preview"
)

// readFiles holds the PR's files against filter.paths, for the previews that need it.
func (r *Reconciler) readFiles(ctx context.Context, pull *github.Detail, subjects []*subject) error {
	subjects = slices.DeleteFunc(slices.Clone(subjects), func(s *subject) bool { return !plan.NeedsFiles(s.app, &pull.Pull, s.record) })
	if len(subjects) == 0 {
		return nil
	}
	files, err := r.GitHub.Files(ctx, pull.Repository, pull.Number)
	if err != nil {
		return err
	}
	cut := len(files) >= github.MostFiles
	whole := pull.ChangedFiles == 0 || len(files) == pull.ChangedFiles || len(files) > 0 && !r.mayLag(pull)
	var names []string
	for _, file := range files {
		if names = append(names, file.Name); file.Former != "" {
			names = append(names, file.Former)
		}
	}
	for _, s := range subjects {
		if touched := cut || s.app.Touches(names); touched || whole { // a list that is cut off rules nothing out
			s.touched = &touched
		} else {
			err = fmt.Errorf("%w: PR %d of %s changes %d files, and %d are listed", ErrLagging, pull.Number, pull.Repository, pull.ChangedFiles, len(files))
		}
	}
	return err
}

// readLine is for a preview that is queued.
func (r *Reconciler) readLine(ctx context.Context, s *subject) (plan.Line, error) {
	objects, err := r.Cluster.Records(ctx, s.ref)
	if err != nil {
		return nil, s.failed("listing the queue", err)
	}
	line := plan.Line{}
	for i := range objects {
		if record, err := preview.DecodeRecord(&objects[i]); err == nil {
			line = append(line, record)
		}
	}
	return line, nil
}
