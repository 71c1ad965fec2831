// Package logs prints the logs of a preview's containers in a terminal.
package logs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/cluster/inspect"
	"github.com/prpod/prpod/internal/cluster/store"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/report/text"
)

// lookInterval is how often --follow looks for new containers.
const lookInterval = 2 * time.Second

// Options say what to print, and where. Notes gets all that is not a line of a log.
type Options struct {
	Follow, Previous bool
	Out, Notes       io.Writer
}

type printer struct {
	Options
	ref       preview.Ref
	store     *store.Client
	inspector *inspect.Client
	// mu keeps the lines of several containers apart.
	mu sync.Mutex
}

// Print prints each line after the names of its Pod and its container. With Follow it goes on until ctx ends.
func Print(ctx context.Context, target *cluster.Target, ref preview.Ref, options Options) error {
	client, storeErr := store.New(target)
	inspector, err := inspect.New(target)
	if err := errors.Join(storeErr, err); err != nil {
		return err
	}
	p := &printer{Options: options, ref: ref, store: client, inspector: inspector}
	record, parts, err := p.look(ctx)
	switch {
	case parts == nil:
		return err
	case err != nil:
		p.note("Warning: some containers may be missing: %v", err)
	}
	if p.Follow {
		return p.follow(ctx, parts)
	}
	return p.printOnce(ctx, record, parts)
}

// look returns nil parts if the preview cannot be found.
func (p *printer) look(ctx context.Context) (*preview.Record, *inspect.Parts, error) {
	object, err := p.store.Record(ctx, p.ref)
	if err != nil {
		return nil, nil, cluster.ExplainToPerson(err)
	}
	if object == nil {
		return nil, nil, fmt.Errorf("there is no preview %s: `prpod explain %s %d` says why", p.ref.Name(), p.ref.App, p.ref.Number)
	}
	record, err := preview.DecodeRecord(object)
	if err != nil {
		return nil, nil, err
	}
	parts, err := p.inspector.Parts(ctx, p.ref, record)
	return record, parts, cluster.ExplainToPerson(err)
}

// printOnce starts with the oldest Pod, so that the newest commit's lines end up at the bottom.
func (p *printer) printOnce(ctx context.Context, record *preview.Record, parts *inspect.Parts) error {
	var errs []error
	slices.Reverse(parts.Pods)
	for _, container := range parts.Containers() {
		if p.Previous && container.HasPrevious || !p.Previous && container.HasLog {
			errs = append(errs, p.print(ctx, parts, container))
		}
		if !p.Previous && container.CrashIsInPrevious() {
			p.note("%s has crashed and been started again: --previous prints the run that crashed.", container)
		}
	}
	switch state, _ := record.Standing(); {
	case len(errs) > 0:
		return errors.Join(errs...)
	case p.Previous && len(parts.Pods) > 0:
		return fmt.Errorf("no container of %s has been restarted: leave out --previous", p.ref.Name())
	default:
		return fmt.Errorf("%s is %s, and has no container that has started: `prpod explain %s %d` says what to do", p.ref.Name(), state, p.ref.App, p.ref.Number)
	}
}

// follow prints each run of each container once.
func (p *printer) follow(ctx context.Context, parts *inspect.Parts) error {
	type run struct {
		pod       types.UID
		container string
		restarts  int
	}
	ctx, stop := context.WithCancelCause(ctx)
	var printing sync.WaitGroup
	defer printing.Wait()
	defer stop(nil)
	if len(parts.Pods) == 0 {
		p.note("%s has no Pod. Waiting for one.", p.ref.Name())
	}
	for begun := map[run]bool{}; ; {
		for _, pod := range parts.Pods {
			for _, container := range pod.Containers {
				if r := (run{pod.UID, container.Name, container.Restarts}); container.HasLog && !begun[r] {
					begun[r] = true
					seen := parts
					printing.Go(func() { p.printOrStop(ctx, seen, container, stop) })
				}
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

// printOrStop ends the command on a missing right, which would keep out every other log too.
func (p *printer) printOrStop(ctx context.Context, parts *inspect.Parts, container inspect.Container, stop context.CancelCauseFunc) {
	switch err := p.print(ctx, parts, container); {
	case cluster.LacksRight(err):
		stop(err)
	case err != nil && ctx.Err() == nil:
		p.note("Warning: %v", err)
	}
}

// print gives each piece of a very long line a line of its own.
func (p *printer) print(ctx context.Context, parts *inspect.Parts, container inspect.Container) error {
	log, err := p.inspector.Log(ctx, parts, container, inspect.LogOptions{Follow: p.Follow, Previous: p.Previous})
	if err != nil {
		return fmt.Errorf("reading the log of %s: %w", container, cluster.ExplainToPerson(err))
	}
	defer log.Close()
	for piece, err := range inspect.Pieces(log) {
		if err != nil {
			return fmt.Errorf("the log of %s broke off: %w", container, err)
		}
		p.mu.Lock()
		_, err = fmt.Fprintf(p.Out, "[%s] %s\n", container, piece.Text)
		p.mu.Unlock()
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *printer) note(format string, args ...any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	fmt.Fprintln(p.Notes, text.Line(fmt.Sprintf(format, args...)))
}
