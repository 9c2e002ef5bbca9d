package store_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/ledger"
	"github.com/leadcron/leadcron/internal/testkit/faulty"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/internal/store/head"
	"github.com/leadcron/leadcron/scheduler/jobtype"
)

// These tests are of what earlier releases have stored. e2e/formats has records that they really wrote.

func (w *world) put(record backend.Record[[]byte], value string) {
	w.Helper()
	old, err := record.Load(w.Context())
	w.must(err)
	_, err = record.Swap(w.Context(), old.Version, []byte(value))
	w.must(err)
}

func (w *world) encode(value any) string {
	data, err := json.Marshal(value)
	w.must(err)
	return string(data)
}

func (w *world) putHead(format int, body string) {
	w.put(w.backend.Ledger, fmt.Sprintf(`{"format":%d,"term":1,"sequence":1,"released":true,"body":%s}`, format, body))
}

func (w *world) object(entries backend.Entries) string {
	members := map[string]json.RawMessage{}
	for name, entry := range entries {
		members[name] = entry
	}
	return w.encode(members)
}

// putRows leaves the head as it is.
func (w *world) putRows(entries backend.Entries) (sum uint32) {
	old, err := w.backend.Ledger.Load(w.Context())
	w.must(err)
	_, err = w.backend.Rows.Swap(w.Context(), old.Version, old.Value, &backend.RowChanges{Entries: entries})
	w.must(err)
	for name, entry := range entries {
		sum += crc32.ChecksumIEEE(append([]byte(name), entry...))
	}
	return sum
}

// Each earlier ledger has these tasks.
const earlierRole = `"tasks":["mail"]`

func putFormat1(w *world, jobs marks) {
	w.putHead(1, `{`+earlierRole+`,"jobs":`+w.object(jobs.entries())+`}`)
	if w.backend.Rows != nil {
		w.putRows(marks{"of-a-deleted-ledger": 1990}.entries())
	}
}

// putFormat2 has job0, and the end of a further job, only in the head, as an operator left them.
func putFormat2(w *world, jobs marks) {
	base := jobs.entries()
	maps.Copy(base, marks{"job0": 1990, "forgotten": 1990}.entries())
	base[jobstate.RoleEntry] = []byte(`{` + earlierRole + `}`)
	recent := w.object(marks{"job0": jobs["job0"], "forgotten": 0}.entries())
	if w.backend.Rows != nil {
		w.putHead(1, "{}")
		w.putHead(2, fmt.Sprintf(`{"rows":{"count":%d,"sum":%d},"recent":%s}`, len(base), w.putRows(base), recent))
		return
	}
	var stamps []head.Stamp
	for i, shard := range w.backend.Shards {
		part := maps.Clone(base)
		maps.DeleteFunc(part, func(name string, _ []byte) bool { return int(crc32.ChecksumIEEE([]byte(name))%16) != i })
		w.put(shard, fmt.Sprintf(`{"format":2,"shard":%d,"stamp":[1,1],"packed":%s}`, i, w.encode(head.Pack(part))))
		stamps = append(stamps, head.Stamp{1, 1})
	}
	w.putHead(2, `{"shards":`+w.encode(stamps)+`,"recent":`+recent+`}`)
}

// wantWhole also checks that the second release could read the shards for as long as it can read the head.
func (w *world) wantWhole(jobs marks) {
	w.Helper()
	if tasks := w.want(jobs).Tasks; len(tasks) != 1 {
		w.Fatalf("the tasks are %q", tasks)
	}
	for i, shard := range w.backend.Shards {
		stored, err := shard.Load(w.Context())
		w.must(err)
		if w.head().Format < ledger.Format && strings.Contains(string(stored.Value), `"format":3`) {
			w.Fatalf("shard %d is of a later format than its head", i)
		}
	}
}

// crashAfter lets a term migrate the ledger until it has made so many requests. It reports whether that was too few.
func (w *world) crashAfter(requests int64) (wasCutShort bool) {
	a := w.fence()
	var made atomic.Int64
	a.process.Fate = func() (fate faulty.Fate) {
		if made.Add(1) > requests {
			a.process.Kill()
		}
		return fate
	}
	_, _, err := a.Read(nil)
	for synctest.Wait(); err == nil && a.Status().WantsWrite; synctest.Wait() {
		_, err = a.Commit(&jobstate.Batch{})
	}
	a.end()
	return made.Load() > requests
}

func TestAnEarlierFormatStaysWholeWhereverItsMigrationIsCutShort(t *testing.T) {
	for format, put := range map[string]func(*world, marks){"format 1": putFormat1, "format 2": putFormat2} {
		for kind, on := range map[string]func(*testing.T, func(*world)){"records": onRecords, "rows": onRows} {
			for _, jobs := range []marks{jobsAt(1, 2001), jobsAt(10*small, 2001)} {
				t.Run(fmt.Sprintf("%s, %s, %d jobs", format, kind, len(jobs)), func(t *testing.T) {
					for requests, wasCutShort := int64(0), true; wasCutShort && !t.Failed(); requests++ {
						on(t, func(w *world) {
							put(w, jobs)
							w.wantWhole(jobs)
							wasCutShort = w.crashAfter(requests)
							w.wantWhole(jobs)

							w.lead().commit(jobstate.Batch{})
							w.wantWhole(jobs)
							if l := w.head(); l.Format != ledger.Format || l.HasBase != (kind == "rows" || len(jobs) > small) {
								w.Errorf("the head has format %d, and a base: %t", l.Format, l.HasBase)
							}
						})
					}
				})
			}
		}
	}
}

func TestMigrationKeepsWhatAnEarlierReleaseWritesJustBeforeIt(t *testing.T) {
	onEachStore(t, func(w *world) {
		putFormat1(w, jobsAt(1, 2001))
		a := w.lead()
		w.must(ledger.WriteAsOutsider(w.Context(), w.backend, func(l *ledger.Head) error {
			l.Body = []byte(strings.Replace(string(l.Body), "2001", "2002", 1))
			return nil
		}))
		if _, err := a.Commit(&jobstate.Batch{}); !errors.Is(err, ledger.ErrStale) || !a.Status().MustRead {
			w.Fatalf("Commit returned %v", err)
		}
		a.read()
		a.commit(jobstate.Batch{})
		w.wantWhole(jobsAt(1, 2002))
	})
}

func TestRowsShowWhatAnEarlierReleaseKeptInTheRecordUntilItExpires(t *testing.T) {
	onRows(t, func(w *world) {
		const id, now = "job0@2000-01-01T00:00:00Z", `"2000-01-01T00:00:00Z"`
		w.put(w.backend.History, `{"format":1,"results":[{"job":"job0","id":"`+id+`","tick":`+now+`,"outcome":"succeeded"}],
			"outputs":[{"id":"`+id+`","outcome":"succeeded","ended":`+now+`,"text":"done"}]}`)
		old := &jobstate.Result{Result: jobtype.Result{ID: id, Outcome: jobtype.Succeeded}}
		w.lead().commit(jobstate.Batch{})
		time.Sleep(retention - time.Minute)
		w.wantResults(old)
		before := w.outputOf(old)
		time.Sleep(3 * time.Minute)
		w.wantResults()
		if after := w.outputOf(old); before != "done" || after != "" {
			w.Errorf("its output was %q, and is %q", before, after)
		}
	})
}
