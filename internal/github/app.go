package github

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/bradleyfalzon/ghinstallation/v2"
	gh "github.com/google/go-github/v62/github"
	"golang.org/x/sync/singleflight"

	"github.com/prpod/prpod/internal/preview/repo"
)

// app authorizes calls as a GitHub App. An ETag is valid only with the token that fetched it, so
// the App's tokens are cached along with the replies. Otherwise a function that woke from zero
// would get a new token, and could use none of the cached ETags.
type app struct {
	api     *url.URL
	base    http.RoundTripper
	signer  *ghinstallation.AppsTransport
	cache   *cache
	minting singleflight.Group
}

type installationToken struct {
	Value   string    `json:"value"`
	RenewAt time.Time `json:"renewAt"`
}

func tokenKey(name repo.Name) string { return string(name) + " token" }

func (a *app) transport(ctx context.Context, name repo.Name) (http.RoundTripper, error) {
	value, err, _ := a.minting.Do(string(name), func() (any, error) {
		var known installationToken
		if a.cache.get(ctx, tokenKey(name), &known) && time.Now().Before(known.RenewAt) {
			return known.Value, nil
		}
		return a.mint(ctx, name)
	})
	if err != nil {
		return nil, err
	}
	return token{value: value.(string), base: a.base}.transport(ctx, name)
}

// mint creates an installation token for the repository and caches it. It looks the installation up
// every time, because the App may have been reinstalled.
func (a *app) mint(ctx context.Context, name repo.Name) (string, error) {
	owner, short := name.Split()
	installation, _, err := restClient(a.api, a.signer).Apps.FindRepositoryInstallation(ctx, owner, short)
	if err != nil {
		return "", err
	}
	if installation.GetID() == 0 {
		return "", errors.New("the reply names no installation of the App")
	}
	signer := *a.signer // an installation's transport writes to its signer
	minter := ghinstallation.NewFromAppsTransport(&signer, installation.GetID())
	value, err := minter.Token(ctx)
	if err != nil {
		return "", err
	}
	if _, renewAt, err := minter.Expiry(); err == nil {
		a.cache.put(ctx, tokenKey(name), installationToken{Value: value, RenewAt: renewAt})
	}
	return value, nil
}

func (a *app) forget(ctx context.Context, name repo.Name) bool {
	var known installationToken
	if !a.cache.get(ctx, tokenKey(name), &known) || known.Value == "" {
		return false
	}
	a.cache.put(ctx, tokenKey(name), installationToken{})
	return true
}

func (a *app) self(ctx context.Context, c *Client, name repo.Name) (string, error) {
	return get(ctx, c, name, "the App's name for the comments", func(ctx context.Context, _ *gh.Client) (string, *gh.Response, error) {
		about, response, err := restClient(a.api, a.signer).Apps.Get(ctx, "")
		if err == nil && about.GetSlug() == "" {
			err = errEmpty
		}
		return about.GetSlug() + "[bot]", response, err
	})
}

func (*app) unauthorizedAdvice() string {
	return "check that PRPOD_GITHUB_APP_KEY is a current key of the App with PRPOD_GITHUB_APP_ID, and that this machine's clock is right"
}

func (*app) accessAdvice() string {
	return `that the App is installed on the repository with "Pull requests: read"`
}
