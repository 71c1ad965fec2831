// Package browser drives Chromium for the end-to-end tests.
package browser

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/prpod/prpod/test/await"
	"github.com/prpod/prpod/test/e2e/rig"
	"github.com/prpod/prpod/test/proc"
)

var screenshots = flag.String("screenshots", "", "save a picture of each page in this folder")

// Browser is one tab.
type Browser struct {
	*rig.Rig
	Tab context.Context
}

// Open starts headless Chromium with its cache on. It can resolve only loopback names.
func Open(r *rig.Rig, extra ...chromedp.ExecAllocatorOption) *Browser {
	var path string
	for _, name := range []string{os.Getenv("CHROMIUM"), "chromium", "chromium-browser", "google-chrome"} {
		path, _ = exec.LookPath(name)
		if path != "" {
			break
		}
	}
	if path == "" && os.Getenv("CI") == "" {
		r.Skip("Chromium is not on PATH, and CHROMIUM does not name it")
	}
	profile, remove, err := proc.TempDir()
	r.Must(err)
	r.Cleanup(remove)
	// It is driven over a pipe, so it ends when this process does.
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.UserDataDir(profile), chromedp.Env("TMPDIR="+profile),
		chromedp.DisableGPU, chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP *.localhost 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0)) // it does not start as root otherwise
	allocator, closeBrowser := chromedp.NewExecAllocator(r.Context(), append(options, extra...)...)
	r.Cleanup(closeBrowser)
	tab, closeTab := chromedp.NewContext(allocator)
	r.Cleanup(closeTab)
	r.Must(chromedp.Do(tab))
	return &Browser{Rig: r, Tab: tab}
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

// Look checks that the page fits a desk and a phone, and saves pictures of both if asked.
func (b *Browser) Look(name string) {
	b.Helper()
	for _, view := range []struct {
		scheme        string
		width, height int64
	}{{"dark", 375, 667}, {"light", 1100, 560}} {
		b.Do(chromedp.EmulateViewport(view.width, view.height))
		_, err := chromedp.Call(b.Tab, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: view.scheme}},
		})
		b.Must(err)
		if overflow := Ask(b, chromedp.Evaluate[int](`document.documentElement.scrollWidth - innerWidth`)); overflow > 0 {
			b.Errorf("%s is %d px too wide at %d px", name, overflow, view.width)
		}
		if *screenshots != "" {
			picture := Ask(b, chromedp.FullScreenshot(100))
			b.Must(os.WriteFile(filepath.Join(*screenshots, name+"-"+view.scheme+".png"), picture, 0o600))
		}
	}
}
