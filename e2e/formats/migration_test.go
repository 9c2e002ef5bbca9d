//go:build linux

package formats_test

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/leadcron/leadcron/e2e/internal/daemon"
	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/ledger"
	"github.com/leadcron/leadcron/scheduler"
)

var (
	everyStep = flag.Bool("every-step", false, "kill a leader at each step of a migration, not at two")
	full      = flag.Bool("full", false, "have the earlier releases fill their ledgers to the limit")
)

// Each leader begins from a copy of what an earlier release has left. The first is not killed, and so shows how many writes there are.
func TestEarlierLedgerOpensWholeWhereverItsMigrationIsKilled(t *testing.T) {
	t.Parallel()
	origins := []origin{
		{name: "first", commit: daemon.FirstReleaseCommit, format: 1},
		{name: "second", commit: daemon.SecondReleaseCommit, format: 2},
	}
	if *everyStep || *full {
		origins = append(origins, origin{name: "second-in-format-1", commit: daemon.SecondReleaseCommit, format: 1, setting: "ledger-format: 1"})
	}
	for _, from := range origins {
		for kind := range stores {
			t.Run(from.name+"/"+kind, func(t *testing.T) {
				t.Parallel()
				l := leave(t, from, kind)
				var writes int
				if !t.Run("not-killed", func(t *testing.T) { writes = l.copy(t).migrate() }) {
					return
				}
				for step := 1; step <= writes; step++ {
					// The first write is the fence, and the second changes the format.
					if *everyStep || step == 2 || step == max(writes/2, 3) {
						t.Run(fmt.Sprint("killed-at-write-", step), func(t *testing.T) {
							t.Parallel()
							l.copy(t).migrateAfterCrashAt(step)
						})
					}
				}
			})
		}
	}
}

// migration is a copy of a legacy's records, for this release's leaders.
type migration struct {
	*legacy
	t       *testing.T
	store   store
	control *scheduler.Control
	service *service
}

func (l *legacy) copy(t *testing.T) *migration {
	s := stores[l.kind](t)
	s.restore(l.dir)
	return &migration{l, t, s, scheduler.NewControl(s.Backend), startService(t)}
}

// migrate returns the number of writes that it took.
func (m *migration) migrate() (writes int) {
	m.wantWhole("before any leader")
	leader := m.store.DaemonOf(m.t, m.release(daemon.Mortal(m.t)), "next", m.config(m.service))
	m.awaitMigration()
	writes = len(leader.Find(daemon.WriteLine))
	m.t.Logf("the migration took %d writes", writes)
	m.wantWorkGoesOn(leader)
	return writes
}

func (m *migration) migrateAfterCrashAt(write int) {
	mortal := m.store.DaemonOf(m.t, m.release(daemon.Mortal(m.t)), "mortal", m.config(m.service), fmt.Sprint("LAST_WRITE=", write))
	if status := mortal.Wait(m.t); status != -1 || len(mortal.Find(daemon.WriteLine)) != write {
		m.t.Fatalf("the leader ended with status %d, after the writes %v", status, mortal.Find(daemon.WriteLine))
	}
	m.wantWhole("after the crash")
	leader := m.store.DaemonOf(m.t, m.release(""), "next", m.config(m.service))
	m.awaitMigration()
	m.wantWorkGoesOn(leader)
}

// awaitMigration waits until the ledger has its final form, and the waiting requests have reached it.
func (m *migration) awaitMigration() {
	daemon.Eventually(m.t, "the migration", func() bool {
		if len(m.service.callsOf("manual")) == 0 {
			return false
		}
		head, _, err := ledger.Load(m.t.Context(), backend.Unwrap(m.store.Backend))
		must(m.t, err)
		summary, err := m.control.Summary(m.t.Context())
		must(m.t, err)
		held := len(slices.DeleteFunc(summary.Jobs, func(job scheduler.JobStatus) bool { return job.Task == "" }))
		return head.Format == ledger.Format && head.HasBase && (m.kind != "postgres" || held <= backend.DefaultHeld)
	})
}

func byName(status scheduler.Status) map[string]scheduler.JobStatus {
	jobs := map[string]scheduler.JobStatus{}
	for _, job := range status.Jobs {
		jobs[job.Name] = job
	}
	return jobs
}

// wantWhole compares this release's reading with that of the earlier one, and with what that one was told.
func (m *migration) wantWhole(when string) {
	t := m.t
	status, err := m.control.Status(t.Context())
	must(t, err)
	jobs := byName(status)
	for _, old := range m.status.Jobs {
		now := jobs[old.Name]
		if *full { // a full ledger gives up last results to make room
			old.Last = nil
		}
		wantJobKept(t, old, now)
		if !now.PausedUntil.Equal(old.PausedUntil) || now.PauseReason != old.PauseReason {
			t.Errorf("%s is paused until %v, for %q", now.Name, now.PausedUntil, now.PauseReason)
		}
		if isFailed := strings.HasPrefix(old.Name, failedPrefix); isFailed && (len(now.Failed) != 1 || now.Failed[0].ID != oneOffID(old.Name)) {
			t.Errorf("%s has the failed work %+v", old.Name, now.Failed)
		}
		if t.Failed() {
			break
		}
	}
	if !jobs["held"].Paused || !jobs["stopped"].Paused {
		t.Errorf("the paused jobs are %+v and %+v", jobs["held"], jobs["stopped"])
	}
	if payloads := m.storedPayloads(); !maps.Equal(payloads, m.payloads) {
		t.Errorf("%d jobs are stored, and not the %d that were put, or not with their payloads", len(payloads), len(m.payloads))
	}
	history, err := m.control.HistoryPage(t.Context(), scheduler.HistoryQuery{Job: "failing"})
	must(t, err)
	for _, old := range m.history {
		if !slices.ContainsFunc(history.Results, func(r scheduler.Result) bool { return r.ID == old.ID && r.Outcome == old.Outcome && r.Term == old.Term }) {
			t.Errorf("the history lacks %+v", old)
		}
	}
	if t.Failed() {
		t.Fatalf("that is the ledger %s", when)
	}
}

func oneOffID(job string) string { return job + "@" + oneOffTick.Format(time.RFC3339) }

func (m *migration) storedPayloads() map[string]string {
	payloads := map[string]string{}
	for query := (scheduler.ListQuery{}); ; {
		specs, next, err := m.control.List(m.t.Context(), query)
		must(m.t, err)
		for _, spec := range specs {
			payloads[spec.Name] = spec.Payload
		}
		if next == "" {
			return payloads
		}
		query.After = next
	}
}

// wantWorkGoesOn judges by what the service is called for, and then stops the leader.
func (m *migration) wantWorkGoesOn(leader *daemon.Process) {
	t := m.t
	leader.Await(t, "run succeeded", `"tick"`)
	daemon.Eventually(t, "three ticks", func() bool { return len(m.service.callsOf("tick")) >= 3 })
	if !m.isFirst() {
		m.wantLongRunsGoOn(leader)
	}
	m.wantWhole("under the next leader")
	callers := []string{"manual", "tick"}
	if !m.isFirst() {
		m.wantRetry(failedPrefix + "2")
		callers = slices.Insert(callers, 0, failedPrefix+"2")
	}
	if ended := leader.Find("leadership revoked"); len(ended) > 0 {
		t.Errorf("the migration has cost the term: %v", ended)
	}
	leader.Stop(t)

	if got := m.service.callers(); !slices.Equal(got, callers) {
		t.Errorf("these jobs have run: %.20q; want %q", got, callers)
	}
	if calls := slices.Compact(m.service.callsOf("manual")); len(calls) != 1 {
		t.Errorf("the waiting trigger had the runs %v", calls)
	}
	m.wantEachTick()
}

func (m *migration) wantLongRunsGoOn(leader *daemon.Process) {
	daemon.Eventually(m.t, "a run to succeed from its checkpoint", func() bool {
		time.Sleep(200 * time.Millisecond)
		steps, err := m.control.JobStatus(m.t.Context(), "steps")
		must(m.t, err)
		return !steps.LastSuccess.IsZero()
	})
	adopted := leader.Await(m.t, "following a Kubernetes Job", `"adopted":true`).Str("name")
	list, err := m.jobs.Client.BatchV1().Jobs(m.jobs.Name).List(m.t.Context(), metav1.ListOptions{})
	must(m.t, err)
	if len(list.Items) != 1 || list.Items[0].Name != adopted {
		m.t.Errorf("the leader follows the Job %s, of %d", adopted, len(list.Items))
	}
}

// wantRetry takes a one-off that has failed under the earlier release.
func (m *migration) wantRetry(job string) {
	m.service.mended.Store(true)
	_, err := m.control.Retry(m.t.Context(), scheduler.Where{Job: job})
	must(m.t, err)
	daemon.Eventually(m.t, "the retry", func() bool { return len(m.service.callsOf(job)) > 0 })
	if calls := m.service.callsOf(job); !slices.Equal(calls, []call{{oneOffID(job), m.payloads[job]}}) {
		m.t.Errorf("the retry made the calls %q", calls)
	}
}

// wantEachTick requires that the ticks go on from the earlier release's claim, or else its mark. One may be cut off by the crash, and rerun.
func (m *migration) wantEachTick() {
	old := byName(m.status)["tick"]
	next := old.Mark.Truncate(time.Second).Add(time.Second)
	if len(old.Running) > 0 {
		next = old.Running[0].Tick
	}
	calls := m.service.callsOf("tick")
	distinct := slices.Compact(slices.Clone(calls))
	for i, c := range distinct {
		if want := "tick@" + next.Add(time.Duration(i)*time.Second).UTC().Format(time.RFC3339); c.id != want {
			m.t.Fatalf("run %d is %s; want %s", i+1, c.id, want)
		}
	}
	if len(calls) > len(distinct)+1 {
		m.t.Errorf("the runs were %v", calls)
	}
}
