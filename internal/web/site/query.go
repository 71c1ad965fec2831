package site

import (
	"net/url"
	"slices"
	"strings"
)

const (
	// QueryKey chooses a preview on a shared host.
	QueryKey = "preview"
	// Off is its value for none.
	Off = "off"
)

// Chosen returns the last value of ?preview= that is a number or "off". Any other value is the
// app's own parameter. It does not use url.ParseQuery, which would decode every pair of every request.
func Chosen(rawQuery string) (value string, found bool) {
	for pair := range strings.SplitSeq(rawQuery, "&") {
		if isChoice(pair) {
			value, found = pair[len(QueryKey)+1:], true
		}
	}
	return value, found
}

func isChoice(pair string) bool {
	key, value, _ := strings.Cut(pair, "=")
	return key == QueryKey && (value != "" && strings.Trim(value, "0123456789") == "" || strings.EqualFold(value, Off))
}

// QueryWithPreview returns an address's query, from its "?" on, with this choice in the place of any other.
func QueryWithPreview(address *url.URL, value string) string {
	pairs := slices.DeleteFunc(strings.Split(address.RawQuery, "&"), func(pair string) bool { return pair == "" || isChoice(pair) })
	return "?" + strings.Join(append(pairs, QueryKey+"="+value), "&")
}

// WithPreview is [QueryWithPreview] after the address's path. It must follow an origin, since a path can start with "//".
func WithPreview(address *url.URL, value string) string {
	return "/" + strings.TrimPrefix(address.EscapedPath(), "/") + QueryWithPreview(address, value)
}
