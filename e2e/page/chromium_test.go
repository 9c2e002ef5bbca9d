package page_test

import (
	"context"
	"errors"
	"fmt"
	"html"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/leadcron/leadcron/e2e/internal/debian"
)

// shared is the one browser of all tests.
var shared browser

type browser struct {
	once sync.Once
	// ctx is nil until the browser has been launched. missing is why there is none to launch.
	ctx             context.Context
	close           func()
	missing, failed error
}

// need returns the browser's context. Without Chromium, the test is skipped, but fails in CI.
func (b *browser) need(t testing.TB) context.Context {
	b.once.Do(b.launch)
	if b.missing != nil && os.Getenv("CI") != "true" {
		t.Skip(b.missing)
	}
	must(t, errors.Join(b.missing, b.failed))
	return b.ctx
}

// launch starts a browser that can reach only the loopback address.
func (b *browser) launch() {
	program, err := findChromium()
	if err != nil {
		b.missing = err
		return
	}
	options := append(slices.Concat(chromedp.DefaultExecAllocatorOptions[:], program), chromedp.DisableGPU,
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("disable-software-rasterizer", true), // the page needs no emulated GPU
		chromedp.WSURLReadTimeout(2*time.Minute))
	ctx, stopProcess := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeFirstTab := chromedp.NewContext(ctx)
	b.ctx, b.close = ctx, func() { closeFirstTab(); stopProcess() }
	b.failed = chromedp.Do(ctx)
}

func (b *browser) stop() {
	if b.ctx != nil {
		b.close()
	}
}

// findChromium says how to start the browser on PATH, or else Debian's build.
func findChromium() ([]chromedp.ExecAllocatorOption, error) {
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome", "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return []chromedp.ExecAllocatorOption{chromedp.ExecPath(path)}, nil
		}
	}
	root, err := debian.Unpack("chromium-headless-shell", "fonts-dejavu-core")
	if err != nil {
		return nil, errors.Join(errors.New("neither chromium nor google-chrome is on PATH"), err)
	}
	libraries, _ := filepath.Glob(root + "/*/*-linux-gnu*") // the patterns are well formed
	more, _ := filepath.Glob(root + "/usr/lib/*-linux-gnu*")
	audio, _ := filepath.Glob(root + "/usr/lib/*/pulseaudio")
	fonts := filepath.Join(root, "fonts.conf")
	return []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(root + "/usr/lib/chromium/chromium-headless-shell"),
		chromedp.Env("LD_LIBRARY_PATH="+strings.Join(slices.Concat(libraries, more, audio), ":"), "FONTCONFIG_FILE="+fonts),
	}, os.WriteFile(fonts, fmt.Appendf(nil, "<fontconfig><dir>%s/usr/share/fonts</dir></fontconfig>", html.EscapeString(root)), 0o644)
}
