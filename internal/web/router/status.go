package router

import (
	"cmp"
	"net/http"

	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/report"
	"github.com/prpod/prpod/internal/report/advice"
	"github.com/prpod/prpod/internal/web"
	"github.com/prpod/prpod/internal/web/badge"
)

// serveOwnPath answers under /.prpod/, which is never the app's.
func (rt *Router) serveOwnPath(w http.ResponseWriter, r *http.Request, h *hop) {
	if r.URL.Path == badge.Path && isRead(r) {
		badge.ServeScript(w)
		return
	}
	wakes := r.URL.Path == report.LinkWakePath && r.Method == http.MethodPost
	if !wakes && (r.URL.Path != report.LinkStatusPath || !isRead(r)) {
		h.show(w, r, unknownPath)
		return
	}
	if !h.known {
		h.show(w, r, routerStarting)
		return
	}
	if wakes {
		_, end := rt.beginUse(h)
		defer end()
	}
	status, code := h.status(), http.StatusOK
	if status.State == report.NoPreview {
		code = http.StatusNotFound
	}
	w.Header().Set("Cache-Control", "no-store")
	web.JSON(w, code, status)
}

// status says "ready" only if this router would send a request to a Pod of the record's commit.
func (h *hop) status() report.LinkStatus {
	status, record := report.LinkStatus{Name: h.PreviewName(h.number), State: report.NoPreview}, h.observed.Record
	if pod := h.observed.Serving(h.Link); pod != nil {
		status.Serving = pod.SHA
	}
	switch {
	case !record.Blank():
		status.State, status.Reason = record.State, record.Reason.Public()
		if state, reason := record.Standing(); state != preview.Ending {
			status.State, status.Reason = state, reason.Public()
		}
		status.Commit = cmp.Or(record.Allowed().HeadSHA, record.Pull.HeadSHA)
		if status.State == preview.Ready && status.Serving != status.Commit {
			status.State = preview.Starting
		}
		if status.State == preview.Ready {
			status.Reason = record.ImageWarning().Public()
		}
		if h.owner != nil && (record.State == preview.Failed || record.State == preview.Waiting) {
			status.Next = advice.Next(h.owner, record.State, record.Reason, record)
		}
	case preview.AnyLive(h.observed.Pods):
		status.State = preview.Starting
	}
	return status
}
