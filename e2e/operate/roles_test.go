package operate_test

import (
	"testing"
	"time"

	"go.uber.org/fx"

	"github.com/leadcron/leadcron/app"
	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

func reportIn(role string) fx.Option {
	return report(takes(time.Second), func(j *scheduler.Job) { j.Role = role })
}

// moveStalls is a rollout that stops halfway, with the old role led by the old version.
func moveStalls(f *fleet) {
	f.roles = &[]string{"reports"}
	f.start(reportIn("reports"))
	f.pass(time.Minute)
	f.start(reportIn(name))
	_, err := f.control().Yield(f.t.Context())
	must(f.t, err)
}

func roleIsDroppedWithItsJobsMove(f *fleet) {
	f.roles = &[]string{"reports"}
	f.startTwo(reportIn("reports"))
	f.stopAll()
	f.roles = nil
	f.startTwo(reportIn(name))
}

func roleIsDroppedWithAStoredJob(f *fleet) {
	task := app.TaskFunc("task", takes(0))
	f.roles = &[]string{"reports"}
	f.startTwo(healthy, task)
	further, err := f.server.Backend().ForRole("reports")
	must(f.t, err)
	must(f.t, scheduler.NewControl(further).Put(f.t.Context(), scheduler.Spec{Name: "c42", Task: "task", Schedule: schedule.MustParse("* * * * *")}))
	f.stopAll()
	f.roles = nil
	f.startTwo(healthy, task)
}

func furtherRolesLedgerIsDamaged(f *fleet) {
	f.roles = &[]string{"reports"}
	f.startTwo(reportIn(name))
	further, err := f.server.Backend().ForRole("reports")
	must(f.t, err)
	f.edit(backend.Unwrap(further).Ledger, `"term":1`, `"term":"one"`)
	f.recording.role = "reports"
}

func TestARolloutThatMovesAJobFiresNothing(t *testing.T) {
	t.Parallel()
	seen := inFakeTime(t, func(f *fleet) {
		first, second := f.startTwo(reportIn(name))
		f.roles = &[]string{"reports"}
		for _, old := range []*member{first, second} {
			f.start(reportIn("reports"))
			f.pass(time.Minute)
			f.stop(old)
		}
		f.pass(time.Hour)
	})
	seen.wantNoneEverFired(t)
	seen.wantAtEnd(t, `group by (role) (leadcron_job_last_run{outcome="succeeded"})`, []string{`{role="reports"}`})
}
