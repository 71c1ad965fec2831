package baseline

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
)

// Date formats a time for a person to read.
func Date(t time.Time) string { return t.UTC().Format("2006-01-02 15:04 MST") }

var dayFirstOrMonthFirst = regexp.MustCompile(`^(\d{1,2})[-/. ](\d{1,2})[-/. ](\d{4}|\d{2})$`)

// ParseUntil parses the end of an exception: a day, which lasts until its end in UTC, or a time
// with its zone.
func ParseUntil(text string, now time.Time) (time.Time, error) {
	example := now.AddDate(0, 0, 14).UTC().Format(time.DateOnly)
	text = strings.TrimSpace(text)
	if text == "" {
		return time.Time{}, errors.New("an exception needs an end: add --until, such as --until " + example)
	}
	until, err := time.Parse(time.RFC3339, text)
	if day, dayErr := time.Parse(time.DateOnly, text); dayErr == nil {
		until, err = day.Add(24*time.Hour-time.Second), nil
	}
	switch {
	case err != nil:
		return time.Time{}, explainBadDate(text, example)
	case !until.After(now):
		return time.Time{}, fmt.Errorf("--until %s has passed: give a later date, such as %s", text, example)
	}
	return until.UTC(), nil
}

func explainBadDate(text, example string) error {
	if m := dayFirstOrMonthFirst.FindStringSubmatch(text); m != nil {
		year := "20"[:4-len(m[3])] + m[3]
		a, aErr := time.Parse("2 1 2006", m[1]+" "+m[2]+" "+year)
		b, bErr := time.Parse("1 2 2006", m[1]+" "+m[2]+" "+year)
		if aErr == nil && bErr == nil && !a.Equal(b) {
			return fmt.Errorf("--until %s could be read two ways, as %s or as %s: write %s or %s",
				text, a.Format("2 January 2006"), b.Format("2 January 2006"), a.Format(time.DateOnly), b.Format(time.DateOnly))
		}
	}
	for _, layout := range []string{"2006-01-02T15:04:05", "2006-01-02T15:04", time.DateTime, "2006-01-02 15:04"} {
		if t, err := time.Parse(layout, text); err == nil {
			return fmt.Errorf("--until %s could be read two ways, in UTC or in your time zone: add the zone, as in %s", text, t.Format(time.RFC3339))
		}
	}
	return fmt.Errorf("--until %.40q is not a date that prpod reads: write year, month and day, such as %s", text, example)
}
