package scheduler_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/leadcron/leadcron/internal/retry"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

func TestTicksThatWaitInAGroupSurviveAnEditOfTheirJobs(t *testing.T) {
	withEachBase(t, func(w *world) {
		const jobs = 40
		s := &service{takes: time.Second}
		task := s.task()
		task.Group = "provider"
		w.tasks, w.groups = []scheduler.Task{task}, map[string]int{"provider": 1}
		w.start("a")
		invoice := func(i int, expression, payload string) scheduler.Spec {
			return scheduler.Spec{Name: fmt.Sprint("c", i), Task: "task", Schedule: schedule.MustParse(expression), Payload: payload}
		}
		for i := range jobs {
			w.must(w.Put(w.Context(), invoice(i, "TZ=UTC 1 0 1 * *", "old plan")))
		}
		w.until("1m2.5s")
		for i := range jobs {
			edited := []string{"TZ=Europe/Berlin 1 0 1 * *", "TZ=UTC 1 0 1 * *; TZ=UTC 1 0 15 * *", "TZ=UTC 1 0 1 * *"}[i%3]
			w.must(w.Put(w.Context(), invoice(i, edited, "new plan")))
		}
		w.until("5m")
		s.wantSucceeded(w, jobs)
		for id, calls := range s.calls {
			if calls[0].Payload != "old plan" || !calls[0].Tick.Equal(w.at("1m")) {
				w.Errorf("%s ran as %+v", id, calls[0].Run)
			}
		}
	})
}

func TestTickThatIsDueAtAPutKeepsTheOldPayload(t *testing.T) {
	withEachBase(t, func(w *world) {
		task := w.task()
		task.CatchUp = scheduler.CatchUpAll
		w.tasks = []scheduler.Task{task}
		a := w.start("a")
		w.must(w.Put(w.Context(), everyMinute("job", "old plan")))
		a.stop()
		w.until("1m30s")
		w.must(w.Put(w.Context(), everyMinute("job", "new plan")))
		w.until("2m30s")
		w.start("b")
		w.until("2m40s")
		if len(w.runs) != 2 || w.runs[0].Payload != "old plan" || w.runs[1].Payload != "new plan" {
			w.Errorf("the runs were %+v", w.runs)
		}
	})
}

func TestTickThatFallsInTheDeployOfAnotherScheduleRuns(t *testing.T) {
	// The second is longer than the part of a schedule's text that an entry always has.
	for _, before := range []string{"1 0 * * *", "TZ=Europe/London 1 0 * * *; TZ=America/Argentina/Buenos_Aires 1 9 * * *; TZ=Europe/London 2 0 * * *; TZ=Europe/Berlin 1 9 * * *"} {
		inWorld(t, func(w *world) {
			old, edited := w.job(before, 0), w.job("30 0 * * *", 0)
			edited.CatchUp = scheduler.CatchUpAll
			a := w.start("a", old)
			w.until("55s")
			a.stop()
			w.until("2m5s")
			w.start("b", edited)
			w.until("3m")
			due, _ := old.Schedule.Count(w.at("1m"), w.at("2m"))
			w.wantCounts(counts{"succeeded": due})
		})
	}
}

func TestCustomerWhoChangesZoneOnTheDayGetsOneInvoice(t *testing.T) {
	for _, c := range []struct{ from, to string }{
		{"Europe/Berlin", "America/New_York"},
		{"America/New_York", "Europe/Berlin"},
	} {
		inWorld(t, func(w *world) {
			w.tasks = []scheduler.Task{w.task()}
			monthly := func(zone string) scheduler.Spec {
				return scheduler.Spec{Name: "job", Task: "task", Schedule: schedule.MustParse("TZ=" + zone + " 0 9 1 * *")}
			}
			a := w.start("a")
			w.must(w.Put(w.Context(), monthly(c.from)))
			a.stop()
			w.until("9h59m")
			a = w.start("a")
			w.until("10h")
			w.must(w.Put(w.Context(), monthly(c.to)))
			w.until("10h1m")
			a.stop()
			w.until("15h")
			w.start("b")
			w.until("15h1m")
			if next := w.status().Next; len(w.runs) != 1 || !w.runs[0].Tick.Equal(w.at("8h")) || next.Month() != time.February {
				w.Errorf("from %s: started %q, and the next tick is %v", c.from, w.starts, next)
			}
		})
	}
}

// At 14:00 UTC it is 09:00 in New York, and 15:00 in Berlin.
func TestTwoLocalTimesAtOneInstantAreRunsWithIDsOfTheirOwn(t *testing.T) {
	inWorld(t, func(w *world) {
		w.until("13h59m")
		a := w.start("a", w.job("TZ=America/New_York 0 9,15 * * *", 0))
		w.until("14h5m")
		w.must(a.Set(w.job("TZ=Europe/Berlin 0 9,15 * * *", 0)))
		w.until("14h6m")
		if len(w.runs) != 2 || w.runs[0].ID == w.runs[1].ID {
			w.Errorf("the runs were %+v", w.runs)
		}
	})
}

func TestJobThatBeginsToFollowARunningOneSharesNoIDWithItsOwnTick(t *testing.T) {
	withEachBase(t, func(w *world) {
		export := (&service{takes: 30 * time.Second}).task()
		export.Name, export.Schedule = "export", schedule.MustParse("* * * * *")
		a := w.start("a", export, w.job("* * * * *", 0))
		w.until("1m10s")
		w.must(a.Set(w.jobAfterExport(0)))
		w.until("2m40s")
		if len(w.runs) != 3 || w.runs[0].ID == w.runs[1].ID || w.runs[2].ID != "job@2000-01-01T00:02:00Z" {
			w.Fatalf("the runs were %+v", w.runs)
		}
		history, err := w.HistoryPage(w.Context(), scheduler.HistoryQuery{Job: "job"})
		w.must(err)
		if !slices.ContainsFunc(history.Results, func(r scheduler.Result) bool { return r.ID == w.runs[1].ID }) {
			w.Errorf("the history lacks %s: %+v", w.runs[1].ID, history.Results)
		}
	})
}

func TestEachSuccessIsFollowedThoughTheChainsMoveIsRolledBack(t *testing.T) {
	inWorld(t, func(w *world) {
		other, exports := w.otherRole(), &service{}
		chain := func(role string) []scheduler.Job {
			export, job := exports.task(), w.jobAfterExport(0)
			export.Name, export.Schedule, export.Role, job.Role = "export", schedule.MustParse("* * * * *"), role, role
			job.Func = func(ctx context.Context, run scheduler.Run) error {
				if w.note(run); len(w.runs) == 1 {
					retry.Sleep(ctx, 3*time.Minute)
				}
				return nil
			}
			return []scheduler.Job{export, job}
		}
		s, stop := w.schedulerInRoles("a", chain(""), w.Connect(), other.Connect())
		defer stop()
		w.until("1m10s")
		w.must(s.Set(chain("other")...))
		w.until("3m10s")
		w.must(s.Set(chain("")...))
		w.until("6m30s")
		if len(w.runs) != exports.succeeded || exports.succeeded < 4 {
			w.Errorf("there were %d exports, and these followed: %q", exports.succeeded, w.starts)
		}
	})
}

func TestRetryThatWaitsMovesWithItsJob(t *testing.T) {
	inWorld(t, func(w *world) {
		other, calls := w.otherRole(), &service{downUntil: w.at("2m")}
		job := calls.task()
		job.Name, job.Schedule, job.Retries, job.RetryBackoff = "job", schedule.MustParse("1 0 * * *"), 1, 5*time.Minute
		s, stop := w.schedulerInRoles("a", []scheduler.Job{job}, w.Connect(), other.Connect())
		defer stop()
		for i, role := range []string{"other", "", "other"} {
			w.until(fmt.Sprint(2+i, "m"))
			job.Role = role
			w.must(s.Set(job))
		}
		w.until("10m")
		job.Role = ""
		w.must(s.Set(job))
		w.until("12m")
		calls.wantSucceeded(w, 1)
		w.wantCounts(counts{})
	})
}

func TestRenamedJobRunsNoTickUnderBothNames(t *testing.T) {
	for _, policy := range []scheduler.CatchUp{scheduler.CatchUpNone, scheduler.CatchUpAll} {
		inWorld(t, func(w *world) {
			job := w.job("* * * * *", 0)
			job.CatchUp = policy
			renamed := job
			renamed.Name = "renamed"
			a := w.start("a", job)
			w.until("30s")
			b := w.start("b", renamed)
			w.until("1m0.2s")
			a.stop()
			w.until("2m30s")
			w.start("c", job)
			w.until("3m0.2s")
			b.stop()
			w.until("4m10s")
			w.want("1m0s on a", "2m0s on b", "3m0s on b", "4m0s on c")
			w.wantCounts(counts{"succeeded": 2, "renamed": 2})
		})
	}
}

func TestAtLeastOnceJobKeepsTheTicksOfAJobThatMayHaveHadItsPlace(t *testing.T) {
	inWorld(t, func(w *world) {
		job, unrelated := w.atLeastOnce("* * * * *"), w.job("* * * * *", 0)
		unrelated.Name = "unrelated"
		a := w.start("a", job)
		w.until("1m30s")
		a.stop()
		b := w.start("b", unrelated)
		w.until("3m30s")
		b.stop()
		w.start("c", job)
		w.until("4m30s")
		w.wantRetried(scheduler.Where{Job: "job"}, 2)
		w.until("4m40s")
		w.want("1m0s on a", "2m0s on b", "3m0s on b", "4m0s on c", "2m0s on c at 4m30s", "3m0s on c at 4m30s")
	})
}

func TestRenamedAtLeastOnceJobRunsTheTicksOfItsDeploy(t *testing.T) {
	inWorld(t, func(w *world) {
		job := w.atLeastOnce("* * * * *")
		a := w.start("a", job)
		w.until("1m30s")
		a.stop()
		w.until("3m30s")
		job.Name = "renamed"
		w.start("b", job)
		w.until("4m30s")
		w.want("1m0s on a", "2m0s on b at 3m30s", "3m0s on b at 3m30s", "4m0s on b")
	})
}

func TestBackfillSaysThatANewBoundHasLeftOutTicks(t *testing.T) {
	inWorld(t, func(w *world) {
		job := w.job("0 * * * *", time.Minute)
		a := w.start("a", job)
		w.until("10s")
		w.backfill("job", "-6h", "-1h")
		w.until("1m30s")
		job.NotBefore = w.at("1h")
		w.must(a.Set(job))
		w.until("10m")
		if b := w.status().Backfill; b == nil || b.Total != 6 || b.Done != 2 || b.Stopped != "a new calendar or bound excludes 4 of its ticks" {
			w.Errorf("the backfill is %+v", b)
		}
	})
}
