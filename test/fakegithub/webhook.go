package fakegithub

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"time"
)

// Sign makes the value of X-Hub-Signature-256.
func Sign(secret string, body []byte) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write(body)
	return fmt.Sprintf("sha256=%x", mac.Sum(nil))
}

// Payload is the body of a change's delivery.
func (s *Server) Payload(c Change) []byte {
	about := fmt.Sprintf(`"number":%d,"pull_request":%s`, c.Number, s.pullJSON(c.repository, &c.PR, true))
	if c.Event == "issue_comment" {
		about = fmt.Sprintf(`"issue":{"number":%d,"pull_request":{"url":"%s/pulls/%[1]d"}},"comment":%[3]s`, c.Number, s.URL, s.commentJSON(c.repository, &c.Comment))
	}
	return fmt.Appendf(nil, `{"action":%q,%s,"repository":%s,"sender":%s}`, c.Action, about, s.repositoryJSON(c.repository), s.userJSON(c.Author))
}

// Deliver sends a change's signed webhook once, and waits 10 s at most, as GitHub does. Any
// answer but 2xx is an error.
func (s *Server) Deliver(ctx context.Context, webhookURL string, c Change) error {
	return s.send(ctx, webhookURL, delivery{event: c.Event, guid: c.GUID, body: s.Payload(c)})
}

func (s *Server) send(ctx context.Context, webhookURL string, d delivery) error {
	s.mu.Lock()
	secret := s.hookSecret
	s.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, webhookURL, bytes.NewReader(d.body))
	if err != nil {
		return err
	}
	request.Close = true
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "GitHub-Hookshot/stand-in")
	request.Header.Set("X-GitHub-Event", d.event)
	request.Header.Set("X-GitHub-Delivery", d.guid)
	request.Header.Set("X-Hub-Signature-256", Sign(secret, d.body))
	response, err := cmp.Or(s.Client, http.DefaultClient).Do(request)
	if err != nil {
		s.noteDelivery(d)
		return err
	}
	defer response.Body.Close()
	d.status = response.StatusCode
	s.noteDelivery(d)
	if answer, _ := io.ReadAll(response.Body); response.StatusCode/100 != 2 {
		return fmt.Errorf("the webhook answered %d: %s", response.StatusCode, bytes.TrimSpace(answer))
	}
	return nil
}
