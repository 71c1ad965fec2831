package badge

import (
	"bytes"
	"slices"
	"strings"

	"golang.org/x/net/html"
)

// policy is one Content-Security-Policy: each directive's sources, in lower case.
type policy map[string][]string

// parsePolicies takes the values of headers, each of which may have several policies.
func parsePolicies(values []string) (policies []policy) {
	for text := range strings.SplitSeq(strings.ToLower(strings.Join(values, ",")), ",") {
		p := policy{}
		for directive := range strings.SplitSeq(text, ";") {
			if words := strings.Fields(directive); len(words) > 0 && p[words[0]] == nil { // of two, the first counts
				p[words[0]] = words[1:]
			}
		}
		policies = append(policies, p)
	}
	return policies
}

// sources returns those of the first of these directives that the policy has, or nil.
func (p policy) sources(directives ...string) []string {
	for _, directive := range directives {
		if sources := p[directive]; sources != nil {
			return sources
		}
	}
	return nil
}

// allowOrigin errs on the side of no, as for a source with a wildcard in its host.
func allowOrigin(sources []string, origin string) bool {
	scheme, host, _ := strings.Cut(origin, "//")
	return sources == nil || slices.ContainsFunc(sources, func(source string) bool {
		return slices.Contains([]string{"'self'", "*", scheme, origin, host}, strings.TrimSuffix(source, "/"))
	})
}

// allowsScript reports whether all the policies let a page load a script of its own origin that has no nonce.
func allowsScript(values []string, origin string) bool {
	return !slices.ContainsFunc(parsePolicies(values), func(p policy) bool {
		sources := p.sources("script-src-elem", "script-src", "default-src")
		return p["sandbox"] != nil || slices.Contains(sources, "'strict-dynamic'") || !allowOrigin(sources, origin)
	})
}

func allowsFetch(values []string, origin string) bool {
	return !slices.ContainsFunc(parsePolicies(values), func(p policy) bool { return !allowOrigin(p.sources("connect-src", "default-src"), origin) })
}

// policiesIn returns those that the start of a page sets with <meta>.
func policiesIn(head []byte) (values []string) {
	for tokens := html.NewTokenizer(bytes.NewReader(head)); tokens.Next() != html.ErrorToken; {
		token := tokens.Token()
		attribute := func(name string) string {
			if at := slices.IndexFunc(token.Attr, func(a html.Attribute) bool { return a.Key == name }); at >= 0 {
				return token.Attr[at].Val
			}
			return ""
		}
		if token.Data == "meta" && strings.EqualFold(attribute("http-equiv"), "Content-Security-Policy") {
			values = append(values, attribute("content"))
		}
	}
	return values
}
