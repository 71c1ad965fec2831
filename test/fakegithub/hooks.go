package fakegithub

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

// SetWebhook gives every repository, and the App, a webhook. Until then, reading webhooks is forbidden.
func (s *Server) SetWebhook(address string, events ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hookURL, s.hookEvents = address, events
}

// SetWebhookSecret changes what deliveries are signed with.
func (s *Server) SetWebhookSecret(secret string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hookSecret = secret
}

// delivery is one attempt. Its status is zero if there was no answer.
type delivery struct {
	id          int64
	event, guid string
	body        []byte
	status      int
	at          time.Time
}

func (s *Server) noteDelivery(d delivery) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.deliveryIDs++
	d.id, d.at = s.deliveryIDs, s.now()
	s.deliveries = slices.Insert(s.deliveries[:min(len(s.deliveries), 29)], 0, d)
}

// redeliver answers before it delivers, and signs with today's secret.
func (s *Server) redeliver(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	at := slices.IndexFunc(s.deliveries, func(d delivery) bool { return fmt.Sprint(d.id) == r.PathValue("id") })
	switch {
	case !s.fromApp(w, r):
	case at < 0:
		message(w, http.StatusNotFound, "Not Found")
	default:
		s.sendSoon(s.deliveries[at])
		w.WriteHeader(http.StatusAccepted)
		fmt.Fprint(w, "{}")
	}
}

// sendSoon is called with the lock held.
func (s *Server) sendSoon(d delivery) {
	go func(address string) { _ = s.send(context.Background(), address, d) }(s.hookURL)
}

func (s *Server) eventsJSON() []byte {
	data, _ := json.Marshal(s.hookEvents)
	return data
}

func (s *Server) listHooks(http.Header, *http.Request, *Repository) []byte {
	if s.hookURL == "" {
		return nil
	}
	return fmt.Appendf(nil, `[{"id":1,"active":true,"events":["push"],"config":{"url":"https://ci.example.com/"}},{"id":2,"active":true,"events":%s,"config":{"url":%q}}]`, s.eventsJSON(), s.hookURL)
}

func (s *Server) listDeliveries(http.Header, *http.Request, *Repository) []byte {
	var items []string
	for _, d := range s.deliveries {
		outcome := "OK"
		if d.status == 0 {
			outcome = "failed to connect to host"
		} else if d.status/100 != 2 {
			outcome = fmt.Sprint("Invalid HTTP Response: ", d.status)
		}
		items = append(items, fmt.Sprintf(`{"id":%d,"guid":%q,"event":%q,"status":%q,"status_code":%d,"delivered_at":%q}`, d.id, d.guid, d.event, outcome, d.status, d.at.Format(time.RFC3339)))
	}
	return []byte("[" + strings.Join(items, ",") + "]")
}

func (s *Server) getAppHook(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case !s.fromApp(w, r):
	case s.hookURL == "":
		message(w, http.StatusNotFound, "Not Found")
	case r.PathValue("what") == "config":
		fmt.Fprintf(w, `{"url":%q}`, s.hookURL)
	default:
		_, _ = w.Write(s.listDeliveries(nil, nil, nil))
	}
}

func (s *Server) permissionsJSON() string {
	var fields []string
	for _, name := range []string{"pull_requests", "issues", "deployments", "statuses"} {
		fields = append(fields, fmt.Sprintf("%q:%q", name, map[bool]string{true: "read", false: "write"}[slices.Contains(s.denied, name)]))
	}
	return "{" + strings.Join(fields, ",") + "}"
}
