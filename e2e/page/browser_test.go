// Package page_test checks the status page in headless Chromium.
//
// To look at what it sees, and to make the pictures in the docs (failover.png and incident-hung.png):
//
//	go test ./page -screenshots DIR
package page_test

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"github.com/leadcron/leadcron/e2e/internal/daemon"
)

var screenshots = flag.String("screenshots", "", "save screenshots in this `directory`")

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "32") // the tests mostly wait; the command line overrides this
	defer daemon.RemoveBinaries()
	defer shared.stop()
	m.Run()
}

// tab is a window's only page. Its methods fail the test.
type tab struct {
	// roles are the further ones of the service that open starts.
	roles *[]string
	// wrap, unless it is nil, stands between the browser and that service.
	wrap func(http.Handler) http.Handler
	t    testing.TB
	ctx  context.Context

	mu     sync.Mutex
	faults []string
}

func newTab(t *testing.T) *tab {
	t.Parallel()
	return openTab(t)
}

// openTab opens a window that shares no password, cache or connection with another.
func openTab(t testing.TB) *tab {
	browser := shared.need(t)
	ctx, cancel := context.WithTimeout(browser, 10*time.Minute)
	ctx, closeTab := chromedp.NewContext(ctx, chromedp.WithNewBrowserContext())
	b := &tab{t: t, ctx: ctx}
	var wg sync.WaitGroup
	t.Cleanup(func() { closeTab(); cancel(); wg.Wait() })
	// Otherwise only one of the windows has the focus.
	_, err := chromedp.Call(ctx, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	must(t, err)
	// No test listens to the events of each request, which keep the browser busy.
	_, err = chromedp.Call(ctx, network.Disable, cdp.Empty{})
	must(t, err)
	b.do(chromedp.EmulateViewport(1180, 900))
	b.scheme("light")
	messages := chromedp.Console(ctx)
	wg.Go(func() {
		for m, err := range messages {
			if err != nil {
				return
			}
			b.mu.Lock()
			b.faults = append(b.faults, fmt.Sprintf("%s (%.200s)", m.Text, m.URL))
			b.mu.Unlock()
		}
	})
	return b
}

// wantQuietConsole catches exceptions, failed requests and breaches of the page's policy.
func (b *tab) wantQuietConsole() {
	b.t.Helper()
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.faults) > 0 {
		b.t.Errorf("the console has %q", b.faults)
	}
}

// awaitInConsole waits for a fault with that text.
func (b *tab) awaitInConsole(text string) {
	b.t.Helper()
	daemon.Eventually(b.t, "the console to have "+text, func() bool {
		b.mu.Lock()
		defer b.mu.Unlock()
		return strings.Contains(strings.Join(b.faults, "\n"), text)
	})
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

func (b *tab) scheme(name string) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: name}},
	})
	if err != nil {
		b.t.Fatal(err)
	}
}

func eval[T any](b *tab, format string, args ...any) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](fmt.Sprintf(format, args...)))
	if err != nil {
		b.t.Fatal(err)
	}
	return value
}

func (b *tab) count(selector string) int {
	b.t.Helper()
	return eval[int](b, `document.querySelectorAll(%q).length`, selector)
}

// texts has one for each element.
func (b *tab) texts(selector string) []string {
	b.t.Helper()
	return eval[[]string](b, `[...document.querySelectorAll(%q)].map(e => e.textContent.replaceAll("\u00a0", " "))`, selector)
}

// poll waits until done. It asks less often than daemon.Eventually would, since each question keeps the browser busy.
func (b *tab) poll(what string, done func() bool) {
	b.t.Helper()
	daemon.Eventually(b.t, what, func() bool {
		if done() {
			return true
		}
		time.Sleep(130 * time.Millisecond)
		return false
	})
}

// await waits for an element that has all the texts.
func (b *tab) await(selector string, texts ...string) {
	b.t.Helper()
	var got []string
	found := false
	defer func() {
		if !found {
			b.t.Logf("%s has %.2000q", selector, strings.Join(got, "\n"))
			b.wantQuietConsole()
		}
	}()
	b.poll(fmt.Sprintf("%s with %q", selector, texts), func() bool {
		got = b.texts(selector)
		isMissing := func(text string) bool { return !strings.Contains(strings.Join(got, "\n"), text) }
		return len(got) > 0 && !slices.ContainsFunc(texts, isMissing)
	})
	found = true
}

// awaitTrue waits for a JavaScript expression to hold.
func (b *tab) awaitTrue(format string, args ...any) {
	b.t.Helper()
	b.poll(fmt.Sprintf(format, args...), func() bool { return eval[bool](b, "Boolean("+format+")", args...) })
}

// want checks a JavaScript expression once.
func (b *tab) want(what, expression string) {
	b.t.Helper()
	if !eval[bool](b, "Boolean(%s)", expression) {
		b.t.Errorf("want %s: %s", what, expression)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// openDaemon opens the page of a daemon that listens. The password is "" if it has no token.
func (b *tab) openDaemon(replica *daemon.Process, password string) {
	b.t.Helper()
	address := replica.Await(b.t, `"listening"`).Str("address")
	if password != "" {
		address = "anyone:" + password + "@" + address
	}
	b.do(chromedp.Navigate("http://" + address + "/"))
}

// shootBoth takes the whole page in light and in dark.
func (b *tab) shootBoth(name string) {
	b.t.Helper()
	if *screenshots == "" {
		return
	}
	b.scheme("dark")
	b.shoot(name+"-dark", chromedp.FullScreenshot(100))
	b.scheme("light")
	b.shoot(name, chromedp.FullScreenshot(100))
}

func (b *tab) awaitFrame() {
	b.t.Helper()
	_, err := chromedp.Run(b.ctx, chromedp.Evaluate[float64](`new Promise(requestAnimationFrame)`, chromedp.EvalAwaitPromise))
	must(b.t, err)
}

func (b *tab) wantNoSidewaysScroll(width int) {
	b.t.Helper()
	// The page hears of a new size only with the next frame.
	b.awaitFrame()
	if got := eval[int](b, `document.documentElement.scrollWidth`); got > width {
		b.t.Errorf("the page is %d px wide on a screen of %d", got, width)
	}
}

func (b *tab) shoot(name string, take chromedp.Action[[]byte]) {
	b.t.Helper()
	if *screenshots == "" {
		return
	}
	png, err := chromedp.Run(b.ctx, take)
	if err == nil {
		err = os.WriteFile(filepath.Join(*screenshots, name+".png"), png, 0o644)
	}
	if err != nil {
		b.t.Fatal(err)
	}
}
