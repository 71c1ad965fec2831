package setup

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	_ "embed"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/cli/browser"

	"github.com/prpod/prpod/internal/github"
	"github.com/prpod/prpod/internal/web"
	"github.com/prpod/prpod/internal/web/page"
)

//go:embed form.html
var formHTML string

// form is what form.html needs. Without Permissions that is the bare form, which fits into an address.
type form struct {
	Permissions                []permission
	Organization               string
	ForOrganization, ForPerson submission
}

// submission is what one button sends, and where.
type submission struct{ Address, Manifest string }

// reply is a code that GitHub has sent the browser back with. If it came by a request, onward gets where to send the
// browser next, or "" after a failure.
type reply struct {
	code   string
	onward chan string
}

// registration is the wait for a person to create the App.
type registration struct {
	// state shows that a reply belongs to this run. It is in the page's address too, since anyone on this machine can call the port.
	state   string
	form    form
	page    *page.Page[form]
	replies chan reply
}

// register has a person create the App in a browser, and stores its credentials.
func (s *Setup) register(ctx context.Context, gitHub *github.Client) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	r, local := s.newRegistration(gitHub.WebURL(), listener.Addr())
	// GitHub gives the whole flow an hour.
	waiting, stop := context.WithTimeout(ctx, time.Hour)
	served := make(chan error, 1)
	go func() { served <- web.Serve(waiting, listener, r.handler(waiting), slog.New(slog.DiscardHandler)) }()
	defer func() { stop(); <-served }()
	go r.readPasted(waiting, s.In, s.Out)
	s.invite(r, local+"/?state="+r.state)

	for {
		select {
		case <-waiting.Done():
			return errors.New("no App has been created: run this again")
		case got := <-r.replies:
			// From here on the credentials exist only in this process, so Ctrl-C must not end it early.
			made, err := gitHub.CompleteApp(context.WithoutCancel(ctx), got.code)
			if err != nil {
				got.onward <- ""
				fmt.Fprintf(s.Out, "That failed, %v.\nReload the browser's page, or paste its address, to try again.\n", err)
				continue
			}
			if err := s.storeOrSave(context.WithoutCancel(ctx), credentials{GitHubURL: s.GitHubURL, NewApp: made}); err != nil {
				got.onward <- ""
				return err
			}
			got.onward <- installPage(made.Page)
			return nil
		}
	}
}

func installPage(appPage string) string { return appPage + "/installations/new" }

func (s *Setup) newRegistration(gitHub string, port net.Addr) (_ *registration, local string) {
	r := &registration{state: rand.Text(), replies: make(chan reply)}
	local, organization := "http://"+port.String(), cmp.Or(s.Organization, owners(s.config)[0])
	r.form = form{
		Organization:    organization,
		ForOrganization: submission{gitHub + "/organizations/" + url.PathEscape(organization) + "/settings/apps/new?state=" + r.state, manifestFor(s.config, local+"/created", false)},
		ForPerson:       submission{gitHub + "/settings/apps/new?state=" + r.state, manifestFor(s.config, local+"/created", true)},
	}
	r.page = page.New[form](formHTML, "", "").PostingAnywhere()
	return r, local
}

// invite opens the browser, or says how to do without one on this machine.
func (s *Setup) invite(r *registration, address string) {
	if !s.NoBrowser {
		fmt.Fprintf(s.Out, "Create the App in your browser. If that does not open by itself, go to:\n\n  %s\n\nIf the browser is on another machine, run this again with --no-browser.\n", address)
		browser.Stdout, browser.Stderr = io.Discard, io.Discard
		go func() { _ = browser.OpenURL(address) }() // some browsers return only when they are closed
		return
	}
	var bare bytes.Buffer
	_ = r.page.Execute(&bare, r.form) // the tests run this template
	fmt.Fprintf(s.Out, `Paste this whole line into the address bar of a browser on any machine, and create the App:

data:text/html;base64,%s

GitHub then sends the browser to a page that does not load. Paste that page's address here:
`, base64.StdEncoding.EncodeToString(bare.Bytes()))
}

var (
	notThisRun = page.Notice{
		Status: http.StatusForbidden, State: "refused", Title: "This address is not from the prpod setup that runs now", Next: "Open the one that it has printed.",
	}
	notStored = page.Notice{
		Status: http.StatusBadGateway, State: "failed", Title: "prpod does not have the App yet", Next: "The terminal says why, and what to do.",
	}
)

func (r *registration) handler(ctx context.Context) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		query := request.URL.Query()
		switch {
		case query.Get("state") != r.state:
			notThisRun.Write(w, request)
		case query.Get("code") == "":
			whole := r.form
			whole.Permissions = permissions()
			r.page.Write(w, http.StatusOK, whole)
		default:
			if onward := r.submit(ctx, query.Get("code")); onward != "" {
				http.Redirect(w, request, onward, http.StatusSeeOther) //nolint:gosec // GitHub has named it
			} else {
				notStored.Write(w, request)
			}
		}
	})
}

// submit hands a code over, and waits for what comes of it.
func (r *registration) submit(ctx context.Context, code string) (onward string) {
	got := reply{code: code, onward: make(chan string, 1)}
	select {
	case r.replies <- got:
		return <-got.onward
	case <-ctx.Done():
		return ""
	}
}

// readPasted takes the address that GitHub has sent a browser on another machine to.
func (r *registration) readPasted(ctx context.Context, in io.Reader, out io.Writer) {
	for lines := bufio.NewScanner(in); lines.Scan() && ctx.Err() == nil; {
		pasted := strings.Trim(lines.Text(), " \t\r\"'<>")
		_, rawQuery, _ := strings.Cut(pasted, "?")
		switch query, _ := url.ParseQuery(rawQuery); { // a bad one has no code
		case pasted == "":
		case query.Get("code") == "":
			fmt.Fprintln(out, "That has no code in it. Paste the whole address that starts with http://127.0.0.1:")
		case query.Get("state") != r.state:
			fmt.Fprintln(out, "That address is from another run of prpod setup. Start with the line above, and paste the address that it leads to:")
		case r.submit(ctx, query.Get("code")) != "":
			return
		}
	}
}
