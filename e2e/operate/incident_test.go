package operate_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/leadcron/leadcron/e2e/internal/daemon"
	"github.com/leadcron/leadcron/e2e/internal/pgserver"
	"github.com/leadcron/leadcron/scheduler"
)

// The job has a tick each night, and in this month and the next also each second. Files make it fail or hang.
const incidentConfig = `
leader: {backend: postgres, role: billing, dsn: %q}
http: {listen: "127.0.0.1:0", token: opensesame}
time-zone: %s
jobs:
  export:
    schedules: ["30 2 * * *", "* * * * %d,%d *"]
    catch-up: all
    overlap: queue
    retries: 1
    retry-backoff: 10ms
    on-interrupt: rerun
    command: |
      if [ -e broken ]; then echo "connecting"; echo "the warehouse's password has expired" >&2; exit 1; fi
      if rm hang 2>/dev/null; then sleep 1000; fi
      case "$LEADCRON_TICK" in 2020-*) sleep 0.5; echo "$LEADCRON_TICK" >> backfilled;; esac
`

// summerTimeWeek is a week with a night that has no 02:30, in a month that has no live ticks now.
func summerTimeWeek(now time.Time) (zone, from, to string, ticks []string) {
	if now.Month() <= time.June {
		return "Australia/Sydney", "2020-10-01", "2020-10-07", []string{
			"09-30T16:30", "10-01T16:30", "10-02T16:30", "10-03T16:00", "10-04T15:30", "10-05T15:30", "10-06T15:30",
		}
	}
	return "Europe/Berlin", "2020-03-26", "2020-04-01", []string{
		"03-26T01:30", "03-27T01:30", "03-28T01:30", "03-29T01:00", "03-30T00:30", "03-31T00:30", "04-01T00:30",
	}
}

// engineer has no config file, only a replica's address and its token.
type engineer struct {
	t   *testing.T
	url string
}

func (e engineer) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(e.t.Context(), daemon.Leadcron(e.t), append(args, "--url", e.url, "--timeout", "2m")...)
	cmd.Dir, cmd.Env = e.t.TempDir(), []string{"HOME=/nonexistent", "LEADCRON_TOKEN=opensesame"}
	return cmd
}

// await repeats a command until it has the exit status, and prints the text.
func (e engineer) await(status int, text string, args ...string) {
	e.t.Helper()
	daemon.Eventually(e.t, fmt.Sprintf("%q to print %q", args, text), func() bool {
		time.Sleep(100 * time.Millisecond)
		cmd := e.command(args...)
		printed, _ := cmd.CombinedOutput() // the status is checked
		return cmd.ProcessState.ExitCode() == status && strings.Contains(string(printed), text)
	})
}

func askJSON[T any](e engineer, args ...string) (answer T) {
	e.t.Helper()
	printed, err := e.command(append(args, "-o", "json")...).Output()
	must(e.t, err)
	must(e.t, json.Unmarshal(printed, &answer))
	return answer
}

func TestIncidentIsSeenAndRepaired(t *testing.T) {
	t.Parallel()
	dir, now := t.TempDir(), time.Now()
	zone, from, to, week := summerTimeWeek(now)
	near := now.AddDate(0, 0, -1).Month()
	config := daemon.WriteConfig(t, dir, fmt.Sprintf(incidentConfig, pgserver.Start(t).DSN(), zone, near, near%12+1))
	create := func(name string) { must(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600)) }
	create("broken")
	old := daemon.Start(t, config, "old")
	old.Await(t, "leadership granted")
	follower := daemon.Start(t, config, "new")
	e := engineer{t, "http://" + follower.Await(t, `"listening"`).Str("address")}

	e.await(1, "its last run failed", "status", "--check")
	e.await(0, "connecting\nthe warehouse's password has expired", "logs", "export")

	create("hang")
	must(t, os.Remove(filepath.Join(dir, "broken")))
	var hung scheduler.RunStatus
	daemon.Eventually(t, "a run to hang", func() bool {
		time.Sleep(100 * time.Millisecond)
		running := askJSON[scheduler.Status](e, "status").Jobs[0].Running
		if len(running) == 1 {
			hung = running[0]
		}
		return len(running) == 1 && time.Since(hung.Started) > 5*time.Second
	})
	askJSON[scheduler.Cancellation](e, "cancel", "export", hung.ID)
	e.await(0, "succeeded", "status", "--check")

	var printed bytes.Buffer
	backfill := e.command("backfill", "export", "--from", from, "--to", to, "--wait")
	backfill.Stdout, backfill.Stderr = &printed, &printed
	must(t, backfill.Start())
	old.AwaitNth(t, 2, "run succeeded", `"tick":"2020-`)
	old.Stop(t)
	if err := backfill.Wait(); err != nil || !strings.Contains(printed.String(), "backfilling 7 ticks") {
		t.Fatalf("the backfill ended with %v:\n%s", err, &printed)
	}
	follower.Await(t, "run succeeded", `"tick":"2020-`)

	backfilled := strings.NewReplacer("2020-", "", ":00Z", "").Replace(read(t, filepath.Join(dir, "backfilled")))
	if !slices.Equal(strings.Fields(backfilled), week) {
		t.Errorf("the backfill ran %q, want %q", strings.Fields(backfilled), week)
	}
	results := askJSON[[]scheduler.Result](e, "history", "export", "--since", "1h")
	slices.Reverse(results)
	wantOneCancelledAttempt(t, results, hung.ID)
	wantLiveTicksFirst(t, results)
}

func wantOneCancelledAttempt(t *testing.T, results []scheduler.Result, id string) {
	t.Helper()
	results = slices.DeleteFunc(slices.Clone(results), func(r scheduler.Result) bool { return r.ID != id })
	if len(results) != 1 || results[0].Outcome != scheduler.Cancelled {
		t.Errorf("the hung run has the results %+v", results)
	}
}

// wantLiveTicksFirst requires that no live tick is left out, and that no run of the backfill starts while one is due.
func wantLiveTicksFirst(t *testing.T, oldestFirst []scheduler.Result) {
	t.Helper()
	const claimToStart = time.Second // on a busy machine
	var live time.Time
	for _, r := range oldestFirst {
		due := live.Add(time.Second)
		switch {
		case r.Triggered && r.Started.Sub(due) > claimToStart:
			t.Errorf("%s started at %v, before the tick %v", r.ID, r.Started, due)
		case r.Triggered, r.Attempt > 1 && r.Tick.Equal(live):
		case r.Outcome == scheduler.Skipped || !live.IsZero() && !r.Tick.Equal(due):
			t.Errorf("after the tick %v came %+v", live, r)
		default:
			live = r.Tick
		}
	}
}
