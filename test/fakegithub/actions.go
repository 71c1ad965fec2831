package fakegithub

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/golang-jwt/jwt/v4"
)

// issuerPath is where an Enterprise Server has the issuer of its jobs' OIDC tokens.
const issuerPath = "/_services/token"

var actionsKey = sync.OnceValue(func() *rsa.PrivateKey {
	key, _ := rsa.GenerateKey(rand.Reader, 2048)
	return key
})

func (s *Server) routeActions() {
	s.mux.HandleFunc("GET "+issuerPath+"/.well-known/openid-configuration", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"issuer":"%s","jwks_uri":"%[1]s/.well-known/jwks","response_types_supported":["id_token"],"id_token_signing_alg_values_supported":["RS256"]}`, s.URL+issuerPath)
	})
	s.mux.HandleFunc("GET "+issuerPath+"/.well-known/jwks", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"keys":[{"kty":"RSA","alg":"RS256","use":"sig","kid":"1","e":"AQAB","n":%q}]}`, base64.RawURLEncoding.EncodeToString(actionsKey().N.Bytes()))
	})
	s.mux.HandleFunc("GET /_apis/jobs/{id}/idtoken", func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		repository, _ := s.find(r)
		s.mu.Unlock()
		if repository == nil || !strings.EqualFold(r.Header.Get("Authorization"), "bearer "+repository.runnerToken()) {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		fmt.Fprintf(w, `{"value":%q}`, repository.IDToken(r.URL.Query().Get("audience"), 5*time.Minute))
	})
}

func (r *Repository) runnerToken() string { return fmt.Sprint("stand-in-runner-", r.id) }

// JobVariables are those that the runner gives a job of this repository that may have an OIDC token.
func (r *Repository) JobVariables() []string {
	return []string{
		"GITHUB_ACTIONS=true", "ACTIONS_ID_TOKEN_REQUEST_TOKEN=" + r.runnerToken(),
		fmt.Sprintf("ACTIONS_ID_TOKEN_REQUEST_URL=%s/_apis/jobs/%d/idtoken?api-version=2.0", r.server.URL, r.id),
	}
}

// IDToken makes the OIDC token of a job of this repository.
func (r *Repository) IDToken(audience string, life time.Duration) string {
	r.server.mu.Lock()
	defer r.server.mu.Unlock()
	token := jwt.NewWithClaims(jwt.SigningMethodRS256, jwt.MapClaims{
		"iss": r.server.URL + issuerPath, "aud": audience, "sub": "repo:" + r.name + ":pull_request", "jti": rand.Text(),
		"iat": time.Now().Unix(), "nbf": time.Now().Add(-10 * time.Minute).Unix(), "exp": time.Now().Add(life).Unix(),
		"repository": r.name, "repository_id": strconv.FormatInt(r.id, 10), "event_name": "pull_request",
	})
	token.Header["kid"] = "1"
	text, _ := token.SignedString(actionsKey())
	return text
}
