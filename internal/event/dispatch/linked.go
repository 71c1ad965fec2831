package dispatch

import (
	"context"
	"reflect"

	"github.com/prpod/prpod/internal/linked"
)

// linkedTask follows a change that [linked.Matters]. One run is for all such changes of a moment.
type linkedTask struct{}

// run looks at each preview whose links have changed.
func (linkedTask) run(_ context.Context, w *Watcher) error {
	cfg := w.index.Snapshot().Config
	if !cfg.HasLinks() {
		return nil
	}
	for _, observed := range w.index.All() {
		found, err := linked.Finder{Records: w.index}.Find(cfg.AppOf(observed.Ref), observed.Record)
		if err != nil {
			return err
		}
		if found != nil && !reflect.DeepEqual(*found, observed.Record.Linked) {
			w.due.Add(previewTask(observed.Ref))
		}
	}
	return nil
}
