package router

import (
	"fmt"
	"hash/crc32"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
)

// One URL has many versions: from push to push, and on a shared host also by cookie and by header.
// So shared caches keep nothing, since CDNs ignore Vary. On a preview's own host the browser may
// keep a file, and asks before each use.
//
// Two commits may give one validator to different files, as images with fixed file times do. So the
// router marks each ETag with the Pod that gave it, and lets a validator through only to that Pod.
// The app's "abc" becomes "abc~prpod-1f2e3d4c". An answer with only a Last-Modified gets an ETag
// made from that, such as "1700000000~prpod-date-1f2e3d4c".
const (
	markETag = "~prpod-"
	markDate = "~prpod-date-"
)

var (
	entityTag = regexp.MustCompile(`(?:W/)?"[^"]*"|[^\s,]+`)
	markedTag = regexp.MustCompile(`^(.*)(` + markETag + `|` + markDate + `)([0-9a-f]{8})("?)$`)
)

func isRead(r *http.Request) bool { return r.Method == http.MethodGet || r.Method == http.MethodHead }

func (h *hop) podMark() string { return fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(h.pod.UID))) }

// limitCaching replaces the app's rules for caches with the router's.
func (h *hop) limitCaching(response *http.Response) {
	header := response.Header
	appsRules, rules := header["Cache-Control"], "private, no-cache"
	if h.IsShared() || httpguts.HeaderValuesContainsToken(appsRules, "no-store") {
		rules = "no-store"
	}
	if httpguts.HeaderValuesContainsToken(appsRules, "no-transform") {
		rules += ", no-transform"
	}
	for name := range header {
		if strings.HasSuffix(name, "Cache-Control") || name == "Expires" || name == "Surrogate-Control" || name == "Edge-Control" || name == "X-Accel-Expires" {
			delete(header, name)
		}
	}
	header["Cache-Control"] = []string{rules}
	if h.IsShared() {
		header.Add("Vary", "Cookie, "+headerPreview)
		return
	}
	h.guardHistory(response)
	if isRead(response.Request) {
		h.markValidator(header)
	}
}

func (h *hop) markValidator(header http.Header) {
	if tags := header["Etag"]; tags != nil {
		open := strings.TrimSuffix(tags[0], `"`)
		tags[0] = open + markETag + h.podMark() + tags[0][len(open):]
	} else if dates := header["Last-Modified"]; dates != nil {
		if date, err := http.ParseTime(dates[0]); err == nil {
			header["Etag"] = []string{fmt.Sprintf(`"%d%s%s"`, date.Unix(), markDate, h.podMark())}
		}
	}
}

// validator is an entity tag from a request, as the app knows it.
type validator struct {
	// Either etag or date is set.
	etag, date string
	// pod is "" if the tag had no mark.
	pod string
}

func parseValidator(tag string) validator {
	parts := markedTag.FindStringSubmatch(tag)
	if parts == nil {
		return validator{etag: tag}
	}
	open, mark, pod, quote := parts[1], parts[2], parts[3], parts[4]
	if mark == markDate {
		_, digits, _ := strings.Cut(open, `"`)
		seconds, _ := strconv.ParseInt(digits, 10, 64) // a damaged tag gives a date that no file has
		return validator{date: time.Unix(seconds, 0).UTC().Format(http.TimeFormat), pod: pod}
	}
	return validator{etag: open + quote, pod: pod}
}

// translateConditions gives the app its own validators back. A write's conditions guard the app's
// data, which outlives a Pod, so they pass whichever Pod gave them.
func (h *hop) translateConditions(r *http.Request) {
	header := r.Header
	if !isRead(r) {
		unmark(header, "If-Match", "If-Unmodified-Since")
		unmark(header, "If-None-Match", "If-Modified-Since")
		return
	}
	// With another Pod's mark left on, the app refuses to resume a download that began there.
	if tags := header["If-Match"]; tags != nil && h.givenByPod(tags) != nil {
		unmark(header, "If-Match", "If-Unmodified-Since")
	}
	held, heldSince, partOf := header["If-None-Match"], header["If-Modified-Since"], header["If-Range"]
	if held == nil && heldSince == nil && partOf == nil {
		return
	}
	wantedRange := header["Range"]
	dropCacheConditions(header)
	if h.IsShared() {
		return
	}
	if valid := h.givenByPod(held); valid != nil {
		header["If-None-Match"], header["If-Modified-Since"] = valid, heldSince
		unmark(header, "If-None-Match", "If-Modified-Since")
	}
	if valid := h.givenByPod(partOf); valid != nil {
		v := parseValidator(valid[0])
		header["If-Range"], header["Range"] = []string{v.etag + v.date}, wantedRange
	}
}

// dropCacheConditions turns a read of what the client lacks into a read of the whole.
func dropCacheConditions(header http.Header) {
	delete(header, "If-None-Match")
	delete(header, "If-Modified-Since")
	if header["If-Range"] != nil {
		delete(header, "If-Range")
		delete(header, "Range")
	}
}

// givenByPod returns those tags in a header's values that have the mark of the hop's Pod.
func (h *hop) givenByPod(values []string) (tags []string) {
	for _, tag := range entityTag.FindAllString(strings.Join(values, ","), -1) {
		if parseValidator(tag).pod == h.podMark() {
			tags = append(tags, tag)
		}
	}
	return tags
}

// unmark takes the marks off the tags in a condition. A tag that was made from a date moves to
// byDate, which is the same condition for dates.
func unmark(header http.Header, byTag, byDate string) {
	list := strings.Join(header[byTag], ",")
	if !strings.Contains(list, markETag) {
		return
	}
	delete(header, byTag)
	var etags []string
	for _, tag := range entityTag.FindAllString(list, -1) {
		if v := parseValidator(tag); v.date != "" {
			header.Set(byDate, v.date)
		} else {
			etags = append(etags, v.etag)
		}
	}
	if etags != nil {
		header.Set(byTag, strings.Join(etags, ", "))
	}
}
