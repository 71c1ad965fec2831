package github

import "testing"

func TestEachKindOfGitHubHasItsOwnSignInAndIssuer(t *testing.T) {
	for address, want := range map[string][2]string{
		"":                               {"https://github.com", "https://token.actions.githubusercontent.com"},
		"https://acme.ghe.com":           {"https://acme.ghe.com", "https://token.actions.acme.ghe.com"},
		"https://git.example.com":        {"https://git.example.com", "https://git.example.com/_services/token"},
		"https://git.example.com/api/v3": {"https://git.example.com", "https://git.example.com/_services/token"},
	} {
		client, err := New(Options{URL: address})
		if err != nil {
			t.Fatal(err)
		}
		if got := [2]string{client.WebURL(), client.ActionsIssuer()}; got != want {
			t.Errorf("%q gives %q", address, got)
		}
	}
}
