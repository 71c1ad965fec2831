package fakegithub

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

func (s *Server) getRepository(_ http.Header, r *http.Request, repository *Repository) []byte {
	if login := s.personOf(r); login != "" {
		return repository.asSeenBy(login, s.repositoryJSON(repository.identity()))
	}
	return []byte(s.repositoryJSON(repository.identity()))
}

func (s *Server) getPull(_ http.Header, r *http.Request, repository *Repository) []byte {
	if pr := repository.visible(int(pathID(r, "number"))); pr != nil {
		return []byte(s.pullJSON(repository.identity(), pr, true))
	}
	return nil
}

func (s *Server) listPulls(header http.Header, r *http.Request, repository *Repository) []byte {
	query := r.URL.Query()
	var prs []*PR
	for number := range len(repository.prs) {
		pr := repository.visible(number + 1)
		if pr != nil && (query.Get("state") == "all" || pr.Closed == (query.Get("state") == "closed")) {
			prs = append(prs, pr)
		}
	}
	if query.Get("direction") != "asc" {
		slices.Reverse(prs)
	}
	return onePage(s, header, r, repository, prs, func(pr *PR) string {
		key := listedPR{repository.identity(), pr}
		if s.listed[key] == "" {
			s.listed[key] = s.pullJSON(key.repository, pr, false)
		}
		return s.listed[key]
	})
}

// listedPR is one version of a PR, which is never changed once stored.
type listedPR struct {
	repository identity
	pr         *PR
}

func (s *Server) listFiles(header http.Header, r *http.Request, repository *Repository) []byte {
	pr := repository.visible(int(pathID(r, "number")))
	if pr == nil {
		return nil
	}
	return onePage(s, header, r, repository, pr.Files[:min(len(pr.Files), 3000)], func(file string) string {
		status := `"status":"modified"`
		if former, name, renamed := strings.Cut(file, " => "); renamed {
			file, status = name, `"status":"renamed","previous_filename":`+quote(former)
		}
		return fmt.Sprintf(`{"filename":%s,%s,"blob_url":"%s/%s/blob/%s/%s"}`, quote(file), status, s.URL, repository.name, pr.SHA, url.PathEscape(file))
	})
}

// onePage writes the page that was asked for, and its Link header.
func onePage[T any](s *Server, header http.Header, r *http.Request, repository *Repository, all []T, toJSON func(T) string) []byte {
	query := r.URL.Query()
	page, _ := strconv.Atoi(query.Get("page"))
	size, _ := strconv.Atoi(query.Get("per_page"))
	page = max(page, 1)
	if size < 1 {
		size = 30
	}
	size = min(size, 100)

	var links []string
	_, rest, _ := strings.Cut(r.Pattern, "}/")
	rest = strings.Replace(strings.TrimPrefix(rest, "{repo}/"), "{number}", r.PathValue("number"), 1)
	link := func(rel string, page int) {
		query.Set("page", strconv.Itoa(page))
		links = append(links, fmt.Sprintf(`<%s/api/v3/repositories/%d/%s?%s>; rel=%q`, s.URL, repository.id, rest, query.Encode(), rel))
	}
	if last := (len(all) + size - 1) / size; page < last {
		link("next", page+1)
		link("last", last)
	}
	if page > 1 {
		link("prev", page-1)
		link("first", 1)
	}
	if len(links) > 0 {
		header.Set("Link", strings.Join(links, ", "))
	}
	items := all[min((page-1)*size, len(all)):min(page*size, len(all))]
	body := []byte("[")
	for i, item := range items {
		text := toJSON(item)
		if i == 0 {
			body = slices.Grow(body, len(items)*(len(text)+100))
		} else {
			body = append(body, ',')
		}
		body = append(body, text...)
	}
	return append(body, ']')
}
