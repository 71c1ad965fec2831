package command

import (
	"strings"
	"testing"
)

func TestOnlyTheFirstLineCommands(t *testing.T) {
	for body, want := range map[string]string{
		"/preview stop":                  "/preview stop",
		"\r\n  /Preview\u00a0STOP \r\nx": "/preview stop",
		"/previews stop":                 "",
		"> /preview stop":                "",
		"`/preview stop`":                "",
		"Fine.\n/preview stop":           "",
		"":                               "",
	} {
		if got := Line(body); got != want {
			t.Errorf("%q gives %q", body, got)
		}
	}
}

func TestParse(t *testing.T) {
	sha := strings.Repeat("a", 40)
	for line, want := range map[string]Command{
		"/preview stop":           {Verb: Stop},
		"/preview restart web":    {Verb: Restart, App: "web"},
		"/preview reset web":      {Verb: Reset, App: "web"},
		"/preview approve " + sha: {Verb: Approve, SHA: sha},
	} {
		if got := Parse(line, []string{"web"}); got != want {
			t.Errorf("%q gives %+v", line, got)
		}
	}
	for _, rest := range []string{"", "@team", "stop @team", "stop web now", "approve", "approve " + sha[1:], "approve " + sha + "a", "approve " + sha + " web"} {
		if got := Parse("/preview "+rest, []string{"web"}); got.Refusal.IsZero() || strings.Contains(got.Refusal.String(), "@") {
			t.Errorf("%q gives %+v", rest, got)
		}
	}
}
