package page_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"go.uber.org/fx"

	"github.com/leadcron/leadcron/app"
	"github.com/leadcron/leadcron/e2e/internal/daemon"
	"github.com/leadcron/leadcron/scheduler"
)

// This file checks that the page does not mislead its reader, or get in the way.

var longAgo = time.Date(2020, 3, 1, 0, 0, 0, 0, time.UTC)

func hang(ctx context.Context, _ scheduler.Run) error {
	<-ctx.Done()
	return nil
}

func TestAFailureOnEveryReplicaIsAnAlarmUntilItEnds(t *testing.T) {
	b := newTab(t)
	var mended atomic.Bool
	sweep := func(context.Context, scheduler.Run) error {
		if mended.Load() {
			return nil
		}
		return errors.New("the cache is read-only")
	}
	b.open("a", fx.Options(
		app.JobFunc("digest", "@yearly", returning(nil)),
		app.JobFunc("sweep", "* * * * * *", sweep, func(j *scheduler.Job) { j.EveryReplica = true })))
	b.await("#summary .alarm", "1 needs attention")
	b.await("#notices", "Failing on a: sweep", "the cache is read-only")
	mended.Store(true)
	b.await("#summary", "None needs attention")
	b.await("#notices:empty")
}

func TestADisabledJobsFailureIsNoAlarm(t *testing.T) {
	b, dir := newTab(t), t.TempDir()
	const config = "leader: {backend: file}\njobs:\n  digest: {schedule: '@fixed-rate 1h', command: 'false', enabled: %t}\n"
	b.openDaemon(daemon.Start(t, daemon.WriteConfig(t, dir, fmt.Sprintf(config, true)), "a", "--listen", "127.0.0.1:0"), "")
	b.await("#summary .alarm", "1 needs attention")
	daemon.WriteConfig(t, dir, fmt.Sprintf(config, false))
	b.await("#jobs", "disabled", "failed")
	b.want("nothing red", `!document.querySelector(".alarm, #jobs .badge.failed")`)
}

func TestLinksAndBackWorkInAnOpenTab(t *testing.T) {
	b := newTab(t)
	b.open("a", app.JobFunc("digest", "@yearly", returning(nil)), app.JobFunc("export", "@yearly", returning(nil)))
	b.typeInto("#search", "dig")
	b.awaitTrue(`document.querySelectorAll("#jobs tbody tr").length === 1`)
	b.click("#jobs [data-job=digest]")
	b.await("#job:not([hidden]) #job-name", "digest")
	b.goTo("#job=export")
	b.await("#job-name", "export")
	b.goBack()
	b.await("#job-name", "digest")
	b.goBack()
	b.await("#overview:not([hidden]) #jobs", "digest")
	b.want("the filter to be back", `document.getElementById("search").value === "dig" && document.querySelectorAll("#jobs tbody tr").length === 1`)

	b.goTo("#job=exp")
	b.click("#job-notices a")
	b.await("#overview:not([hidden]) #jobs", "export")
}

func TestALinkToAnotherJobsRunIsNotSoughtInTheJobThatIsShown(t *testing.T) {
	b := newTab(t)
	slow := make(chan struct{})
	b.wrap = func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if strings.HasSuffix(r.URL.Path, "/export/detail") {
				select {
				case <-slow:
				case <-r.Context().Done():
				}
			}
			next.ServeHTTP(w, r)
		})
	}
	s := b.open("a", app.JobFunc("digest", "-", returning(nil)), app.JobFunc("export", "-", returning(nil)))
	id, err := s.Control.Trigger(t.Context(), "export")
	must(t, err)
	_, err = s.Control.Wait(t.Context(), id)
	must(t, err)
	b.goTo("#job=digest")
	b.await("#job-name", "digest")

	b.goTo("#" + url.Values{"job": {"export"}, "run": {id}}.Encode())
	b.await("#problem:not([hidden])", "slow to answer")
	b.want("no run under the job that has none", `document.getElementById("output-card").hidden`)
	close(slow)
	b.await("#output-run", id, "succeeded")
	b.wantQuietConsole()
}

func TestHistoryThatWasNotKeptIsMarked(t *testing.T) {
	b := newTab(t)
	s := b.open("a", app.JobFunc("busy", "* * * * * *", returning(nil)), app.JobFunc("idle", "@yearly", returning(nil)))
	// The history keeps a job's last hundred successes, so these push out the first ticks.
	b.await("#results", "busy")
	b.awaitRefresh()
	b.want("a whole history to have no mark", `!document.querySelector(".not-kept")`)
	_, err := s.Control.Backfill(t.Context(), "busy", longAgo, longAgo.Add(130*time.Second))
	must(t, err)
	b.await("#notes", "were dropped to make room")
	b.click(`#ranges [data-value="10m"]`)
	b.await(`#timeline [data-key=busy] .not-kept[data-text*="dropped"]`, "runs may be missing")
	b.want("no mark for a job that never ran", `!document.querySelector("[data-key=idle] .not-kept")`)
	b.shoot("not-kept", chromedp.FullScreenshot(100))
	b.goTo("#job=busy&outcome=Skipped")
	b.await("#job:not([hidden]) #runs-foot", "the history is not whole")
}

func TestAFrozenReplicaGetsAWarningThatStaysInSight(t *testing.T) {
	b := newTab(t)
	b.usePhone()
	config := daemon.WriteConfig(t, t.TempDir(), "leader: {backend: file}\njobs:\n  digest: {schedule: '* * * * * *', command: 'true'}\n")
	replica := daemon.Start(t, config, "a", "--listen", "127.0.0.1:0")
	b.openDaemon(replica, "")
	b.await("#jobs", "succeeded")
	eval[bool](b, `scrollTo(0, document.body.scrollHeight), true`)

	// The warning has this text only while the request is still waiting.
	replica.Signal(t, syscall.SIGSTOP)
	b.await("#problem:not([hidden])", "slow to answer", "may be out of date")
	b.want("the warning in sight", `scrollY > 300 && document.getElementById("problem").getBoundingClientRect().top >= 0`)
	b.want("ages to go on", `!document.getElementById("jobs").textContent.includes("just now")`)
	b.shoot("stale-phone", chromedp.CaptureScreenshot())
	replica.Signal(t, syscall.SIGCONT)
	b.await("#problem[hidden]")
}

func TestARefreshLeavesFocusAndSelectionWithTheirRows(t *testing.T) {
	b := newTab(t)
	s := b.open("a",
		app.JobFunc("alpha", "@yearly", returning(nil)), app.JobFunc("beta", "-", returning(nil)),
		app.JobFunc("gamma", "-", returning(errors.New("no route to host"))))
	b.tabTo("#jobs [data-job=gamma]")
	eval[bool](b, `getSelection().selectAllChildren(document.querySelector("#jobs [data-key=beta] code")), true`)
	_, err := s.Control.Trigger(t.Context(), "gamma")
	must(t, err)
	b.await("#jobs tbody tr:first-child", "gamma", "failed")
	b.want("the focus on gamma", `document.activeElement.dataset.job === "gamma"`)
	b.want("the selection on beta", `getSelection().anchorNode.closest("tr").dataset.key === "beta" && String(getSelection()) === "only when triggered"`)

	// Newer results push this one off the table, but not while it is selected.
	b.await("#results .error")
	eval[bool](b, `getSelection().selectAllChildren(document.querySelector("#results .error")), true`)
	_, err = s.Control.Backfill(t.Context(), "alpha", longAgo.AddDate(-20, 0, 0), longAgo)
	must(t, err)
	b.await("#results tbody tr:nth-child(16)", "gamma")
	b.want("the selection on the error", `String(getSelection()) === "no route to host"`)
	eval[bool](b, `getSelection().removeAllRanges(), true`)
	b.awaitTrue(`!document.querySelector("#results .error")`)
}

func TestAStackTraceLeadsToItsFullTextWithoutColourCodes(t *testing.T) {
	b := newTab(t)
	frames := strings.Repeat("\n  at \x1b[2mbilling.Export.run(Export.java:42)\x1b[0m", 12)
	trace := "\x1b[1;31mExportException\x1b[0m" + frames + "\nCaused by: \x1b]8;;https://db\x07the disk is full\x1b]8;;\x07\x08" + frames
	b.open("a", app.JobFunc("export", "@fixed-rate 1h", returning(errors.New(trace))))
	b.await("#jobs .error", "ExportException\n  at billing")
	b.want("no colour codes", `!/\x1b|\[\d*m/.test(document.querySelector("main").textContent)`)
	b.click("#jobs [data-run]")
	b.await("#output-run .error", "ExportException\n", `Caused by: the disk is full\u0008`)
	b.want("no colour codes", `!/\x1b|\[\d*m/.test(document.getElementById("job").textContent)`)
}

func TestAnUnknownPastIsNotCalledEmpty(t *testing.T) {
	b, dir := newTab(t), t.TempDir()
	const jobs = "jobs:\n  digest: {schedule: '@fixed-rate 1h', command: 'true'}\n"
	config := daemon.WriteConfig(t, dir, "leader: {role: billing, backend: file}\n"+jobs)
	replica := daemon.Start(t, config, "a", "--listen", "127.0.0.1:0")
	b.openDaemon(replica, "")
	b.await("#jobs", "succeeded")
	b.poll("the page to meet the damaged history", func() bool {
		// The leader's next write may replace it.
		must(t, os.WriteFile(filepath.Join(dir, ".leadcron", "billing", "history.json"), []byte("{damaged"), 0o600))
		return eval[bool](b, `document.getElementById("problem").textContent.includes("The history cannot be read")
			&& document.getElementById("terms-foot").textContent === "Not known, since the history cannot be read."
			&& document.querySelector("#timeline .not-kept") !== null`)
	})

	config = daemon.WriteConfig(t, t.TempDir(), "leader: {role: billing, enabled: false}\n"+jobs)
	b.openDaemon(daemon.Start(t, config, "b", "--listen", "127.0.0.1:0"), "")
	b.await("#summary", "Election off")
	b.await("#terms-foot", "takes no part in the election")
}

func TestAReplicaKeepsItsLaneAndColourWhenItLeadsAgain(t *testing.T) {
	b := newTab(t)
	config := daemon.WriteConfig(t, t.TempDir(), "leader: {backend: file, retry-period: 500ms}\njobs:\n  digest: {schedule: '@yearly', command: 'true'}\n")
	first := daemon.Start(t, config, "a")
	first.Await(t, "leadership granted")
	second := daemon.Start(t, config, "b")
	first.Stop(t)
	second.Await(t, "leadership granted")
	b.openDaemon(daemon.Start(t, config, "a", "--listen", "127.0.0.1:0"), "")
	b.click(`#ranges [data-value="10m"]`)
	b.await("#timeline .replica", "a\nb")
	const lanes = `[...document.querySelectorAll("#timeline .replica")].map(lane => lane.textContent + " " + getComputedStyle(lane).color).join()`
	before := eval[string](b, lanes)

	second.Stop(t)
	b.await(`#timeline .term[data-text^="Term 3 · a"]`)
	if after := eval[string](b, lanes); after != before {
		t.Errorf("the lanes were %s, and are %s", before, after)
	}
}

func TestNamesAndTimesReadWellOnAPhone(t *testing.T) {
	b := newTab(t)
	b.usePhone()
	_, err := chromedp.Call(b.ctx, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: "Asia/Tokyo"})
	must(t, err)
	const pod = "billing-scheduler-production-europe-west-7d9f8b6c54-x2k4q"
	b.open(pod, app.JobFunc("poll", "@fixed-rate 250ms", returning(nil)), app.JobFunc("export", "@fixed-rate 1h", hang))
	b.await("#jobs [data-key=export] [data-key=running]", "for ", "since ", "on "+pod)
	b.await("#results tbody tr:nth-child(8)")
	b.await("#served", "Asia/Tokyo")
	b.await(`#results tr:first-child [data-label=Tick]`, "GMT+9")
	b.want("ticks that differ", `(ticks => new Set(ticks).size === ticks.length)([...document.querySelectorAll("#results [data-label=Tick]")].map(e => e.textContent))`)
	b.want("each name on one line", `[...document.querySelectorAll(".replica-name")].every(e => e.offsetHeight < 2 * parseFloat(getComputedStyle(e).fontSize))`)
	b.wantFitForPhone()
	b.shoot("names-phone", chromedp.FullScreenshot(100))
}
