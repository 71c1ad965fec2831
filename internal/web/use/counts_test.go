package use

import (
	"net/http/httptest"
	"strings"
	"testing"
)

func TestWhatCountsAsUse(t *testing.T) {
	const chrome = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/131.0.0.0 Safari/537.36"
	for _, c := range []struct {
		request, header string
		counts          bool
	}{
		{"GET /", "User-Agent: " + chrome, true},
		{"GET /", "User-Agent: " + strings.Replace(chrome, "Chrome", "HeadlessChrome", 1), true},
		{"GET /", "User-Agent: Mozilla/5.0 (Linux; Android 10; CUBOT X30) AppleWebKit/537.36 Chrome/110.0.0.0 Mobile Safari/537.36", true},
		{"GET /", "User-Agent: curl/8.5.0", true},
		{"GET /", "User-Agent: Botocore/1.34.0", true},
		{"GET /", "User-Agent: ", true},
		{"GET /docs/favicon-generator", "Accept: text/html", true},
		{"OPTIONS /api", "Origin: https://example.com", true},
		{"POST /events", "User-Agent: Slackbot 1.0 (+https://api.slack.com/robots)", true},

		{"HEAD /", "User-Agent: curl/8.5.0", false},
		{"GET /favicon.ico", "Accept: image/*", false},
		{"GET /static/favicon-32x32.png", "Accept: image/*", false},
		{"GET /apple-touch-icon-precomposed.png", "Accept: */*", false},
		{"GET /robots.txt", "Accept: */*", false},
		{"GET /", "Sec-Purpose: prefetch;prerender", false},
		{"GET /", "Purpose: prefetch", false},
		{"GET /", "X-Purpose: preview", false},
		{"GET /", "User-Agent: Slackbot-LinkExpanding 1.0 (+https://api.slack.com/robots)", false},
		{"GET /", "User-Agent: Mozilla/5.0 (compatible; Discordbot/2.0; +https://discordapp.com)", false},
		{"GET /", "User-Agent: TelegramBot (like TwitterBot)", false},
		{"GET /", "User-Agent: Mozilla/5.0 (Windows NT 6.1; WOW64) SkypeUriPreview Preview/0.5 skype-url-preview@microsoft.com", false},
		{"GET /", "User-Agent: facebookexternalhit/1.1 (+http://www.facebook.com/externalhit_uatext.php)", false},
		{"GET /", "User-Agent: WhatsApp/2.23.20.0", false},
		{"GET /", "User-Agent: Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)", false},
		{"GET /", "User-Agent: Mozilla/5.0 (compatible; Baiduspider/2.0; +http://www.baidu.com/search/spider.html)", false},
		{"GET /", "User-Agent: Mozilla/5.0+(compatible; UptimeRobot/2.0; http://www.uptimerobot.com/)", false},
		{"GET /", "User-Agent: Uptime-Kuma/1.23.11", false},
		{"GET /", "User-Agent: Blackbox Exporter/0.25.0", false},
		{"GET /", "User-Agent: ELB-HealthChecker/2.0", false},
	} {
		method, path, _ := strings.Cut(c.request, " ")
		name, value, _ := strings.Cut(c.header, ": ")
		r := httptest.NewRequest(method, path, nil)
		r.Header.Set(name, value)
		if Counts(r) != c.counts {
			t.Errorf("%s with %s: counts=%t", c.request, c.header, !c.counts)
		}
	}
}
