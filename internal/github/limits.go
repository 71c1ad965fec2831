package github

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/prpod/prpod/internal/preview/repo"
)

// No limit of GitHub's lasts longer.
const longestWait = 61 * time.Minute

// LimitError says that GitHub has asked us to wait.
type LimitError struct {
	Repository repo.Name
	Until      time.Time
}

func (e *LimitError) Error() string {
	return fmt.Sprintf("GitHub's rate limit is reached for %s until %s: prpod waits; if this repeats, resync less often or use a GitHub App",
		e.Repository, e.Until.UTC().Format(time.TimeOnly+" MST"))
}

// limits holds back calls per repository. Where repositories share a quota, each learns of
// its end by one refused call. Where they do not, the others go on.
type limits struct {
	cache *cache
	// of keeps one kind of call's limits apart from another's.
	of string

	mu sync.Mutex
	// strikes counts the refusals in a row that named no time.
	strikes map[repo.Name]int
}

func (l *limits) key(name repo.Name) string { return string(name) + " " + l.of + "limit" }

func (l *limits) check(ctx context.Context, name repo.Name) error {
	var until time.Time
	if l.cache.get(ctx, l.key(name), &until) && time.Now().Before(until) {
		return &LimitError{Repository: name, Until: until}
	}
	return nil
}

func (l *limits) clear(name repo.Name) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.strikes, name)
}

// note returns nil if the response is not about a limit.
func (l *limits) note(ctx context.Context, name repo.Name, response *http.Response, message string) error {
	if response.StatusCode != http.StatusForbidden && response.StatusCode != http.StatusTooManyRequests {
		return nil
	}
	wait, told := toldWait(response.Header)
	if !told {
		if response.StatusCode == http.StatusForbidden && !strings.Contains(strings.ToLower(message), "rate limit") {
			return nil
		}
		if err := l.check(ctx, name); err != nil {
			return err // a call that ran beside this one has counted the strike
		}
		wait = l.strike(name)
	}
	until := time.Now().Add(min(max(wait, time.Second), longestWait))
	l.cache.put(ctx, l.key(name), until)
	return &LimitError{Repository: name, Until: until}
}

func (l *limits) strike(name repo.Name) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.strikes == nil {
		l.strikes = map[repo.Name]int{}
	}
	l.strikes[name]++
	return time.Minute << min(l.strikes[name]-1, 5)
}

// toldWait measures against GitHub's own clock, since ours may differ.
func toldWait(header http.Header) (time.Duration, bool) {
	now, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	if seconds, err := strconv.ParseInt(header.Get("Retry-After"), 10, 32); err == nil {
		return time.Duration(seconds) * time.Second, true
	}
	if at, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		return at.Sub(now), true
	}
	if reset, err := strconv.ParseInt(header.Get("X-Ratelimit-Reset"), 10, 64); err == nil && header.Get("X-Ratelimit-Remaining") == "0" {
		return time.Unix(reset, 0).Sub(now), true
	}
	return 0, false
}
