package fakegithub

import (
	"crypto/sha1"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
)

// Files maps paths to contents. A content that starts with [LinkTo] makes a symbolic link, and in a
// change "" deletes the file.
type Files map[string]string

// LinkTo comes before a link's target.
const LinkTo = "-> "

// git holds a repository's objects under the ids that git would give them.
type git struct {
	// main is the default branch's commit.
	main    string
	commits map[string]Files
	roots   map[string]string
	trees   map[string][]treeEntry
	blobs   map[string]string
}

type treeEntry struct {
	Path string `json:"path"`
	Mode string `json:"mode"`
	Type string `json:"type"`
	SHA  string `json:"sha"`
	Size *int   `json:"size,omitempty"`
}

// Merge puts a change on the default branch. PRs that are opened later start from it.
func (r *Repository) Merge(change Files) (sha string) {
	r.server.mu.Lock()
	defer r.server.mu.Unlock()
	r.git.main = r.commitOn(r.git.main, change)
	return r.git.main
}

// PushFiles moves the PR to a new commit that has this change.
func (r *Repository) PushFiles(number int, change Files) Change {
	return r.Edit(number, "synchronize", func(pr *PR) { pr.SHA = r.commitOn(pr.SHA, change) })
}

func (r *Repository) commitOn(parent string, change Files) string {
	g, sha := &r.git, r.newCommit()
	if g.commits == nil {
		g.commits, g.roots, g.trees, g.blobs = map[string]Files{}, map[string]string{}, map[string][]treeEntry{}, map[string]string{}
	}
	g.commits[sha], g.roots[sha] = g.commits[parent], g.roots[parent]
	if len(change) > 0 {
		files := Files{}
		maps.Copy(files, g.commits[parent])
		maps.Copy(files, change)
		maps.DeleteFunc(files, func(_, content string) bool { return content == "" })
		g.commits[sha], g.roots[sha] = files, g.addTree(files)
	}
	return sha
}

func objectID(kind, content string) string {
	return fmt.Sprintf("%x", sha1.Sum(fmt.Appendf(nil, "%s %d\x00%s", kind, len(content), content)))
}

func (g *git) addTree(files Files) string {
	entries, folders := []treeEntry{}, map[string]Files{}
	for path, content := range files {
		if folder, rest, isInFolder := strings.Cut(path, "/"); isInFolder {
			if folders[folder] == nil {
				folders[folder] = Files{}
			}
			folders[folder][rest] = content
			continue
		}
		content, isLink := strings.CutPrefix(content, LinkTo)
		entry := treeEntry{Path: path, Mode: "100644", Type: "blob", SHA: objectID("blob", content), Size: new(len(content))}
		if isLink {
			entry.Mode = "120000"
		}
		entries, g.blobs[entry.SHA] = append(entries, entry), content
	}
	for name, inside := range folders {
		entries = append(entries, treeEntry{Path: name, Mode: "040000", Type: "tree", SHA: g.addTree(inside)})
	}
	slices.SortFunc(entries, func(a, b treeEntry) int { return strings.Compare(a.Path, b.Path) })
	var content strings.Builder
	for _, entry := range entries {
		id, _ := hex.DecodeString(entry.SHA)
		fmt.Fprintf(&content, "%s %s\x00%s", strings.TrimPrefix(entry.Mode, "0"), entry.Path, id)
	}
	id := objectID("tree", content.String())
	g.trees[id] = entries
	return id
}

// contents is metered, for a read that takes the permission Contents.
func (s *Server) contents(handle read) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		denied := slices.Contains(s.denied, "contents")
		s.mu.Unlock()
		if denied {
			w.Header().Set("X-Accepted-GitHub-Permissions", "contents=read")
			message(w, http.StatusForbidden, "Resource not accessible by personal access token")
			return
		}
		s.metered(handle)(w, r)
	}
}

// getCommit answers only in the media type for a bare id.
func getCommit(_ http.Header, r *http.Request, repository *Repository) []byte {
	sha := r.PathValue("ref")
	if sha == "HEAD" || sha == "main" {
		sha = repository.git.main
	}
	for _, pr := range repository.prs {
		if pr.Branch == sha && !pr.Fork {
			sha = pr.SHA
		}
	}
	if repository.git.commits[sha] == nil || !strings.HasSuffix(r.Header.Get("Accept"), ".sha") {
		return nil
	}
	return []byte(sha)
}

func getTree(_ http.Header, r *http.Request, repository *Repository) []byte {
	id := r.PathValue("sha")
	entries := repository.git.trees[id]
	if root := repository.git.roots[id]; root != "" {
		entries = repository.git.trees[root]
	}
	if entries == nil {
		return nil
	}
	list, _ := json.Marshal(entries)
	return fmt.Appendf(nil, `{"sha":%q,"tree":%s,"truncated":false}`, id, list)
}

func getBlob(_ http.Header, r *http.Request, repository *Repository) []byte {
	content, ok := repository.git.blobs[r.PathValue("sha")]
	switch {
	case !ok:
		return nil
	case strings.Contains(r.Header.Get("Accept"), ".raw"):
		return []byte(content)
	}
	return fmt.Appendf(nil, `{"sha":%q,"size":%d,"encoding":"base64","content":%q}`, r.PathValue("sha"), len(content), base64.StdEncoding.EncodeToString([]byte(content)))
}
