package scheduler_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/leadcron/leadcron/internal/testkit/faulty"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// These tests are about owed work that meets two changes at once.

// atLeastOnce is a job whose runs are noted.
func (w *world) atLeastOnce(expression string) scheduler.Job {
	job := w.job(expression, 0)
	job.Delivery = scheduler.AtLeastOnce
	return job
}

func TestTicksOfAPauseRunThoughTheJobIsThenDisabled(t *testing.T) {
	inWorld(t, func(w *world) {
		job := w.atLeastOnce("* * * * *")
		a := w.start("a", job)
		w.until("30s")
		w.must(w.Pause(w.Context(), "job"))
		w.until("2m30s")
		job.Disabled = true
		w.must(a.Set(job))
		w.until("4m30s")
		w.must(w.Resume(w.Context(), "job"))
		job.Disabled = false
		w.must(a.Set(job))
		w.until("5m30s")
		w.wantTicks("1m0s 2m0s 5m0s")
		w.wantCounts(counts{"succeeded": 3, "disabled": 2})
	})
}

func TestCancelInAPauseReachesWhatWouldRunAfterIt(t *testing.T) {
	inWorld(t, func(w *world) {
		w.tasks = []scheduler.Task{w.task()}
		w.start("a", w.atLeastOnce("* * * * *"))
		w.putOneOffs(1, "1m")
		_, err := w.PauseAll(w.Context(), scheduler.PauseOptions{})
		w.must(err)
		w.until("2m30s")
		for _, job := range []string{"job", "one-off-0"} {
			_, err = w.Cancel(w.Context(), job, "")
			w.must(err)
		}
		_, err = w.ResumeAll(w.Context())
		w.must(err)
		w.until("3m30s")
		w.wantTicks("3m0s")
		w.wantCounts(counts{"succeeded": 1, "cancelled": 2})
	})
}

func TestResumeCatchesUpOnAllOfAPauseThatWasProlonged(t *testing.T) {
	inWorld(t, func(w *world) {
		job := w.job("* * * * *", 0)
		job.CatchUp = scheduler.CatchUpAll
		w.start("a", job)
		for _, at := range []string{"30s", "2m30s"} {
			w.until(at)
			_, err := w.PauseAll(w.Context(), scheduler.PauseOptions{Until: time.Now().Add(time.Hour)})
			w.must(err)
		}
		w.until("3m30s")
		_, err := w.ResumeWhere(w.Context(), scheduler.Where{State: "all"}, scheduler.ResumeOptions{CatchUp: true})
		w.must(err)
		w.until("3m40s")
		w.wantTicks("1m0s 2m0s 3m0s")
	})
}

func TestRetryOfALongStretchStopsWhenTheJobCanKeepNoMoreFailedWork(t *testing.T) {
	inWorld(t, func(w *world) {
		job, mended := w.atLeastOnce("* * * * * *"), w.at("12m0.5s")
		job.Func = func(_ context.Context, run scheduler.Run) error {
			if time.Now().Before(mended) || run.Tick.Second()%2 == 0 { // no two failures make a stretch
				return errors.New("no")
			}
			return nil
		}
		w.start("a", job)
		w.until("12m0.5s")
		w.wantRetried(scheduler.Where{Job: "job"}, 720)
		w.until("13m")
		if status := w.status(); len(status.Failed) != 250 || status.Blocked == "" {
			w.Errorf("%d items have failed, and the job is blocked since %q", len(status.Failed), status.Blocked)
		}
	})
}

func TestQueuedTriggersWaitWhenTheJobCanKeepNoMoreFailedWork(t *testing.T) {
	inWorld(t, func(w *world) {
		job := (&service{downUntil: w.at("1h")}).invoices()
		job.Schedule = schedule.MustParse("-")
		w.start("a", job)
		for range 260 {
			_, err := w.TriggerWith(w.Context(), "job", scheduler.TriggerOptions{Queue: true})
			w.must(err)
			time.Sleep(time.Second)
		}
		if status := w.status(); len(status.Failed) != 250 || status.Waiting != 10 || status.Blocked == "" {
			w.Errorf("%d items have failed, %d wait, and the job is blocked since %q", len(status.Failed), status.Waiting, status.Blocked)
		}
	})
}

func TestRewindKeepsWhatWasOwedBeforeItsTime(t *testing.T) {
	inWorld(t, func(w *world) {
		s := &service{downUntil: w.at("2m")}
		job := s.invoices()
		job.RetryDelays = []time.Duration{2 * time.Hour}
		w.tasks = []scheduler.Task{w.task()}
		a := w.start("a", job)
		w.until("3m10s")
		a.SetSkew(time.Hour)
		w.until("3m40s")
		oneOff := w.oneOff(90*time.Minute, "")
		oneOff.Name = "one-off"
		w.must(a.control.Put(w.Context(), oneOff))
		w.must(w.Resume(w.Context(), "job")) // which has it planned
		a.SetSkew(0)
		w.until("4m10s")
		for _, name := range []string{"job", "one-off"} {
			if status := w.statusOf(name); !status.MarkInFuture {
				w.Fatalf("the job is %+v", status)
			}
			w.must(w.Rewind(w.Context(), name))
		}
		w.wantRetried(scheduler.Where{Job: "job", Run: "job@2000-01-01T00:01:00Z"}, 1)
		w.until("90m30s")
		s.wantSucceeded(w, 90)
		w.wantTicks("1h30m0s")
	})
}

func TestJobThatComesBackCatchesUpThoughAnotherWithItsScheduleLeftLater(t *testing.T) {
	for _, bothComeBack := range []bool{false, true} {
		inWorld(t, func(w *world) {
			job := w.atLeastOnce("* * * * *")
			releases := [][]scheduler.Job{{job, w.export()}, {w.export()}, {}, {job}}
			if bothComeBack {
				releases[3] = releases[0]
			}
			for i, jobs := range releases {
				leading := w.start(fmt.Sprint(i), jobs...)
				w.until(fmt.Sprint(i+1, "m30s"))
				leading.stop()
			}
			w.wantTicks("1m0s 2m0s 3m0s 4m0s")
		})
	}
}

func TestEachSuccessIsFollowedAfterALongRollbackOfTheFollower(t *testing.T) {
	for delivery, want := range map[scheduler.Delivery]counts{
		scheduler.AtLeastOnce: {"succeeded": 300},
		scheduler.AtMostOnce:  {"succeeded": 100, "overlap": 200},
	} {
		inWorld(t, func(w *world) {
			export, job := w.export(), w.jobAfterExport(0)
			export.Schedule, job.Delivery = schedule.MustParse("* 1-5 0 * * *"), delivery
			w.start("a", export, job).stop()
			b := w.start("b", export)
			w.until("7m")
			b.stop()
			w.start("c", export, job)
			w.until("8m")
			w.wantCounts(want)
		})
	}
}

func TestJobThatFollowsAnotherAfterFollowingNoneSharesNoID(t *testing.T) {
	inWorld(t, func(w *world) {
		slow := (&service{takes: 30 * time.Second}).invoices()
		slow.Name = "slow"
		job := w.jobAfterExport(0)
		a := w.start("a", w.export(), slow, job)
		w.until("1m10s")
		w.must(a.Set(w.job("-", 0)))
		w.until("1m20s")
		job.After = "slow"
		w.must(a.Set(job))
		w.until("1m40s")
		if len(w.runs) != 2 || w.runs[0].ID == w.runs[1].ID {
			w.Errorf("the runs were %+v", w.runs)
		}
	})
}

// withRemovedRole runs a test in which a removed role can be read, and one in which it cannot. resume
// has the main role take a job on an operator's word, and leaves no replica.
func withRemovedRole(t *testing.T, test func(w, other *world, resume func(scheduler.Job))) {
	for name, isReadable := range map[string]bool{"readable": true, "unreadable": false} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				other, resumes := w.otherRole(), 1
				if !isReadable {
					w.SetOtherRoles(func(string) *faulty.Server { return nil })
					resumes = 2
				}
				test(w, other, func(job scheduler.Job) {
					job.Role = ""
					alone := w.start("alone", job)
					for range resumes {
						time.Sleep(5 * time.Second)
						w.must(w.Resume(w.Context(), "job"))
					}
					time.Sleep(5 * time.Second)
					alone.stop()
				})
			})
		})
	}
}

func TestBackfillOfARemovedRoleGoesOnWhenThatRoleComesBack(t *testing.T) {
	withRemovedRole(t, func(w, other *world, resume func(scheduler.Job)) {
		job := w.job("0 * * * *", 2*time.Second)
		job.Role = "other"
		stop := w.startInRoles("a", job, w.Connect(), other.Connect())
		w.until("10s")
		other.backfill("job", "-20h", "0s")
		w.until("15s")
		stop()
		resume(job)
		defer w.startInRoles("b", job, w.Connect(), other.Connect())()
		w.until("3m")
		if backfill := other.status().Backfill; len(w.runs) != 21 || backfill == nil || backfill.Done != 21 {
			w.Errorf("%d runs have started, and the backfill is %+v", len(w.runs), backfill)
		}
	})
}

func TestRunIsOwedOnceWhenARemovedRoleComesBackWithIt(t *testing.T) {
	withRemovedRole(t, func(w, other *world, resume func(scheduler.Job)) {
		s := &service{downUntil: w.at("2m")}
		job := s.invoices()
		job.Schedule, job.RetryDelays = schedule.MustParse("1 0 * * *"), []time.Duration{5 * time.Minute}
		first, stop := w.schedulerInRoles("a", []scheduler.Job{job}, w.Connect(), other.Connect())
		w.until("2m")
		job.Role = "other"
		w.must(first.Set(job))
		w.until("3m")
		stop()
		resume(job)
		defer w.startInRoles("b", job, w.Connect(), other.Connect())()
		w.until("10m")
		s.wantSucceeded(w, 1)
		if failed := other.status().Failed; failed != nil {
			w.Errorf("the failed work is %+v", failed)
		}
	})
}

func TestForgetRecordsEachTickThatWaitedBehindARetry(t *testing.T) {
	inWorld(t, func(w *world) {
		job := (&service{downUntil: w.at("1h")}).invoices()
		job.RetryDelays = []time.Duration{time.Hour}
		a := w.start("a", job)
		w.until("4m30s")
		a.Remove("job")
		w.until("6m30s")
		w.must(w.Forget(w.Context(), "job"))
		w.until("7m")
		w.wantCancelled("job", 4)
	})
}

func TestTicksBehindARetryAreShownAndSurviveANewBound(t *testing.T) {
	inWorld(t, func(w *world) {
		s := &service{downUntil: w.at("1m30s")}
		job := s.invoices()
		job.RetryDelays = []time.Duration{5 * time.Minute}
		a := w.start("a", job)
		w.until("4m30s")
		if waiting := w.status().Waiting; waiting != 4 {
			w.Errorf("%d runs wait, want 4", waiting)
		}
		job.NotBefore = w.at("1h")
		w.must(a.Set(job))
		w.until("8m")
		s.wantSucceeded(w, 4)
	})
}

func TestTicksOfAPauseAreShownAndSurviveADeployWithANewBound(t *testing.T) {
	inWorld(t, func(w *world) {
		s := &service{}
		job := s.invoices()
		a := w.start("a", job)
		w.until("10s")
		w.must(w.Pause(w.Context(), "job"))
		w.until("4m30s")
		if waiting := w.status().Waiting; waiting != 4 {
			w.Errorf("%d runs wait, want 4", waiting)
		}
		a.stop()
		job.NotBefore = w.at("1h")
		w.start("b", job)
		w.until("5m30s")
		w.must(w.Resume(w.Context(), "job"))
		w.until("8m")
		s.wantSucceeded(w, 4)
	})
}
