package guard

import (
	"net/http"
	"slices"
	"strings"

	"github.com/prpod/prpod/internal/login"
)

// AsServersRead returns the usual spelling of a header's name. CGI-style servers take an underscore
// for a hyphen, and some take any other punctuation for one too.
func AsServersRead(name string) string {
	isOdd := func(r rune) bool {
		return r != '-' && (r < '0' || r > '9') && (r < 'A' || r > 'Z') && (r < 'a' || r > 'z')
	}
	if !strings.ContainsFunc(name, isOdd) {
		return name
	}
	return http.CanonicalHeaderKey(strings.Map(func(r rune) rune {
		if isOdd(r) {
			return '-'
		}
		return r
	}, name))
}

// CleanAnswer takes from a preview's answer what would set or remove prpod's cookies. It also keeps
// a sibling's page from getting out of the browser's cache what the guard would not give it.
func (e Entry) CleanAnswer(header http.Header) {
	if e.User != "" {
		header.Add("Vary", "Origin, Sec-Fetch-Site")
	}
	if e.framePolicy != "" {
		header.Add("Content-Security-Policy", e.framePolicy)
	}
	if cookies := header["Set-Cookie"]; cookies != nil {
		header["Set-Cookie"] = slices.DeleteFunc(cookies, login.IsOurCookie)
	}
	// A browser would clear the cookies of the whole domain, and so sign the person out everywhere.
	for i, list := range header["Clear-Site-Data"] {
		list = strings.ReplaceAll(list, `"*"`, `"cache", "storage", "executionContexts"`)
		kinds := slices.DeleteFunc(strings.Split(list, ","), func(kind string) bool {
			return strings.Contains(strings.ToLower(kind), "cookies") || strings.ContainsAny(kind, `*\`)
		})
		header["Clear-Site-Data"][i] = strings.TrimSpace(strings.Join(kinds, ","))
	}
}
