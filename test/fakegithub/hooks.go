package fakegithub

import (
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

func (s *Server) noteDelivery(status int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.deliveries = slices.Insert(s.deliveries[:min(len(s.deliveries), 29)], 0, fmt.Sprintf(`{"status_code":%d,"delivered_at":%q}`, status, s.now().Format(time.RFC3339)))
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
	return []byte("[" + strings.Join(s.deliveries, ",") + "]")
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
