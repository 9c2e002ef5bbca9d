package page_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"github.com/leadcron/leadcron/e2e/internal/daemon"
	"github.com/leadcron/leadcron/e2e/internal/pgserver"
	"github.com/leadcron/leadcron/leader/postgres"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// This file is about many stored jobs on PostgreSQL.

const storedConfig = `
leader: {backend: postgres, role: billing, dsn: %q}
http: {listen: "127.0.0.1:0"}
tasks:
  report: {command: 'test "$LEADCRON_PAYLOAD" != broken'}
`

func tenant(i int) string { return fmt.Sprintf("tenant-%06d", i) }

// startWithStoredJobs starts a leader with n daily jobs, of which the last by name has failed.
func startWithStoredJobs(t testing.TB, n int) (config string) {
	server := pgserver.StartWith(t, "-c shared_buffers=128MB")
	config = daemon.WriteConfig(t, t.TempDir(), fmt.Sprintf(storedConfig, server.DSN()))
	daemon.Start(t, config, "leader").Await(t, "leadership granted")
	backend, err := postgres.New(server.DSN(), "billing")
	must(t, err)
	defer backend.Close()
	control := scheduler.NewControl(backend).WithTasks(func(string) bool { return true })

	daily, specs := schedule.MustParse("@every 24h"), make([]scheduler.Spec, n)
	for i := range specs {
		specs[i] = scheduler.Spec{Name: tenant(i + 1), Task: "report", Schedule: daily, Payload: fmt.Sprintf(`{"tenant": %d}`, i+1)}
	}
	specs[n-1].Payload = "broken"
	_, err = control.PutMany(t.Context(), specs)
	must(t, err)
	id, err := control.Trigger(t.Context(), tenant(n))
	must(t, err)
	_, err = control.Wait(t.Context(), id)
	must(t, err)
	server.Exec(t, "VACUUM ANALYZE")
	return config
}

// milestones notes, in milliseconds since the navigation began, when each has been painted.
const milestones = `
	window.milestones = {};
	const reached = {
		jobs: () => document.querySelector("#jobs tbody tr, #facts dd"),
		counts: () => document.querySelector("#summary .alarm"),
	};
	new MutationObserver(() => {
		for (const [name, isReached] of Object.entries(reached)) {
			if (!isReached()) continue;
			delete reached[name];
			window.milestones[name + "Text"] = document.querySelector("main").innerText;
			requestAnimationFrame(() => setTimeout(() => { window.milestones[name] = performance.now(); }));
		}
	}).observe(document, {childList: true, subtree: true});`

func (b *tab) noteMilestones() {
	_, err := chromedp.Call(b.ctx, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: milestones})
	must(b.t, err)
}

func (b *tab) timeTo(milestone string) time.Duration {
	b.t.Helper()
	b.awaitTrue(`window.milestones.%s`, milestone)
	return time.Duration(eval[float64](b, `window.milestones.%s`, milestone)) * time.Millisecond
}

func TestALargeStoreIsCountedAtOnceAndCanBeFilteredAndSearched(t *testing.T) {
	b := newTab(t)
	const jobs = 2100
	config := startWithStoredJobs(t, jobs)
	b.noteMilestones()
	b.openDaemon(daemon.Start(t, config, "follower"), "")
	b.await("#summary", "1 needs attention", "2,100 jobs")
	b.await("#jobs tbody tr:first-child", tenant(jobs), "failed")
	b.want("the totals to have come with the first jobs", `/1 needs attention[^]*tenant-000001/.test(milestones.jobsText)`)
	awaitRows := func(n int) { b.awaitTrue(`document.querySelectorAll("#jobs tbody tr").length === %d`, n) }

	b.click(`#filters [data-value="Need attention"]`)
	awaitRows(1)
	b.await("#jobs tbody", tenant(jobs))
	b.click("#filters [data-value=Paused]")
	b.await("#jobs-foot", "No job matches")

	b.click("#filters [data-value=All]")
	b.click("#search")
	b.typeInto("#search", "T-00123")
	b.await("#filters", "All 10", "Need attention 0")
	awaitRows(10)
	b.await("#jobs tbody tr:first-child", tenant(1230))

	// The job in trouble lies beyond the matches that are counted.
	b.goTo("search=tenant")
	b.await("#filters", "All 1,000+", "Need attention 0+")
	b.await("#jobs tbody tr:first-child", tenant(jobs))
	b.wantQuietConsole()
}

// BenchmarkPageOpens prints a table, as those of package bench do. Each trial has a new follower, which has read nothing.
func BenchmarkPageOpens(b *testing.B) {
	const jobs, trials = 100_000, 5
	config := startWithStoredJobs(b, jobs)
	browser := openTab(b)
	browser.noteMilestones()

	var cold, coldCounts, warm, warmCounts, oneJob []time.Duration
	for i := range trials {
		follower := daemon.Start(b, config, fmt.Sprint("follower-", i))
		url := "http://" + follower.Await(b, `"listening"`).Str("address") + "/"
		browser.do(chromedp.Navigate(url))
		cold = append(cold, browser.timeTo("jobs"))
		coldCounts = append(coldCounts, browser.timeTo("counts"))

		browser.do(chromedp.Navigate("about:blank"))
		reply, err := http.Get(url + "api/v1/status?limit=1")
		must(b, err)
		must(b, reply.Body.Close())
		browser.do(chromedp.Navigate(url))
		warm = append(warm, browser.timeTo("jobs"))
		warmCounts = append(warmCounts, browser.timeTo("counts"))

		browser.do(chromedp.Navigate("about:blank"), chromedp.Navigate(url+"#job="+tenant(jobs)))
		oneJob = append(oneJob, browser.timeTo("jobs"))
		browser.do(chromedp.Navigate("about:blank"))
		follower.Kill()
	}

	spread := func(times []time.Duration) string {
		slices.Sort(times)
		return fmt.Sprintf("%v (%v–%v)", times[len(times)/2], times[0], times[len(times)-1])
	}
	fmt.Println("\n| The page, with 100,000 stored jobs on `postgres` | Jobs drawn | All counted, with trouble first |\n|---|---|---|")
	fmt.Printf("| the overview, from a replica that has read nothing | %s | %s |\n", spread(cold), spread(coldCounts))
	fmt.Printf("| the overview, from one that has the status cached | %s | %s |\n", spread(warm), spread(warmCounts))
	fmt.Printf("| one job's view | %s | |\n", spread(oneJob))
}
