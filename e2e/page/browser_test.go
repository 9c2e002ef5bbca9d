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

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/leadcron/leadcron/e2e/internal/daemon"
)

var screenshots = flag.String("screenshots", "", "save screenshots in this `directory`")

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "4") // the tests mostly wait; the command line overrides this
	defer daemon.RemoveBinaries()
	m.Run()
}

// tab is a browser's only page. Its methods fail the test.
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
	return startBrowser(t)
}

// startBrowser starts one that can reach only the loopback address.
func startBrowser(t testing.TB) *tab {
	browser, err := chromium()
	if err != nil && os.Getenv("CI") != "true" {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
	options := append(slices.Concat(chromedp.DefaultExecAllocatorOptions[:], browser), chromedp.DisableGPU,
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.WSURLReadTimeout(2*time.Minute))
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	ctx, stopBrowser := chromedp.NewExecAllocator(ctx, options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	b := &tab{t: t, ctx: ctx}
	var wg sync.WaitGroup
	t.Cleanup(func() { closeTab(); stopBrowser(); cancel(); wg.Wait() })
	b.do(chromedp.EmulateViewport(1180, 900))
	b.scheme("light")
	messages := chromedp.Console(ctx)
	wg.Go(func() {
		for m, err := range messages {
			if err != nil {
				return
			}
			b.mu.Lock()
			b.faults = append(b.faults, m.Text)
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

func (b *tab) text(selector string) string {
	b.t.Helper()
	return eval[string](b, `[...document.querySelectorAll(%q)].map(e => e.textContent).join("\n").replaceAll("\u00a0", " ")`, selector)
}

// await waits for an element that has all the texts.
func (b *tab) await(selector string, texts ...string) {
	b.t.Helper()
	var got string
	found := false
	defer func() {
		if !found {
			b.t.Logf("%s has %.2000q", selector, got)
			b.wantQuietConsole()
		}
	}()
	daemon.Eventually(b.t, fmt.Sprintf("%s with %q", selector, texts), func() bool {
		time.Sleep(80 * time.Millisecond)
		got = b.text(selector)
		for _, text := range texts {
			if !strings.Contains(got, text) {
				return false
			}
		}
		return b.count(selector) > 0
	})
	found = true
}

// awaitTrue waits for a JavaScript expression to hold.
func (b *tab) awaitTrue(format string, args ...any) {
	b.t.Helper()
	daemon.Eventually(b.t, fmt.Sprintf(format, args...), func() bool {
		time.Sleep(80 * time.Millisecond)
		return eval[bool](b, "Boolean("+format+")", args...)
	})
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
	b.scheme("dark")
	b.shoot(name+"-dark", chromedp.FullScreenshot(100))
	b.scheme("light")
	b.shoot(name, chromedp.FullScreenshot(100))
}

func (b *tab) wantNoSidewaysScroll(width int) {
	b.t.Helper()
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
