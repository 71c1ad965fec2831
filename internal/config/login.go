package config

import (
	"cmp"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"
	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	// ConsoleLabel is the first label of the console's host.
	ConsoleLabel = "prpod"

	defaultLoginDuration = "8h"
	groupPrefix          = "group:"
)

// Login says who may open previews. At least one way in is set.
type Login struct {
	GitHub bool
	OIDC   *OIDC
	// Duration is how long a session lasts.
	Duration time.Duration
}

// The ways in.
const (
	WayGitHub = "github"
	WayOIDC   = "oidc"
)

// Ways lists the ways in that are set.
func (l *Login) Ways() (ways []string) {
	if l.GitHub {
		ways = append(ways, WayGitHub)
	}
	if l.OIDC != nil {
		ways = append(ways, WayOIDC)
	}
	return ways
}

// OIDC is an OpenID provider, and which of its accounts get in.
type OIDC struct {
	Issuer    string `json:"issuer"`
	Viewers   People `json:"viewers"`
	Operators People `json:"operators"`
}

type loginKeys struct {
	GitHub   bool   `json:"github"`
	OIDC     *OIDC  `json:"oidc"`
	Duration string `json:"duration"`
}

// People is a list of rules, each an address, "*@DOMAIN" or "group:NAME".
type People []string

// Has reports whether a rule matches a person's verified address, which may be "", or one of their groups.
func (p People) Has(address string, groups []string) bool {
	_, domain, _ := strings.Cut(address, "@")
	return slices.ContainsFunc(p, func(rule string) bool {
		if group, ok := strings.CutPrefix(rule, groupPrefix); ok {
			return slices.Contains(groups, group)
		}
		return IsAddress(address) && (strings.EqualFold(rule, address) || strings.EqualFold(rule, "*@"+domain))
	})
}

// WithoutDomains leaves out the rules for whole domains.
func (p People) WithoutDomains() People {
	return slices.DeleteFunc(slices.Clone(p), func(rule string) bool { return strings.HasPrefix(rule, "*@") })
}

// NamesGroups reports whether a rule is for a group.
func (p People) NamesGroups() bool {
	return slices.ContainsFunc(p, func(rule string) bool { return strings.HasPrefix(rule, groupPrefix) })
}

// IsAddress reports whether text is a mail address. It accepts only ASCII, since case folding makes some other letters equal to ASCII's.
func IsAddress(text string) bool {
	name, domain, _ := strings.Cut(text, "@")
	isPlain := !strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' })
	return isPlain && name != "" && len(validation.IsDNS1123Subdomain(strings.ToLower(domain))) == 0
}

// ConsoleHost is the name of the console's host, with no port.
func (c *Config) ConsoleHost() string { return ConsoleLabel + "." + c.URL.Hostname() }

// hasConsoleHost reports whether an app has that host, by its name or in its hosts.
func (c *Config) hasConsoleHost(app *App) bool {
	return app.Name == ConsoleLabel || slices.Contains(app.Hosts, c.ConsoleHost())
}

// Paths on the console's host.
const (
	// WebhookPath is where GitHub delivers. The bridge's own port has it too.
	WebhookPath = "/webhook"
	// CallbackPath is where GitHub and the OpenID provider send a browser back to.
	CallbackPath = "/login/callback"
)

// CallbackURL is the address to register with each way to sign in.
func (c *Config) CallbackURL() string { return c.Origin(c.ConsoleHost()) + CallbackPath }

// WebhookURL is the webhook's address under url. It is "" if an app has the console's host.
func (c *Config) WebhookURL() string {
	if slices.ContainsFunc(c.Apps, c.hasConsoleHost) {
		return ""
	}
	return c.Origin(c.ConsoleHost()) + WebhookPath
}

// ConsolePage is the address of a preview's page in the console. It is "" without a login, since there is then no public console.
func (c *Config) ConsolePage(previewName string) string {
	if c.Login == nil {
		return ""
	}
	return c.Origin(c.ConsoleHost()) + "/previews/" + previewName
}

// Origin is the address of one of the router's hosts, as a browser writes it in the Origin header.
func (c *Config) Origin(host string) string {
	if port := c.URL.Port(); port != "" && port != map[string]string{"http": "80", "https": "443"}[c.URL.Scheme] {
		host += ":" + port
	}
	return c.URL.Scheme + "://" + host
}

// IsLocal reports whether a host is this machine, so that plain HTTP to it crosses no network.
func IsLocal(host string) bool {
	address, _ := netip.ParseAddr(host)
	return strings.HasSuffix("."+host, ".localhost") || address.IsLoopback()
}

// login checks the key login. The apps must have been read.
func (c *checker) login(root *value, keys *loginKeys, config *Config) *Login {
	v := root.field("login")
	if v == nil || v.wrong() {
		return nil
	}
	login := &Login{GitHub: keys.GitHub, OIDC: keys.OIDC}
	if !keys.GitHub && v.field("oidc") == nil && len(v.misspelt) == 0 {
		c.fail(v, "there is no way in: add github: true or oidc, or remove the key for no login")
	}
	var err error
	login.Duration, err = ParseDuration(cmp.Or(keys.Duration, defaultLoginDuration))
	if err != nil {
		c.fail(v.field("duration"), "%.40q is not a length of time: write one such as 8h or 7d", keys.Duration)
	}
	if config.URL.Scheme != "https" && !IsLocal(config.URL.Hostname()) {
		c.fail(v, "a login needs https, or its cookies could be read on the way: start url with https://")
	}
	for _, app := range config.Apps {
		if config.hasConsoleHost(app) {
			c.fail(v, "the app %s has the host %s, where people sign in: give the app another name or host", app.Name, config.ConsoleHost())
		}
	}
	if oidc := v.field("oidc"); oidc != nil && !oidc.wrong() {
		c.oidc(oidc, keys.OIDC)
	}
	return login
}

func (c *checker) oidc(v *value, keys *OIDC) {
	if c.require(v, "issuer", "the provider's address, such as https://id.example.com") {
		u, err := url.Parse(keys.Issuer)
		switch {
		case err != nil || u.Host == "" || u.User != nil || u.RawQuery != "" || u.Scheme != "https" && (u.Scheme != "http" || !IsLocal(u.Hostname())):
			c.fail(v.field("issuer"), "this is not an https address: write the provider's issuer, such as https://id.example.com")
		case strings.Contains(u.Path, "/.well-known/"):
			c.fail(v.field("issuer"), "this is the address of the provider's settings: leave out the part from /.well-known on")
		}
	}
	if len(keys.Viewers)+len(keys.Operators) == 0 && len(v.misspelt) == 0 {
		c.fail(v, `nobody would get in: add viewers or operators, such as ["*@example.com"]`)
	}
	for _, rule := range slices.Concat(v.field("viewers").list(), v.field("operators").list()) {
		text := rule.string()
		group, isGroup := strings.CutPrefix(text, groupPrefix)
		isGroup = isGroup && group != "" && group == strings.TrimSpace(group)
		if !rule.wrong() && !isGroup && (!IsAddress(text) || strings.Contains(strings.TrimPrefix(text, "*@"), "*")) {
			c.fail(rule, `%.60q is no rule: write an address, "*@example.com" for a whole domain, or "group:NAME"`, text)
		}
	}
}

func (c *checker) publicPaths(v *value) {
	for _, glob := range v.list() {
		switch text := glob.string(); {
		case glob.wrong():
		case !strings.HasPrefix(text, "/"):
			c.fail(glob, "%.60q is not a path: start it with /, as in /webhooks/**", text)
		case !doublestar.ValidatePattern(text):
			c.fail(glob, "%.60q is not a glob: close each [ and {, or put \\ before it", text)
		}
	}
}

// HasPublicPath reports whether a path matches one of the app's publicPaths.
func (a *App) HasPublicPath(path string) bool { return matches(a.PublicPaths, path) }
