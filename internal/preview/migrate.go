package preview

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
)

// recordV1 is a record of version 1, which stored its reasons as sentences.
type recordV1 struct {
	State      State      `json:"state"`
	Reason     string     `json:"reason"`
	Pull       Pull       `json:"pull"`
	Generation int        `json:"generation"`
	Wanted     *rolloutV1 `json:"wanted"`
	Previous   *rolloutV1 `json:"previous"`
	Serving    string     `json:"serving"`
	HeadSeenAt time.Time  `json:"headSeenAt"`
	ExpiresAt  time.Time  `json:"expiresAt"`
	EndedAt    time.Time  `json:"endedAt"`
	Ticket     int        `json:"ticket"`
	Paths      Paths      `json:"paths"`
	Original   string     `json:"original"`
	Shown      Shown      `json:"shown"`
	Commands   struct {
		Commands
		Hint struct{ Author, Text string } `json:"hint"`
	} `json:"commands"`
	Resources struct {
		Kinds    []Kind
		Warnings []string
		// Refused is the digest of the object that Fault is about, followed by the cause.
		Fault, Refused string
	} `json:"resources"`
}

// rolloutV1 lists the fields that differ from today's.
type rolloutV1 struct {
	Rollout
	HeldSince time.Time `json:"heldSince"`
	Failure   string    `json:"failure"`
	Obstacle  struct {
		State  State
		Reason string
	} `json:"obstacle"`
}

func migrateVersion1(data []byte) (Record, error) {
	var old recordV1
	if err := json.Unmarshal(data, &old); err != nil {
		return Record{}, err
	}
	record := Record{
		Request: Request{Pull: old.Pull, Commands: old.Commands.Commands, Paths: old.Paths},
		Rollouts: Rollouts{
			Generation: old.Generation, Original: old.Original,
			Wanted: old.Wanted.migrate(old.HeadSeenAt), Previous: old.Previous.migrate(old.HeadSeenAt),
		},
		Status: Status{
			State: old.State, Reason: parseReason(old.Reason), Serving: old.Serving, Ticket: old.Ticket,
			HeadSeenAt: old.HeadSeenAt, ExpiresAt: old.ExpiresAt, EndedAt: old.EndedAt,
		},
		Objects: ObjectNotes{Kinds: old.Resources.Kinds, Warnings: old.Resources.Warnings},
		Shown:   old.Shown,
	}
	record.Commands.Hint = Hint{Author: old.Commands.Hint.Author, Reason: parseReason(old.Commands.Hint.Text)}
	if old.State.DeletesData() {
		record.DataFrom = old.Generation + 1
	}
	// Any other fault is a template's, which the next plan finds again.
	const digestLength = 16
	if fault, refused := parseReason(old.Resources.Fault), old.Resources.Refused; fault.HasCode(ObjectRefused) && len(refused) >= digestLength {
		record.Objects.Refusals = []Refusal{{Object: fault.Object, Digest: refused[:digestLength], Cause: refused[digestLength:], Message: fault.Detail}}
	}
	return record, nil
}

func (old *rolloutV1) migrate(headSeenAt time.Time) *Rollout {
	if old == nil {
		return nil
	}
	rollout := old.Rollout
	rollout.BeganAt = cmp.Or(old.HeldSince, old.StartedAt, headSeenAt)
	rollout.Unchecked = !old.HeldSince.IsZero()
	rollout.Failure = parseReason(old.Failure)
	rollout.Obstacle = Obstacle{State: old.Obstacle.State, Reason: parseReason(old.Obstacle.Reason)}
	return &rollout
}

// sentencePatterns turns the wording of each code into a pattern that captures its gaps.
var sentencePatterns = sync.OnceValue(func() map[Code]*regexp.Regexp {
	gaps := strings.NewReplacer("VALUE", "(?P<value>.*?)", "DETAIL", "(?P<detail>.*)")
	patterns := map[Code]*regexp.Regexp{}
	for code := range wordings {
		if code != Verbatim {
			sentence := Reason{Code: code, Value: "VALUE", Detail: "DETAIL"}.String()
			patterns[code] = regexp.MustCompile("(?s)^" + gaps.Replace(regexp.QuoteMeta(sentence)) + "$")
		}
	}
	return patterns
})

// parseReason finds the reason that reads as this sentence, so that no PR has to be told anew.
func parseReason(sentence string) Reason {
	if sentence == "" {
		return Reason{}
	}
	patterns := sentencePatterns()
	for _, code := range slices.Sorted(maps.Keys(patterns)) {
		pattern := patterns[code]
		match := pattern.FindStringSubmatchIndex(sentence)
		if match == nil {
			continue
		}
		gap := func(name string) string { return string(pattern.ExpandString(nil, name, sentence, match)) }
		reason := Reason{Code: code, Value: gap("$value"), Detail: gap("$detail")}
		if code == ObjectRefused {
			reason.Object, reason.Detail, _ = strings.Cut(reason.Detail, ": ")
		}
		return reason
	}
	return Reason{Code: Verbatim, Detail: sentence}
}
