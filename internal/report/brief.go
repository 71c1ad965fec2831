package report

import (
	"strings"
	"time"
)

// BriefKey is the key in the NATS cache under which the resync function stores its [Brief]. The
// function scales to zero, so it cannot be asked later.
const BriefKey = "last-resync"

// Brief is what the admin port shows of the last full resync.
type Brief struct {
	Version  int       `json:"version"`
	At       time.Time `json:"at"`
	Headline string    `json:"headline"`
	// Problems holds the first few errors and warnings.
	Problems []string `json:"problems,omitempty"`
}

// Brief returns the short form of the summary.
func (s Summary) Brief() Brief {
	problems := append(append([]string{}, s.Errors...), s.Warnings...)
	return Brief{Version: 1, At: s.StartedAt, Headline: strings.TrimPrefix(s.Headline(), "Resync: "), Problems: problems[:min(len(problems), 5)]}
}
