package fakegithub

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v4"
)

// AppID is the id of the one GitHub App.
const AppID = "4242"

// InstallApp installs the App on every repository, and returns its private key. Its tokens last for tokenLife.
func (s *Server) InstallApp(tokenLife time.Duration) (string, error) {
	s.mu.Lock()
	s.appKeys, s.tokenLife = nil, tokenLife
	s.mu.Unlock()
	return s.AddAppKey()
}

// AddAppKey generates a further private key. The earlier ones go on working.
func (s *Server) AddAppKey() (string, error) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return "", err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.appKeys = append(s.appKeys, key)
	return string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})), nil
}

// AddClientSecret generates a further client secret. The earlier ones go on working.
func (s *Server) AddClientSecret() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.clientSecrets = append(s.clientSecrets, ClientSecret+"-"+rand.Text())
	return s.clientSecrets[len(s.clientSecrets)-1]
}

// DeleteOldCredentials leaves the App its newest private key and client secret, and ends its tokens.
func (s *Server) DeleteOldCredentials() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.appKeys, s.clientSecrets = s.appKeys[len(s.appKeys)-1:], s.clientSecrets[len(s.clientSecrets)-1:]
	clear(s.tokens)
}

// EndTokens ends the App's tokens before the time that they were given.
func (s *Server) EndTokens() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.tokens)
}

func (s *Server) fromApp(w http.ResponseWriter, r *http.Request) bool {
	var claims jwt.RegisteredClaims
	for _, key := range s.appKeys {
		_, err := jwt.ParseWithClaims(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), &claims,
			func(*jwt.Token) (any, error) { return &key.PublicKey, nil }, jwt.WithValidMethods([]string{"RS256"}))
		if err == nil && claims.Issuer == AppID && claims.ExpiresAt != nil && time.Until(claims.ExpiresAt.Time) <= 10*time.Minute {
			return true
		}
	}
	message(w, http.StatusUnauthorized, "A JSON web token could not be decoded")
	return false
}

// getInstallation gives each repository an installation of its own, with the repository's id.
func (s *Server) getInstallation(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch repository, moved := s.find(r); {
	case !s.fromApp(w, r):
	case repository == nil, s.registered != nil && !slices.Contains(s.registered.repositories, repository.name):
		message(w, http.StatusNotFound, "Not Found")
	case moved != "":
		http.Redirect(w, r, moved, http.StatusMovedPermanently)
	default:
		fmt.Fprintf(w, `{"id":%d,"app_id":%s,"permissions":%s,"events":%s}`, repository.id, AppID, s.permissionsJSON(), s.eventsJSON())
	}
}

func (s *Server) createToken(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fromApp(w, r) {
		token, end := s.newToken()
		w.WriteHeader(http.StatusCreated)
		fmt.Fprintf(w, `{"token":%q,"expires_at":%q}`, token, end.UTC().Format(time.RFC3339))
	}
}

func (s *Server) newToken() (token string, end time.Time) {
	token, end = "ghs_stand-in-installation-"+rand.Text(), time.Now().Add(s.tokenLife)
	s.tokens[token] = end
	return token, end
}

// InstallationToken makes a token of the App, as a workflow or a token broker hands out.
func (s *Server) InstallationToken() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	token, _ := s.newToken()
	return token
}

func appSlug() string { return strings.TrimSuffix(AppUser, "[bot]") }

func (s *Server) appFields() string {
	name, owner := appSlug(), "acme"
	if s.registered != nil {
		name, owner = s.registered.Name, s.registered.Owner
	}
	return fmt.Sprintf(`"id":%s,"slug":%q,"name":%s,"owner":%s,"html_url":"%s/github-apps/%[2]s"`, AppID, appSlug(), quote(name), s.userJSON(owner), s.URL)
}

func (s *Server) getApp(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fromApp(w, r) {
		fmt.Fprintf(w, "{%s}", s.appFields())
	}
}

func (s *Server) getUser(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if login := s.personOf(r); login != "" {
		fmt.Fprint(w, s.userJSON(login))
		return
	}
	if r.Header.Get("Authorization") != "Bearer "+Token {
		message(w, http.StatusForbidden, "Resource not accessible by integration")
		return
	}
	fmt.Fprint(w, s.userJSON(TokenUser))
}

// getViewer answers the one GraphQL query that the stand-in knows: who is asking.
func (s *Server) getViewer(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var given struct{ Query string }
	switch login := s.loginOf(r); {
	case login == "":
		message(w, http.StatusUnauthorized, "Bad credentials")
	case json.NewDecoder(r.Body).Decode(&given) != nil || !strings.HasSuffix(strings.Join(strings.Fields(given.Query), ""), "{viewer{login}}"):
		fmt.Fprint(w, `{"errors":[{"message":"The stand-in does not know this query"}]}`)
	default:
		fmt.Fprintf(w, `{"data":{"viewer":{"login":%q}}}`, login)
	}
}

// loginOf is "" for a request with no valid token.
func (s *Server) loginOf(r *http.Request) string {
	switch _, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); {
	case token == Token:
		return TokenUser
	case time.Now().Before(s.tokens[token]):
		return AppUser
	}
	return ""
}
