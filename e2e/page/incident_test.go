package page_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/leadcron/leadcron/e2e/internal/daemon"
	"github.com/leadcron/leadcron/e2e/internal/pgserver"
	"github.com/leadcron/leadcron/leader/postgres"
	"github.com/leadcron/leadcron/scheduler"
)

// The job's nightly tick is twelve hours away. Files make it fail or hang, and hold up the fourth tick of a backfill.
const incidentConfig = `
leader: {backend: postgres, role: billing, dsn: %q}
http: {listen: "127.0.0.1:0", token: opensesame}
shutdown-grace: 1s
tasks:
  page-on-call: {command: "true"}
jobs:
  upload: {after: export, command: "true"}
  cleanup: {schedule: "*/5 * * * * *", command: "true"}
  export:
    schedule: "30 %d * * *"
    retries: 1
    retry-backoff: 10ms
    on-interrupt: resume
    on-failure: page-on-call
    command: |
      echo "$LEADCRON_TICK" >> attempts
      if [ -e broken ]; then
        echo "connecting to the warehouse"
        printf '\033[31mthe password has expired\033[0m\n'
        for frame in $(seq 12); do echo "  at export.step$frame(export.py:$frame)"; done
        exit 1
      fi
      if rm hang 2>/dev/null; then echo "page 41 of 90" > "$LEADCRON_CHECKPOINT"; sleep 1000; fi
      case "$LEADCRON_TICK" in 2020-03-04*) while [ -e held ]; do sleep 0.1; done;; esac
      echo "exported 90 pages"
`

func TestAnIncidentCanBeFollowedFromThePageAlone(t *testing.T) {
	t.Parallel()
	t.Run("desktop", func(t *testing.T) {
		b := newTab(t)
		followIncident(b, b.click, func(step string) { b.shootBoth("incident-" + step) })
	})
	t.Run("phone", func(t *testing.T) {
		b := newTab(t)
		b.usePhone()
		followIncident(b, b.click, func(step string) {
			b.wantFitForPhone()
			b.shootBoth("incident-phone-" + step)
		})
	})
	t.Run("keyboard", func(t *testing.T) {
		b := newTab(t)
		followIncident(b, b.press, func(string) {
			b.want("the focus not to be lost", `!location.hash || document.activeElement !== document.body`)
		})
	})
}

// followIncident reads a follower's page. It calls look at each step.
func followIncident(b *tab, activate activator, look func(step string)) {
	t, dir, dsn := b.t, b.t.TempDir(), pgserver.Start(b.t).DSN()
	lastNight := time.Now().UTC().Add(-12 * time.Hour).Truncate(time.Hour).Add(30 * time.Minute)
	config := daemon.WriteConfig(t, dir, fmt.Sprintf(incidentConfig, dsn, lastNight.Hour()))
	create := func(name string) { must(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600)) }
	remove := func(name string) { must(t, os.Remove(filepath.Join(dir, name))) }
	attempts := func() []string {
		text, err := os.ReadFile(filepath.Join(dir, "attempts"))
		must(t, err)
		return strings.Fields(string(text))
	}
	create("broken")
	daemon.Start(t, config, "billing-7d9f8b6c54-x2k4q").Await(t, "leadership granted")
	b.openDaemon(daemon.Start(t, config, "billing-7d9f8b6c54-m8w7z"), token)
	b.await("#jobs", "export")
	backend, err := postgres.New(dsn, "billing")
	must(t, err)
	defer backend.Close()
	control := scheduler.NewControl(backend)

	// The night's run fails, and its output has the cause.
	_, err = control.TriggerWith(t.Context(), "export", scheduler.TriggerOptions{Tick: lastNight})
	must(t, err)
	b.await("#summary", "1 needs attention")
	b.await("#jobs tbody tr:first-child", "export", "failed")
	look("overview")
	activate("#jobs [data-job=export]")
	b.await("#output pre", "connecting to the warehouse\nthe password has expired\n", "export.step12")
	b.await("#follow-ups", "Followed by upload", "On failure, notifies the task page-on-call")
	b.awaitTrue(`document.querySelectorAll("#coming time").length === 5`)
	look("failed")

	// The next run hangs, and is cancelled.
	create("hang")
	remove("broken")
	activate("#buttons [data-action=run]")
	b.await("#ask[open]", "Run export now?")
	look("dialog")
	b.confirm(activate)
	b.await("#progress", "running", "on billing-7d9f8b6c54-x2k4q", "Checkpoint", "page 41 of 90")
	if *screenshots != "" {
		b.await("#done:empty")
	}
	look("hung")
	b.act(activate, "#progress [data-action=cancel]")
	b.await("#runs tbody tr:first-child", "cancelled")
	b.await("#progress", "No run is going")
	b.awaitRefresh()
	if got := attempts(); len(got) != 3 {
		t.Errorf("the attempts are %q, want two that failed and one that was cancelled", got)
	}
	look("cancelled")

	// A colleague starts a backfill.
	create("held")
	_, err = control.Backfill(t.Context(), "export", time.Date(2020, 3, 1, 0, 0, 0, 0, time.UTC), time.Date(2020, 3, 8, 0, 0, 0, 0, time.UTC))
	must(t, err)
	b.await("#progress", "backfilling", "3 of 7 ticks done")
	b.await(`#progress progress[value="3"][max="7"]`)
	look("backfill")
	remove("held")
	b.await("#progress", "backfill ended", "7 of 7 ticks done")

	// The night's tick is run again.
	activate("#outcomes [data-value=Failed]")
	b.awaitTrue(`document.querySelectorAll("#runs tbody tr").length === 2`) // one for each attempt
	activate("#runs [data-run]")
	b.await("#output-card", "failed", "the password has expired")
	b.act(activate, "#output-buttons [data-action=run]")
	daemon.Eventually(t, "the night's tick to run again", func() bool {
		all := attempts()
		return len(all) == 11 && all[10] == lastNight.Format(time.RFC3339)
	})
	activate("#back")
	b.await("#overview:not([hidden]) #summary", "None needs attention")
	activate("#jobs [data-job=export]")
	b.await("#job:not([hidden]) #output-card", "succeeded", "exported 90 pages")
	b.await("#follow-ups", "upload", "succeeded")
	b.do(chromedp.Reload())
	b.await("#facts", "succeeded")
	b.wantQuietConsole()
}
