package sandbox

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"

	"github.com/prpod/prpod/internal/stack"
	"github.com/prpod/prpod/internal/web"
)

// maxRequest holds [stack.MaxBytes] in base64, and what lookup sees.
const maxRequest = 2 * stack.MaxBytes

// Handler serves a [Process] as the function render. It reads one request at a time, since each may be large.
func (p *Process) Handler() http.Handler {
	var turn sync.Mutex
	mux := http.NewServeMux()
	web.Health(mux)
	mux.HandleFunc("POST /{$}", func(w http.ResponseWriter, r *http.Request) {
		turn.Lock()
		defer turn.Unlock()
		input, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequest))
		if err != nil {
			web.Text(w, http.StatusBadRequest, err.Error())
			return
		}
		result, err := p.run(r.Context(), input)
		if err != nil {
			web.Text(w, http.StatusInternalServerError, err.Error())
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(result) // it fails only when the caller has gone
	})
	return mux
}

// Remote is the address of the function render. The other functions use it, and so link no renderer.
type Remote string

// Render implements [stack.Renderer].
func (address Remote) Render(ctx context.Context, request *stack.Request) (*stack.Result, error) {
	if address == "" {
		return nil, errors.New("no renderer is installed: install again, which adds the function render, or set PRPOD_RENDER_URL")
	}
	input, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	if len(input) > maxRequest {
		return &stack.Result{Failure: fmt.Sprintf("the files, and the objects that lookup sees, take over %d MiB together, which is the limit", maxRequest>>20)}, nil
	}
	call, err := http.NewRequestWithContext(ctx, http.MethodPost, string(address), bytes.NewReader(input))
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(call)
	if err != nil {
		return nil, fmt.Errorf("the function render cannot be reached: %w", err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		cause, _ := io.ReadAll(io.LimitReader(response.Body, 200))
		return nil, fmt.Errorf("the function render answers %d: %s", response.StatusCode, bytes.TrimSpace(cause))
	}
	result := &stack.Result{}
	return result, json.NewDecoder(io.LimitReader(response.Body, 2*stack.MaxOutput)).Decode(result)
}
