// Package idp runs an OpenID provider for tests. It is zitadel/oidc's, with that library's example
// storage and sign-in page.
package idp

import (
	"context"
	"log/slog"
	"net/http/httptest"

	"github.com/zitadel/oidc/v3/example/server/exampleop"
	"github.com/zitadel/oidc/v3/example/server/storage"
	"github.com/zitadel/oidc/v3/pkg/oidc"
)

// The one client, and everyone's password.
const (
	ClientID     = "prpod"
	ClientSecret = "provider-client-secret"
	Password     = "password"
)

// Account is one person. Their name is also their subject.
type Account struct {
	Email    string
	Verified bool
	Groups   []string
}

// Accounts go by name.
type Accounts map[string]Account

// GetUserByID implements storage.UserStore.
func (a Accounts) GetUserByID(name string) *storage.User {
	account, ok := a[name]
	if !ok {
		return nil
	}
	return &storage.User{ID: name, Username: name, Password: Password, Email: account.Email, EmailVerified: account.Verified}
}

// GetUserByUsername implements storage.UserStore.
func (a Accounts) GetUserByUsername(name string) *storage.User { return a.GetUserByID(name) }

// ExampleClientID implements storage.UserStore.
func (Accounts) ExampleClientID() string { return storage.ServiceUserID }

// withGroups adds a person's groups to their user info.
type withGroups struct {
	*storage.Storage
	accounts Accounts
}

func (s withGroups) SetUserinfoFromToken(ctx context.Context, info *oidc.UserInfo, tokenID, subject, origin string) error {
	info.AppendClaims("groups", s.accounts[subject].Groups)
	return s.Storage.SetUserinfoFromToken(ctx, info, tokenID, subject, origin)
}

// Start listens on loopback. The server's URL is the issuer.
func Start(callback string, accounts Accounts) *httptest.Server {
	server := httptest.NewUnstartedServer(nil)
	clients := map[string]*storage.Client{ClientID: storage.WebClient(ClientID, ClientSecret, callback)}
	store := withGroups{storage.NewStorageWithClients(accounts, clients), accounts}
	server.Config.Handler = exampleop.SetupServer("http://"+server.Listener.Addr().String(), store, slog.New(slog.DiscardHandler), false)
	server.Start()
	return server
}
