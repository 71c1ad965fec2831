// Package page renders the pages of the router and the console. They share one style
// sheet, and the headers that keep a page from running anything but its own script.
package page

import (
	"bytes"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"html/template"
	"io"
	"net/http"
	"strings"
)

//go:embed style.css
var sharedStyle string

// Page is an HTML template with its style and script inline, so that it needs no other request.
type Page[T any] struct {
	template *template.Template
	policy   string
}

// New parses a page's template, and panics if it is invalid. The template includes the style sheet
// with {{style}} and the script with {{script}}. ownStyle follows the style that all pages share.
func New[T any](html, script, ownStyle string) *Page[T] {
	style := sharedStyle + ownStyle
	funcs := template.FuncMap{
		"style":  func() template.CSS { return template.CSS(style) }, //nolint:gosec // embedded
		"script": func() template.JS { return template.JS(script) },  //nolint:gosec // embedded
	}
	return &Page[T]{
		template: template.Must(template.New("page").Funcs(funcs).Parse(html)),
		policy: "default-src 'none'; img-src data:; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'" +
			"; style-src " + hash(style) + "; script-src " + hash(script),
	}
}

// PostingAnywhere lets the page's forms go to another site, and on to wherever that redirects.
func (p *Page[T]) PostingAnywhere() *Page[T] {
	return &Page[T]{template: p.template, policy: strings.Replace(p.policy, "form-action 'self'; ", "", 1)}
}

// Execute writes the page's HTML alone.
func (p *Page[T]) Execute(w io.Writer, data T) error { return p.template.Execute(w, data) }

func hash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

// Write answers with the page.
func (p *Page[T]) Write(w http.ResponseWriter, status int, data T) {
	var body bytes.Buffer
	if err := p.Execute(&body, data); err != nil {
		http.Error(w, "the page could not be made", http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", p.policy)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Referrer-Policy", "strict-origin") // the address may hold a ticket or a share link
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_, _ = body.WriteTo(w) // it fails only when the client has gone
}
