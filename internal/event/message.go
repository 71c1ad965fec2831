package event

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	cloudevent "github.com/cloudevents/sdk-go/v2/event"
	cehttp "github.com/cloudevents/sdk-go/v2/protocol/http"

	"github.com/prpod/prpod/pkg/events"
)

// FromMessage reads a NATS message as a CloudEvent in binary or structured mode, or as a plain
// refresh or resync.
func FromMessage(subject string, header map[string][]string, body []byte) (cloudevent.Event, error) {
	if subject == events.SubjectResync {
		return events.Resync(), nil
	}
	if headers := binaryHeaders(header); headers.Get("ce-specversion") != "" {
		return fromBinary(headers, body)
	}
	body = trimBOM(body)
	var envelope struct {
		SpecVersion string `json:"specversion"`
	}
	if json.Unmarshal(body, &envelope) == nil && envelope.SpecVersion != "" {
		return fromStructured(body)
	}
	if subject != events.SubjectRefresh {
		return cloudevent.Event{}, fmt.Errorf("the message is not a CloudEvent: a plain body must go to %s or %s", events.SubjectRefresh, events.SubjectResync)
	}
	payload, err := ParsePayload(body)
	if err != nil {
		return cloudevent.Event{}, err
	}
	h, err := payload.Hint()
	return events.Refresh(string(h.Repository), h.Number), err
}

// binaryHeaders converts the NATS headers of a binary-mode event to HTTP headers. It accepts both
// dialects: NATS header names keep their case, and the draft of the NATS binding percent-encodes
// values while sdk-go does not.
func binaryHeaders(header map[string][]string) http.Header {
	headers := http.Header{}
	for name, values := range header {
		if len(values) == 0 || !strings.HasPrefix(strings.ToLower(name), "ce-") || strings.EqualFold(name, "ce-datacontenttype") {
			continue
		}
		value, err := url.PathUnescape(values[0])
		if err != nil {
			value = values[0]
		}
		headers.Set(name, value)
	}
	headers.Set("Content-Type", cloudevent.ApplicationJSON)
	return headers
}

func fromBinary(headers http.Header, body []byte) (cloudevent.Event, error) {
	request, err := http.NewRequest(http.MethodPost, "/", bytes.NewReader(body)) //nolint:noctx // never sent
	if err != nil {
		return cloudevent.Event{}, err
	}
	request.Header = headers
	return FromRequest(request)
}

func fromStructured(body []byte) (cloudevent.Event, error) {
	var e cloudevent.Event
	if err := json.Unmarshal(body, &e); err != nil {
		return e, fmt.Errorf("not a readable CloudEvent: %w", err)
	}
	return e, validate(e)
}

// FromRequest reads a CloudEvent from HTTP, in binary or structured mode.
func FromRequest(request *http.Request) (cloudevent.Event, error) {
	e, err := cehttp.NewEventFromHTTPRequest(request)
	if err != nil {
		return cloudevent.Event{}, fmt.Errorf("not a readable CloudEvent: %w", err)
	}
	return *e, validate(*e)
}

func validate(e cloudevent.Event) error {
	if err := e.Validate(); err != nil {
		return fmt.Errorf("not a valid CloudEvent: %s", strings.Join(strings.Fields(err.Error()), " "))
	}
	return nil
}
