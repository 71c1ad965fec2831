package login

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/oauth2"

	"github.com/prpod/prpod/internal/config"
)

// Cookie is one of the login's cookies. None is ever set for the parent domain.
type Cookie string

// The cookies.
const (
	SessionCookie Cookie = "prpod-session"
	ConsoleCookie Cookie = "prpod-console"
	// NonceCookie ties a sign-in to the browser that began it.
	NonceCookie Cookie = "prpod-nonce"
)

const (
	// With hostPrefix, browsers take a cookie only from its own host, so no sibling can plant one.
	hostPrefix = "__Host-"
	namePrefix = "prpod-"
	// nonceLife leaves time to find a password and a second factor.
	nonceLife = time.Hour
)

// Name goes by the configuration and not by the request, which could claim to be plain HTTP.
func (c Cookie) Name(cfg *config.Config) string {
	if cfg.URL.Scheme == "https" {
		return hostPrefix + string(c)
	}
	return string(c)
}

// Get returns the cookie's value, or "".
func (c Cookie) Get(r *http.Request, cfg *config.Config) string {
	cookie, err := r.Cookie(c.Name(cfg))
	if err != nil {
		return ""
	}
	return cookie.Value
}

// Set sets the cookie until a time. Its life is sent in seconds, since the browser's clock may be wrong.
func (c Cookie) Set(w http.ResponseWriter, cfg *config.Config, value string, until time.Time) {
	c.set(w, cfg, value, max(1, int(time.Until(until).Seconds())))
}

// Clear removes the cookie.
func (c Cookie) Clear(w http.ResponseWriter, cfg *config.Config) { c.set(w, cfg, "", -1) }

func (c Cookie) set(w http.ResponseWriter, cfg *config.Config, value string, seconds int) {
	http.SetCookie(w, &http.Cookie{ //nolint:gosec // Secure everywhere but on localhost
		Name: c.Name(cfg), Value: value, Path: "/", MaxAge: seconds,
		HttpOnly: true, Secure: cfg.URL.Scheme == "https", SameSite: http.SameSiteLaxMode,
	})
}

// Challenge sets the nonce, and returns its hash, which addresses may show. A browser keeps the nonce
// that it has, so that several tabs can sign in at once.
func Challenge(w http.ResponseWriter, r *http.Request, cfg *config.Config) string {
	return oauth2.S256ChallengeFromVerifier(Nonce(w, r, cfg))
}

// Nonce is like [Challenge], but returns the nonce itself.
func Nonce(w http.ResponseWriter, r *http.Request, cfg *config.Config) string {
	nonce := NonceCookie.Get(r, cfg)
	if nonce == "" {
		nonce = oauth2.GenerateVerifier()
	}
	NonceCookie.Set(w, cfg, nonce, After(nonceLife))
	return nonce
}

// Answers reports whether the browser has the nonce of a challenge.
func Answers(r *http.Request, cfg *config.Config, challenge string) bool {
	nonce := NonceCookie.Get(r, cfg)
	return nonce != "" && oauth2.S256ChallengeFromVerifier(nonce) == challenge
}

// IsOurCookie reports whether text, which starts with a cookie's name, is one of prpod's cookies.
// A browser sends a cookie with no name as its bare value, so "=prpod-session=x" counts too.
func IsOurCookie(text string) bool {
	name, _ := cutPrefixFold(strings.TrimLeft(text, " \t\r\n="), hostPrefix)
	_, ours := cutPrefixFold(name, namePrefix)
	return ours
}

func cutPrefixFold(text, prefix string) (rest string, found bool) {
	if len(text) >= len(prefix) && strings.EqualFold(text[:len(prefix)], prefix) {
		return text[len(prefix):], true
	}
	return text, false
}

// RemoveCookies takes prpod's cookies out of a request's header, and leaves the others as they are.
func RemoveCookies(header http.Header) {
	var kept []string
	for _, line := range header["Cookie"] {
		pairs := slices.DeleteFunc(strings.Split(line, ";"), IsOurCookie)
		if len(pairs) > 0 {
			kept = append(kept, strings.TrimLeft(strings.Join(pairs, ";"), " "))
		}
	}
	delete(header, "Cookie")
	if kept != nil {
		header["Cookie"] = kept
	}
}
