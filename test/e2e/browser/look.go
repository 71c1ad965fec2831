package browser

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/prpod/prpod/test/await"
)

var screenshots = flag.String("screenshots", "", "save a picture of each page in this folder")

// Look checks that the page fits a phone, a tablet and a desk, and that axe finds nothing serious, in light and
// in dark. It saves pictures of each if asked.
func (b *Browser) Look(name string) {
	b.Helper()
	for _, view := range []struct {
		scheme        string
		width, height int64
		audit         bool
	}{{"dark", 360, 740, true}, {"dark", 820, 900, false}, {"dark", 1280, 800, false}, {"light", 360, 740, false}, {"light", 820, 900, false}, {"light", 1280, 800, true}} {
		b.Do(chromedp.EmulateViewport(view.width, view.height))
		_, err := chromedp.Call(b.Tab, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: view.scheme}, {Name: "prefers-reduced-motion", Value: "reduce"}},
		})
		b.Must(err)
		picture := fmt.Sprintf("%s-%s-%d", name, view.scheme, view.width)
		if overflow := ask[int](b, `document.documentElement.scrollWidth - innerWidth`); overflow > 0 {
			b.Errorf("%s is %d px too wide", picture, overflow)
		}
		if view.audit {
			b.audit(picture)
		}
		if *screenshots != "" {
			b.Must(os.WriteFile(filepath.Join(*screenshots, picture+".png"), Ask(b, chromedp.FullScreenshot(100)), 0o600))
		}
	}
}

// ask evaluates an expression until it is not null, so that a page that reloads meanwhile does no harm.
func ask[T any](b *Browser, expression string) (value T) {
	b.Helper()
	await.NoError(b, func() error {
		result, err := chromedp.Run(b.Tab, chromedp.Evaluate[[]T]("{ const value = "+expression+"; value === null ? [] : [value] }"))
		if err != nil || len(result) == 0 {
			return errors.Join(errors.New("the page has not answered"), err)
		}
		value = result[0]
		return nil
	})
	return value
}

// runAxe takes the script of axe-core, and a name for the run. It is null until that has ended.
const runAxe = `((name) => {
	if (!window.axe) (function () { %s
	}).call(window);
	if (window.audit?.name !== name) {
		window.audit = {name, found: null};
		const describe = ({violations}) => violations.filter(v => ["serious", "critical"].includes(v.impact))
			.flatMap(v => v.nodes.map(node => v.id + " at " + node.target + ": " + node.failureSummary));
		axe.run({resultTypes: ["violations"], rules: {"target-size": {enabled: true}}}).then(describe, error => [String(error)]).then(found => audit.found = found);
	}
	return audit.found;
})(%q)`

// audit runs axe-core, whose script AXE_CORE names.
func (b *Browser) audit(name string) {
	b.Helper()
	if os.Getenv("AXE_CORE") == "" && os.Getenv("CI") == "" {
		b.Logf("%s is not checked for accessibility, since AXE_CORE does not name axe.min.js", name)
		return
	}
	axe, err := os.ReadFile(os.Getenv("AXE_CORE"))
	b.Must(err)
	for _, found := range ask[[]string](b, fmt.Sprintf(runAxe, axe, name)) {
		b.Errorf("%s: %s", name, found)
	}
}
