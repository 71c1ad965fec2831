package event

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/prpod/prpod/pkg/events"
)

func read(subject string, header map[string][]string, body string) (Function, Hint, error) {
	e, err := FromMessage(subject, header, []byte(body))
	if err != nil {
		return "", Hint{}, err
	}
	function, err := Route(e)
	if err != nil || function == Resync {
		return function, Hint{}, err
	}
	h, err := Read(e)
	return function, h, err
}

func envelope(eventType, rest string) string {
	return `{"specversion":"1.0","id":"1","source":"https://api.github.com/repos/Acme/web","type":"` + eventType + `",` + rest + `}`
}

// These messages also stand for what released versions have stored.
func TestEveryFormOfMessage(t *testing.T) {
	pr := Hint{Repository: "acme/web", Number: 12}
	expecting := Hint{Repository: "acme/web", RepositoryID: 7, Number: 12, Expected: Expected{UpdatedAt: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), HeadSHA: "abc", Closed: true}}
	const closed = `{"action":"closed","number":12,"repository":{"id":7,"full_name":"Acme/web"},` +
		`"pull_request":{"number":12,"state":"closed","updated_at":"2026-01-01T00:00:00Z","head":{"sha":"abc"}}}`
	for _, c := range []struct {
		subject  string
		header   map[string][]string
		body     string
		function Function
		hint     Hint
	}{
		{events.SubjectRefresh, nil, "\ufeff" + `{"repository": "https://github.com/acme/web", "number": "12"}`, Opened, pr},
		{events.SubjectResync, nil, "\x00anything", Resync, Hint{}},
		{"prpod.events.x", nil, envelope(events.TypeResync, `"subject":"x"`), Resync, Hint{}},
		{"prpod.events.x", nil, envelope(events.TypePodChanged, `"subject":"12"`), Opened, pr},
		{"prpod.events.x", nil, envelope(events.TypeClosed, `"data":`+closed), Closed, expecting},
		{"prpod.events.x", nil, envelope(typeGitHubSource, `"action":"closed","data":`+closed), Closed, expecting},
		{"prpod.events.x", nil, envelope(typeGitHubSource, `"action":"opened","subject":"12"`), Opened, pr},
		{"prpod.events.x", nil, envelope(events.TypeCommentPrefix+"created", `"subject":"999","data":{"issue":{"number":12,"pull_request":{}}}`), Opened, pr},
		{"prpod.events.x", nil, envelope(events.TypeRefresh, `"data_base64":"eyJudW1iZXIiOjEyfQ=="`), Opened, pr},
		{"prpod.events.x", map[string][]string{
			"Ce-Specversion": {"1.0"}, "ce-id": {"100%"}, "CE-TYPE": {events.TypeRefresh}, "ce-subject": {"12"},
			"ce-source": {"https%3A//github.com/acme/web"}, "ce-datacontenttype": {"application/json"},
		}, "", Opened, pr},
	} {
		if function, h, err := read(c.subject, c.header, c.body); function != c.function || h != c.hint || err != nil {
			t.Errorf("%s gives %s, %+v, %v", c.body, function, h, err)
		}
	}
}

func TestAnUnreadableMessageSaysWhy(t *testing.T) {
	for body, want := range map[string]string{
		"":               "not JSON like",
		`{"number": 12}`: `give "repository"`,
		`{"repository": "acme/web", "number": -1}`:   `give "number"`,
		`{"repository": "acme/web", "number": 1.5}`:  "is not a PR number",
		`{"repository": "../../user", "number": 1}`:  "is not a repository",
		`{"specversion": "1.0", "type": "x"}`:        "not a valid CloudEvent",
		envelope("com.github.push", `"subject":"1"`): "no function takes",
	} {
		if _, _, err := read(events.SubjectRefresh, nil, body); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %q", body, err, want)
		}
	}
}

func FuzzMessage(f *testing.F) {
	f.Add(`{"repository": "acme/web", "number": 12}`, "")
	f.Add(envelope(events.TypeClosed, `"data":{"pull_request":{"number":1,"state":"closed"}}`), "")
	f.Add(`{"number": 1}`, "https://github.com/acme/web")
	f.Fuzz(func(t *testing.T, body, source string) {
		var header map[string][]string
		if source != "" {
			header = map[string][]string{"ce-specversion": {"1.0"}, "ce-id": {"1"}, "ce-type": {events.TypeRefresh}, "ce-source": {source}}
		}
		function, h, err := read(events.SubjectRefresh, header, body)
		if err != nil || function == Resync {
			return
		}
		h.Expected = Expected{}
		data, _ := json.Marshal(h.Payload())
		if _, again, err := read("prpod.events.x", nil, envelope(events.TypeRefresh, `"data":`+string(data))); err != nil || !reflect.DeepEqual(again, h) || h.Number < 1 {
			t.Errorf("%+v comes back as %+v, %v", h, again, err)
		}
	})
}
