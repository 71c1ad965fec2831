package github

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/bradleyfalzon/ghinstallation/v2"
	gh "github.com/google/go-github/v62/github"

	"github.com/prpod/prpod/internal/repo"
)

// ErrNotFound proves nothing: GitHub also says it of a PR that is a moment old, and of a
// repository that the credential may not see.
var ErrNotFound = errors.New("GitHub answered 404")

// failure digs the response and GitHub's message out of the five error types that carry one.
func failure(err error) (*http.Response, string) {
	if e, ok := errors.AsType[*gh.ErrorResponse](err); ok {
		return e.Response, e.Message
	}
	if e, ok := errors.AsType[*gh.RateLimitError](err); ok {
		return e.Response, e.Message
	}
	if e, ok := errors.AsType[*gh.AbuseRateLimitError](err); ok {
		return e.Response, "secondary rate limit"
	}
	if e, ok := errors.AsType[*ghinstallation.HTTPError](err); ok {
		return e.Response, ""
	}
	if e, ok := errors.AsType[*gh.TwoFactorAuthError](err); ok {
		return e.Response, e.Message
	}
	return nil, ""
}

func statusOf(err error) int {
	if response, _ := failure(err); response != nil { //nolint:bodyclose // explain closes it
		return response.StatusCode
	}
	return 0
}

func (c *Client) explain(ctx context.Context, name repo.Name, what string, err error) error {
	response, message := failure(err)
	if response == nil {
		return fmt.Errorf("reading %s of %s: %w", what, name, noEvidence(c.api, err))
	}
	defer response.Body.Close()
	if limit := c.limits.note(ctx, name, response, message); limit != nil {
		return limit
	}
	switch response.StatusCode {
	case http.StatusUnauthorized:
		return fmt.Errorf("GitHub refused the credential for %s: %s", name, c.auth.renewal())
	case http.StatusNotFound:
		return fmt.Errorf("%w for %s of %s: check that it exists, and %s", ErrNotFound, what, name, c.auth.access())
	case http.StatusForbidden:
		return fmt.Errorf("GitHub forbids reading %s of %s (%.200q): check %s", what, name, message, c.auth.access())
	}
	return fmt.Errorf("reading %s of %s: GitHub answered %d", what, name, response.StatusCode)
}

func noEvidence(api *url.URL, err error) error {
	if _, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("the reply is not JSON: check that %s is GitHub's API, with no login page in front", api)
	}
	if e, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("GitHub at %s cannot be reached (%w): check the network and PRPOD_GITHUB_URL", api, e.Err)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("GitHub at %s did not answer in time", api)
	}
	return err
}
