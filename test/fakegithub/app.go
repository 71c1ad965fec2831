package fakegithub

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v4"
)

// AppID is the id of the one GitHub App.
const AppID = "4242"

// InstallApp installs the App on every repository, and returns its private key. Its tokens last for tokenLife.
func (s *Server) InstallApp(tokenLife time.Duration) (string, error) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return "", err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.appKey, s.tokenLife = key, tokenLife
	return string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})), nil
}

// EndTokens ends the App's tokens before the time that they were given.
func (s *Server) EndTokens() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.tokens)
}

func (s *Server) fromApp(w http.ResponseWriter, r *http.Request) bool {
	var claims jwt.RegisteredClaims
	if s.appKey != nil {
		_, err := jwt.ParseWithClaims(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), &claims,
			func(*jwt.Token) (any, error) { return &s.appKey.PublicKey, nil }, jwt.WithValidMethods([]string{"RS256"}))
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
	case repository == nil:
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
		token, end := "stand-in-installation-"+rand.Text(), time.Now().Add(s.tokenLife)
		s.tokens[token] = end
		w.WriteHeader(http.StatusCreated)
		fmt.Fprintf(w, `{"token":%q,"expires_at":%q}`, token, end.UTC().Format(time.RFC3339))
	}
}

func (s *Server) getApp(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fromApp(w, r) {
		fmt.Fprintf(w, `{"id":%s,"slug":%q}`, AppID, strings.TrimSuffix(AppUser, "[bot]"))
	}
}

func (s *Server) getUser(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Authorization") != "Bearer "+Token {
		message(w, http.StatusForbidden, "Resource not accessible by integration")
		return
	}
	fmt.Fprint(w, s.userJSON(TokenUser))
}
