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

// Client takes its credentials from the Docker config file, which it reads for each
// question, so a rotated one counts at once.
type Client struct {
	// silent maps a registry that has not answered to when it is asked again. Each preview
	// would otherwise wait for it in turn.
	silent sync.Map
}

// Has asks with HEAD, which Docker Hub does not count as a pull. The error's words stay the
// same for as long as its cause does, since they go into the record.
func (c *Client) Has(ctx context.Context, image string) (bool, error) {
	reference, err := name.ParseReference(image)
	if err != nil {
		return false, errors.New("that is not an image's name: correct the template")
	}
	host := reference.Context().RegistryStr()
	if until, ok := c.silent.Load(host); ok && time.Now().Before(until.(time.Time)) {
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
		c.silent.Store(host, time.Now().Add(timeout))
		return false, errUnreachable
	case refusal.StatusCode == http.StatusNotFound && refusal.Request != nil && refusal.Request.Method == http.MethodHead:
		return false, nil
	case refusal.StatusCode == http.StatusUnauthorized, refusal.StatusCode == http.StatusForbidden:
		return false, errors.New("it refuses access: give prpod a Docker config file with a credential for it")
	}
	return false, fmt.Errorf("it answers %d", refusal.StatusCode)
}
