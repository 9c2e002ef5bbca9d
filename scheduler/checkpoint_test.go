package scheduler_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/leadcron/leadcron/internal/retry"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// resumable returns a job with one tick in the day, at 1 minute.
func (w *world) resumable(work func(ctx context.Context) error) scheduler.Job {
	return scheduler.Job{
		Name: "job", Schedule: schedule.MustParse("1 0 * * *"), OnInterrupt: scheduler.OnInterruptResume,
		Func: func(ctx context.Context, run scheduler.Run) error {
			w.note(run)
			return work(ctx)
		},
	}
}

func untilCancelled(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

// results returns the job's history, oldest first.
func (w *world) results(job string) []scheduler.Result {
	w.Helper()
	time.Sleep(10 * time.Second) // the history is written a moment later
	history, err := w.History(w.Context())
	w.must(err)
	results := slices.DeleteFunc(history.Results, func(r scheduler.Result) bool { return r.Job != job })
	slices.Reverse(results)
	return results
}

func TestRunOfSixtyStepsOutlastsTwentyDeploysAndFiveCrashes(t *testing.T) {
	withEachBase(t, func(w *world) {
		var begun []int
		job := w.resumable(func(ctx context.Context) error {
			done, _ := strconv.Atoi(string(scheduler.Checkpoint(ctx)))
			for step := done + 1; step <= 60; step++ {
				select {
				case <-scheduler.Draining(ctx):
					return scheduler.ErrHandOver
				default:
				}
				w.mu.Lock()
				begun = append(begun, step)
				w.mu.Unlock()
				if !retry.Sleep(ctx, 4*time.Second) {
					return ctx.Err()
				}
				if err := scheduler.SaveCheckpoint(ctx, []byte(strconv.Itoa(step))); err != nil {
					return err
				}
			}
			return nil
		})
		leader := w.start("0", job)
		w.until("1m")
		var cutOff []int
		for change := 1; change <= 25; change++ {
			next := w.start(strconv.Itoa(change), job)
			time.Sleep(6 * time.Second)
			if change%5 == 0 {
				w.mu.Lock()
				cutOff = append(cutOff, begun[len(begun)-1])
				w.mu.Unlock()
				leader.crash()
			} else {
				leader.stop()
			}
			leader = next
		}
		time.Sleep(time.Second)
		if run := w.status().Running[0]; run.Reruns != 25 || run.Identity != "25" || run.Checkpointed.IsZero() || !run.FirstStarted.Equal(run.Tick) {
			t.Errorf("the status has %+v", run)
		}
		w.until("10m")

		want := cutOff
		for step := 1; step <= 60; step++ {
			want = append(want, step)
		}
		if slices.Sort(want); !slices.Equal(begun, want) {
			t.Errorf("the steps were %v, want each once, and those that a crash cut off twice: %v", begun, want)
		}
		if len(w.runs) != 26 || slices.ContainsFunc(w.runs, func(r scheduler.Run) bool { return r.ID != w.runs[0].ID }) {
			t.Errorf("the run started as %v, want 26 times with one ID", w.runs)
		}
		w.wantCounts(counts{"succeeded": 1})
		for _, result := range w.results("job") {
			if result.Final != (result.Outcome == scheduler.Succeeded) {
				t.Errorf("the history has %+v", result)
			}
		}
		w.log.Want(t, 0, "level=ERROR")
	})
}

func TestRunThatCrashesEveryProcessIsGivenUp(t *testing.T) {
	for maxReruns, starts := range map[int]int{0: 4, 1: 2, -1: 1} {
		t.Run(fmt.Sprint("MaxReruns ", maxReruns), func(t *testing.T) {
			inWorld(t, func(w *world) {
				// The same checkpoint again is no progress.
				job := w.resumable(func(ctx context.Context) error {
					return errors.Join(scheduler.SaveCheckpoint(ctx, []byte("step 1")), untilCancelled(ctx))
				})
				job.MaxReruns = maxReruns
				leader := w.start("0", job)
				w.until("1m")
				for crash := 1; crash <= 6; crash++ {
					next := w.start(strconv.Itoa(crash), job)
					time.Sleep(5 * time.Second)
					leader.crash()
					leader = next
				}
				if len(w.runs) != starts {
					t.Errorf("it started as %q, want %d times", w.starts, starts)
				}
				w.wantCounts(counts{"interrupted": 1})
				if last := w.status().Last; !last.Final || last.Outcome != scheduler.Interrupted {
					t.Errorf("the last result is %+v", last)
				}
				w.log.Want(t, 1, "level=ERROR", "run given up", "job=job")
			})
		})
	}
}

func TestHandoversDoNotCountTowardMaxReruns(t *testing.T) {
	inWorld(t, func(w *world) {
		job := w.resumable(untilCancelled)
		job.OnInterrupt, job.MaxReruns = scheduler.OnInterruptRerun, 1
		leader := w.start("0", job)
		w.until("1m")
		for deploy := 1; deploy <= 10; deploy++ {
			next := w.start(strconv.Itoa(deploy), job)
			leader.stop()
			leader = next
		}
		if running := w.status().Running; len(w.runs) != 11 || len(running) != 1 || running[0].Crashes != 0 {
			t.Errorf("it started as %q, and the status has %+v", w.starts, running)
		}
	})
}

func TestDeposedLeaderCannotSaveACheckpoint(t *testing.T) {
	withEachBase(t, func(w *world) {
		errs := make(chan error, 1)
		old := w.start("a", w.resumable(func(ctx context.Context) error {
			w.must(scheduler.SaveCheckpoint(ctx, []byte("in time")))
			time.Sleep(time.Minute)
			errs <- scheduler.SaveCheckpoint(context.WithoutCancel(ctx), []byte("too late"))
			return nil
		}))
		var resumedFrom []string
		resume := w.resumable(func(ctx context.Context) error {
			w.mu.Lock()
			resumedFrom = append(resumedFrom, string(scheduler.Checkpoint(ctx)))
			w.mu.Unlock()
			return untilCancelled(ctx)
		})
		b := w.start("b", resume)
		w.until("1m10s")
		old.SetFrozen(true)
		w.until("2m10s")
		old.SetFrozen(false)
		if err := <-errs; err == nil {
			t.Error("the deposed leader saved a checkpoint")
		}
		old.stop()
		w.start("c", resume)
		b.stop()
		if !slices.Equal(resumedFrom, []string{"in time", "in time"}) {
			t.Errorf("the later leaders resumed from %q", resumedFrom)
		}
	})
}

func TestOutcomeOfARunThatStopsAtAHandover(t *testing.T) {
	atDrain := func(err error) func(context.Context) error {
		return func(ctx context.Context) error {
			<-scheduler.Draining(ctx)
			return err
		}
	}
	for name, c := range map[string]struct {
		work func(context.Context) error
		want scheduler.Outcome
	}{
		"ErrHandOver":         {atDrain(fmt.Errorf("page 7: %w", scheduler.ErrHandOver)), scheduler.Interrupted},
		"its context's error": {untilCancelled, scheduler.Interrupted},
		"its context's cause": {func(ctx context.Context) error {
			<-ctx.Done()
			return context.Cause(ctx)
		}, scheduler.Interrupted},
		"an error of its own":          {atDrain(errors.New("disk full")), scheduler.Failed},
		"nil":                          {atDrain(nil), scheduler.Succeeded},
		"ErrHandOver with no handover": {func(context.Context) error { return scheduler.ErrHandOver }, scheduler.Failed},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				job := w.resumable(c.work)
				job.OnInterrupt = scheduler.OnInterruptSkip
				a := w.start("a", job)
				w.until("1m5s")
				a.stop()
				w.wantCounts(counts{string(c.want): 1})
			})
		})
	}
}

func TestRetryGoesOnFromTheCheckpointUntilAnErrorIsPermanent(t *testing.T) {
	inWorld(t, func(w *world) {
		job := w.resumable(func(ctx context.Context) error {
			trail := string(scheduler.Checkpoint(ctx)) + "x"
			w.must(scheduler.SaveCheckpoint(ctx, []byte(trail)))
			if trail == "xxx" {
				return fmt.Errorf("customer 7: %w", scheduler.Permanent(errors.New("no such account")))
			}
			return errors.New("try again")
		})
		job.Retries = 10
		w.start("a", job)
		w.until("1h")
		if last := w.status().Last; last.Attempt != 3 || last.Error != "customer 7: no such account" {
			t.Errorf("the result is %+v", last)
		}
	})
}

func TestSaveCheckpointNamesWhatIsWrong(t *testing.T) {
	inWorld(t, func(w *world) {
		if err := scheduler.SaveCheckpoint(w.Context(), nil); err == nil || !strings.Contains(err.Error(), "not that of a run") {
			t.Errorf("outside a run: %v", err)
		}
		w.start("a", w.resumable(func(ctx context.Context) error {
			w.must(scheduler.SaveCheckpoint(ctx, make([]byte, scheduler.MaxCheckpoint)))
			return scheduler.SaveCheckpoint(ctx, make([]byte, scheduler.MaxCheckpoint+1))
		}))
		w.until("2m")
		if last := w.status().Last; !strings.Contains(last.Error, "4097 bytes are above the limit of 4096") {
			t.Errorf("the result is %+v", last)
		}
	})
}

func TestRunThatSavesWithoutPauseIsHeldToTwentyWritesASecond(t *testing.T) {
	inWorld(t, func(w *world) {
		saves := 0
		job := w.resumable(func(ctx context.Context) error {
			for scheduler.SaveCheckpoint(ctx, []byte(strconv.Itoa(saves))) == nil {
				saves++
			}
			return ctx.Err()
		})
		job.Timeout = 10 * time.Second
		w.start("a", job)
		w.until("2m")
		if saves < 150 || saves > 201 {
			t.Errorf("%d saves in 10 s", saves)
		}
	})
}
