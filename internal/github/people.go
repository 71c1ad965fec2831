package github

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/prpod/prpod/internal/preview/repo"
)

// WebURL is the address of GitHub's pages, where people sign in.
func (c *Client) WebURL() string {
	if strings.HasSuffix(c.api.Path, "/api/v3/") {
		return strings.TrimSuffix(c.api.String(), "/api/v3/")
	}
	return c.api.Scheme + "://" + strings.TrimPrefix(c.api.Host, "api.")
}

// ActionsIssuer is the issuer of the OIDC tokens that Actions jobs get.
func (c *Client) ActionsIssuer() string {
	switch host := strings.TrimPrefix(c.api.Host, "api."); {
	case host == "github.com":
		return "https://token.actions.githubusercontent.com"
	case strings.HasSuffix(host, ".ghe.com"):
		return "https://token.actions." + host
	}
	return c.WebURL() + "/_services/token"
}

// Person calls GitHub with a person's own token, which spends their quota and not prpod's. Nothing
// that it reads is cached.
type Person struct {
	client    *Client
	transport http.RoundTripper
}

// AsPerson takes the token that a sign-in has given.
func (c *Client) AsPerson(token string) Person {
	return Person{client: c, transport: withHeader{c.base, "Authorization", "Bearer " + token}}
}

// Login returns the person's name on GitHub.
func (p Person) Login(ctx context.Context) (string, error) {
	login, _, err := askUser(ctx, restClient(p.client.api, p.transport))
	if err == nil && login == "" {
		err = errEmpty
	}
	if err != nil {
		return "", fmt.Errorf("asking who has signed in: %w", explainNoResponse(p.client.api, err))
	}
	return login, nil
}

// Rights is what a person may do on a repository.
type Rights struct{ Private, Read, Push bool }

// Rights returns no rights, and no error, for a repository that GitHub hides from the person.
func (p Person) Rights(ctx context.Context, name repo.Name) (Rights, error) {
	owner, short := name.Split()
	repository, response, err := restClient(p.client.api, p.transport).Repositories.Get(ctx, owner, short)
	if refusal, message := responseOf(err); refusal != nil { //nolint:bodyclose // go-github has closed it
		hidden := refusal.StatusCode == http.StatusNotFound || refusal.StatusCode == http.StatusForbidden
		if hidden && !isLimit(refusal, message, detailsOf(err)) {
			return Rights{}, nil
		}
	}
	if err == nil {
		_, err = identify(repository, name, response)
	}
	if err != nil {
		return Rights{}, fmt.Errorf("reading a person's rights on %s: %w", name, explainNoResponse(p.client.api, err))
	}
	return Rights{Private: repository.GetPrivate(), Read: repository.Permissions["pull"], Push: repository.Permissions["push"]}, nil
}
