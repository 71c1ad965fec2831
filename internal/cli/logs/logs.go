// Package logs prints the logs of a preview's containers in a terminal.
package logs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/cluster/inspect"
	"github.com/prpod/prpod/internal/cluster/store"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/report/text"
)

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
	client, err := store.New(target)
	if err != nil {
		return err
	}
	p := &printer{Options: options, ref: ref, store: client, inspector: inspect.New(target.Core, client)}
	record, parts, err := p.look(ctx)
	switch {
	case parts == nil, err != nil && len(parts.Pods) == 0:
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
			_, err := p.print(ctx, parts, container, time.Time{})
			errs = append(errs, err)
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

// print starts after the line of a time, which may be zero, and returns the time of the last line that it has printed.
// Each piece of a very long line gets a line of its own.
func (p *printer) print(ctx context.Context, parts *inspect.Parts, container inspect.Container, after time.Time) (last time.Time, _ error) {
	log, err := p.inspector.Log(ctx, parts, container, inspect.LogOptions{Follow: p.Follow, Previous: p.Previous, Timestamps: true, Since: after})
	if err != nil {
		return after, fmt.Errorf("reading the log of %s: %w", container, cluster.ExplainToPerson(err))
	}
	defer log.Close()
	last, isNew := after, true
	for piece, err := range inspect.Pieces(log) {
		if err != nil {
			return last, fmt.Errorf("the log of %s broke off: %w", container, err)
		}
		// What the node itself says of a log has no time.
		stamp, rest, _ := strings.Cut(piece.Text, " ")
		if at, err := time.Parse(time.RFC3339Nano, stamp); piece.Starts && err == nil {
			piece.Text, isNew = rest, at.After(after)
			if at.After(last) {
				last = at
			}
		}
		if isNew {
			if err := p.line(container, piece.Text); err != nil {
				return last, err
			}
		}
	}
	return last, nil
}

func (p *printer) line(container inspect.Container, line string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	_, err := fmt.Fprintf(p.Out, "[%s] %s\n", container, line)
	return err
}

func (p *printer) note(format string, args ...any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	fmt.Fprintln(p.Notes, text.Line(fmt.Sprintf(format, args...)))
}
