package store_test

import (
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leadcron/leadcron/internal/ledger"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/internal/store/history"
	"github.com/leadcron/leadcron/scheduler/jobtype"
)

// These tests hold for every Store.

func TestANewLedgerHasTheCurrentFormatFromItsFenceOn(t *testing.T) {
	onEachStore(t, func(w *world) {
		w.want(nil)
		a := w.fence()
		if format := w.head().Format; format != ledger.Format {
			w.Errorf("the format is %d", format)
		}
		w.wantState(a.read(), nil)
		if !a.Status().WantsWrite {
			w.Error("the term would never show senders that it has a Scheduler")
		}
		a.commit(jobstate.Batch{})
		if status := a.Status(); status.WantsWrite || status.MustRead {
			w.Errorf("after its first write, the status is %+v", status)
		}
	})
}

func TestReadersAndTheNextTermFindWhatWasCommitted(t *testing.T) {
	atEachSize(t, func(w *world, jobs int) {
		a, want := w.lead(), jobsAt(jobs, 2001)
		a.commit(want.batch())
		a.commit(marks{"job0": 2002, "job1": 0}.batch())
		want["job0"] = 2002
		delete(want, "job1")
		w.want(want)
		w.wantState(a.read(), want)
		w.wantState(w.fence().read(), want)

		some, err := w.Committed(w.Context(), []string{"job0", "job1", "absent"})
		w.must(err)
		w.wantState(some.State, marks{"job0": 2002})
	})
}

func TestADeposedTermCommitsNothing(t *testing.T) {
	atEachSize(t, func(w *world, jobs int) {
		a := w.lead()
		a.commit(jobsAt(jobs, 2001).batch())
		w.fence()
		if _, err := a.Commit(new(jobsAt(jobs, 2002).batch())); err == nil || errors.Is(err, ledger.ErrStale) {
			w.Errorf("its Commit returned %v", err)
		}
		w.want(jobsAt(jobs, 2001))
	})
}

func TestACommitThatAFailoverUndoesLeavesNothing(t *testing.T) {
	atEachSize(t, func(w *world, jobs int) {
		a := w.lead()
		a.commit(jobsAt(jobs, 2001).batch())
		w.server.StallLedger(true)
		if _, err := a.Commit(new(jobsAt(jobs+1, 2002).batch())); err == nil {
			w.Error("a Commit that was never acknowledged has returned nil")
		}
		w.server.RollBackLedger()
		w.server.StallLedger(false)
		w.wantState(w.fence().read(), jobsAt(jobs, 2001))
	})
}

func TestALeaderPutsBackASmallLedger(t *testing.T) {
	onEachStore(t, func(w *world) {
		a := w.lead()
		a.commit(marks{"job0": 2001, "job1": 2001}.batch())
		restore := w.server.BackUpLedger()
		a.commit(marks{"job0": 2002, "job1": 0}.batch())
		restore()
		a.commit(marks{"job2": 2003}.batch())
		w.want(marks{"job0": 2002, "job2": 2003})

		w.server.DeleteLedger()
		a.head.Notice(w.Context(), "")
		w.want(marks{"job0": 2002, "job2": 2003})
	})
}

func TestALargeLedgerWhoseHeadIsDeletedEndsItsTermAndKeepsItsBase(t *testing.T) {
	onEachStore(t, func(w *world) {
		a := w.lead()
		a.commit(jobsAt(10*small, 2001).batch())
		a.commit(jobstate.Batch{})
		w.server.DeleteHead()
		if _, err := a.Commit(&jobstate.Batch{}); err == nil {
			w.Error("the term goes on")
		}
		w.want(nil)
		w.lead().commit(marks{"new": 2002}.batch())
		kept := jobsAt(10*small, 2001)
		kept["new"] = 2002
		w.want(kept)
	})
}

func TestALedgerOfALaterFormatIsRefused(t *testing.T) {
	onEachStore(t, func(w *world) {
		w.put(w.backend.Ledger, `{"format":4,"term":1}`)
		if _, err := w.Get(w.Context(), nil); !errors.Is(err, ledger.ErrUnreadable) {
			w.Errorf("Get returned %v", err)
		}
	})
}

func pauseOf(job string) jobstate.Request {
	return jobstate.Request{ID: "pause-" + job, Kind: jobstate.RequestPause, Job: job, At: time.Now()}
}

func TestASenderGetsTheAnswerThatIsCommittedAndItsLetterGoes(t *testing.T) {
	onEachStore(t, func(w *world) {
		a := w.lead()
		a.commit(jobsAt(1, 2001).batch())
		answers := make(chan jobstate.Answer, 1)
		go func() {
			answer, _ := w.Send(w.Context(), pauseOf("job0"))
			answers <- answer
		}()
		synctest.Wait()
		waiting, _ := a.Requests()
		if len(waiting) != 1 || waiting[0].Job != "job0" {
			w.Fatalf("the leader sees %+v", waiting)
		}
		a.commit(jobstate.Batch{Answers: map[string]jobstate.Answer{waiting[0].ID: {Refusal: "not today"}}})
		if answer := <-answers; answer.Refusal != "not today" {
			w.Errorf("the answer is %+v", answer)
		}
		time.Sleep(time.Minute)
		if left, spent := a.Requests(); len(left) > 0 || !slices.Equal(spent, []string{waiting[0].ID}) {
			w.Errorf("%+v wait, and the answers %q are spent", left, spent)
		}
	})
}

func TestARequestWithNoAnswerShowsToReadersAndStopsAClaim(t *testing.T) {
	atEachSize(t, func(w *world, jobs int) {
		a := w.lead()
		a.commit(jobsAt(jobs, 2001).batch())
		_, err := w.Send(w.Context(), pauseOf("job0"))
		w.must(err)
		committed, err := w.Committed(w.Context(), nil)
		w.must(err)
		if !w.want(jobsAt(jobs, 2001)).Jobs["job0"].Paused(time.Now()) || committed.State.Jobs["job0"].Paused(time.Now()) {
			w.Error("the pause must show in Get, and not in Committed")
		}

		claim := marks{"job0": 2002}.batch()
		claim.Claimed = []string{"job0"}
		if _, err := a.Commit(&claim); !errors.Is(err, ledger.ErrStale) {
			w.Errorf("the claim's Commit returned %v", err)
		}
		w.wantState(a.read(), jobsAt(jobs, 2001))
	})
}

func TestEachResultIsKeptOnceWhetherOrNotACommitTakesIt(t *testing.T) {
	onEachStore(t, func(w *world) {
		a := w.lead()
		committed := a.ended(jobtype.Failed)
		a.commit(jobstate.Batch{Results: []*jobstate.Result{committed}})
		left := a.ended(jobtype.Succeeded)
		a.unwritten = []*jobstate.Result{left}
		a.Close(func() []*jobstate.Result { return a.unwritten })
		late := a.ended(jobtype.Cancelled)
		time.Sleep(time.Minute)
		w.wantResults(committed, left, late)

		w.lead().commit(jobstate.Batch{Results: []*jobstate.Result{left, late}})
		w.wantResults(committed, left, late)
		if isRecorded, err := w.IsRecorded(w.Context(), late); !isRecorded || err != nil {
			w.Errorf("IsRecorded = %t, %v", isRecorded, err)
		}
	})
}

func TestOutputIsKeptOfFailuresAndOfTheLatestRun(t *testing.T) {
	onEachStore(t, func(w *world) {
		a := w.lead()
		var runs []*jobstate.Result
		for _, outcome := range []jobtype.Outcome{jobtype.Failed, jobtype.Succeeded, jobtype.Succeeded} {
			r := a.ended(outcome)
			a.commit(jobstate.Batch{Results: []*jobstate.Result{r}})
			runs = append(runs, r)
			time.Sleep(10 * time.Second)
		}
		got := []string{w.outputOf(runs[0]), w.outputOf(runs[1]), w.outputOf(runs[2])}
		if !slices.Equal(got, []string{runs[0].ID, "", runs[2].ID}) {
			w.Errorf("the outputs are %q", got)
		}
		search, err := w.Output(w.Context(), runs[1].ID, time.Time{})
		if err != nil || search.WrittenUntil.Before(runs[1].Started) {
			w.Errorf("output that was dropped would pass for unwritten: %+v, %v", search, err)
		}
	})
}

func TestTermsAreKept(t *testing.T) {
	onEachStore(t, func(w *world) {
		a := w.lead()
		a.AddTerm(jobtype.TermSpan{Term: 1, Identity: "a", Start: time.Now(), End: time.Now()})
		a.end()
		w.fence()
		past, err := w.Results(w.Context(), history.Query{Limit: 1})
		w.must(err)
		if len(past.Terms) != 2 || past.Terms[0].Term != 2 || past.Terms[1].Identity != "a" || past.Terms[1].End.IsZero() {
			w.Errorf("the terms are %+v", past.Terms)
		}
	})
}
