package pages

import (
	"net/http"
	"strings"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/plan"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/report/advice"
	"github.com/prpod/prpod/internal/report/text"
)

var previewPage = newPage[previewData]("preview.html", "live.js", "log.js")

type previewData struct {
	layout
	// Absent is set, in the place of all else, for a preview that has no record.
	Absent *absence
	Row    row
	// Cause is nil for a preview that is ready and has nothing to say.
	Cause    *cause
	Warnings []string

	// Links are named by their addresses.
	Links              []config.Link
	Branch, CommitsURL string
	// Serving and Coming may each be "". Coming is the commit on its way, or the one that has failed.
	Serving, Coming        commit
	Asleep, Sleeps, Expiry moment
	// NeverSleeps is true without sleepAfter.
	NeverSleeps bool
	Linked      []linkedLine

	parts
	// Controls and Log are nil for someone who is no operator, and NoOperator then says why.
	Controls   *controls
	Log        *logPanel
	NoOperator string
	// Action is what was last asked for in the console, or nil.
	Action *actionOutcome
}

type absence struct{ Title, Text, Pull string }

// cause is why a preview is in its state, and what to do about it.
type cause struct {
	Words, Detail, Next string
	// Still says that the link shows an earlier commit.
	Still string
}

func (v *visit) preview(s subject) {
	data := previewData{layout: v.layout(s.Ref.Name())}
	if s.Record.Blank() {
		data.Absent = v.absenceOf(s)
		status := http.StatusNotFound
		if !s.known {
			status = http.StatusServiceUnavailable
		}
		previewPage.Write(v.w, status, data)
		return
	}
	record := s.Record
	data.Row, data.Branch, data.CommitsURL = v.rowOf(s.Observed), record.Pull.Branch, v.pullURL(s.repository, s.Ref.Number)+"/commits/"
	data.Cause, data.Warnings, data.Action = causeOfState(s, data.Row), warningsOf(record), outcomeOf(record)
	data.Serving, data.Expiry = commit(data.Row.Serving), moment{record.ExpiresAt}
	if allowed := record.Allowed().HeadSHA; record.Wanted != nil && record.State != preview.Ready && allowed != data.Row.Serving {
		data.Coming = commit(allowed)
	}
	data.addSleep(s)
	data.Linked = v.linkedOf(s)
	for _, link := range append([]config.Link{{URL: data.Row.Link}}, data.Row.Links...) {
		_, link.Name, _ = strings.Cut(link.URL, "://")
		data.Links = append(data.Links, link)
	}

	seen := v.look(s)
	data.parts = partsOf(seen, s.operates)
	if s.operates {
		data.Controls, data.Log = v.controlsOf(s), v.logPanelOf(s, seen.parts)
	} else {
		data.NoOperator = v.whyNoOperator()
	}
	previewPage.Write(v.w, http.StatusOK, data)
}

func (v *visit) absenceOf(s subject) *absence {
	a := &absence{Pull: v.pullURL(s.repository, s.Ref.Number)}
	switch {
	case !s.known:
		a.Title, a.Text = "The cluster has not been read yet", "This page moves on by itself. If that takes long, an administrator can run prpod doctor."
	case s.Unreadable != nil:
		a.Title, a.Text = "This preview's record cannot be read", text.Sentence(s.Unreadable.Error())
	default:
		a.Title = "There is no such preview"
		a.Text = "If its pull request is closed, reopening that brings the preview back. If it was opened just now, this page moves on by itself. Otherwise the app's rules leave it out."
	}
	return a
}

func causeOfState(s subject, r row) *cause {
	record := s.Record
	_, reason := record.Standing()
	c := &cause{Words: text.Sentence(reason.Public()), Detail: reason.Private()}
	if reason.Object == "" && reason.HasCode(preview.Crashing, preview.OutOfMemory, preview.ContainerStart, preview.ContainerConfig) {
		c.Detail = "Container " + c.Detail
	}
	switch {
	case r.Standing == noPort:
		c.Words, c.Next = "It is running, and has no port to open.", "To give it a link, set the app's port in the configuration."
	case s.app == nil:
		c.Words, c.Next = strings.TrimSpace(c.Words+" Its app is no longer in the configuration."), "Put the app back, or end its previews with prpod remove."
	case r.Standing == preview.Ready && record.Allowed().HeadSHA == record.Pull.HeadSHA:
		return nil
	case s.operates && hasEnded(record):
		c.Next = "Start it here, or with /preview start on the PR."
	default:
		c.Next = advice.Next(s.app, record.State, record.Reason, record)
	}
	switch {
	case c.Words != "":
	case r.Standing == preview.Asleep:
		c.Words = "It is asleep, since nobody was using it."
	case r.Standing == preview.Ready:
		c.Words = "The newest commit waits for approval."
	}
	if r.StillShown != "" {
		c.Still = "The link still shows the earlier commit " + r.StillShown.String() + "."
	}
	return c
}

func warningsOf(record *preview.Record) []string {
	warnings := record.Warnings()
	if warning := record.ImageWarning(); !warning.IsZero() {
		warnings = append(warnings, warning.String())
	}
	if record.Flips.Frequent() {
		warnings = append(warnings, preview.FlipWarning)
	}
	return append(warnings, record.Stack.Changes...)
}

func (d *previewData) addSleep(s subject) {
	switch sleep := s.Record.Sleep; {
	case sleep.IsAsleep():
		d.Asleep, d.Serving = moment{sleep.Since}, commit(s.Record.Serving)
	case s.app == nil || s.app.SleepAfter == 0:
		d.NeverSleeps = true
	case sleep.Phase == preview.Awake && !sleep.SettledAt.IsZero():
		d.Sleeps = moment{plan.SleepsAt(s.app, s.Record, s.Use)}
	}
}
