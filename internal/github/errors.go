package github

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/bradleyfalzon/ghinstallation/v2"
	gh "github.com/google/go-github/v62/github"

	"github.com/prpod/prpod/internal/preview/repo"
)

// ErrNotFound proves nothing: GitHub also says it of a PR that is a moment old, and of a
// repository that the credential may not see.
var ErrNotFound = errors.New("GitHub answered 404")

// go-github takes an empty body for success. "[]" gives an empty slice, and not a nil one.
var errEmpty = errors.New("the reply is empty")

// RefusedError is a clear no.
type RefusedError struct {
	// Permission is true when the credential lacks one.
	Permission bool
	// Lasting is true when it is about what was asked, such as a comment on a locked PR.
	Lasting bool
	text    string
}

func (e *RefusedError) Error() string { return e.text }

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

func (c *Client) explain(ctx context.Context, limits *limits, name repo.Name, doing string, err error) error {
	response, message := failure(err)
	if response == nil {
		return fmt.Errorf("%s of %s: %w", doing, name, noEvidence(c.api, err))
	}
	defer response.Body.Close()
	if limit := limits.note(ctx, name, response, message); limit != nil {
		return limit
	}
	refusal := &RefusedError{text: fmt.Sprintf("%s of %s: GitHub answered %d (%.200q)", doing, name, response.StatusCode, message)}
	switch response.StatusCode {
	case http.StatusUnauthorized:
		return fmt.Errorf("GitHub refused the credential for %s: %s", name, c.auth.renewal())
	case http.StatusNotFound:
		return fmt.Errorf("%w on %s of %s: check that it exists, and %s", ErrNotFound, doing, name, c.auth.access())
	case http.StatusForbidden:
		refusal.text = fmt.Sprintf("GitHub forbids %s of %s (%.200q)", doing, name, message)
		refusal.Lasting = strings.Contains(message, "locked") || strings.Contains(message, "archived")
		if refusal.Permission = strings.HasPrefix(message, "Resource not accessible by"); limits == c.limits {
			refusal.text += ": check " + c.auth.access()
		}
		return refusal
	case http.StatusConflict, http.StatusGone, http.StatusUnprocessableEntity:
		refusal.Lasting = true
		return refusal
	}
	return fmt.Errorf("%s of %s: GitHub answered %d", doing, name, response.StatusCode)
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
