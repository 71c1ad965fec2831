package github

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	gh "github.com/google/go-github/v62/github"

	"github.com/prpod/prpod/internal/preview/repo"
)

// This file has the calls with which `prpod setup` makes an App and checks it.

// NewApp is what GitHub tells, once, of an App that was made from a manifest.
type NewApp struct {
	ID            string `json:"appID"`
	Key           string `json:"appKey"`
	WebhookSecret string `json:"webhookSecret"`
	ClientID      string `json:"clientID"`
	ClientSecret  string `json:"clientSecret"`
	// Page is the App's public page.
	Page string `json:"page"`
}

// CompleteApp trades the code that GitHub has sent the browser back with. It needs no credential.
func (c *Client) CompleteApp(ctx context.Context, code string) (NewApp, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	made, _, err := restClient(c.api, c.base).Apps.CompleteAppManifest(ctx, url.PathEscape(code))
	if err == nil && (made.GetID() == 0 || made.GetPEM() == "") {
		err = errEmpty
	}
	if err != nil {
		return NewApp{}, c.explainForApp("asking for the new App's credentials", err)
	}
	return NewApp{
		ID: strconv.FormatInt(made.GetID(), 10), Key: made.GetPEM(), WebhookSecret: made.GetWebhookSecret(),
		ClientID: made.GetClientID(), ClientSecret: made.GetClientSecret(), Page: made.GetHTMLURL(),
	}, nil
}

// explainForApp leaves the call's address out, since that may hold a code.
func (c *Client) explainForApp(doing string, err error) error {
	if response, message := responseOf(err); response != nil { //nolint:bodyclose // go-github has closed it
		return fmt.Errorf("%s: GitHub answered %d (%.200q)", doing, response.StatusCode, message)
	}
	return fmt.Errorf("%s: %w", doing, explainNoResponse(c.api, err))
}

// App describes the App whose credential a client has.
type App struct {
	Name, Owner, Page string
	// Webhook has no query, which may hold a secret. It is "" if the App has none.
	Webhook string
}

// App must be called only on a client with an App's credential, as must the calls below.
func (c *Client) App(ctx context.Context) (App, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	app, _, err := c.asApp().Apps.Get(ctx, "")
	if err != nil {
		return App{}, c.explainForApp("reading the App", err)
	}
	hook, _, err := c.asApp().Apps.GetHookConfig(ctx)
	if err != nil && statusOf(err) != http.StatusNotFound {
		return App{}, c.explainForApp("reading the App's webhook", err)
	}
	address, _, _ := strings.Cut(hook.GetURL(), "?")
	return App{Name: app.GetName(), Owner: app.GetOwner().GetLogin(), Page: app.GetHTMLURL(), Webhook: address}, nil
}

// IsInstalled reports whether the App has been installed on a repository.
func (c *Client) IsInstalled(ctx context.Context, name repo.Name) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	owner, short := name.Split()
	_, _, err := c.asApp().Apps.FindRepositoryInstallation(ctx, owner, short)
	if err != nil && statusOf(err) != http.StatusNotFound {
		return false, c.explainForApp("asking whether the App is installed on "+string(name), err)
	}
	return err == nil, nil
}

// LastDelivery returns the newest delivery of the App's webhook. It is zero if GitHub remembers none.
func (c *Client) LastDelivery(ctx context.Context) (Delivery, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	listed, _, err := c.asApp().Apps.ListHookDeliveries(ctx, &gh.ListCursorOptions{PerPage: 1})
	switch {
	case err != nil:
		return Delivery{}, c.explainForApp("reading the webhook's deliveries", err)
	case len(listed) == 0:
		return Delivery{}, nil
	}
	return readDelivery(listed[0]), nil
}

// Redeliver has GitHub send a delivery of the App's webhook again.
func (c *Client) Redeliver(ctx context.Context, id int64) error {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	_, _, err := c.asApp().Apps.RedeliverHookDelivery(ctx, id)
	if _, accepted := errors.AsType[*gh.AcceptedError](err); err != nil && !accepted {
		return c.explainForApp("asking for a delivery again", err)
	}
	return nil
}
