package rig

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/prpod/prpod/test/await"
)

// Reply is an HTTP response that has been read.
type Reply struct {
	Status int
	Header http.Header
	Body   string
}

// Call takes headers as name and value in turn.
func Call(ctx context.Context, method, address, body string, headers ...string) (Reply, error) {
	request, err := http.NewRequestWithContext(ctx, method, address, strings.NewReader(body))
	if err != nil {
		return Reply{}, err
	}
	request.Close = true
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return Reply{}, err
	}
	data, err := io.ReadAll(response.Body)
	return Reply{response.StatusCode, response.Header, string(data)}, errors.Join(err, response.Body.Close())
}

// AwaitStatus repeats a GET until it gets this status.
func (r *Rig) AwaitStatus(address string, want int, headers ...string) (last Reply) {
	r.Helper()
	await.NoError(r, func() (err error) {
		last, err = Call(r.Context(), http.MethodGet, address, "", headers...)
		if err == nil && last.Status != want {
			err = fmt.Errorf("%s answers %d, want %d: %s", address, last.Status, want, last.Body)
		}
		return err
	})
	return last
}
