// Package events lets a Go program publish events to prpod over NATS.
//
// An event is only a hint: it asks prpod to look at GitHub again. An event that is lost, repeated
// or late therefore does no harm.
package events

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/google/uuid"
)

// The JetStream stream and its subjects. A CloudEvent may be sent to any subject under
// [SubjectPrefix], because its type decides where it goes. [SubjectRefresh] and [SubjectResync]
// also accept plain bodies.
const (
	Stream         = "PRPOD"
	SubjectPrefix  = "prpod.events."
	SubjectRefresh = SubjectPrefix + "refresh"
	SubjectResync  = SubjectPrefix + "resync"
)

// Event types. GitHub's action follows each of the two prefixes.
const (
	TypeRefresh           = "prpod.refresh"
	TypeResync            = "prpod.resync"
	TypePodChanged        = "prpod.pod.changed"
	TypeFeedbackDue       = "prpod.feedback.due"
	TypePullRequestPrefix = "com.github.pull_request."
	TypeCommentPrefix     = "com.github.issue_comment."
	TypeClosed            = TypePullRequestPrefix + "closed"
)

// Refresh makes an event that asks prpod to look at one pull request. The repository is
// "owner/name".
func Refresh(repository string, number int) event.Event {
	e := newEvent(TypeRefresh)
	e.SetSubject(strconv.Itoa(number))
	e.SetDataContentType(event.ApplicationJSON)
	name, _ := json.Marshal(repository) // a string always encodes
	e.DataEncoded = fmt.Appendf(nil, `{"repository":{"full_name":%s},"number":%d}`, name, number)
	return e
}

// Resync makes an event that asks prpod to compare all pull requests with all previews.
func Resync() event.Event {
	return newEvent(TypeResync)
}

func newEvent(eventType string) event.Event {
	e := event.New()
	e.SetID(uuid.NewString())
	e.SetSource("prpod")
	e.SetType(eventType)
	e.SetTime(time.Now())
	return e
}

// subject returns the NATS subject for an event type. The subject names the type, which helps a
// person who watches the stream.
func subject(eventType string) string {
	name := strings.TrimPrefix(strings.TrimPrefix(eventType, "prpod."), "com.")
	tokens := strings.FieldsFunc(name, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < '0' || r > '9') && r != '_'
	})
	if len(tokens) == 0 || len(name) > 100 {
		return SubjectPrefix + "other"
	}
	return SubjectPrefix + strings.Join(tokens, ".")
}
