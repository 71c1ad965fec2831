package github

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	gh "github.com/google/go-github/v62/github"

	"github.com/prpod/prpod/internal/metrics/counts"
	"github.com/prpod/prpod/internal/preview/repo"
)

// Access describes what a credential may do on a repository.
type Access struct {
	// Quota.Limit is zero if GitHub sets no limit.
	Quota counts.Quota
	// Writes says whether the credential may write "pull_requests", "deployments" and "statuses". It is
	// nil for a fine-grained or an installation token, whose permissions GitHub does not report.
	Writes map[string]bool
}

// getUncached reads a value without the cache, for callers that need the response's headers.
func getUncached[T any](ctx context.Context, c *Client, name repo.Name, what string, do call[T]) (T, *gh.Response, error) {
	value, response, err := callAuthorized(ctx, c, name, "", do)
	if err != nil {
		err = c.explain(ctx, c.limits, name, "reading "+what, err)
	}
	return value, response, err
}

// Access returns the credential's quota and write permissions on a repository. It lists one PR, if
// there is any, to prove that the credential can read PRs.
func (c *Client) Access(ctx context.Context, name repo.Name) (access Access, _ error) {
	owner, short := name.Split()
	pulls, response, err := getUncached(ctx, c, name, "the PRs", func(ctx context.Context, api *gh.Client) ([]*gh.PullRequest, *gh.Response, error) {
		return api.PullRequests.List(ctx, owner, short, &gh.PullRequestListOptions{ListOptions: gh.ListOptions{PerPage: 1}})
	})
	if err == nil && pulls == nil {
		err = fmt.Errorf("reading the PRs of %s: %w", name, errEmpty)
	}
	if err != nil {
		return access, err
	}
	access.Quota = counts.Quota{Remaining: response.Rate.Remaining, Limit: response.Rate.Limit, Reset: response.Rate.Reset.Time}

	switch scopes, classic := response.Header["X-Oauth-Scopes"]; {
	case c.Anonymous():
		access.Writes = map[string]bool{}
	case classic:
		has := func(scope string) bool {
			return slices.Contains(strings.Split(strings.Join(scopes, ", "), ", "), scope)
		}
		all := has("repo") || has("public_repo")
		access.Writes = map[string]bool{"pull_requests": all, "deployments": all || has("repo_deployment"), "statuses": all || has("repo:status")}
	case c.asApp() != nil:
		installation, err := c.installation(ctx, name)
		given := installation.GetPermissions()
		access.Writes = map[string]bool{
			"pull_requests": given.GetPullRequests() == "write", "deployments": given.GetDeployments() == "write", "statuses": given.GetStatuses() == "write",
		}
		return access, err
	}
	return access, nil
}

// asApp returns a client that signs as the App itself, or nil if the credential is a token.
func (c *Client) asApp() *gh.Client {
	if a, ok := c.auth.(*app); ok {
		return restClient(a.api, a.signer)
	}
	return nil
}

func (c *Client) installation(ctx context.Context, name repo.Name) (*gh.Installation, error) {
	owner, short := name.Split()
	installation, _, err := getUncached(ctx, c, name, "the App's installation", func(ctx context.Context, _ *gh.Client) (*gh.Installation, *gh.Response, error) {
		return c.asApp().Apps.FindRepositoryInstallation(ctx, owner, short)
	})
	return installation, err
}

// Webhook is a GitHub webhook whose path is /webhook, as prpod's is.
type Webhook struct {
	URL    string
	Active bool
	Events []string
	// Deliveries are the last thirty, newest first.
	Deliveries []Delivery
}

// Delivery is one delivery of a webhook. Status is zero if GitHub got no answer.
type Delivery struct {
	ID     int64
	At     time.Time
	Status int
	// Outcome is GitHub's own few words, such as "OK" or "failed to connect to host".
	Outcome string
}

func readDelivery(d *gh.HookDelivery) Delivery {
	return Delivery{ID: d.GetID(), At: d.GetDeliveredAt().Time, Status: d.GetStatusCode(), Outcome: d.GetStatus()}
}

// Webhooks returns the App's own webhook or, failing that, the repository's webhooks, which need an
// extra permission to read. It does not list an organization's webhooks.
func (c *Client) Webhooks(ctx context.Context, name repo.Name) (hooks []Webhook, _ error) {
	owner, short := name.Split()
	add := func(hook Webhook, list call[[]*gh.HookDelivery]) error {
		address, err := url.Parse(hook.URL)
		if err != nil || address.Path != "/webhook" {
			return nil //nolint:nilerr // it is another product's
		}
		hook.URL = address.Scheme + "://" + address.Host + address.Path // the rest may hold a secret
		deliveries, _, err := getUncached(ctx, c, name, "the webhook's deliveries", list)
		for _, d := range deliveries {
			hook.Deliveries = append(hook.Deliveries, readDelivery(d))
		}
		hooks = append(hooks, hook)
		return err
	}
	if app := c.asApp(); app != nil {
		installation, err := c.installation(ctx, name)
		config, _, configErr := getUncached(ctx, c, name, "the App's webhook", func(ctx context.Context, _ *gh.Client) (*gh.HookConfig, *gh.Response, error) {
			return app.Apps.GetHookConfig(ctx)
		})
		if err == nil && configErr == nil {
			err = add(Webhook{URL: config.GetURL(), Active: true, Events: installation.Events}, func(ctx context.Context, _ *gh.Client) ([]*gh.HookDelivery, *gh.Response, error) {
				return app.Apps.ListHookDeliveries(ctx, nil)
			})
		}
		if err != nil || len(hooks) > 0 {
			return hooks, err
		}
	}
	listed, _, err := getUncached(ctx, c, name, "the webhooks", func(ctx context.Context, api *gh.Client) ([]*gh.Hook, *gh.Response, error) {
		return api.Repositories.ListHooks(ctx, owner, short, &gh.ListOptions{PerPage: pageSize})
	})
	for _, hook := range listed {
		err = errors.Join(err, add(Webhook{URL: hook.GetConfig().GetURL(), Active: hook.GetActive(), Events: hook.Events}, func(ctx context.Context, api *gh.Client) ([]*gh.HookDelivery, *gh.Response, error) {
			return api.Repositories.ListHookDeliveries(ctx, owner, short, hook.GetID(), nil)
		}))
	}
	return hooks, err
}
