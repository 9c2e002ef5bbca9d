package scheduler_test

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"testing"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/ledger"
	"github.com/leadcron/leadcron/internal/resting"
	"github.com/leadcron/leadcron/internal/testkit/faulty"
	"github.com/leadcron/leadcron/scheduler"
)

// These tests are about what goes on after someone has damaged a ledger.

// startCustomers starts a leader with n stored jobs, each due every minute and never skipping a tick.
func (w *world) startCustomers(n int) *replica {
	task := w.task()
	task.CatchUp = scheduler.CatchUpAll
	w.tasks = []scheduler.Task{task}
	a := w.start("a")
	for i := range n {
		w.must(w.Put(w.Context(), everyMinute(customer(i), "")))
	}
	return a
}

func withRows(t *testing.T, test func(w *world)) { inWorldOf(t, faulty.NewServerWithRows, test) }

func customer(i int) string { return fmt.Sprint("customer-", i) }

func shardOfJob(name string) int { return int(crc32.ChecksumIEEE([]byte(name)) % backend.ShardCount) }

// wantRunsAt checks how many jobs have run a tick, and that no job has run any tick twice.
func (w *world) wantRunsAt(tick time.Duration, want int) {
	w.Helper()
	w.mu.Lock()
	defer w.mu.Unlock()
	seen, got := map[string]bool{}, 0
	for _, run := range w.runs {
		key := fmt.Sprint(run.Job, " at ", run.Tick.Sub(w.began))
		if seen[key] {
			w.Fatalf("%s ran twice", key)
		}
		seen[key] = true
		if run.Tick.Equal(w.began.Add(tick)) {
			got++
		}
	}
	if got != want {
		w.Errorf("%d jobs ran the tick at %v, want %d", got, tick, want)
	}
}

// setRow writes or, with nil, deletes a row, and leaves the head's text as it is.
func (w *world) setRow(job string, entry []byte) {
	store := backend.Unwrap(w.Backend())
	head, err := store.Ledger.Load(w.Context())
	w.must(err)
	_, err = store.Rows.Swap(w.Context(), head.Version, head.Value, &backend.RowChanges{Entries: backend.Entries{job: entry}})
	w.must(err)
}

// keepRecord returns a function that puts a record back as it is now.
func (w *world) keepRecord(record backend.Record[[]byte]) (restore func()) {
	old, err := record.Load(w.Context())
	w.must(err)
	return func() { w.overwrite(record, func([]byte) []byte { return old.Value }) }
}

func (w *world) overwrite(record backend.Record[[]byte], change func([]byte) []byte) {
	latest, err := record.Load(w.Context())
	w.must(err)
	_, err = record.Swap(w.Context(), latest.Version, change(latest.Value))
	w.must(err)
}

// damagedEntry is valid JSON, as all in a head must be.
const damagedEntry = `{"mark":"yesterday"}`

// damageEntry replaces a job's entry, in its row or in a head that holds all entries.
func (w *world) damageEntry(job string) {
	store := backend.Unwrap(w.Backend())
	if store.Rows != nil {
		w.setRow(job, []byte(damagedEntry))
		return
	}
	w.overwrite(store.Ledger, func(head []byte) []byte {
		before, rest, _ := bytes.Cut(head, fmt.Appendf(nil, "\n%q:", job))
		entry, after, _ := bytes.Cut(rest, []byte("\n"))
		comma := entry[len(bytes.TrimSuffix(entry, []byte(","))):]
		return fmt.Appendf(nil, "%s\n%q:%s%s\n%s", before, job, damagedEntry, comma, after)
	})
}

func (w *world) hasDamagedEntry(job string) bool {
	store := backend.Unwrap(w.Backend())
	if store.Rows != nil {
		_, rows, err := store.Rows.Load(w.Context(), resting.Selection{Held: true})
		w.must(err)
		return string(rows.Held[job]) == damagedEntry
	}
	l, _, err := ledger.Load(w.Context(), store)
	w.must(err)
	return bytes.Contains(l.Body, fmt.Appendf(nil, "%q:%s", job, damagedEntry))
}

func TestStoredJobsOutliveTheirLedgersHead(t *testing.T) {
	for _, also := range []string{"under its leader", "with no leader", "with the lock"} {
		t.Run(also, func(t *testing.T) {
			withEachBase(t, func(w *world) {
				a := w.startCustomers(150)
				w.until("3m30s")
				if also != "under its leader" {
					a.stop()
				}
				if also == "with the lock" {
					w.DeleteLock()
				}
				w.DeleteHead()
				b := w.start("b")
				w.until("5m30s")
				w.wantRunsAt(5*time.Minute, 150)
				a.stop()
				b.stop()
				w.start("c")
				w.until("7m")
				w.wantRunsAt(6*time.Minute, 150)
				w.wantRunsAt(7*time.Minute, 150)
			})
		})
	}
}

func TestIdleStoredJobsOutliveTheirLedgersHead(t *testing.T) {
	inWorld(t, func(w *world) {
		a := w.startCustomers(150)
		w.until("15s")
		w.must(w.Delete(w.Context(), customer(7)))
		w.until("30s")
		a.stop()
		w.DeleteHead()
		w.start("b")
		w.until("1m")
		w.wantRunsAt(time.Minute, 149)
	})
}

func TestOtherShardsGoOnBesideADamagedOne(t *testing.T) {
	for _, shard := range []int{shardOfJob(""), 3} {
		inWorld(t, func(w *world) {
			a := w.startCustomers(150)
			w.until("30s")
			a.stop()
			w.damageShard(shard)
			others := 0
			for i := range 150 {
				if shardOfJob(customer(i)) != shard {
					others++
				}
			}
			w.until("1m30s")
			w.start("b").crash()
			w.start("c")
			w.until("2m")
			specs, _, err := w.List(w.Context(), scheduler.ListQuery{})
			w.must(err)
			if len(specs) < others { // the head may have some of that shard's
				w.Errorf("%d jobs are left, and the other shards have %d", len(specs), others)
			}
			w.wantRunsAt(2*time.Minute, len(specs))
		})
	}
}

func TestShardThatIsOlderThanItsHeadRepeatsNoTick(t *testing.T) {
	inWorld(t, func(w *world) {
		a := w.startCustomers(150)
		w.until("30s")
		restore := w.keepRecord(backend.Unwrap(w.Backend()).Shards[3])
		w.until("10m30s")
		// Further writes take the customers' entries out of the head.
		w.must(a.Set(w.job("* * * * * *", 0)))
		w.until("10m59s")
		a.stop()
		restore()
		w.start("b")
		w.until("12m")
		w.wantRunsAt(12*time.Minute, 150)
	})
}

func TestRowThatIsLostOrPutBackRepeatsNoTick(t *testing.T) {
	for name, left := range map[string]int{"lost": 2, "put back": 3} {
		t.Run(name, func(t *testing.T) {
			withRows(t, func(w *world) {
				a := w.startCustomers(3)
				_, rows, err := backend.Unwrap(w.Backend()).Rows.Load(w.Context(), resting.Selection{Held: true})
				w.must(err)
				w.until("3m30s")
				a.stop()
				if name == "lost" {
					clear(rows.Held)
				}
				w.setRow(customer(1), rows.Held[customer(1)])
				w.start("b")
				w.until("4m")
				w.wantRunsAt(4*time.Minute, left)
			})
		})
	}
}

func TestDamagedEntryStopsOnlyItsOwnJob(t *testing.T) {
	withEachBase(t, func(w *world) {
		a := w.startCustomers(3)
		w.must(a.Set(w.job("* * * * *", 0)))
		w.until("1m30s")
		a.stop()
		w.damageEntry(customer(1))
		w.damageEntry("job")
		w.until("2m30s")
		b := w.start("b", w.job("* * * * *", 0))
		w.until("3m30s")
		b.stop()
		w.start("c")
		w.until("4m")
		for minute := range time.Duration(3) { // the others even catch up
			w.wantRunsAt((2+minute)*time.Minute, 2)
		}
		if !w.hasDamagedEntry(customer(1)) || !w.hasDamagedEntry("job") {
			w.Error("a damaged entry was overwritten")
		}
	})
}

func TestJobThatHadMovedRepeatsNoTickWhenItsEntryIsLost(t *testing.T) {
	withRows(t, func(w *world) {
		other, job := w.otherRole(), w.job("* * * * *", 0)
		job.Role, job.CatchUp = "other", scheduler.CatchUpAll
		stop := w.startInRoles("a", job, w.Connect(), other.Connect())
		w.until("1m30s")
		stop()
		job.Role = ""
		stop = w.startInRoles("b", job, w.Connect(), other.Connect())
		w.until("3m30s")
		stop()
		w.setRow("job", nil)
		stop = w.startInRoles("c", job, w.Connect(), other.Connect())
		defer stop()
		w.until("4m")
		w.want("1m0s on a", "2m0s on b", "3m0s on b", "4m0s on c")
	})
}
