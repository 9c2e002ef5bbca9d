package store_test

import (
	"strings"
	"testing"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/testkit/faulty"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/jobtype"
)

// These tests are of what only one kind of Store promises.

func TestRecordsUseNoShardForASmallLedger(t *testing.T) {
	onRecords(t, func(w *world) {
		for _, looks := range []int{backend.ShardCount, 0} { // the first term looks for what a deleted head has left
			a := w.lead()
			a.commit(jobsAt(small, 2001).batch())
			time.Sleep(time.Hour)
			a.end()
			if n := a.sent(faulty.Base); n != looks || w.head().HasBase {
				w.Errorf("%d requests went to shards", n)
			}
		}
	})
}

func TestRecordsKeepWhatChangesDuringACopy(t *testing.T) {
	onRecords(t, func(w *world) {
		a, copiesMayEnd := w.lead(), make(chan struct{})
		copies := 0
		a.process.OnRequest = func(r faulty.Request) {
			if r.Part == faulty.Base && r.Bytes > 0 {
				copies++
				<-copiesMayEnd
			}
		}
		a.commit(jobsAt(100, 2001).batch())
		if copies != 1 {
			w.Errorf("%d copies are under way, want 1", copies)
		}
		a.commit(jobsAt(100, 2002).batch())
		close(copiesMayEnd)
		time.Sleep(time.Minute)
		a.commit(jobstate.Batch{})
		w.want(jobsAt(100, 2002))
	})
}

func TestRecordsHoldBackAWriteThatIsOverTheBudget(t *testing.T) {
	onRecords(t, func(w *world) {
		w.server.WriteBudget = 1000
		a := w.lead()
		for year := 2001; a.Status().Delay == 0; year++ {
			if year > 3000 {
				w.Fatal("a thousand writes in one instant are not held back")
			}
			a.commit(jobsAt(small, year).batch())
		}
		time.Sleep(a.Status().Delay)
		if delay := a.Status().Delay; delay != 0 {
			w.Errorf("after the wait, a write is still held back for %v", delay)
		}
	})
}

func TestRecordsGiveUpTheShardsOfALedgerThatHasShrunk(t *testing.T) {
	onRecords(t, func(w *world) {
		a := w.lead()
		a.commit(jobsAt(10*small, 2001).batch())
		a.commit(jobsAt(10*small, 0).batch())
		a.commit(jobsAt(1, 2002).batch())
		hadBase := w.head().HasBase
		w.lead().commit(jobstate.Batch{})
		w.want(jobsAt(1, 2002))
		if !hadBase || w.head().HasBase {
			w.Errorf("it had a base: %t; it has one: %t", hadBase, w.head().HasBase)
		}
	})
}

func TestRecordsReadAgainWithoutTheShards(t *testing.T) {
	onRecords(t, func(w *world) {
		a := w.lead()
		a.commit(jobsAt(10*small, 2001).batch())
		w.put(w.backend.Shards[3], "{}")
		w.wantState(a.read(), jobsAt(10*small, 2001))
		if state, _, err := w.fence().Read(nil); err != nil || state.Damage == nil {
			w.Errorf("the next term's Read found no damage, and returned %v", err)
		}
	})
}

func TestRecordsLeaveADamagedShardUntilAWriteHasRecordedThat(t *testing.T) {
	onRecords(t, func(w *world) {
		a := w.lead()
		a.commit(jobsAt(10*small, 2001).batch())
		a.commit(jobstate.Batch{})
		a.end()
		w.put(w.backend.Shards[3], "{}")
		isReplaced := func() bool {
			time.Sleep(time.Second)
			shard, err := w.backend.Shards[3].Load(w.Context())
			w.must(err)
			return string(shard.Value) != "{}"
		}
		b := w.lead()
		if isReplaced() {
			w.Error("a crash now would leave no trace of the loss")
		}
		b.commit(jobstate.Batch{})
		if !isReplaced() {
			w.Error("the shard stays damaged")
		}
	})
}

func TestRecordsMakeRoomInACrowdedHeadOfAnEarlierFormatBeforeItGrows(t *testing.T) {
	onRecords(t, func(w *world) {
		w.server.WriteBudget = 1 << 30 // which makes a record as small as on Kubernetes
		jobs := jobsAt(7000, 2001)
		putFormat1(w, jobs)
		a := w.lead()
		time.Sleep(time.Second)
		if a.sent(faulty.Base) == 0 {
			w.Error("the copies wait for a Commit")
		}
		a.commit(jobstate.Batch{})
		w.wantWhole(jobs)
		if size := len(w.head().Body); size > 1000 {
			w.Errorf("the head still has %d bytes", size)
		}
	})
}

func TestRowsThatAreNotAsTheHeadSaysMayBeOutdated(t *testing.T) {
	for _, change := range []marks{{"job0": 0}, {"job0": 1999}} {
		onRows(t, func(w *world) {
			w.lead().commit(jobsAt(2, 2001).batch())
			head, err := w.backend.Ledger.Load(w.Context())
			w.must(err)
			_, err = w.backend.Rows.Swap(w.Context(), head.Version, head.Value, &backend.RowChanges{Entries: change.entries()})
			w.must(err)
			if state, _, err := w.fence().Read(nil); err != nil || state.Damage == nil || !state.Damage.MayBeOutdated("job1") {
				w.Errorf("after %v, Read found no damage, and returned %v", change, err)
			}
		})
	}
}

func TestRowsLeaveOnlyTermsToTheRecord(t *testing.T) {
	onRows(t, func(w *world) {
		a := w.lead()
		a.AddTerm(jobtype.TermSpan{Term: 1, Identity: "the-leader"})
		a.commit(jobstate.Batch{Results: []*jobstate.Result{a.ended(jobtype.Succeeded)}})
		a.unwritten = []*jobstate.Result{a.ended(jobtype.Failed)}
		a.end()
		record, err := w.backend.History.Load(w.Context())
		w.must(err)
		if text := string(record.Value); strings.Contains(text, "job0") || !strings.Contains(text, "the-leader") {
			w.Errorf("the record is %s", text)
		}
		if rows, err := w.backend.Rows.History(w.Context(), backend.HistoryFilter{}); len(rows) != 2 {
			w.Errorf("two results have %d rows: %v", len(rows), err)
		}
	})
}

func TestRowsFillAPageAlthoughEachResultWasReportedTwice(t *testing.T) {
	onRows(t, func(w *world) {
		a := w.lead()
		for range 500 {
			a.unwritten = append(a.unwritten, a.ended(jobtype.Succeeded))
		}
		a.end()
		w.lead().commit(jobstate.Batch{Results: a.unwritten})
		w.wantResults(a.unwritten...)
	})
}
