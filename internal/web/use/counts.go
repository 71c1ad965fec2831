package use

import (
	"net/http"
	"path"
	"slices"
	"strings"
)

// Counts reports whether a request is use: one that a person or their program is waiting for.
func Counts(r *http.Request) bool {
	if r.Method != http.MethodGet { // a webhook may well come from a bot
		return r.Method != http.MethodHead
	}
	return !isPrefetch(r.Header) && !isForTheSite(r.URL.Path) && !isRobot(r.Header.Get("User-Agent"))
}

func isPrefetch(header http.Header) bool {
	for _, name := range []string{"Sec-Purpose", "Purpose", "X-Purpose", "X-Moz"} {
		if values := header[name]; values != nil && (strings.Contains(values[0], "prefetch") || values[0] == "preview") {
			return true
		}
	}
	return false
}

// isForTheSite reports whether a browser or a crawler asks for a path by itself, as for a bookmark's icon.
func isForTheSite(urlPath string) bool {
	name := path.Base(urlPath)
	isImage := slices.Contains([]string{".ico", ".png", ".svg"}, path.Ext(name))
	return urlPath == "/robots.txt" || isImage && (strings.HasPrefix(name, "favicon") || strings.HasPrefix(name, "apple-touch-icon"))
}

// robots are parts of the names of unfurlers, crawlers and uptime checks that do not call themselves a bot.
// The published lists of crawlers would not do, since they include curl and headless browsers.
var robots = strings.Fields(`crawler spider externalhit whatsapp/ uripreview bingpreview microsoftpreview iframely embedly
	github-camo imgproxy imageproxy pagerenderer censys zgrab uptime pingdom statuscake site24x7 checkly gatus blackbox
	healthcheck health-check googlehc kube-probe stackdriver newrelicpinger datadog/synthetics`)

func isRobot(agent string) bool {
	agent = strings.ToLower(agent)
	return saysBot(agent) || slices.ContainsFunc(robots, func(name string) bool { return strings.Contains(agent, name) })
}

// saysBot finds "bot" at the end of a word, as in Googlebot/2.1 and Slackbot-LinkExpanding. Cubot makes phones.
func saysBot(agent string) bool {
	for {
		before, after, found := strings.Cut(agent, "bot")
		if !found {
			return false
		}
		if endsWord := after == "" || after[0] < 'a' || after[0] > 'z'; endsWord && !strings.HasSuffix(before, "cu") {
			return true
		}
		agent = after
	}
}
