package bridge

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	cloudevent "github.com/cloudevents/sdk-go/v2/event"

	"github.com/prpod/prpod/internal/event"
	"github.com/prpod/prpod/pkg/events"
)

var action = regexp.MustCompile(`^[a-z0-9_]{1,64}$`)

// Convert returns the CloudEvent for a delivery, or nil if the delivery is not about a PR.
func Convert(header http.Header, body []byte) (*cloudevent.Event, error) {
	data, err := payloadOf(body)
	if err != nil {
		return nil, err
	}
	var prefix string
	switch header.Get("X-GitHub-Event") {
	case "pull_request":
		prefix = events.TypePullRequestPrefix
	case "issue_comment":
		prefix = events.TypeCommentPrefix
	case "":
		return nil, errors.New("the header X-GitHub-Event is missing: check that no proxy removes it")
	default:
		return nil, nil
	}

	payload, err := event.ParsePayload(data)
	if err != nil {
		return nil, err
	}
	if payload.Issue != nil && payload.Issue.PullRequest == nil {
		return nil, nil
	}
	h, err := payload.Hint()
	if err != nil {
		return nil, err
	}
	if !action.MatchString(payload.Action) || len(h.Expected.HeadSHA) > 64 {
		return nil, errors.New("the action or the head commit is not one that GitHub sends")
	}

	e := cloudevent.New()
	e.SetID(cmp.Or(clip(strings.TrimSpace(header.Get("X-GitHub-Delivery"))), fmt.Sprintf("%x", sha256.Sum256(body))))
	e.SetType(prefix + payload.Action)
	e.SetSource(cmp.Or(payload.Repository.URL, "https://api.github.com/repos/"+string(h.Repository)))
	e.SetSubject(strconv.Itoa(h.Number))
	if !h.Expected.UpdatedAt.IsZero() {
		e.SetTime(h.Expected.UpdatedAt)
	}
	if err := errors.Join(e.SetData(cloudevent.ApplicationJSON, payload), e.Validate()); err != nil {
		return nil, fmt.Errorf("the delivery does not make a CloudEvent: %w", err)
	}
	return &e, nil
}

// payloadOf returns the JSON in a body that is either JSON or a form. It looks at the body itself,
// because curl and some proxies send the wrong Content-Type.
func payloadOf(body []byte) ([]byte, error) {
	if !bytes.HasPrefix(bytes.TrimSpace(body), []byte("{")) {
		form, _ := url.ParseQuery(string(body)) // a bad form leaves the field empty
		body = []byte(form.Get("payload"))
	}
	if !json.Valid(body) {
		return nil, errors.New("the body is neither JSON nor a form with JSON in its payload field: set the webhook's content type to application/json")
	}
	return body, nil
}
