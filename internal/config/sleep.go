package config

import (
	"slices"
	"time"
)

const shortestSleepAfter = 5 * time.Second

func (c *checker) sleepAfter(at *value, text string) time.Duration {
	if text == "" {
		return 0
	}
	after, err := parseTTL(text)
	if err != nil || after != 0 && after < shortestSleepAfter {
		c.fail(at, "%.40q is not a time of 5s or more: write one with its unit, such as 30m or 2h, or never", text)
	}
	return after
}

// UseInterval is how often the routers note that one of the app's previews is in use.
func (a *App) UseInterval() time.Duration { return min(time.Minute, a.SleepAfter/4) }

// IdleAfter is how long after its last noted use a preview may lose its slot to a visited one.
func (a *App) IdleAfter() time.Duration { return 2 * a.UseInterval() }

// Sleeps reports whether an app has sleepAfter. With a namespace, only the apps in that one count.
func (c *Config) Sleeps(namespace string) bool {
	return slices.ContainsFunc(c.Apps, func(app *App) bool { return app.SleepAfter > 0 && (namespace == "" || app.Namespace == namespace) })
}
