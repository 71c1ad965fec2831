// Package sandbox runs each render in a process of its own, with a deadline, a cap on its memory and
// an empty environment. A template that never ends cannot be stopped in any other way.
package sandbox

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/prpod/prpod/internal/stack"
)

// Process renders in a child of this program, whose main function must begin with [RunIfChild].
type Process struct {
	// Timeout is [stack.MaxTime], unless a test shortens it.
	Timeout time.Duration
	slots   *semaphore.Weighted
}

// New makes a renderer that runs some renders at once.
func New(atOnce int) *Process {
	return &Process{Timeout: stack.MaxTime, slots: semaphore.NewWeighted(int64(atOnce))}
}

// Render implements [stack.Renderer].
func (p *Process) Render(ctx context.Context, request *stack.Request) (*stack.Result, error) {
	input, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	return p.run(ctx, input)
}

func (p *Process) run(ctx context.Context, input []byte) (*stack.Result, error) {
	if err := p.slots.Acquire(ctx, 1); err != nil {
		return nil, fmt.Errorf("waiting for other renders: %w", err)
	}
	defer p.slots.Release(1)
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "prpod-render-")
	if err != nil {
		return nil, fmt.Errorf("a render needs a temporary folder (%w): install again, which adds one, or set TMPDIR", err)
	}
	defer os.RemoveAll(dir)

	limited, cancel := context.WithTimeout(ctx, p.Timeout)
	defer cancel()
	var output bytes.Buffer
	child := exec.CommandContext(limited, program, childArgument)
	// What the child logs may quote a Secret, so it goes nowhere.
	child.Dir, child.Env, child.Stdin, child.Stdout = dir, []string{}, bytes.NewReader(input), &output
	start := time.Now()
	err = child.Run()

	exit, ended := errors.AsType[*exec.ExitError](err)
	switch {
	case err == nil:
		result := &stack.Result{}
		err := json.Unmarshal(output.Bytes(), result)
		result.Took = time.Since(start)
		return result, err
	case ctx.Err() != nil:
		return nil, fmt.Errorf("the render was cut short: %w", ctx.Err())
	case limited.Err() != nil:
		return &stack.Result{Failure: stack.TooSlow(p.Timeout).Error()}, nil
	case ended && exit.ExitCode() == exitOutOfMemory:
		return &stack.Result{Failure: fmt.Sprintf("the render needs over %d MiB of memory, which is the limit: look for a text or a list that grows without end", stack.MaxMemory>>20)}, nil
	case ended && exit.Exited():
		return &stack.Result{Failure: "the files make the renderer crash: check them with helm, kustomize or docker compose itself"}, nil
	}
	return nil, fmt.Errorf("running the renderer: %w", err)
}
