package description

import (
	"fmt"
	"strings"
	"testing"

	"github.com/prpod/prpod/internal/preview"
)

func said(body string) string {
	d := Read("acme/web", body, false)
	return strings.TrimSuffix(fmt.Sprintf("%v %q", d.PRs, d.Unreadable), " []")
}

func TestLinesAsPeopleTypeThem(t *testing.T) {
	for want, bodies := range map[string][]string{
		"[acme/api#7]": {
			"Depends-On: acme/api#7",
			"Fixes the cart.\r\n\r\ndepends-on: ACME/Api#7\r\nSigned-off-by: someone\r\n",
			"Some text\nDEPENDS_ON:acme/api#7.",
			"Depends on acme/api#7",
			"DependsOn : acme/api #7",
			"Depends\u2011On:\u00a0acme/api#7",
			"**Depends-On:** `acme/api#7`",
			"*Depends-On*:&nbsp;acme\\/api\\#7",
			"- [x] Depends-On: acme/api#7",
			"1. First\n   - Depends-On: acme/api#7 (fixes #3)",
			"Depends-On: https://github.com/acme/api/pull/7",
			"Depends-On: <https://git.example.com:8443/acme/api/pull/7/files?w=1#r12>",
			"Depends-On: github.com/acme/api/pull/7/",
			"Depends-On: [the endpoint, #9](https://github.com/acme/api/pull/7)",
			"Depends-On: [api][1]\n\n[1]: https://github.com/acme/api/pull/7",
			"Depends-On: acme/api#7\nDepends-On: https://github.com/acme/api/pull/7",
			"Depends-On: ~~acme/api#6~~ acme/api#7 <!-- and acme/db#1 -->",
			"<!-- Name any PRs below -->\nDepends-On: acme/api#7",
			"<details>\n\nDepends-On: acme/api#7\n\n</details>",
			"A change.<br>Depends-On: acme/api#7",
			"Depends on PR acme/api#7", "⚠️ Depends on acme/api#7", ":warning: Depends-On: acme/api#7", "Depends-On: acme/api PR #7",
			"Depends-On: the API (acme/api#7)", "Depends-On: acme/api#7 (closes #3 and #4)", "Depends-On: acme/api#7 (replaces acme/db#6)",
			"Depends-On: <del>acme/api#6</del> acme/api#7",
			"<!-- Name any PRs --> Depends-On: acme/api#7",
			"<img src=\"a.png\">\nDepends-On: acme/api#7",
			"<details><summary>Links</summary>\nDepends-On: acme/api#7\n</details>",
			"- Depends-On:\n  - acme/api#7\n- Like acme/db#1",
			"Depends-On:\nacme/api#7\nThe rest is unlike acme/db#1.",
			"## Depends on\n\nacme/api#7\n\n## Related\n\n- acme/db#1",
		},
		"[acme/api#7 acme/db_2#8]": {
			"Depends-On: acme/api#7, acme/db_2#8",
			"Depends-On: acme/api#7 acme/db_2#8",
			"Depends-On: acme/api#7 (the endpoint) and https://github.com/acme/db_2/pull/8;",
			"* Depends-On: acme/api#7\r\n* Depends-On: acme/db_2#8\r\n",
			"Depends-On:\r\n- acme/api#7\r\n- [ ] acme/db_2#8 for the schema\r\n\r\nacme/other#1 is related.",
			"- Depends-On:\n  - acme/api#7\n  - acme/db_2#8",
			"Depends on:\n- API: acme/api#7\n- the tests\n- DB: acme/db_2#8",
			"Depends-On: acme/api#7,\nacme/db_2#8",
		},
		"[acme/web#11 acme/web#10]": {"Depends on #11 and #10", "Depends-On: PR #11, #10", "Depends-On: #11 (the base) and #10"},
		"[]": {
			"", "It depends.", "This depends on acme/api#7.", "Depends on the weather", "Depends-On:", "Depends-On: none", "Depends-On: N/A", "Depends-On: -",
			"Depends-On: <!-- owner/repo#1 -->", "Depends-On: none (fixes #3)", "Depends-On:\n\n- [ ] Tests are added",
			"<blockquote>\n\nDepends-On: acme/api#7\n\n</blockquote>", "<code>Depends-On: acme/api#7</code>", "`a\nDepends-On: acme/api#7\nb`",
			"```\nDepends-On: acme/api#7\n```",
			"~~~yaml\r\nDepends-On: acme/api#7\r\n",
			"Write this:\n\n    Depends-On: acme/api#7",
			"- An item\n  ```\n  Depends-On: acme/api#7\n  ```",
			"> Depends-On: acme/api#7",
			"> They said\nDepends-On: acme/api#7",
			"<!--\nDepends-On: acme/api#7\n\nDepends-On: acme/api#8\n-->",
			"Text <!--\nDepends-On: acme/api#7\n-->",
			"~~Depends-On: acme/api#7~~",
			"Write `Depends-On: acme/api#7` to link a PR.",
			"`Depends-On: acme/api#7` is how to link a PR.",
		},
		`[] ["api#7"]`:                   {"Depends-On: api#7", "Depends on api#7"},
		`[] ["api #7"]`:                  {"Depends-On: api #7", "Depends-On: the api PR (#7)"},
		`[] ["acme/api#7/acme/db#8"]`:    {"Depends-On: acme/api#7/acme/db#8"},
		`[] ["acme/api"]`:                {"Depends-On: acme/api"},
		`[] ["acme/api#0"]`:              {"Depends-On: acme/api#0"},
		`[] ["acme/api#99999999999"]`:    {"Depends-On: acme/api#99999999999"},
		`[] ["the @octocat change"]`:     {"Depends-On: the @octocat change"},
		`[acme/api#7] ["acme/db#8x"]`:    {"Depends-On: acme/api#7, acme/db#8x"},
		`[] ["https://github.com/a/b/"]`: {"Depends-On: https://github.com/a/b/"},
	} {
		for _, body := range bodies {
			if got := said(body); got != want {
				t.Errorf("%q gives %s, want %s", body, got, want)
			}
		}
	}
}

func TestADescriptionCannotFillTheRecord(t *testing.T) {
	var body strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&body, "Depends-On: a/b#%d %s#1\n", i+1, strings.Repeat("x", 500))
	}
	if d := Read("acme/web", body.String(), false); len(d.PRs) != preview.MostLinked+1 || len(d.Unreadable) != mostUnreadable || len(d.Unreadable[0]) != 100 {
		t.Errorf("it keeps %d PRs, and %q", len(d.PRs), d.Unreadable)
	}
}

func TestOnlyTheStartOfAForksDescriptionIsRead(t *testing.T) {
	body := "Depends-On: a/b#1\n\n"
	body += strings.Repeat("x", forkLength-len(body+"\nDepends-On: a/b#2")) + "\nDepends-On: a/b#23"
	if own, fork := Read("acme/web", body, false).PRs, Read("acme/web", body, true).PRs; fmt.Sprint(own, fork) != "[a/b#1 a/b#23] [a/b#1]" {
		t.Errorf("got %v, and from a fork %v", own, fork)
	}
}
