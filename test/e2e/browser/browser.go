// Package browser drives Chromium for the end-to-end tests.
package browser

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/prpod/prpod/test/await"
	"github.com/prpod/prpod/test/proc"
)

// Browser is one tab.
type Browser struct {
	testing.TB
	Tab context.Context
}

// Open starts headless Chromium with its cache on. It can resolve only loopback names.
func Open(t testing.TB, extra ...chromedp.ExecAllocatorOption) *Browser {
	b := &Browser{TB: t}
	var path string
	for _, name := range []string{os.Getenv("CHROMIUM"), "chromium", "chromium-browser", "google-chrome"} {
		path, _ = exec.LookPath(name)
		if path != "" {
			break
		}
	}
	if path == "" && os.Getenv("CI") == "" {
		t.Skip("Chromium is not on PATH, and CHROMIUM does not name it")
	}
	profile, remove, err := proc.TempDir()
	b.Must(err)
	t.Cleanup(remove)
	// It is driven over a pipe, so it ends when this process does.
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.UserDataDir(profile), chromedp.Env("TMPDIR="+profile),
		chromedp.DisableGPU, chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP *.localhost 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0)) // it does not start as root otherwise
	allocator, closeBrowser := chromedp.NewExecAllocator(t.Context(), append(options, extra...)...)
	t.Cleanup(closeBrowser)
	tab, closeTab := chromedp.NewContext(allocator)
	t.Cleanup(closeTab)
	b.Must(chromedp.Do(tab))
	b.Tab = tab
	return b
}

// Do runs some actions, and ends the test if one fails.
func (b *Browser) Do(actions ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	ctx, cancel := context.WithTimeout(b.Tab, await.Patience)
	defer cancel()
	b.Must(chromedp.Do(ctx, actions...))
}

// Ask runs an action that has a result.
func Ask[T any](b *Browser, action chromedp.Action[T]) T {
	b.Helper()
	value, err := chromedp.Run(b.Tab, action)
	b.Must(err)
	return value
}

// Shows waits until the page's text has each part. A part that starts with "!" must be absent.
func (b *Browser) Shows(parts ...string) {
	b.Helper()
	await.NoError(b, func() error {
		text, err := chromedp.Run(b.Tab, chromedp.Evaluate[string](`document.body.innerText.replace(/\s+/g, " ")`))
		if err != nil {
			return err
		}
		for _, part := range parts {
			if wanted, absent := strings.CutPrefix(part, "!"); strings.Contains(text, wanted) == absent {
				return fmt.Errorf("want %q, and the page says: %s", part, text)
			}
		}
		return nil
	})
}

// Visit goes to an address.
func (b *Browser) Visit(address string) { b.Helper(); b.Do(chromedp.Navigate(address)) }

// Click waits for the link or the button with this label.
func (b *Browser) Click(label string) {
	b.Helper()
	b.Shows(label)
	b.Do(chromedp.Click(fmt.Sprintf("//a[.=%[1]q] | //button[.=%[1]q] | //summary[.=%[1]q]", label)))
}

// SignInToGitHub fills in the stand-in's form.
func (b *Browser) SignInToGitHub(name string) {
	b.Helper()
	b.Shows("Sign in to GitHub")
	b.Do(chromedp.SendKeys("//input[@name='login']", name))
	b.Click("Sign in")
}

// CreateApp goes through the stand-in's pages for a new App, and installs it on some repositories.
func (b *Browser) CreateApp(repositories ...string) {
	b.Helper()
	b.Click("Create GitHub App")
	b.InstallApp(repositories...)
}

// InstallApp fills in the stand-in's form.
func (b *Browser) InstallApp(repositories ...string) {
	b.Helper()
	b.Shows("Choose repositories")
	for _, name := range repositories {
		b.Do(chromedp.Click(fmt.Sprintf("//input[@value=%q]", name)))
	}
	b.Click("Install")
	b.Shows("The App was installed")
}

// Holds waits until an expression is true in the page.
func (b *Browser) Holds(expression string) {
	b.Helper()
	await.NoError(b, func() error {
		holds, err := chromedp.Run(b.Tab, chromedp.Evaluate[bool]("Boolean("+expression+")"))
		if err == nil && !holds {
			err = fmt.Errorf("this does not hold: %s", expression)
		}
		return err
	})
}

// Must ends the test on an error.
func (b *Browser) Must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}
