// Package github reads pull requests, and passes on only what counts as evidence.
package github

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	gh "github.com/google/go-github/v62/github"

	"github.com/prpod/prpod/internal/repo"
)

// GitHub itself cuts a request off after 10 s.
const defaultTimeout = 15 * time.Second

// Options configure a [Client]. With no token and no App it reads public repositories.
type Options struct {
	// URL is an Enterprise Server's address, or "" for GitHub.com.
	URL           string
	Token         string
	AppID, AppKey string
	// Shared outlives the process. It may be nil.
	Shared  Store
	Timeout time.Duration
}

// Client is safe for concurrent use.
type Client struct {
	api     *url.URL
	auth    authorizer
	cache   *cache
	limits  *limits
	timeout time.Duration
}

// New makes a client. It does not contact GitHub.
func New(o Options) (*Client, error) {
	api, err := apiURL(o.URL)
	if err != nil {
		return nil, err
	}
	cache := newCache(o.Shared, api.String(), o.Token+o.AppKey)
	auth, err := newAuthorizer(o, api, cache)
	if err != nil {
		return nil, err
	}
	return &Client{api: api, auth: auth, cache: cache, limits: &limits{cache: cache}, timeout: cmp.Or(o.Timeout, defaultTimeout)}, nil
}

func apiURL(address string) (*url.URL, error) {
	client := gh.NewClient(nil)
	u, err := url.Parse(address)
	if address == "" || err == nil && strings.EqualFold(strings.TrimPrefix(u.Host, "www."), "github.com") {
		return client.BaseURL, nil
	}
	if client, err = client.WithEnterpriseURLs(address, address); err != nil {
		return nil, fmt.Errorf("PRPOD_GITHUB_URL: %w", err)
	}
	return client.BaseURL, nil
}

// restClient is made anew for each call. A go-github client remembers rate limits, at
// times wrongly, and then refuses calls on its own.
func restClient(api *url.URL, transport http.RoundTripper) *gh.Client {
	client := gh.NewClient(&http.Client{Transport: transport})
	client.BaseURL, client.UserAgent = api, "prpod"
	return client
}

// call asks GitHub for one thing, and turns the reply into a checked value.
type call[T any] func(context.Context, *gh.Client) (T, *gh.Response, error)

// cached is a checked value with the ETag of the reply that it came from.
type cached[T any] struct {
	ETag  string `json:"etag"`
	Value T      `json:"value"`
}

// get makes a conditional call. GitHub charges no quota for a 304.
func get[T any](ctx context.Context, c *Client, name repo.Name, what string, do call[T]) (T, error) {
	var entry cached[T]
	if err := c.limits.check(ctx, name); err != nil {
		return entry.Value, err
	}
	key := string(name) + " " + what
	if !c.cache.get(ctx, key, &entry) {
		entry = cached[T]{}
	}
	value, response, err := attempt(ctx, c, name, entry.ETag, do)
	if statusOf(err) == http.StatusUnauthorized && c.auth.forget(ctx, name) {
		value, response, err = attempt(ctx, c, name, entry.ETag, do)
	}
	switch status := statusOf(err); {
	case err == nil:
		if etag := response.Header.Get("ETag"); etag != "" {
			c.cache.put(ctx, key, cached[T]{ETag: etag, Value: value})
		}
	case status == http.StatusNotModified && entry.ETag != "":
		value = entry.Value
	default:
		return value, c.explain(ctx, name, what, err)
	}
	c.limits.clear(name)
	return value, nil
}

func attempt[T any](ctx context.Context, c *Client, name repo.Name, etag string, do call[T]) (value T, _ *gh.Response, _ error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	transport, err := c.auth.transport(ctx, name)
	if err != nil {
		return value, nil, err
	}
	if etag != "" {
		transport = withHeader{transport, "If-None-Match", etag}
	}
	value, response, err := do(ctx, restClient(c.api, transport))
	if err == nil && response.StatusCode != http.StatusOK {
		err = errors.New("the reply has status " + response.Status)
	}
	return value, response, err
}
