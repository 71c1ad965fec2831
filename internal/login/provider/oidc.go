package provider

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/net/http/httpguts"
	"golang.org/x/oauth2"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/preview/repo"
)

const google = "https://accounts.google.com"

// OIDC signs people in through the configuration's OpenID provider.
type OIDC struct {
	Client Client
	known  issuers
}

// issuers remembers the settings of each issuer that has answered, and with those its keys.
type issuers struct{ byAddress sync.Map }

func (i *issuers) discover(ctx context.Context, issuer string) (*oidc.Provider, error) {
	if known, ok := i.byAddress.Load(issuer); ok {
		return known.(*oidc.Provider), nil
	}
	found, err := oidc.NewProvider(ctx, issuer)
	if err != nil {
		return nil, fmt.Errorf("reading the settings of %s (%.300w): check that this is exactly its issuer, and that it can be reached", issuer, err)
	}
	i.byAddress.Store(issuer, found)
	return found, nil
}

// Check says what is missing from the settings, or why the provider cannot be used.
func (o *OIDC) Check(ctx context.Context, cfg *config.Config) error {
	_, _, err := o.oauth(ctx, Attempt{Config: cfg})
	return err
}

func (o *OIDC) oauth(ctx context.Context, attempt Attempt) (*oidc.Provider, *oauth2.Config, error) {
	if err := o.Client.check(); err != nil {
		return nil, nil, err
	}
	rules := attempt.Config.Login.OIDC
	provider, err := o.known.discover(ctx, rules.Issuer)
	if err != nil {
		return nil, nil, err
	}
	// Some providers name a person's groups under "profile". Some need "groups", which others refuse.
	scopes := []string{oidc.ScopeOpenID, "email", "profile"}
	var offered struct {
		Scopes []string `json:"scopes_supported"`
	}
	if needsGroups(rules) && provider.Claims(&offered) == nil && slices.Contains(offered.Scopes, "groups") {
		scopes = append(scopes, "groups")
	}
	return provider, &oauth2.Config{ClientID: o.Client.id, ClientSecret: o.Client.secret, RedirectURL: attempt.Callback, Endpoint: provider.Endpoint(), Scopes: scopes}, nil
}

func needsGroups(rules *config.OIDC) bool {
	return rules.Viewers.NamesGroups() || rules.Operators.NamesGroups()
}

// nonceOf ties the ID token to the browser, also where the provider ignores PKCE.
func nonceOf(attempt Attempt) string { return oauth2.S256ChallengeFromVerifier(attempt.Verifier) }

// Start implements [Provider].
func (o *OIDC) Start(ctx context.Context, attempt Attempt, state string, otherAccount bool) (string, error) {
	_, oauth, err := o.oauth(ctx, attempt)
	if err != nil {
		return "", err
	}
	options := []oauth2.AuthCodeOption{oauth2.S256ChallengeOption(attempt.Verifier), oidc.Nonce(nonceOf(attempt))}
	if otherAccount {
		prompt := "login"
		if attempt.Config.Login.OIDC.Issuer == google { // it does not offer "login"
			prompt = "select_account"
		}
		options = append(options, oauth2.SetAuthURLParam("prompt", prompt))
	}
	return oauth.AuthCodeURL(state, options...), nil
}

// Finish implements [Provider]. A person has the same role on every repository.
func (o *OIDC) Finish(ctx context.Context, attempt Attempt, code string, repositories []repo.Name) (Identity, error) {
	provider, oauth, err := o.oauth(ctx, attempt)
	if err != nil {
		return Identity{}, err
	}
	token, err := exchange(ctx, oauth, code, attempt.Verifier)
	if err != nil {
		return Identity{}, err
	}
	person, err := o.readIDToken(ctx, provider, token, nonceOf(attempt))
	if err != nil {
		return Identity{}, err
	}
	var identity Identity
	rules := attempt.Config.Login.OIDC
	if provider.UserInfoEndpoint() != "" && (person.address() == "" || person.Groups == nil && needsGroups(rules)) {
		identity.Unanswered = person.addUserInfo(ctx, provider, token)
	}
	identity.User = cmp.Or(person.address(), "oidc:"+person.Subject)
	if person.address() == "" {
		identity.Alias = fmt.Sprintf("%.100s", cmp.Or(person.Username, person.Email))
	}
	if !httpguts.ValidHeaderFieldValue(identity.User) {
		return Identity{}, errors.New("the provider's name for the person has a control character")
	}
	identity.Roles = slices.Repeat([]Role{person.role(rules)}, len(repositories))
	return identity, nil
}

func (o *OIDC) readIDToken(ctx context.Context, provider *oidc.Provider, token *oauth2.Token, nonce string) (person account, _ error) {
	text, _ := token.Extra("id_token").(string)
	verified, err := provider.Verifier(&oidc.Config{ClientID: o.Client.id}).Verify(ctx, text)
	if err != nil {
		return person, fmt.Errorf("the provider's ID token is not valid: %w", err)
	}
	if verified.Nonce != nonce {
		return person, errors.New("the provider's ID token is from another sign-in")
	}
	err = verified.Claims(&person)
	return person, err
}

// account is what a provider says of a person.
type account struct {
	Subject  string `json:"sub"`
	Email    string `json:"email"`
	Username string `json:"preferred_username"`
	// Organization is Google's word for the company that controls the account.
	Organization string `json:"hd"`
	// Verified is text at some providers, such as Amazon Cognito.
	Verified json.RawMessage  `json:"email_verified"`
	Groups   jwt.ClaimStrings `json:"groups"`
}

// address is "" unless the provider has verified it.
func (a *account) address() string {
	if verified := string(a.Verified); (verified == "true" || verified == `"true"`) && config.IsAddress(a.Email) {
		return a.Email
	}
	return ""
}

// addUserInfo asks for what many providers leave out of the ID token.
func (a *account) addUserInfo(ctx context.Context, provider *oidc.Provider, token *oauth2.Token) error {
	info, err := provider.UserInfo(ctx, oauth2.StaticTokenSource(token))
	if err != nil {
		return fmt.Errorf("%s did not give the person's address and groups", provider.UserInfoEndpoint()) // its reply may repeat the token
	}
	var more account
	if err := info.Claims(&more); err != nil {
		return err
	}
	if more.Subject != a.Subject {
		return errors.New("the provider's user info is about another person")
	}
	if a.address() == "" {
		a.Email, a.Verified = more.Email, more.Verified
	}
	a.Username, a.Organization = cmp.Or(a.Username, more.Username), cmp.Or(a.Organization, more.Organization)
	a.Groups = append(a.Groups, more.Groups...)
	return nil
}

func (a *account) role(rules *config.OIDC) Role {
	viewers, operators := rules.Viewers, rules.Operators
	// Anyone who once had an address at a company can keep a private Google account under it.
	if rules.Issuer == google && a.Organization == "" {
		viewers, operators = viewers.WithoutDomains(), operators.WithoutDomains()
	}
	switch {
	case operators.Has(a.address(), a.Groups):
		return Operator
	case viewers.Has(a.address(), a.Groups):
		return Viewer
	}
	return None
}
