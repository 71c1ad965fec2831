package fakegithub

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"html/template"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// This file follows GitHub's page "Registering a GitHub App from a manifest", with the paths of an Enterprise Server.

// Manifest is what an App has been made from.
type Manifest struct {
	Name, URL    string
	RedirectURL  string                `json:"redirect_url"`
	CallbackURLs []string              `json:"callback_urls"`
	Hook         *struct{ URL string } `json:"hook_attributes"`
	Public       bool
	Events       []string          `json:"default_events"`
	Permissions  map[string]string `json:"default_permissions"`
	// Owner is the organization in the form's address, or else the person who is signed in.
	Owner string `json:"-"`
}

type registration struct {
	Manifest
	// code is "" once it has been used.
	code, key    string
	repositories []string
}

// Registered returns the manifest of the App. It is zero if none has been made so.
func (s *Server) Registered() Manifest {
	s.mu.Lock()
	defer s.mu.Unlock()
	return cmp.Or(s.registered, &registration{}).Manifest
}

func (s *Server) routeRegistration() {
	s.mux.HandleFunc("POST /settings/apps/new", s.newApp)
	s.mux.HandleFunc("POST /organizations/{organization}/settings/apps/new", s.newApp)
	s.mux.HandleFunc("POST /app-manifests/{code}/conversions", s.convert)
	s.mux.HandleFunc("/github-apps/"+appSlug()+"/installations/new", s.install)
}

// fault returns GitHub's objection, or "".
func (m Manifest) fault() string {
	needs := map[string]string{"pull_request": "pull_requests", "issue_comment": "issues"}
	switch {
	case m.URL == "", m.Hook != nil && m.Hook.URL == "":
		return `"url" wasn't supplied.`
	case utf8.RuneCountInString(m.Name) > 34:
		return "Name cannot be longer than 34 characters"
	case m.Hook != nil && (strings.Contains(m.Hook.URL, "localhost") || strings.Contains(m.Hook.URL, "127.0.0.1")):
		return "Hook url is not supported because it isn't reachable over the public Internet"
	case slices.ContainsFunc(m.Events, func(event string) bool { return m.Permissions[needs[event]] == "" }):
		return "Default events are not supported by permissions"
	}
	return ""
}

var createPage = template.Must(template.New("").Parse(`<!doctype html><title>Create GitHub App</title><h1>Create GitHub App for {{.Owner}}</h1>
<form method="post"><input type="hidden" name="manifest" value="{{.Text}}"><input name="name" value="{{.Name}}"><button>Create GitHub App</button></form>`))

// newApp shows the page that asks for a name, and takes that page's form too.
func (s *Server) newApp(w http.ResponseWriter, r *http.Request) {
	var m Manifest
	err := json.Unmarshal([]byte(r.PostFormValue("manifest")), &m)
	m.Name, m.Owner = cmp.Or(r.PostFormValue("name"), m.Name), cmp.Or(r.PathValue("organization"), TokenUser)
	switch {
	case err != nil || m.fault() != "":
		http.Error(w, "Invalid GitHub App configuration: "+m.fault(), http.StatusUnprocessableEntity)
	case !r.PostForm.Has("name"):
		_ = createPage.Execute(w, struct{ Owner, Name, Text string }{m.Owner, m.Name, r.PostFormValue("manifest")})
	default:
		code, err := s.register(m)
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		http.Redirect(w, r, m.RedirectURL+"?"+url.Values{"code": {code}, "state": {r.URL.Query().Get("state")}}.Encode(), http.StatusFound)
	}
}

// register gives the App what its manifest asks for, and no more. Its first ping goes out at once.
func (s *Server) register(m Manifest) (code string, _ error) {
	key, err := s.InstallApp(time.Hour)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.registered = &registration{Manifest: m, code: rand.Text(), key: key}
	s.denied = slices.DeleteFunc([]string{"pull_requests", "deployments", "statuses", "contents"}, func(name string) bool {
		return m.Permissions[name] == "write" || name == "contents" && m.Permissions[name] == "read"
	})
	s.callback = strings.Join(m.CallbackURLs[:min(1, len(m.CallbackURLs))], "")
	if m.Hook != nil {
		s.hookURL, s.hookEvents, s.hookSecret, s.deliveries = m.Hook.URL, m.Events, Secret+"-"+rand.Text(), nil
		s.sendSoon(delivery{event: "ping", guid: rand.Text(), body: []byte(`{"zen":"Keep it logically awesome.","hook_id":1}`)})
	}
	return s.registered.code, err
}

func (s *Server) convert(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.registered == nil || s.registered.code != r.PathValue("code") {
		message(w, http.StatusNotFound, "Not Found")
		return
	}
	s.registered.code = ""
	w.WriteHeader(http.StatusCreated)
	fmt.Fprintf(w, `{%s,"client_id":%q,"client_secret":%q,"webhook_secret":%q,"pem":%s}`, s.appFields(), ClientID, s.clientSecrets[0], s.hookSecret, quote(s.registered.key))
}

var installPage = template.Must(template.New("").Parse(`<!doctype html><title>Install</title><h1>Choose repositories</h1><form method="post">
{{range .}}<label><input type="checkbox" name="repository" value="{{.}}">{{.}}</label>{{end}}<button>Install</button></form>`))

// install offers a private App only its owner's repositories.
func (s *Server) install(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	app := s.registered
	if app == nil {
		http.NotFound(w, r)
		return
	}
	var offered []string
	for _, repository := range s.repositories {
		if app.Public || strings.HasPrefix(repository.name, app.Owner+"/") {
			offered = append(offered, repository.name)
		}
	}
	if r.Method != http.MethodPost {
		_ = installPage.Execute(w, offered)
		return
	}
	_ = r.ParseForm()
	app.repositories = slices.DeleteFunc(offered, func(name string) bool { return !slices.Contains(r.PostForm["repository"], name) })
	s.sendSoon(delivery{event: "installation", guid: rand.Text(), body: []byte(`{"action":"created","installation":{"id":1}}`)})
	fmt.Fprint(w, "<!doctype html><title>Installed</title><h1>The App was installed</h1>")
}
