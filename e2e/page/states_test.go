package page_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/leadcron/leadcron/app"
	"github.com/leadcron/leadcron/scheduler"
)

// withJobs answers for the status in the service's place, since no service is in all states at once.
func withJobs(t *testing.T, jobs []scheduler.JobStatus) func(http.Handler) http.Handler {
	status := scheduler.Status{Roles: []scheduler.RoleStatus{{Role: "leader", Backend: "memory", Leader: "a", Term: 1}}, Jobs: jobs}
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if !strings.HasSuffix(r.URL.Path, "/api/v1/status") {
				next.ServeHTTP(w, r)
				return
			}
			page, err := status.Page(scheduler.StatusQuery{State: r.URL.Query().Get("state")})
			if err != nil {
				t.Error(err)
			}
			_ = json.NewEncoder(w).Encode(struct { // the browser has gone
				scheduler.StatusPage
				Replica map[string]string `json:"replica"`
				Now     time.Time         `json:"now"`
			}{page, map[string]string{"identity": "a"}, time.Now()})
		})
	}
}

func TestEachStateIsExplainedAndTroubleComesFirst(t *testing.T) {
	b, now := newTab(t), time.Now()
	going := []scheduler.RunStatus{{ID: "x", Tick: now, Identity: "a", Term: 1, Started: now.Add(-6 * time.Hour)}}
	type row struct {
		job  scheduler.JobStatus
		text string
	}
	calm := []row{
		{scheduler.JobStatus{Name: "archive", Excluded: true}, "allow no further tick"},
		{scheduler.JobStatus{Name: "backup", QueuedIn: "database"}, "for room in the group database"},
		{scheduler.JobStatus{Name: "cleanup", Paused: true, PausedUntil: now.Add(time.Hour), PauseReason: "the disks are replaced"}, " · the disks are replaced"},
		{scheduler.JobStatus{Name: "digest", Backfill: &scheduler.BackfillStatus{Total: 30, Done: 12, Failed: 1}}, "12 of 30 ticks done · 1 failed"},
		{scheduler.JobStatus{Name: "export", Waiting: 2}, "2 runs yet to start"},
		{scheduler.JobStatus{Name: "fax", Unknown: true}, "removed, or the leader runs another version"},
		{scheduler.JobStatus{Name: "gift", Waiting: 1, Retrying: []scheduler.RetryStatus{{ID: "y", Attempt: 2, Next: now.Add(time.Hour)}}}, "attempt 2 failed · next try in"},
		{scheduler.JobStatus{Name: "hold", Paused: true, PausedWith: "task", Deleted: true}, "with its task · until it is resumeddeleted"},
	}
	troubled := []row{
		{scheduler.JobStatus{Name: "mail", Moving: `role "billing" still has it`}, `role "billing" still has it`},
		{scheduler.JobStatus{Name: "payroll", Running: going, Stuck: true, StuckReason: "it has outlasted stuck-after"}, "it has outlasted stuck-afterrunningfor 6h"},
		{scheduler.JobStatus{Name: "rates", Overdue: true, Behind: 5 * time.Minute}, "behindby 5m"},
		{scheduler.JobStatus{Name: "sync", MarkInFuture: true, Mark: now.Add(48 * time.Hour)}, "a clock was wrong"},
		{scheduler.JobStatus{Name: "tenant-7", Task: "report", TaskMissing: true}, "waits for a leader that has the task report"},
		{scheduler.JobStatus{Name: "wages", Blocked: "it has no room", Failed: []scheduler.FailedWork{{Count: 2}, {Count: 1}}}, "it has no roomfailed work3 runs kept"},
	}
	var jobs []scheduler.JobStatus
	for _, r := range append(calm, troubled...) {
		r.job.Role, r.job.Schedule = "leader", "0 2 * * *"
		jobs = append(jobs, r.job)
	}
	b.wrap = withJobs(t, jobs)
	b.open("a", app.JobFunc("digest", "-", returning(nil)))

	b.await("#summary", "6 need attention")
	rows := eval[[]string](b, `[...document.querySelectorAll("#jobs tbody tr")].map(row => row.textContent)`)
	if len(rows) != len(jobs) {
		t.Fatalf("the rows are %q", rows)
	}
	for i, r := range append(troubled, calm...) {
		if !strings.HasPrefix(rows[i], r.job.Name) || !strings.Contains(rows[i], r.text) {
			t.Errorf("row %d is %q, want %s with %q", i+1, rows[i], r.job.Name, r.text)
		}
	}
	b.shootBoth("states")
	b.usePhone()
	b.wantFitForPhone()
	b.wantQuietConsole()
}
