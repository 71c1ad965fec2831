package sandbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/prpod/prpod/internal/stack"
)

const (
	childArgument   = "--render-from-stdin"
	exitOutOfMemory = 3
)

var canRender bool

// CanRender reports whether this program has called [RunIfChild], so that a [Process] works in it.
func CanRender() bool { return canRender }

// RunIfChild answers one request and ends the program, if a [Process] has started it. Otherwise it returns.
func RunIfChild(render func(*stack.Request) *stack.Result) {
	canRender = true
	if len(os.Args) != 2 || os.Args[1] != childArgument {
		return
	}
	if err := runChild(render); err != nil {
		os.Exit(1)
	}
	os.Exit(0)
}

func runChild(render func(*stack.Request) *stack.Result) error {
	runtime.GOMAXPROCS(2) // one for the render, and one to watch it
	debug.SetMemoryLimit(stack.MaxMemory * 3 / 4)
	go watch()
	// Kustomize fetches through the default transport. It also runs git, which it cannot find without PATH.
	http.DefaultTransport = noNetwork{}
	dir, err := os.Getwd()
	if err := errors.Join(err, os.Setenv("TMPDIR", dir), os.Setenv("TMP", dir)); err != nil {
		return err
	}

	var request stack.Request
	if err := json.NewDecoder(os.Stdin).Decode(&request); err != nil {
		return err
	}
	output, err := json.Marshal(render(&request))
	if err == nil && len(output) > stack.MaxOutput {
		output, err = json.Marshal(stack.Result{Failure: fmt.Sprintf("the objects take over %d MiB, which is the limit: make fewer, or smaller ones", stack.MaxOutput>>20)})
	}
	if err == nil {
		_, err = os.Stdout.Write(output)
	}
	return err
}

// watch ends the process once it has too much memory, or has outlived a parent that would have
// stopped it. Go counts memory as soon as it is asked for, so one huge text is caught before it is filled.
func watch() {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	for start := time.Now(); time.Since(start) < 2*stack.MaxTime; time.Sleep(2 * time.Millisecond) {
		metrics.Read(samples)
		if samples[0].Value.Uint64()-samples[1].Value.Uint64() > stack.MaxMemory {
			os.Exit(exitOutOfMemory)
		}
	}
	os.Exit(1)
}

type noNetwork struct{}

func (noNetwork) RoundTrip(*http.Request) (*http.Response, error) {
	return nil, errors.New("a render fetches nothing: copy the file into the repository")
}
