package provider

import (
	"context"

	"golang.org/x/oauth2"
	"golang.org/x/sync/errgroup"

	"github.com/prpod/prpod/internal/github"
	"github.com/prpod/prpod/internal/preview/repo"
)

// repositoriesAtOnce stays well under GitHub's 100 concurrent requests.
const repositoriesAtOnce = 16

// GitHub signs people in through a GitHub App.
type GitHub struct {
	API    *github.Client
	Client Client
}

// Check says what is missing from the settings.
func (g *GitHub) Check() error { return g.Client.check() }

func (g *GitHub) oauth(attempt Attempt) *oauth2.Config {
	base := g.API.WebURL() + "/login/oauth/"
	return &oauth2.Config{
		ClientID: g.Client.id, ClientSecret: g.Client.secret, RedirectURL: attempt.Callback,
		Endpoint: oauth2.Endpoint{AuthURL: base + "authorize", TokenURL: base + "access_token", AuthStyle: oauth2.AuthStyleInParams},
	}
}

// Start implements [Provider].
func (g *GitHub) Start(_ context.Context, attempt Attempt, state string, otherAccount bool) (string, error) {
	if err := g.Check(); err != nil {
		return "", err
	}
	options := []oauth2.AuthCodeOption{oauth2.S256ChallengeOption(attempt.Verifier)}
	if otherAccount {
		options = append(options, oauth2.SetAuthURLParam("prompt", "select_account"))
	}
	return g.oauth(attempt).AuthCodeURL(state, options...), nil
}

// Finish implements [Provider]. It reads each repository by itself, since GitHub's lists leave out
// those that a whole enterprise may read. One that fails holds up no other.
func (g *GitHub) Finish(ctx context.Context, attempt Attempt, code string, repositories []repo.Name) (Identity, error) {
	token, err := exchange(ctx, g.oauth(attempt), code, attempt.Verifier)
	if err != nil {
		return Identity{}, err
	}
	person := g.API.AsPerson(token.AccessToken)
	login, err := person.Login(ctx)
	if err != nil {
		return Identity{}, err
	}
	identity := Identity{User: login, Roles: make([]Role, len(repositories))}
	var group errgroup.Group
	group.SetLimit(repositoriesAtOnce)
	for i, name := range repositories {
		group.Go(func() error {
			rights, err := person.Rights(ctx, name)
			identity.Roles[i] = roleOf(rights)
			return err
		})
	}
	identity.Unanswered = group.Wait()
	return identity, nil
}

// roleOf gives nothing for reading a public repository, which anyone may do.
func roleOf(rights github.Rights) Role {
	switch {
	case rights.Push:
		return Operator
	case rights.Read && rights.Private:
		return Viewer
	}
	return None
}
