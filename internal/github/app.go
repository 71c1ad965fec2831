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

// app is a GitHub App. ETags hold only for the token that got them, so its tokens are kept in
// the cache too. Each function that woke from zero would otherwise start with none that hold.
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

// mint looks the installation up each time, since the App may have been installed anew.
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

func (*app) renewal() string {
	return "check that PRPOD_GITHUB_APP_KEY is a current key of the App with PRPOD_GITHUB_APP_ID, and that this machine's clock is right"
}

func (*app) access() string {
	return `that the App is installed on the repository with "Pull requests: read"`
}
