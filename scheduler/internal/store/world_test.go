package store_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/ledger"
	"github.com/leadcron/leadcron/internal/retry"
	"github.com/leadcron/leadcron/internal/testkit/faulty"
	"github.com/leadcron/leadcron/internal/testkit/logtest"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/internal/store"
	"github.com/leadcron/leadcron/scheduler/internal/store/history"
	"github.com/leadcron/leadcron/scheduler/internal/store/open"
	"github.com/leadcron/leadcron/scheduler/jobtype"
)

const (
	// A ledger of more than small jobs is a large one.
	small     = 4
	retention = time.Hour
)

// world is one role's backend, and a reader's Store on it. Its time is fake.
type world struct {
	*testing.T
	store.Store
	server  *faulty.Server
	backend *backend.Store
}

func onRecords(t *testing.T, test func(*world)) { inWorld(t, faulty.NewServer, test) }
func onRows(t *testing.T, test func(*world))    { inWorld(t, faulty.NewServerWithRows, test) }

func onEachStore(t *testing.T, test func(*world)) {
	t.Run("records", func(t *testing.T) { onRecords(t, test) })
	t.Run("rows", func(t *testing.T) { onRows(t, test) })
}

// atEachSize runs a test on each Store, for a small ledger and for a large one.
func atEachSize(t *testing.T, test func(w *world, jobs int)) {
	for _, jobs := range []int{small, 10 * small} {
		t.Run(fmt.Sprint(jobs, " jobs"), func(t *testing.T) { onEachStore(t, func(w *world) { test(w, jobs) }) })
	}
}

func inWorld(t *testing.T, newServer func(role string) *faulty.Server, test func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		server := newServer("role")
		server.SmallLedger = small
		t.Cleanup(server.Wait)
		b := backend.Unwrap(server.Connect().Backend())
		test(&world{T: t, Store: open.Store(b), server: server, backend: b})
	})
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// term is a leader in one term, in a process of its own.
type term struct {
	*store.Session
	store.Leader
	w       *world
	process *faulty.Process
	head    *ledger.Session
	// end closes the Session, and writes the history for a last time.
	end       func()
	unwritten []*jobstate.Result

	mu       sync.Mutex
	requests []faulty.Request
}

// fence begins a term that has read nothing yet.
func (w *world) fence() *term {
	w.Helper()
	t := &term{w: w, process: w.server.Connect()}
	t.process.OnRequest = func(r faulty.Request) {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.requests = append(t.requests, r)
	}
	b, log := backend.Unwrap(t.process.Backend()), logtest.New(w.T).Logger
	prior, version, err := ledger.Load(w.Context(), b)
	w.must(err)
	ctx, lose := context.WithCancelCause(w.Context())
	t.head, err = ledger.Fence(b,
		retry.Policy{Timeout: time.Second, MaxPause: time.Second, Fault: retry.NewFault(log, "write")},
		ledger.Term{Context: ctx, Lose: lose, StepDown: lose, Yield: func() {}, WriteDeadline: 10 * time.Second},
		prior, version, ledger.Head{Term: prior.Term + 1, Incarnation: "leader", Since: time.Now()})
	w.must(err)

	t.Leader = open.Store(b).NewLeader(store.LeaderConfig{Retention: retention, OnNews: func() {}, Log: log})
	t.Session = t.Begin(t.head)
	recording, stopRecording := context.WithCancel(w.Context())
	var recorder sync.WaitGroup
	recorder.Go(func() { t.Run(recording) })
	t.end = sync.OnceFunc(func() {
		t.Close(func() []*jobstate.Result { return t.unwritten })
		stopRecording()
		recorder.Wait()
		lose(nil)
	})
	w.Cleanup(t.end)
	return t
}

// lead begins a term, which reads the ledger.
func (w *world) lead() *term {
	w.Helper()
	t := w.fence()
	t.read()
	return t
}

func (t *term) read() *jobstate.State {
	t.w.Helper()
	state, _, err := t.Read(nil)
	t.w.must(err)
	return state
}

// commit writes a batch, and then what the Store wants to write of its own.
func (t *term) commit(batch jobstate.Batch) {
	t.w.Helper()
	_, err := t.Commit(&batch)
	t.w.must(err)
	synctest.Wait()
	if t.Status().WantsWrite {
		t.commit(jobstate.Batch{Answers: batch.Answers})
	}
}

// sent counts the term's requests to a part of the backend.
func (t *term) sent(part faulty.Part) (n int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, r := range t.requests {
		if r.Part == part {
			n++
		}
	}
	return n
}

// marks has jobs, each with the year of its mark. 0 stands for a job that is dropped.
type marks map[string]int

func jobsAt(n, year int) marks {
	m := marks{}
	for i := range n {
		m[fmt.Sprint("job", i)] = year
	}
	return m
}

func (m marks) entries() backend.Entries {
	entries := backend.Entries{}
	for job, year := range m {
		entries[job] = nil
		if year != 0 {
			entries[job] = fmt.Appendf(nil, `{"schedule":"-","mark":"%d-01-01T00:00:00Z"}`, year)
		}
	}
	return entries
}

func (m marks) batch() jobstate.Batch { return jobstate.Batch{Entries: m.entries()} }

func (w *world) wantState(state *jobstate.State, want marks) {
	w.Helper()
	got := marks{}
	for name, job := range state.Jobs {
		got[name] = job.Mark.Year()
	}
	if !maps.Equal(got, want) {
		w.Fatalf("the jobs are %v, want %v", got, want)
	}
}

// want reads the whole ledger.
func (w *world) want(want marks) *jobstate.State {
	w.Helper()
	view, err := w.Get(w.Context(), nil)
	w.must(err)
	w.wantState(view.State, want)
	return view.State
}

func (w *world) head() ledger.Head {
	w.Helper()
	l, _, err := ledger.Load(w.Context(), w.backend)
	w.must(err)
	return l
}

// ended returns the result of a run of job0 that takes no time, a millisecond from now, and has printed its ID.
func (t *term) ended(outcome jobtype.Outcome) *jobstate.Result {
	time.Sleep(time.Millisecond)
	r, now := &jobstate.Result{}, time.Now().UTC()
	r.Job, r.ID, r.Tick, r.Started = "job0", jobstate.RunID("job0", now, ""), now, now
	r.Term, r.Attempt, r.Outcome, r.Final = t.head.LastSeen().Term, 1, outcome, true
	r.Printed, r.Output = true, r.ID
	t.AddOutput(r)
	t.AddResult(r)
	return r
}

// wantResults pages through the results of job0. It takes them oldest first.
func (w *world) wantResults(want ...*jobstate.Result) {
	w.Helper()
	var got []jobstate.Result
	for q := (history.Query{Job: "job0", Limit: 200}); ; {
		past, err := w.Results(w.Context(), q)
		w.must(err)
		page, next := q.Page(past.Results)
		got, q.After = append(got, page...), next
		if next.At.IsZero() {
			break
		}
	}
	slices.Reverse(got)
	if !slices.EqualFunc(got, want, func(a jobstate.Result, b *jobstate.Result) bool { return a.ID == b.ID && a.Outcome == b.Outcome }) {
		w.Errorf("got %d results, want %d: %.500s", len(got), len(want), fmt.Sprint(got))
	}
}

func (w *world) outputOf(r *jobstate.Result) string {
	w.Helper()
	search, err := w.Output(w.Context(), r.ID, r.Started)
	w.must(err)
	if search.Output == nil {
		return ""
	}
	return search.Output.Text
}
