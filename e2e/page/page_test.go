package page_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"go.uber.org/fx"
	"go.uber.org/fx/fxtest"

	"github.com/leadcron/leadcron/app"
	"github.com/leadcron/leadcron/config"
	"github.com/leadcron/leadcron/e2e/internal/daemon"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// service is an application that has mounted the handler under a prefix, behind a token.
type service struct {
	fx.In
	Handler  *app.Handler
	Control  *scheduler.Control
	Election *app.Election
}

func (b *tab) open(identity string, jobs ...fx.Option) service {
	var s service
	replica := fxtest.New(b.t, fx.NopLogger, fx.Supply(slog.New(slog.DiscardHandler)), app.Module, fx.Options(jobs...), fx.Populate(&s),
		app.Configure(func(c *config.Config) {
			c.Leader.Backend, c.Leader.Identity, c.HTTP.Token = "memory", identity, token
			c.ShutdownGrace, c.Leader.Roles = 0, b.roles
		})).RequireStart()
	b.t.Cleanup(replica.RequireStop)
	mux := http.NewServeMux()
	mux.Handle("/ops/cron/", http.StripPrefix("/ops/cron", s.Handler))
	var handler http.Handler = mux
	if b.wrap != nil {
		handler = b.wrap(mux)
	}
	server := httptest.NewServer(logRefusals(b.t, handler))
	b.t.Cleanup(func() {
		server.CloseClientConnections() // a read of output may be waiting for the history
		server.Close()
	})
	daemon.Eventually(b.t, "the jobs to be in the ledger", func() bool {
		status, err := s.Control.Status(b.t.Context())
		return err == nil && len(status.Jobs) == len(jobs)
	})
	b.do(chromedp.Navigate(strings.Replace(server.URL, "//", "//anyone:opensesame@", 1) + "/ops/cron/"))
	return s
}

// logRefusals puts each error's body in the test's log, since the console shows only its status.
func logRefusals(t testing.TB, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := httptest.NewRecorder()
		next.ServeHTTP(answer, r)
		if answer.Code >= http.StatusBadRequest {
			t.Logf("%s %s: %d %s", r.Method, r.RequestURI, answer.Code, answer.Body)
		}
		maps.Copy(w.Header(), answer.Header())
		w.WriteHeader(answer.Code)
		_, _ = answer.Body.WriteTo(w) // the browser has gone
	})
}

func returning(err error) func(context.Context, scheduler.Run) error {
	return func(context.Context, scheduler.Run) error { return err }
}

func TestAThousandJobsStayUsable(t *testing.T) {
	b := newTab(t)
	var jobs []fx.Option
	for i := range 1000 {
		var err error
		if i == 777 {
			err = errors.New("the tenant's database is gone")
		}
		jobs = append(jobs, app.JobFunc(fmt.Sprintf("tenant-%04d", i), "@fixed-rate 1h", returning(err)))
	}
	s := b.open("a", jobs...)
	if err := s.Control.Pause(t.Context(), "tenant-0500"); err != nil {
		t.Fatal(err)
	}
	b.await("#summary", "1 needs attention", "1,000 jobs", "1 paused")
	b.await("#jobs tbody tr:first-child", "tenant-0777", "failed", "database is gone")
	b.await("#timeline", "991 others")
	if n := b.count("*"); n > 3000 {
		t.Errorf("the page has %d elements", n)
	}
	b.shoot("thousand", chromedp.FullScreenshot(100))

	rows := func(want int) {
		t.Helper()
		b.awaitTrue(`document.querySelectorAll("#jobs tbody tr").length === %d`, want)
	}
	rows(25)
	b.click("[data-more=jobs]")
	rows(100)
	b.click("[data-value=Paused]")
	b.await("#jobs", "tenant-0500", "paused")
	rows(1)
	b.click("#filters [data-value=All]")
	b.click("#search")
	b.typeInto("#search", "T-099")
	rows(10)
	b.click("#jobs [data-job=tenant-0999]")
	b.await("#job-name", "tenant-0999")
	b.do(chromedp.Reload())
	b.await("#job-name", "tenant-0999")
	b.await("#runs", "succeeded")
	b.wantQuietConsole()
}

func TestPayloadStaysText(t *testing.T) {
	b := newTab(t)
	s := b.open("a", fx.Options(app.JobFunc("digest", "-", returning(nil)), app.TaskFunc("report", returning(nil))))
	const payload = `<img src=x onerror="alert(1)">`
	if err := s.Control.Put(t.Context(), scheduler.Spec{Name: "tenant-7", Task: "report", Schedule: schedule.MustParse("@yearly"), Payload: payload}); err != nil {
		t.Fatal(err)
	}
	b.await("#jobs", "tenant-7", "task report", payload)
	b.click("#jobs [data-job=tenant-7]")
	b.await("#facts", "report", payload)
	b.awaitTrue(`document.querySelectorAll("#coming time").length === 5`)
	if n := b.count("img"); n > 0 {
		t.Errorf("the page has %d images", n)
	}
	b.wantQuietConsole()
}

// noCalendar is a custom schedule that is broken.
type noCalendar struct{}

func (noCalendar) Next(time.Time) time.Time { panic("the calendar is gone") }

func TestStuckRunsAndBrokenSchedulesNeedAttention(t *testing.T) {
	b := newTab(t)
	soonStuck := func(j *scheduler.Job) { j.StuckAfter = time.Second }
	broken := func(j *scheduler.Job) { j.Schedule = schedule.Custom("holidays", noCalendar{}) }
	everyReplica := func(j *scheduler.Job) { j.EveryReplica = true }
	// open expects one job in the ledger for each option.
	b.open("a",
		fx.Options(app.JobFunc("export", "@fixed-rate 1h", hang, soonStuck), app.JobFunc("sweep", "@fixed-rate 1h", hang, soonStuck, everyReplica)),
		fx.Options(app.JobFunc("payroll", "", hang, broken), app.JobFunc("warm-cache", "", hang, broken, everyReplica)),
		app.JobFunc("digest", "@fixed-rate 1h", returning(nil)))
	b.await("#summary", "4 need attention", "1 stuck", "2 more named above")
	b.await("#jobs tbody tr:nth-child(1)", "export", "stuck")
	b.await("#jobs tbody tr:nth-child(2)", "payroll", "schedule broken", "the calendar is gone")
	b.await("#notices", "Stuck on a: sweep.", "Schedule broken on a: warm-cache.", "the calendar is gone")
	b.shoot("stuck", chromedp.FullScreenshot(100))
	b.do(chromedp.EmulateViewport(320, 640))
	b.wantNoSidewaysScroll(320)
	b.shoot("stuck-phone", chromedp.FullScreenshot(100))
	b.wantQuietConsole()
}

func TestARefusedConfigAndADisabledElectionGetANotice(t *testing.T) {
	b, dir := newTab(t), t.TempDir()
	path := daemon.WriteConfig(t, dir, "leader: {enabled: false}\njobs:\n  digest: {schedule: '@daily', command: 'true'}\n")
	replica := daemon.Start(t, path, "billing-0", "--listen", "127.0.0.1:0")
	b.do(chromedp.Navigate("http://" + replica.Await(t, `"listening"`).Str("address")))
	b.await("#notices", "The election is disabled, so billing-0 does not run: digest.")
	daemon.WriteConfig(t, dir, "jobs: [\n")
	b.await("#notices", "billing-0 refuses its config file")
	b.shoot("refused", chromedp.FullScreenshot(100))
	b.wantQuietConsole()
}

// leastContrast is WCAG's ratio between each text and what lies behind it, at its lowest.
const leastContrast = `(() => {
  const luminance = colour => colour.match(/[\d.]+/g).slice(0, 3).map(v => v / 255)
    .map(v => v <= .04045 ? v / 12.92 : ((v + .055) / 1.055) ** 2.4).reduce((sum, v, i) => sum + v * [.2126, .7152, .0722][i], .05);
  const behind = e => getComputedStyle(e).backgroundColor === "rgba(0, 0, 0, 0)" ? behind(e.parentElement) : getComputedStyle(e).backgroundColor;
  return Math.min(...[...document.querySelectorAll("body :not(script, noscript, svg *)")]
    .filter(e => [...e.childNodes].some(n => n instanceof Text && n.data.trim()))
    .map(e => luminance(getComputedStyle(e).color) / luminance(behind(e))).map(ratio => Math.max(ratio, 1 / ratio)));
})()`

func TestTextStaysTextAndReadsInEverySetting(t *testing.T) {
	b := newTab(t)
	const markup = `</pre><img src=x onerror="document.title='ran'"><b>&amp;</b>`
	long := strings.Repeat("x", 63)
	s := b.open(markup,
		app.JobFunc("constructor", "@fixed-rate 1h", returning(errors.New(markup))),
		app.JobFunc(long, "@fixed-rate 1h", returning(errors.New(strings.Repeat("y", 2000)))),
		app.JobFunc("fine", "@fixed-rate 1h", returning(nil)))
	b.await("#summary", markup, "2 need attention")
	b.await("#jobs .error", markup)
	b.await("#results .error", markup)
	b.await("#timeline .run.succeeded")
	eval[bool](b, `document.querySelector('.run[data-text^=constructor]').dispatchEvent(new PointerEvent("pointerover", {bubbles: true}))`)
	b.await("#readout", "constructor · failed", markup)
	if n := b.count("img, b"); n != 0 {
		t.Errorf("text became %d elements", n)
	}

	if shapes := eval[int](b, `new Set([...document.querySelectorAll("#legend use")].map(u => document.querySelector(u.getAttribute("href")).innerHTML)).size`); shapes != 7 {
		t.Errorf("six outcomes and a run in flight have %d shapes", shapes)
	}
	backgrounds := map[string]bool{}
	for _, scheme := range []string{"dark", "light"} {
		b.scheme(scheme)
		backgrounds[eval[string](b, `getComputedStyle(document.body).backgroundColor`)] = true
		if ratio := eval[float64](b, "%s", leastContrast); ratio < 4.5 {
			t.Errorf("%s: a text has a contrast of %.2f", scheme, ratio)
		}
	}
	if len(backgrounds) != 2 {
		t.Error("light and dark look alike")
	}

	if err := s.Election.Stop(t.Context()); err != nil {
		t.Fatal(err)
	}
	b.await("#summary", "No leader", "in term 1")
	b.await("#timeline .gap")
	b.shoot("no-leader", chromedp.FullScreenshot(100))
	b.do(chromedp.EmulateViewport(320, 640))
	b.wantNoSidewaysScroll(320)
	b.shoot("no-leader-phone", chromedp.FullScreenshot(100))
	b.wantQuietConsole()
}
