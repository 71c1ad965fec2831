package fakegithub

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"html/template"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// The App's client, for signing people in. SessionCookie holds the login of whoever is signed in to GitHub.
const (
	ClientID      = "Iv23stand-in"
	ClientSecret  = "stand-in-client-secret"
	SessionCookie = "user_session"
)

// PersonsToken starts every token that a sign-in gives.
const PersonsToken = "ghu_stand-in-person-"

// authorization is what a code stands for.
type authorization struct{ login, challenge string }

// SetCallback registers the App's callback address, which a sign-in must name exactly.
func (s *Server) SetCallback(address string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.callback = address
}

// MakePrivate hides the repository from people who have not been given a permission.
func (r *Repository) MakePrivate() {
	r.server.mu.Lock()
	defer r.server.mu.Unlock()
	r.private = true
}

var signInPage = template.Must(template.New("").Parse(`<!doctype html><title>Sign in to GitHub</title><h1>Sign in to GitHub</h1>
<form method="post" action="/session"><input name="login" id="login"><input type="hidden" name="return_to" value="{{.Onward}}"><button>Sign in</button></form>
<a href="{{.Cancel}}">Cancel</a>`))

// authorize takes the App to have been authorized by everyone, so someone who is signed in sees no page.
func (s *Server) authorize(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	query := r.URL.Query()
	back := func(key, value string) string {
		return s.callback + "?" + url.Values{key: {value}, "state": {query.Get("state")}}.Encode()
	}
	switch session, err := r.Cookie(SessionCookie); {
	case query.Get("client_id") != ClientID:
		http.NotFound(w, r)
	case query.Get("redirect_uri") != s.callback:
		http.Error(w, "The redirect_uri is not associated with this application.", http.StatusBadRequest)
	case err != nil || query.Get("prompt") == "select_account":
		query.Del("prompt")
		_ = signInPage.Execute(w, struct{ Onward, Cancel string }{r.URL.Path + "?" + query.Encode(), back("error", "access_denied")})
	default:
		code := rand.Text()
		s.codes[code] = authorization{login: session.Value, challenge: query.Get("code_challenge")}
		http.Redirect(w, r, back("code", code), http.StatusFound)
	}
}

func createSession(w http.ResponseWriter, r *http.Request) {
	http.SetCookie(w, &http.Cookie{Name: SessionCookie, Value: r.FormValue("login"), Path: "/"})
	http.Redirect(w, r, r.FormValue("return_to"), http.StatusFound)
}

// exchangeCode answers 200 also for an error, and in the form of a query, as GitHub does unless JSON is asked for.
func (s *Server) exchangeCode(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	given, known := s.codes[r.FormValue("code")]
	delete(s.codes, r.FormValue("code"))
	verifier := sha256.Sum256([]byte(r.FormValue("code_verifier")))
	w.Header().Set("Content-Type", "application/x-www-form-urlencoded; charset=utf-8")
	switch {
	case r.FormValue("client_id") != ClientID || !slices.Contains(s.clientSecrets, r.FormValue("client_secret")):
		fmt.Fprint(w, "error=incorrect_client_credentials")
	case !known || given.challenge != "" && given.challenge != base64.RawURLEncoding.EncodeToString(verifier[:]):
		fmt.Fprint(w, "error=bad_verification_code")
	default:
		token := PersonsToken + rand.Text()
		s.people[token] = given.login
		fmt.Fprintf(w, "access_token=%s&expires_in=28800&scope=&token_type=bearer", token)
	}
}

// personOf is "" unless the request has the token of a sign-in.
func (s *Server) personOf(r *http.Request) string {
	_, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return s.people[token]
}

// asSeenBy adds a person's permissions to a repository's JSON. It returns nil if they may not see it.
func (r *Repository) asSeenBy(login, text string) []byte {
	permission := r.permissions[login]
	if r.private && (permission == "" || permission == "none") {
		return nil
	}
	push := permission == "write" || permission == "admin"
	text = strings.Replace(text, `"private":`, fmt.Sprintf(`"permissions":{"admin":%t,"push":%t,"pull":true},"private":`, permission == "admin", push), 1)
	return []byte(text)
}
