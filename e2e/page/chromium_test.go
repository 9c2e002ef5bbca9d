package page_test

import (
	"errors"
	"fmt"
	"html"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/chromedp/chromedp"

	"github.com/leadcron/leadcron/e2e/internal/debian"
)

// chromium says how to start the browser on PATH, or else Debian's build.
var chromium = sync.OnceValues(func() ([]chromedp.ExecAllocatorOption, error) {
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
})
