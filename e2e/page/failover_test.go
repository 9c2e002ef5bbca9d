package page_test

import (
	"bytes"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/leadcron/leadcron/e2e/internal/daemon"
)

const billing = `
leader: {role: billing, backend: file, lease-duration: 9s, renew-deadline: 6s, retry-period: 500ms}
shutdown-grace: 1s
jobs:
  sync-orders: {schedule: "*/2 * * * * *", catch-up: all, command: "true"}
  refresh-rates: {schedule: "*/2 * * * * *", command: "true"}
  build-report: {schedule: "*/10 * * * * *", on-interrupt: rerun, command: "sleep 7"}
  send-invoices: {schedule: "*/15 * * * * *", command: "echo 'mail server: connection refused' >&2; exit 1"}
  daily-digest: {schedule: "0 6 * * MON-FRI", command: "true"}
`

// linger gives a screenshot more to show.
func linger(d time.Duration) {
	if *screenshots != "" {
		time.Sleep(d)
	}
}

// awaitHistory returns just after the next write of the history.
func awaitHistory(t *testing.T, config string) {
	path := filepath.Join(filepath.Dir(config), ".leadcron", "billing", "history.json")
	before, _ := os.ReadFile(path) // it may not exist yet
	daemon.Eventually(t, "the next write of the history", func() bool {
		after, err := os.ReadFile(path)
		return err == nil && !bytes.Equal(after, before)
	})
}

func TestThePageFollowsAFailoverAndDrawsItsCatchUp(t *testing.T) {
	b := newTab(t)
	config := daemon.WriteConfig(t, t.TempDir(), billing)
	first := daemon.Start(t, config, "billing-0")
	first.Await(t, "leadership granted")
	second := daemon.Start(t, config, "billing-1", "--listen", "127.0.0.1:0")
	b.do(chromedp.Navigate("http://" + second.Await(t, `"listening"`).Str("address")))
	b.await("#summary", "billing-0", "Term 1")
	b.await("#jobs tr", "daily-digest", "0 6 * * MON-FRI")

	// A frozen leader gives no proof of death, so ticks fall due while its lease runs out.
	linger(15 * time.Second)
	awaitHistory(t, config)
	first.Signal(t, syscall.SIGSTOP)
	b.await("#summary", "billing-1", "Term 2")
	first.Kill()

	b.click(`#ranges [data-value="1m"]`)
	b.await("#timeline .replica", "billing-0", "billing-1")
	b.await(`#timeline .term[data-text^="Term 1"] .unsure`)
	b.await(`#timeline .run.succeeded[data-text^="sync-orders"][data-text$="billing-1 · term 2"] .late`)
	b.await(`#timeline .run.skipped[data-text^="refresh-rates"][data-text*="nobody could run it in time"]`)
	b.poll("each tick of the backlog to be drawn", func() bool { return b.count(`.run[data-text^="sync-orders"] .late`) >= 3 })
	b.await("#terms", "still leading", "not recorded")
	b.wantQuietConsole()

	linger(12 * time.Second)
	b.click(`#ranges [data-value="Auto"]`)
	if *screenshots != "" {
		bottom := eval[int64](b, `Math.ceil(document.getElementById("legend").getBoundingClientRect().bottom) + 14`)
		b.do(chromedp.EmulateViewport(1180, bottom, chromedp.EmulateScale(1.5)))
	}
	linger(time.Second)
	b.shoot("failover", chromedp.CaptureScreenshot())
	b.do(chromedp.EmulateViewport(1180, 900))
	b.scheme("dark")
	b.shoot("failover-dark", chromedp.FullScreenshot(100))

	b.do(chromedp.EmulateViewport(360, 740))
	b.awaitTrue(`document.getElementById("timeline").getBBox().width <= 360`)
	b.wantNoSidewaysScroll(360)
	b.shoot("failover-phone", chromedp.FullScreenshot(100))

	second.Kill()
	b.await("#problem:not([hidden])", "cannot be read", "may be out of date")
}
