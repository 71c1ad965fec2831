// Package registry asks container registries whether an image has been pushed.
package registry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

const timeout = 8 * time.Second

var errUnreachable = errors.New("it cannot be reached: check its name, its certificate and the network")

// Client looks images up in their registries. It reads the credentials from the Docker config file
// for each lookup, so a rotated credential takes effect at once.
type Client struct {
	// unreachable maps a registry that did not answer to the time when it may be asked again.
	// Without it, each preview in turn would wait for the timeout.
	unreachable sync.Map
}

// Has reports whether an image exists. It uses HEAD, which Docker Hub does not count as a pull. An
// error's text stays the same as long as its cause does, because the text is stored in the
// preview's record.
func (c *Client) Has(ctx context.Context, image string) (bool, error) {
	reference, err := name.ParseReference(image)
	if err != nil {
		return false, errors.New("that is not an image's name: correct the template")
	}
	host := reference.Context().RegistryStr()
	if until, ok := c.unreachable.Load(host); ok && time.Now().Before(until.(time.Time)) {
		return false, errUnreachable
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	credential, err := authn.Resolve(ctx, authn.DefaultKeychain, reference.Context())
	if err != nil {
		return false, errors.New("the Docker config file cannot be used: check config.json in the folder that DOCKER_CONFIG names")
	}
	_, err = remote.Head(reference, remote.WithContext(ctx), remote.WithAuth(credential), remote.WithRetryStatusCodes())
	refusal, answered := errors.AsType[*transport.Error](err)
	switch {
	case err == nil:
		return true, nil
	case !answered:
		c.unreachable.Store(host, time.Now().Add(timeout))
		return false, errUnreachable
	case refusal.StatusCode == http.StatusNotFound && refusal.Request != nil && refusal.Request.Method == http.MethodHead:
		return false, nil
	case refusal.StatusCode == http.StatusUnauthorized, refusal.StatusCode == http.StatusForbidden:
		return false, errors.New("it refuses access: give prpod a Docker config file with a credential for it")
	}
	return false, fmt.Errorf("it answers %d", refusal.StatusCode)
}
