package logs

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/cluster/inspect"
)

// lookInterval is how often --follow looks for new containers, and opens again a log that has broken off.
const lookInterval = 2 * time.Second

type containerID struct {
	pod  types.UID
	name string
}

// progress is how much of a container's runs has been printed. Whoever sets busy owns the other fields.
type progress struct {
	busy atomic.Bool
	last time.Time
	// ended counts the runs that had ended when their logs were read to the end.
	ended int
}

// follow prints each line of each run once. It gives up only on a missing right, which keeps out every log.
func (p *printer) follow(ctx context.Context, parts *inspect.Parts) error {
	ctx, stop := context.WithCancelCause(ctx)
	var printing sync.WaitGroup
	defer printing.Wait()
	defer stop(nil)
	if len(parts.Pods) == 0 {
		p.note("%s has no Pod. Waiting for one.", p.ref.Name())
	}
	runs := map[containerID]*progress{}
	start := func(parts *inspect.Parts, pod inspect.Pod, container inspect.Container) {
		key := containerID{pod.UID, container.Name}
		if runs[key] == nil {
			runs[key] = &progress{}
		}
		if r := runs[key]; container.HasLog && r.busy.CompareAndSwap(false, true) {
			printing.Go(func() { p.goOn(ctx, parts, container, r, stop) })
		}
	}
	for {
		for _, pod := range parts.Pods {
			for _, container := range pod.Containers {
				start(parts, pod, container)
			}
		}
		select {
		case <-ctx.Done():
			if cause := context.Cause(ctx); cluster.LacksRight(cause) {
				return cause
			}
			return nil
		case <-time.After(lookInterval):
		}
		if _, now, _ := p.look(ctx); now != nil { // a look that fails is tried again
			parts = now
		}
	}
}

func (p *printer) goOn(ctx context.Context, parts *inspect.Parts, container inspect.Container, r *progress, stop context.CancelCauseFunc) {
	defer r.busy.Store(false)
	if r.ended > container.Restarts {
		return
	}
	last, err := p.print(ctx, parts, container, r.last)
	r.last = last
	if err == nil && !container.Running {
		r.ended = container.Restarts + 1
	}
	switch {
	case cluster.LacksRight(err):
		stop(err)
	case err != nil && ctx.Err() == nil:
		p.note("Warning: %v", err)
	}
}
