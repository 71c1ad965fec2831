// Package proc starts child processes that cannot outlive their parent, however it ends.
package proc

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Process is a child in a process group of its own.
type Process struct {
	cmd    *exec.Cmd
	output Log
	done   chan struct{}
	err    error
}

// Start keeps the output of a command that has no Stdout or Stderr set.
func Start(cmd *exec.Cmd) (*Process, error) {
	p := &Process{cmd: cmd, done: make(chan struct{})}
	if cmd.Stdout == nil {
		cmd.Stdout = &p.output
	}
	if cmd.Stderr == nil {
		cmd.Stderr = &p.output
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	cancel, err := afterParent(`kill -s KILL -- "-$1"`, strconv.Itoa(cmd.Process.Pid))
	go func() {
		p.err = cmd.Wait()
		cancel()
		close(p.done)
	}()
	if err != nil {
		p.Kill()
		return nil, err
	}
	return p, nil
}

// afterParent runs a shell command once this process has ended, unless it is cancelled.
// The shell waits on a pipe that only we hold open. That also works after a panic or
// SIGKILL, and on macOS, which has no parent-death signal.
func afterParent(script, argument string) (cancel func(), _ error) {
	shell := exec.Command("/bin/sh", "-c", "read -r _; "+script, "sh", argument)
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // out of reach of Ctrl-C
	_, err := shell.StdinPipe()
	if err == nil {
		err = shell.Start()
	}
	if err != nil {
		return func() {}, err
	}
	return func() { _ = shell.Process.Kill(); _ = shell.Wait() }, nil
}

// TempDir makes a folder that goes when remove is called, or this process ends.
func TempDir() (dir string, remove func(), _ error) {
	dir, err := os.MkdirTemp("", "prpod-")
	if err != nil {
		return "", nil, err
	}
	cancel, err := afterParent(`sleep 1; rm -rf -- "$1"`, dir)
	return dir, func() { cancel(); _ = os.RemoveAll(dir) }, err
}

// Run waits for a command, and kills it if ctx ends first. The error holds its last output.
func Run(ctx context.Context, cmd *exec.Cmd) error {
	p, err := Start(cmd)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, p.Kill)()
	<-p.done
	if p.err != nil {
		return fmt.Errorf("%s: %w\n%s", strings.Join(cmd.Args, " "), p.err, p.Tail())
	}
	return nil
}

// Signal signals the process alone.
func (p *Process) Signal(signal os.Signal) { _ = p.cmd.Process.Signal(signal) }

// Kill is kill -9, for the process and its children.
func (p *Process) Kill() {
	if !p.Ended() {
		_ = syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL)
	}
	<-p.done
}

// Stop sends SIGTERM, and returns how the process ended.
func (p *Process) Stop() error {
	p.Signal(syscall.SIGTERM)
	return p.Wait(40 * time.Second)
}

// Wait returns how the process ended. It kills one that takes longer than the limit.
func (p *Process) Wait(limit time.Duration) error {
	defer time.AfterFunc(limit, p.Kill).Stop()
	<-p.done
	return p.err
}

// Ended reports whether the process has ended.
func (p *Process) Ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Pid is the process id.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Output is all that the process has printed.
func (p *Process) Output() string { return p.output.String() }

// Tail is the end of the output.
func (p *Process) Tail() string {
	output := p.Output()
	return output[max(0, len(output)-6000):]
}

// Log is a buffer that may be read while it is written.
type Log struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

var _ io.Writer = (*Log)(nil)

func (l *Log) Write(data []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.buffer.Write(data)
}

func (l *Log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.buffer.String()
}
