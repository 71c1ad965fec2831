package fakegithub

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"
)

// Status is one commit status.
type Status struct {
	SHA, Context, State, Description string
	Link                             string `json:"target_url"`
}

// Statuses lists all that a commit has been given under a context, oldest first.
func (r *Repository) Statuses(sha, context string) []Status {
	r.server.mu.Lock()
	defer r.server.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.statuses), func(s Status) bool { return s.SHA != sha || s.Context != context })
}

func (s *Server) createCommitStatus(r *http.Request, repository *Repository, _ string) (int, string) {
	var given Status
	err := json.NewDecoder(r.Body).Decode(&given)
	tooWide := strings.ContainsFunc(given.Description, func(r rune) bool { return utf8.RuneLen(r) == 4 })
	if err != nil || !slices.Contains([]string{"error", "failure", "pending", "success"}, given.State) || tooWide || utf8.RuneCountInString(given.Description) > 140 {
		return http.StatusUnprocessableEntity, ""
	}
	given.SHA, given.Context = r.PathValue("sha"), cmp.Or(given.Context, "default")
	repository.statuses = append(repository.statuses, given)
	return http.StatusCreated, fmt.Sprintf(`{"id":%d,"state":%q}`, s.newID(), given.State)
}

// getCombinedStatus gives the newest status of each context.
func getCombinedStatus(_ http.Header, r *http.Request, repository *Repository) []byte {
	newest := map[string]string{}
	for _, s := range repository.statuses {
		if s.SHA == r.PathValue("sha") {
			newest[s.Context] = fmt.Sprintf(`{"context":%s,"state":%q,"description":%s,"target_url":%s}`, quote(s.Context), s.State, quote(s.Description), quote(s.Link))
		}
	}
	return fmt.Appendf(nil, `{"sha":%q,"total_count":%d,"statuses":[%s]}`, r.PathValue("sha"), len(newest), strings.Join(slices.Sorted(maps.Values(newest)), ","))
}
