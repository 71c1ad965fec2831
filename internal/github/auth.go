package github

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/bradleyfalzon/ghinstallation/v2"
	gh "github.com/google/go-github/v62/github"

	"github.com/prpod/prpod/internal/preview/repo"
)

// maxReply limits the size of a reply. A page of 100 PRs with the longest possible bodies stays
// well under it.
const maxReply = 64 << 20

// authorizer authorizes calls with one kind of credential: a fixed token or a GitHub App.
type authorizer interface {
	transport(ctx context.Context, name repo.Name) (http.RoundTripper, error)
	// forget drops a repository's token after a 401, and reports whether a new token can be
	// fetched.
	forget(ctx context.Context, name repo.Name) bool
	// self returns the login under which the credential writes.
	self(ctx context.Context, c *Client, name repo.Name) (string, error)
	// unauthorizedAdvice tells the user what to do about a 401, and accessAdvice what to check
	// after a 403 or 404.
	unauthorizedAdvice() string
	accessAdvice() string
}

func newAuthorizer(o Options, base apiHostOnly, cache *cache) (authorizer, error) {
	switch {
	case o.AppID == "" && o.AppKey == "":
		if strings.ContainsFunc(o.Token, func(r rune) bool { return r <= ' ' || r > '~' }) {
			return nil, errors.New("PRPOD_GITHUB_TOKEN holds a space or another character that no token has: paste the token alone")
		}
		return token{value: o.Token, base: base}, nil
	case o.Token != "":
		return nil, errors.New("both a GitHub token and a GitHub App are set: keep PRPOD_GITHUB_TOKEN, or PRPOD_GITHUB_APP_ID with PRPOD_GITHUB_APP_KEY")
	case o.AppID == "" || o.AppKey == "":
		return nil, errors.New("a GitHub App needs both PRPOD_GITHUB_APP_ID and PRPOD_GITHUB_APP_KEY: set the other too")
	}
	id, err := strconv.ParseInt(o.AppID, 10, 64)
	if err != nil {
		return nil, errors.New(`PRPOD_GITHUB_APP_ID is not a number: use the "App ID" of the App's settings page, not its client ID`)
	}
	signer, err := ghinstallation.NewAppsTransport(base, id, []byte(o.AppKey))
	if err != nil {
		return nil, errors.New("PRPOD_GITHUB_APP_KEY is not a private key: give the text of the App's .pem file, or its path as PRPOD_GITHUB_APP_KEY_FILE")
	}
	signer.BaseURL = strings.TrimSuffix(base.api.String(), "/")
	return &app{api: base.api, base: base, signer: signer, cache: cache}, nil
}

// apiHostOnly is a transport that refuses requests to any address but the API's, and limits the
// size of replies. It sits below every credential, so a redirect cannot carry a credential to
// another host.
type apiHostOnly struct {
	api  *url.URL
	next http.RoundTripper
}

func (f apiHostOnly) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Scheme != f.api.Scheme || !strings.EqualFold(r.URL.Host, f.api.Host) {
		return nil, fmt.Errorf("it redirects to %s://%s, where the credential must not go", r.URL.Scheme, r.URL.Host)
	}
	response, err := f.next.RoundTrip(r)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxReply)
	}
	return response, err
}

type withHeader struct {
	next        http.RoundTripper
	name, value string
}

func (w withHeader) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set(w.name, w.value)
	return w.next.RoundTrip(r)
}

// token authorizes calls with a fixed token. An empty value makes anonymous calls.
type token struct {
	value string
	base  http.RoundTripper
}

func (t token) transport(context.Context, repo.Name) (http.RoundTripper, error) {
	if t.value == "" {
		return t.base, nil
	}
	return withHeader{t.base, "Authorization", "Bearer " + t.value}, nil
}

func (t token) self(ctx context.Context, c *Client, name repo.Name) (string, error) {
	ask := askUser
	if strings.HasPrefix(t.value, "ghs_") {
		ask = askViewer
	}
	return get(ctx, c, name, "the token's user for the comments", ask)
}

func askUser(ctx context.Context, api *gh.Client) (string, *gh.Response, error) {
	user, response, err := api.Users.Get(ctx, "")
	return user.GetLogin(), response, err
}

// askViewer is for an App's installation token, which may not ask GET /user but may ask GraphQL.
func askViewer(ctx context.Context, api *gh.Client) (string, *gh.Response, error) {
	// GraphQL is at /graphql, or on an Enterprise Server beside /api/v3.
	request, err := api.NewRequest(http.MethodPost, "../graphql", json.RawMessage(`{"query": "{ viewer { login } }"}`))
	if err != nil {
		return "", nil, err
	}
	var reply struct {
		Data struct{ Viewer struct{ Login string } }
	}
	response, err := api.Do(ctx, request, &reply)
	return reply.Data.Viewer.Login, response, err
}

func (token) forget(context.Context, repo.Name) bool { return false }
func (token) unauthorizedAdvice() string {
	return "set PRPOD_GITHUB_TOKEN to a token that has not expired"
}

func (t token) accessAdvice() string {
	if t.value == "" {
		return "that it is public, or else set PRPOD_GITHUB_TOKEN"
	}
	return `that the token has "Pull requests: read" on the repository`
}
