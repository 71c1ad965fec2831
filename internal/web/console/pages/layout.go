package pages

import (
	"embed"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/prpod/prpod/internal/login"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/preview/repo"
	"github.com/prpod/prpod/internal/report/text"
	"github.com/prpod/prpod/internal/web/page"
)

//go:embed *.html *.css *.js
var files embed.FS

// newPage puts a template into the layout that all pages share.
func newPage[T any](template string, scripts ...string) *page.Page[T] {
	return page.New[T](read("layout.html", template), read(scripts...), read("console.css"))
}

func read(names ...string) string {
	var all strings.Builder
	for _, name := range names {
		data, err := fs.ReadFile(files, name)
		if err != nil {
			panic(err)
		}
		all.Write(data)
	}
	return all.String()
}

// layout is what layout.html needs.
type layout struct {
	Title, Root string
	// Person and SignOut are "" on the admin port.
	Person, SignOut string
	// StaleSince is zero while the cluster is being watched.
	StaleSince moment
}

func (v *visit) layout(title string) layout {
	l := layout{Title: title, Root: v.root(), StaleSince: moment{v.Index.StaleSince(v.cfg.Namespaces())}}
	if !v.isAdmin() {
		l.Person, l.SignOut = v.Name, login.ConsoleSignOut
	}
	return l
}

func (v *visit) pullURL(name repo.Name, number int) string {
	return fmt.Sprintf("%s/%s/pull/%d", v.gitHub, name, number)
}

// moment is a time as the pages show it.
type moment struct{ time.Time }

// Relative is such as "5 minutes ago" or "in 2 hours".
func (m moment) Relative() string {
	switch since := time.Since(m.Time); {
	case since < -time.Minute:
		return "in " + roughly(-since)
	case since < 0:
		return "in under a minute"
	case since < time.Minute:
		return "just now"
	default:
		return roughly(since) + " ago"
	}
}

func roughly(d time.Duration) string {
	unit, name := 24*time.Hour, "day"
	if d < time.Hour {
		unit, name = time.Minute, "minute"
	} else if d < 48*time.Hour {
		unit, name = time.Hour, "hour"
	}
	return text.Count(int(d.Round(unit)/unit), name)
}

// Exact is for a person, and Stamp for a program.
func (m moment) Exact() string { return m.UTC().Format(time.DateTime + " MST") }
func (m moment) Stamp() string { return m.UTC().Format(time.RFC3339Nano) }

// commit is a commit's id. It prints as GitHub abbreviates it.
type commit string

func (c commit) String() string { return preview.Short(string(c)) }

// ID is the whole of it.
func (c commit) ID() string { return string(c) }
