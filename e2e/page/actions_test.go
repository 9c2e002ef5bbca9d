package page_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/leadcron/leadcron/app"
	"github.com/leadcron/leadcron/e2e/internal/daemon"
	"github.com/leadcron/leadcron/scheduler"
)

func TestButtonsAskFirstAndNeedTheToken(t *testing.T) {
	b := newTab(t)
	var changes atomic.Int64
	b.wrap = func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPost {
				changes.Add(1)
				if !strings.HasPrefix(r.Header.Get("Authorization"), "Bearer ") || strings.Contains(r.RequestURI, token) {
					t.Errorf("POST %s has the authorization %q", r.RequestURI, r.Header.Get("Authorization"))
				}
			}
			next.ServeHTTP(w, r)
		})
	}
	s := b.open("a", app.JobFunc("digest", "@yearly", returning(nil)))
	isPaused := func() bool {
		job, err := s.Control.JobStatus(t.Context(), "digest")
		must(t, err)
		return job.Paused
	}
	b.press("#jobs [data-job=digest]")

	b.press("[data-action=pause]")
	b.await("#ask[open]", "Pause digest?")
	b.press("#confirm") // with no token
	b.do(chromedp.KeyEvent(kb.Escape))
	b.awaitTrue(`document.activeElement.matches("[data-action=pause]")`)
	b.press("[data-action=pause]")
	b.typeInto("#token", token)
	b.press("#dismiss")
	if n := changes.Load(); n > 0 {
		t.Fatalf("%d requests were sent unconfirmed", n)
	}

	// The browser has the password for reading, and that is not enough.
	b.press("[data-action=pause]")
	b.typeInto("#reason", "the warehouse moves")
	b.typeInto("#until", "soon")
	b.typeInto("#token", "wrong")
	b.press("#confirm")
	b.await("#refusal", "the token is wrong")
	b.typeInto("#token", token)
	b.press("#confirm")
	b.await("#refusal", "Not done: until")
	b.shoot("dialog-pause", chromedp.CaptureScreenshot())
	if isPaused() {
		t.Fatal("a refused request paused the job")
	}
	b.typeInto("#until", "2h") // Tab has selected the old text
	b.press("#confirm")
	b.await("#facts", "paused", "until ", "the warehouse moves")
	b.await("#coming", "None while it is paused.")
	b.awaitTrue(`document.activeElement.matches("[data-action=resume]")`)

	b.press("[data-action=resume]")
	b.await("#ask[open] #token-field[hidden]")
	if !isPaused() {
		t.Fatal("the job was resumed unconfirmed")
	}
	b.press("#confirm")
	b.await("#facts", "idle")
	b.want("the token in no store", `localStorage.length + sessionStorage.length === 0 && !document.cookie && !document.getElementById("token").value`)
	b.want("the token in no link", `!location.hash.includes("opensesame") && !document.body.outerHTML.includes("opensesame")`)

	b.do(chromedp.Reload())
	b.press("[data-action=pause]")
	b.await("#ask[open] #token-field:not([hidden])")
}

func TestARunStartsOnceThoughItsAnswerIsLost(t *testing.T) {
	b := newTab(t)
	var triggers, runs atomic.Int64
	b.wrap = func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method != http.MethodPost || triggers.Add(1) > 1 {
				next.ServeHTTP(w, r)
				return
			}
			next.ServeHTTP(httptest.NewRecorder(), r)
			w.WriteHeader(http.StatusGatewayTimeout)
		})
	}
	s := b.open("a", app.JobFunc("digest", "-", func(context.Context, scheduler.Run) error {
		runs.Add(1)
		return nil
	}))
	b.goTo("#job=digest")
	b.click("[data-action=run]")
	b.typeInto("#token", token)
	b.click("#confirm")
	b.await("#refusal", "may or may not be recorded")
	b.await("#runs", "succeeded")
	b.click("#confirm")
	b.await("#done", "A run is requested.")
	daemon.Eventually(t, "the job to be idle", func() bool {
		job, err := s.Control.JobStatus(t.Context(), "digest")
		return err == nil && job.Waiting+len(job.Running) == 0
	})
	if n := runs.Load(); n != 1 {
		t.Errorf("two tries made %d runs", n)
	}

	b.act(b.click, "#buttons [data-action=run]")
	daemon.Eventually(t, "a further request to make a run of its own", func() bool { return runs.Load() == 2 })
}

func TestWithNoTokenTheButtonsAreOffAndSayWhy(t *testing.T) {
	b := newTab(t)
	config := daemon.WriteConfig(t, t.TempDir(), "leader: {backend: file}\njobs:\n  digest: {schedule: '@fixed-rate 1h', command: 'echo sent'}\n")
	b.openDaemon(daemon.Start(t, config, "a", "--listen", "127.0.0.1:0"), "")
	b.click("#jobs [data-job=digest]")
	b.await("#read-only:not([hidden])", "has no http.token")
	b.await("#output pre", "sent")
	if all, off := b.count("[data-action]"), b.count("[data-action]:disabled"); all != 3 || off != all {
		t.Errorf("%d of %d buttons are off, want all three", off, all)
	}
	b.shoot("read-only", chromedp.FullScreenshot(100))
	b.wantQuietConsole()
}

func TestAJobsViewShowsUsersTextAsText(t *testing.T) {
	b := newTab(t)
	const markup = `</pre><img src=x onerror="document.title='ran'"><b>&amp;</b>`
	s := b.open(markup, app.JobFunc("export", "-", func(ctx context.Context, run scheduler.Run) error {
		if run.Tick.Year() == 2020 {
			scheduler.Logger(ctx).Info("<img src=x><b>")
			return errors.New(markup)
		}
		if err := scheduler.SaveCheckpoint(ctx, []byte(markup)); err != nil {
			return err
		}
		<-ctx.Done()
		return ctx.Err()
	}, func(j *scheduler.Job) { j.OnInterrupt = scheduler.OnInterruptResume }))
	id, err := s.Control.TriggerWith(t.Context(), "export", scheduler.TriggerOptions{Tick: longAgo})
	must(t, err)
	_, err = s.Control.Wait(t.Context(), id)
	must(t, err)
	_, err = s.Control.Trigger(t.Context(), "export")
	must(t, err)
	must(t, s.Control.PauseWith(t.Context(), "export", scheduler.PauseOptions{Reason: markup}))

	b.await("#jobs [data-key=paused]", markup)
	b.goTo("#job=export")
	b.await("#facts [data-key=paused]", markup)
	b.await("#progress .replica-name", markup)
	b.await("#progress .checkpoint", markup)
	b.await("#output-run .error", markup)
	b.await("#output pre", "<img src=x><b>")
	b.await("#runs .error", markup)
	for _, scheme := range []string{"dark", "light"} {
		b.scheme(scheme)
		if ratio := eval[float64](b, "%s", leastContrast); ratio < 4.5 {
			t.Errorf("%s: a text has a contrast of %.2f", scheme, ratio)
		}
	}
	b.want("no element from text", `!document.querySelector("img, b")`)
	b.wantQuietConsole()

	eval[string](b, `String(location.hash = new URLSearchParams({job: "export", run: %q}))`, markup)
	b.await("#output-run small", markup)
	b.await("#output", "cannot be read")
	b.awaitInConsole("status of 400") // so a quiet console does mean that no request has failed
	b.want("no element from the address", `!document.querySelector("img, b")`)
	eval[string](b, `String(location.hash = new URLSearchParams({job: %q}))`, markup)
	b.await("#job-name", markup)
	b.await("#job-notices", "no job of this name")
	b.want("no element from the address", `!document.querySelector("img, b")`)
}
