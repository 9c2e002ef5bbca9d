package scheduler_test

import (
	"context"
	"errors"
	"io/fs"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/leadcron/leadcron/scheduler"
)

func TestOverlap(t *testing.T) {
	for policy, want := range map[scheduler.Overlap]struct {
		starts []string
		counts counts
	}{
		scheduler.OverlapSkip:    {[]string{"30s on a"}, counts{"succeeded": 1, "overlap": 2}},
		scheduler.OverlapQueue:   {[]string{"10s on a at 25s"}, counts{"succeeded": 1}},
		scheduler.OverlapReplace: {[]string{"10s on a", "20s on a", "30s on a"}, counts{"cancelled": 3}},
		scheduler.OverlapAllow:   {[]string{"10s on a", "20s on a", "30s on a"}, counts{"succeeded": 1}},
	} {
		t.Run(string(policy), func(t *testing.T) {
			inWorld(t, func(w *world) {
				job := w.job("@fixed-rate 10s", 25*time.Second)
				job.Overlap = policy
				w.start("a", job)
				w.until("32s")
				w.want(append([]string{"0s on a"}, want.starts...)...)
				w.wantCounts(want.counts)
			})
		})
	}
}

func TestQueuedTicksSurviveAHandoverWhateverTheCatchUp(t *testing.T) {
	inWorld(t, func(w *world) {
		job := w.job("@fixed-rate 10s", 25*time.Second)
		job.Overlap, job.CatchUp = scheduler.OverlapQueue, scheduler.CatchUpNone
		a := w.start("a", job)
		w.start("b", job)
		w.until("22s")
		a.stop()
		w.until("51s")
		w.want("0s on a", "10s on b at 25s", "20s on b at 50s")
	})
}

func TestOverlapCountsOwnRunOfAnEarlierTerm(t *testing.T) {
	inWorld(t, func(w *world) {
		job := w.job("@fixed-rate 1m", 0)
		job.Func = func(_ context.Context, run scheduler.Run) error {
			if w.note(run); run.Term == 1 {
				time.Sleep(90 * time.Second) // deaf to its context
			}
			return nil
		}
		w.start("a", job).candidate.Context().Yield()
		w.until("2m2s")
		w.want("0s on a", "2m0s on a")
		w.wantCounts(counts{"overlap": 1, "succeeded": 2})
	})
}

func TestJobThatPanicsOrExitsFailsAndTheNextTickRuns(t *testing.T) {
	for cause, fail := range map[string]func(){"panic: boom": func() { panic("boom") }, "Goexit": runtime.Goexit} {
		inWorld(t, func(w *world) {
			job := w.job("@fixed-rate 1m", 0)
			job.Func = func(_ context.Context, run scheduler.Run) error { w.note(run); fail(); return nil }
			w.start("a", job)
			w.until("1m2s")
			w.want("0s on a", "1m0s on a")
			w.wantCounts(counts{"failed": 2})
			if last := w.status().Last; !strings.Contains(last.Error, cause) {
				w.Errorf("the error is %q, want %q", last.Error, cause)
			}
		})
	}
}

func TestJobThatReturnsANilPointerAsItsErrorFailsAndTheNextTickRuns(t *testing.T) {
	for _, returned := range []error{(*fs.PathError)(nil), (*exec.ExitError)(nil)} {
		for retries := range 2 {
			inWorld(t, func(w *world) {
				job := w.job("@fixed-rate 1m", 0)
				job.Retries, job.RetryBackoff = retries, time.Second
				job.Func = func(context.Context, scheduler.Run) error { return returned }
				w.start("a", job)
				w.until("1m10s")
				w.wantCounts(counts{"failed": 2})
			})
		}
	}
}

func TestNilPointerAsTheErrorOfAnAttemptThatTimedOutIsRetried(t *testing.T) {
	inWorld(t, func(w *world) {
		job := w.job("@fixed-rate 1h", 0)
		job.Timeout, job.Retries, job.RetryBackoff = time.Second, 1, time.Second
		job.Func = func(ctx context.Context, _ scheduler.Run) error {
			<-ctx.Done()
			return (*fs.PathError)(nil)
		}
		w.start("a", job)
		w.until("1m")
		if last := w.status().Last; last == nil || last.Attempt != 2 {
			w.Errorf("the last run is %+v", last)
		}
	})
}

func TestTimeoutBoundsEachAttemptAndRetriesBackOff(t *testing.T) {
	inWorld(t, func(w *world) {
		job := w.job("@fixed-rate 1h", time.Minute)
		job.Timeout, job.Retries, job.RetryBackoff = 10*time.Second, 2, 2*time.Second
		w.start("a", job)
		w.until("5m")
		w.want("0s on a", "0s on a at 12.839s", "0s on a at 27.16s") // waits of 2 s and 4 s, each with its jitter
		w.wantCounts(counts{"timed-out": 1})
		if first, last := w.runs[0], w.runs[2]; last.Attempt != 3 || last.ID != first.ID {
			w.Errorf("the first attempt is %+v, and the last %+v", first, last)
		}
	})
}

func TestRetriesEndWithASuccessAndOutlastAStepDown(t *testing.T) {
	inWorld(t, func(w *world) {
		job := w.job("@fixed-rate 1m", 0)
		job.Retries = 9
		job.Func = func(_ context.Context, run scheduler.Run) error {
			if w.note(run); len(w.runs) == 2 {
				return nil
			}
			return errors.New("no")
		}
		a := w.start("a", job)
		w.until("1m0.5s")
		a.stop()
		w.want("0s on a", "0s on a at 1.339s", "1m0s on a")
		w.wantCounts(counts{"succeeded": 1})
		if retrying := w.status().Retrying; len(retrying) != 1 || retrying[0].Attempt != 1 || retrying[0].Error != "no" || !retrying[0].Next.After(w.at("1m1s")) {
			t.Errorf("the retries that wait are %+v", retrying)
		}
	})
}

func TestJitteredTickSurvivesAReloadAndAHandover(t *testing.T) {
	for replica, disturb := range map[string]func(*replica, scheduler.Job) error{
		"a": func(a *replica, job scheduler.Job) error { job.Retries++; return a.Set(job) },
		"b": func(a *replica, _ scheduler.Job) error { a.stop(); return nil },
	} {
		inWorld(t, func(w *world) {
			job := w.job("11 * * * *", 0)
			job.Jitter, job.CatchUp = 5*time.Minute, scheduler.CatchUpNone
			a := w.start("a", job)
			w.start("b", job)
			w.until("11m1s")
			w.must(disturb(a, job))
			w.until("16m")
			// The delay is a wire format, from the hash of job@2000-01-01T00:11:00Z.
			w.want("11m0s on " + replica + " at 12m7.719037917s")
		})
	}
}

func TestEveryReplicaJobRunsOnFollowersAndKeepsNoLedger(t *testing.T) {
	inWorld(t, func(w *world) {
		job := w.job("* * * * *", 0)
		job.EveryReplica = true
		w.until("1s")
		w.start("a", job)
		w.start("b", job).SetCut(true)
		w.until("1m5s")
		slices.Sort(w.starts)
		w.want("1m0s on a", "1m0s on b")
		if status, err := w.Status(w.Context()); err != nil || len(status.Jobs) > 0 || w.runs[0].Term != 0 {
			w.Errorf("the ledger has %v (%v), and a run the term %d", status.Jobs, err, w.runs[0].Term)
		}
	})
}

func TestQueuedTickStartsWhenDueAgainAfterTheClockWasSetBack(t *testing.T) {
	inWorld(t, func(w *world) {
		job := w.job("* * * * *", time.Minute+400*time.Millisecond)
		job.Overlap = scheduler.OverlapQueue
		a := w.start("a", job)
		w.until("2m0.3s")
		a.SetSkew(-900 * time.Millisecond)
		w.until("2m5s")
		w.want("1m0s on a", "2m0s on a at 2m0.9s")
	})
}

func TestBacklogEndsWhenTheJobNoLongerCatchesUpOnAll(t *testing.T) {
	inWorld(t, func(w *world) {
		job := w.job("* * * * *", time.Hour)
		job.CatchUp, job.Overlap = scheduler.CatchUpAll, scheduler.OverlapAllow
		w.start("a", job).stop()
		w.until("1m30s")
		b := w.start("b", job)
		job.CatchUp = scheduler.CatchUpLatest
		w.must(b.Set(job))
		w.until("2m1s")
		w.want("1m0s on b at 1m30s", "2m0s on b")
	})
}
