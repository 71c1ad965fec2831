package login

import (
	"net/http"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prpod/prpod/internal/config"
)

const key = "0123456789abcdef0123456789abcdef"

func TestNoKindOfPassStandsForAnother(t *testing.T) {
	kinds, grant := []Kind[Grant]{Session, Token, Share, Kind[Grant](SignIn), Kind[Grant](SignOut)}, Grant{User: "dev", Until: After(time.Hour)}
	for _, signed := range kinds {
		text := signed.Sign(Keys{key}, "a.example", grant.Until, grant)
		for _, opened := range kinds {
			if got, ok := opened.Open(Keys{key}, "a.example", text); ok != (opened == signed) || ok && !reflect.DeepEqual(got, grant) {
				t.Errorf("a %s opens as a %s: %t, %+v", signed, opened, ok, got)
			}
		}
		if _, ok := signed.Open(Keys{key}, "b.example", text); ok {
			t.Errorf("a %s opens on another host", signed)
		}
		if _, ok := signed.Open(nil, "a.example", text); ok {
			t.Errorf("a %s opens with no key", signed)
		}
	}
}

// Tokens and share links are kept for months, outside the cluster.
func TestAPassOfTheFirstFormatStillOpens(t *testing.T) {
	const link = "eyJhbGciOiJIUzI1NiIsInR5cCI6IkpXVCJ9.eyJhdWQiOlsicHJldmlldy5leGFtcGxlLmNvbSJdLCJleHAiOjcyNTgxMTg0MDAsInYiOnsidXNlciI6InNoYXJlOndlYi1wci0xIiwicmVwb3NpdG9yeSI6" +
		"ImFjbWUvd2ViIiwicHJldmlldyI6IndlYi1wci0xIiwic2hhcmUiOiJ1aWQiLCJ1bnRpbCI6IjIyMDAtMDEtMDFUMDA6MDA6MDBaIn19.MZTJWWgNSaT5M_dtl9tYO-iiwbEBrFvgR5MMpwUODrc"
	want := Grant{User: "share:web-pr-1", Repository: "acme/web", Preview: "web-pr-1", Share: "uid", Until: time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)}
	if got, _ := Share.Open(Keys{key}, "preview.example.com", link); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestAKeyThatIsTooShortIsNamedAndNotShown(t *testing.T) {
	if _, err := ParseKeys(key + "\n\nhunter2"); err == nil || !strings.Contains(err.Error(), "line 3") || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}

var testConfig = &config.Config{URL: &url.URL{Scheme: "https", Host: "preview.example.com"}}

// FuzzCookies holds RemoveCookies against net/http's parser, and opens the session as the router does.
func FuzzCookies(f *testing.F) {
	session := Session.Sign(Keys{key}, "a.example", time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC), Grant{User: "dev"})
	for _, seed := range []string{
		"a=1; __Host-prpod-session=" + session + "; b=2", "prpod-session=" + session, `a="1;__Host-prpod-nonce=x"`, "=__host-PRPOD-session=x;;\tc",
		"__Host-prpod-session=" + session + "x", "\u2000__Host-prpod-session=" + session, "\nprpod-", "",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, line string) {
		request := &http.Request{Header: http.Header{"Cookie": {line}}}
		value := SessionCookie.Get(request, testConfig)
		if _, ok := Session.Open(Keys{key}, "a.example", value); ok != (value == session) {
			t.Fatalf("%q opens: %t", value, ok)
		}
		isOurs := regexp.MustCompile(`(?i)^(__Host-)?prpod-`).MatchString
		others := slices.DeleteFunc(request.Cookies(), func(c *http.Cookie) bool { return isOurs(c.Name) })
		RemoveCookies(request.Header)
		if got := request.Cookies(); len(got)+len(others) > 0 && !reflect.DeepEqual(got, others) && strings.Count(line, ";") < 1000 { // net/http gives up on thousands
			t.Fatalf("%q leaves %v, want %v", line, got, others)
		}
	})
}

// browsersHost finds the host of a web address by the rules of the URL standard, which differ from net/url's.
func browsersHost(address string) string {
	address = strings.NewReplacer("\t", "", "\n", "", "\r", "", `\`, "/").Replace(address)
	_, rest, _ := strings.Cut(address, ":")
	rest = strings.TrimLeft(rest, "/") + "/"
	authority := rest[:strings.IndexAny(rest, "/?#")]
	return authority[strings.LastIndex(authority, "@")+1:]
}

func FuzzReturnAddress(f *testing.F) {
	const ours = "web.preview.example.com"
	for _, seed := range []string{
		"https://" + ours + "/a?b=//c", "https://" + ours + `\@evil.example/`, "https://" + ours + "@evil.example/", "https://evil.example#@" + ours + "/",
		"https://" + ours + ".evil.example/", "//" + ours + "/", "https://" + ours + "/\r\nA: b", "https://" + ours + ":1/",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, address string) {
		host, ok := ParseReturn(testConfig, address, func(host string) bool { return host == ours })
		if ok && (host != ours || browsersHost(address) != ours || !strings.HasPrefix(address, "https:") || strings.ContainsAny(address, "\r\n\x00")) {
			t.Fatalf("%q is accepted, and a browser would go to %q", address, browsersHost(address))
		}
		if address == "https://"+ours+"/a?b=//c" && !ok {
			t.Fatalf("%q is refused", address)
		}
	})
}
