package fakegithub

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The logins behind [Token] and the App. The token's user has write permission, as its owner would.
const (
	TokenUser = "platform-team"
	AppUser   = "previews[bot]"
)

// Comment is one on a PR.
type Comment struct {
	ID                   int64
	Number               int
	Author, Body         string
	CreatedAt, UpdatedAt time.Time
	Reactions            []string
}

// Permit gives someone a permission: admin, write or read. Everyone else has read, as on a public repository.
func (r *Repository) Permit(login, permission string) {
	r.server.mu.Lock()
	defer r.server.mu.Unlock()
	r.permissions[login] = permission
}

// Comment adds a passer-by's comment.
func (r *Repository) Comment(number int) Change { return r.Say(number, "octocat", "Looks good") }

// Say adds a comment, which moves the PR's updated_at.
func (r *Repository) Say(number int, author, body string) Change {
	r.server.mu.Lock()
	defer r.server.mu.Unlock()
	return r.say(number, author, body)
}

func (r *Repository) say(number int, author, body string) Change {
	comment := &Comment{ID: r.server.newID(), Number: number, Author: author, Body: body, CreatedAt: r.server.now(), UpdatedAt: r.server.now()}
	r.comments = append(r.comments, comment)
	return r.commented(comment, "created", 1)
}

func (r *Repository) commented(comment *Comment, action string, more int) Change {
	pr := *r.prs[comment.Number-1]
	pr.Comments += more
	change := r.store(pr, action)
	change.Event, change.Comment = "issue_comment", *comment
	return change
}

// Reword edits a comment.
func (r *Repository) Reword(id int64, body string) Change {
	r.server.Tick()
	r.server.mu.Lock()
	defer r.server.mu.Unlock()
	comment := r.comment(id)
	comment.Body, comment.UpdatedAt = body, r.server.now()
	return r.commented(comment, "edited", 0)
}

// Unsay deletes a comment.
func (r *Repository) Unsay(id int64) Change {
	r.server.mu.Lock()
	defer r.server.mu.Unlock()
	comment := r.comment(id)
	r.comments = slices.DeleteFunc(r.comments, func(c *Comment) bool { return c == comment })
	return r.commented(comment, "deleted", -1)
}

// Comments lists a PR's comments by one author.
func (r *Repository) Comments(number int, author string) (comments []Comment) {
	r.server.mu.Lock()
	defer r.server.mu.Unlock()
	for _, comment := range r.comments {
		if comment.Number == number && comment.Author == author {
			comments = append(comments, *comment)
		}
	}
	return comments
}

func (r *Repository) comment(id int64) *Comment {
	if at := slices.IndexFunc(r.comments, func(c *Comment) bool { return c.ID == id }); at >= 0 {
		return r.comments[at]
	}
	return nil
}

// Everyone's author_association is MEMBER, which says nothing about what they may do.
func (s *Server) commentJSON(r identity, c *Comment) string {
	return fmt.Sprintf(`{"id":%d,"issue_url":"%s/api/v3/repos/%s/issues/%d","user":%s,"body":%s,"author_association":"MEMBER","created_at":%q,"updated_at":%q}`,
		c.ID, s.URL, r.name, c.Number, s.userJSON(c.Author), quote(c.Body), c.CreatedAt.Format(time.RFC3339), c.UpdatedAt.Format(time.RFC3339))
}

// listComments serves one PR's, and the whole repository's.
func (s *Server) listComments(header http.Header, r *http.Request, repository *Repository) []byte {
	number, _ := strconv.Atoi(r.PathValue("number"))
	comments := slices.DeleteFunc(slices.Clone(repository.comments), func(c *Comment) bool { return number != 0 && c.Number != number })
	if query := r.URL.Query(); number == 0 && query.Get("sort") != "" && query.Get("direction") == "desc" {
		slices.Reverse(comments)
	}
	return onePage(s, header, r, repository, comments, func(c *Comment) string { return s.commentJSON(repository.identity(), c) })
}

func (s *Server) getPermission(_ http.Header, r *http.Request, repository *Repository) []byte {
	login := r.PathValue("login")
	permission, given := repository.permissions[login]
	if strings.HasSuffix(login, "[bot]") {
		return nil
	} else if !given {
		permission = "read"
	}
	return fmt.Appendf(nil, `{"permission":%q,"role_name":%[1]q,"user":%s}`, permission, s.userJSON(login))
}

func (s *Server) putComment(r *http.Request, repository *Repository, author string) (int, string) {
	var given struct{ Body string }
	if json.NewDecoder(r.Body).Decode(&given) != nil || given.Body == "" || len(given.Body) > 65536 {
		return http.StatusUnprocessableEntity, ""
	}
	if number, _ := strconv.Atoi(r.PathValue("number")); number > 0 && number <= len(repository.prs) {
		if repository.prs[number-1].Locked {
			return http.StatusForbidden, `{"message":"Unable to create comment because issue is locked."}`
		}
		return http.StatusCreated, s.commentJSON(repository.identity(), new(s.echo(repository.say(number, author, given.Body)).Comment))
	}
	comment := repository.comment(pathID(r, "comment"))
	if comment == nil {
		return http.StatusNotFound, ""
	}
	comment.Body, comment.UpdatedAt = given.Body, s.now()
	s.echo(repository.commented(comment, "edited", 0))
	return http.StatusOK, s.commentJSON(repository.identity(), comment)
}

func (s *Server) react(r *http.Request, repository *Repository, _ string) (int, string) {
	var given struct{ Content string }
	comment, status := repository.comment(pathID(r, "comment")), http.StatusOK
	switch {
	case comment == nil:
		return http.StatusNotFound, ""
	case json.NewDecoder(r.Body).Decode(&given) != nil || !slices.Contains(strings.Fields("+1 -1 laugh confused heart hooray rocket eyes"), given.Content):
		return http.StatusUnprocessableEntity, ""
	case !slices.Contains(comment.Reactions, given.Content):
		comment.Reactions, status = append(slices.Clone(comment.Reactions), given.Content), http.StatusCreated
	}
	return status, fmt.Sprintf(`{"id":%d,"content":%q}`, s.newID(), given.Content)
}
