// Package provider asks GitHub and OpenID providers who someone is.
package provider

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/oauth2"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/config/env"
	"github.com/prpod/prpod/internal/preview/repo"
)

// Role is what a person may do with a repository's previews.
type Role int

// The roles. Each includes those before it.
const (
	None Role = iota
	Viewer
	Operator
)

// Identity is what a sign-in has found out.
type Identity struct {
	User string
	// Alias is a name that the person will know, if User is not one. Nobody has verified it.
	Alias string
	// Roles has one role for each of the repositories that were asked about.
	Roles []Role
	// Unanswered says why some of the roles are [None] for lack of an answer. It is nil if none is.
	Unanswered error
}

// Attempt is one sign-in.
type Attempt struct {
	Config *config.Config
	// Callback is where the provider sends the browser back to.
	Callback string
	// Verifier is the secret of PKCE, which only this browser has.
	Verifier string
}

// Provider is one way in.
type Provider interface {
	// Start returns the provider's address for the browser. With otherAccount, the person is asked which account to use.
	Start(ctx context.Context, attempt Attempt, state string, otherAccount bool) (string, error)
	// Finish trades the code for the person's token, learns their roles, and drops the token.
	Finish(ctx context.Context, attempt Attempt, code string, repositories []repo.Name) (Identity, error)
}

// Timeout limits the calls of one step of a sign-in.
const Timeout = 20 * time.Second

// ErrNotSetUp marks the error for a client ID or secret that is missing.
var ErrNotSetUp = errors.New("the login is not set up")

// Client is prpod's registration with a provider.
type Client struct {
	id, secret string
	// prefix starts the names of its variables.
	prefix string
}

// GitHubClient is the GitHub App's.
func GitHubClient(s *env.Settings) Client {
	return Client{id: string(s.GitHubClientID), secret: string(s.GitHubClientSecret), prefix: "PRPOD_GITHUB"}
}

// OIDCClient is the one for login.oidc.
func OIDCClient(s *env.Settings) Client {
	return Client{id: string(s.OIDCClientID), secret: string(s.OIDCClientSecret), prefix: "PRPOD_OIDC"}
}

func (c Client) check() error {
	if c.id == "" || c.secret == "" {
		return fmt.Errorf("%w: set both %s_CLIENT_ID and %[2]s_CLIENT_SECRET", ErrNotSetUp, c.prefix)
	}
	return nil
}

// exchange keeps the provider's reply out of its error, since that may repeat the code or the secret.
func exchange(ctx context.Context, oauth *oauth2.Config, code, verifier string) (*oauth2.Token, error) {
	token, err := oauth.Exchange(ctx, code, oauth2.VerifierOption(verifier))
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return nil, fmt.Errorf("%s gave no token (status %d, %.60q): check the client ID and secret, and that the callback %s is registered",
			oauth.Endpoint.TokenURL, refusal.Response.StatusCode, refusal.ErrorCode, oauth.RedirectURL)
	}
	return token, err
}
