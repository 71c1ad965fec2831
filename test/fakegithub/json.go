package fakegithub

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"
)

// Most of a real PR's 17 kB is links, so the stand-in sends them too.
const (
	userLinks       = "followers following gists starred subscriptions organizations repos events received_events avatar html"
	pullLinks       = "html diff patch issue commits review_comments review_comment comments statuses"
	repositoryLinks = "forks keys collaborators teams hooks issue_events events assignees branches tags blobs git_tags git_refs trees " +
		"statuses languages stargazers contributors subscribers subscription commits git_commits comments issue_comment contents " +
		"compare merges archive downloads issues pulls milestones notifications labels releases deployments git ssh clone svn html"
)

func quote(text string) string {
	data, _ := json.Marshal(text)
	return string(data)
}

func links(base, names string) string {
	var out strings.Builder
	for name := range strings.FieldsSeq(names) {
		out.WriteString(`"` + name + `_url":"` + base + "/" + name + `{/id}{?since,all,page}",`)
	}
	return out.String() + `"url":"` + base + `"`
}

func (s *Server) userJSON(login string) string {
	return fmt.Sprintf(`{"login":%s,"id":583231,"node_id":"MDQ6VXNlcjU4MzIzMQ==","type":"User","site_admin":false,%s}`,
		quote(login), links(s.URL+"/api/v3/users/someone", userLinks))
}

func (s *Server) repositoryJSON(r identity) string {
	owner, name, _ := strings.Cut(r.name, "/")
	visibility := "public"
	if r.private {
		visibility = "private"
	}
	return fmt.Sprintf(`{"id":%d,"node_id":"MDEwOlJlcG9zaXRvcnkxODY4NTMwMDI=","name":%q,"full_name":%q,"private":%t,"owner":%s,`+
		`"description":null,"fork":false,"created_at":"2020-01-01T00:00:00Z","updated_at":"2020-01-01T00:00:00Z","pushed_at":"2020-01-01T00:00:00Z",`+
		`"size":0,`+noActivity+`,"language":"Go","has_issues":true,"has_wiki":true,"archived":false,"disabled":false,"license":null,"topics":[],`+
		`"visibility":%q,"default_branch":"main",%s}`,
		r.id, name, r.name, r.private, s.userJSON(owner), visibility, links(s.URL+"/api/v3/repos/"+r.name, repositoryLinks))
}

// pullJSON leaves out, unless whole, what GitHub leaves out of a list.
func (s *Server) pullJSON(r identity, pr *PR, whole bool) string {
	state, closedAt, mergedAt := "open", "null", "null"
	if pr.Closed {
		state, closedAt = "closed", quote(pr.UpdatedAt.Format(time.RFC3339))
	}
	if pr.Merged {
		mergedAt = closedAt
	}
	base := s.repositoryJSON(r)
	head := base
	if pr.ForkDeleted {
		head = "null"
	} else if pr.Fork {
		head = s.repositoryJSON(identity{id: r.id + 500_000, name: "stranger/fork"})
	}
	labels := make([]string, len(pr.Labels))
	for i, label := range pr.Labels {
		labels[i] = fmt.Sprintf(`{"id":%d,"name":%s,"color":"ededed","default":false}`, i+1, quote(label))
	}
	details := ""
	if whole {
		details = fmt.Sprintf(`"merged":%t,"mergeable":true,"mergeable_state":"clean","comments":%d,"commits":1,"changed_files":%d,`, pr.Merged, pr.Comments, len(pr.Files))
	}
	user := s.userJSON(pr.Author)
	return fmt.Sprintf(`{"id":%d,"number":%d,"state":%q,"locked":%t,"title":%s,"user":%s,"body":%s,"draft":%t,`+
		`"created_at":%q,"updated_at":%q,"closed_at":%s,"merged_at":%s,"labels":[%s],"author_association":"CONTRIBUTOR",`+
		`"head":{"ref":%s,"sha":%q,"user":%s,"repo":%s},"base":{"ref":%s,"sha":"%040d","user":%s,"repo":%s},%s%s}`,
		r.id*100_000+int64(pr.Number), pr.Number, state, pr.Locked, quote(pr.Title), user, quote(cmp.Or(pr.Body, strings.Repeat("What this changes, and why. ", 10))), pr.Draft,
		pr.CreatedAt.Format(time.RFC3339), pr.UpdatedAt.Format(time.RFC3339), closedAt, mergedAt, strings.Join(labels, ","),
		quote(pr.Branch), pr.SHA, user, head, quote(pr.Base), 1, user, base,
		details, links(fmt.Sprint(s.URL, "/api/v3/repos/", r.name, "/pulls/", pr.Number), pullLinks))
}
