// Package registry asks container registries whether an image has been pushed.
package registry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

const timeout = 8 * time.Second

// Client takes its credentials from the Docker config file, which it reads for each
// question, so a rotated one counts at once.
type Client struct{}

// Has asks with HEAD, which Docker Hub does not count as a pull. The error's words stay the
// same for as long as its cause does, since they go into the record.
func (Client) Has(ctx context.Context, image string) (bool, error) {
	reference, err := name.ParseReference(image)
	if err != nil {
		return false, errors.New("that is not an image's name: correct the template")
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
		return false, errors.New("it cannot be reached: check its name, its certificate and the network")
	case refusal.StatusCode == http.StatusNotFound && refusal.Request != nil && refusal.Request.Method == http.MethodHead:
		return false, nil
	case refusal.StatusCode == http.StatusUnauthorized, refusal.StatusCode == http.StatusForbidden:
		return false, errors.New("it refuses access: give prpod a Docker config file with a credential for it")
	}
	return false, fmt.Errorf("it answers %d", refusal.StatusCode)
}
