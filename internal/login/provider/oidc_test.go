package provider

import (
	"encoding/json"
	"testing"

	"github.com/prpod/prpod/internal/config"
)

func TestTheClaimsOfWellKnownProviders(t *testing.T) {
	const other = "https://id.example.com"
	for _, c := range []struct {
		issuer, claims string
		want           Role
	}{
		{other, `{"email": "a@example.com", "email_verified": "true"}`, Viewer},
		{other, `{"email": "a@example.com", "email_verified": "false"}`, None},
		{other, `{"email": "a@example.com"}`, None},
		{other, `{"groups": "developers"}`, Operator},
		{other, `{"groups": null}`, None},
		{google, `{"email": "a@example.com", "email_verified": true, "hd": "example.com"}`, Viewer},
		{google, `{"email": "a+left@example.com", "email_verified": true}`, None},
		{google, `{"email": "guest@gmail.com", "email_verified": true}`, Viewer},
	} {
		var person account
		if err := json.Unmarshal([]byte(c.claims), &person); err != nil {
			t.Fatal(err)
		}
		rules := &config.OIDC{Issuer: c.issuer, Viewers: config.People{"*@example.com", "guest@gmail.com"}, Operators: config.People{"group:developers"}}
		if got := person.role(rules); got != c.want {
			t.Errorf("%s with %s: role %d, want %d", c.issuer, c.claims, got, c.want)
		}
	}
}
