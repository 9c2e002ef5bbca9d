//go:build unix

package postgres_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/leadcron/leadcron/e2e/internal/fleet"
	"github.com/leadcron/leadcron/e2e/internal/pgserver"
	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/leader/postgres"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// These tests are about puts in an application's own transactions, beside other puts and reads.

var idleTask = scheduler.Task{Name: "mail", Func: func(context.Context, scheduler.Run) error { return nil }}

func yearly(name, payload string) scheduler.Spec {
	return scheduler.Spec{Name: name, Task: "mail", Schedule: schedule.MustParse("@yearly"), Payload: payload}
}

func (p place) lead(t *testing.T, identity string) fleet.Leader {
	return fleet.Lead(t, backend.Wrap(open(t, p.dsn(), "world")), identity, 1, idleTask)
}

// putting returns a transaction that has put the jobs, on a connection of its own.
func (p place) putting(t *testing.T, specs ...scheduler.Spec) pgx.Tx {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), p.dsn())
	must(t, err)
	t.Cleanup(func() { conn.Close(context.Background()) })
	tx, err := conn.Begin(t.Context())
	must(t, err)
	for _, spec := range specs {
		must(t, postgres.PutTx(t.Context(), tx, "world", spec))
	}
	return tx
}

func (p place) awaitEmptyMailbox(t *testing.T) {
	p.server.Await(t, "SELECT NOT EXISTS (SELECT FROM "+p.schema+".leadcron_requests)")
}

func wantPayload(t *testing.T, control *scheduler.Control, job, want string) {
	t.Helper()
	if spec, err := control.Get(t.Context(), job); err != nil || spec.Payload != want {
		t.Fatalf("%s has the payload %q, %v; want %q", job, spec.Payload, err, want)
	}
}

func TestPutsInTransactions(t *testing.T) {
	t.Parallel()
	server := pgserver.StartWith(t, "-c max_prepared_transactions=1")
	for name, test := range map[string]func(*testing.T, place){
		"TheLaterCommitWins":                   theLaterCommitWins,
		"ACallerReadsItsOwnPutHoweverManyWait": aCallerReadsItsOwnPut,
		"NoneNotifiesAndEachCanBePrepared":     noneNotifies,
		"ARestingJobCanBePutAgainInAFullStore": aRestingJobCanBePutAgain,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newPlace(t, server))
		})
	}
}

// With no leader both letters wait, so only their order decides.
func theLaterCommitWins(t *testing.T, p place) {
	first := p.lead(t, "a")
	first.Stop()
	putFirst := p.putting(t, yearly("job", "an earlier put of the same transaction"), yearly("job", "put first, and committed last"), yearly("other", "committed last"))
	must(t, p.putting(t, yearly("job", "put last")).Commit(t.Context()))
	must(t, first.Control.Put(t.Context(), yearly("other", "not in a transaction")))
	must(t, putFirst.Commit(t.Context()))
	wantLastCommit := func() {
		wantPayload(t, first.Control, "job", "put first, and committed last")
		wantPayload(t, first.Control, "other", "committed last")
	}
	wantLastCommit()
	p.lead(t, "b")
	p.awaitEmptyMailbox(t)
	wantLastCommit()
}

func aCallerReadsItsOwnPut(t *testing.T, p place) {
	first := p.lead(t, "a")
	first.Stop()
	var specs []scheduler.Spec
	for i := range 1500 {
		specs = append(specs, yearly(fmt.Sprint("job-", i), "mine"))
	}
	must(t, p.putting(t, specs...).Commit(t.Context()))
	wantPayload(t, first.Control, "job-1499", "mine")
	_, err := first.Control.JobStatus(t.Context(), "job-1498")
	must(t, err)
	must(t, first.Control.Pause(t.Context(), "job-1497"))

	second := p.lead(t, "b")
	p.awaitEmptyMailbox(t)
	for i := range 20 {
		must(t, p.putting(t, yearly("brief", fmt.Sprint(i))).Commit(t.Context()))
		wantPayload(t, second.Control, "brief", fmt.Sprint(i))
		must(t, second.Control.Delete(t.Context(), "brief"))
	}
	page, err := second.Control.StatusPage(t.Context(), scheduler.StatusQuery{State: "paused"})
	must(t, err)
	if page.Totals["stored"] != 1500 || len(page.Jobs) != 1 || page.Jobs[0].Name != "job-1497" || len(page.Omitted) != 1 {
		t.Errorf("the totals are %v, and the paused jobs %+v", page.Totals, page.Jobs)
	}
}

// The server refuses to prepare a transaction that has notified. It is NOTIFY that makes commits take turns.
func noneNotifies(t *testing.T, p place) {
	control := p.lead(t, "a").Control
	spec := yearly("job", "")
	spec.Schedule = schedule.At(time.Now())
	_, err := p.putting(t, spec).Exec(t.Context(), "PREPARE TRANSACTION 'put'")
	must(t, err)
	p.server.Exec(t, "COMMIT PREPARED 'put'")
	eventually(t, "the run", func() bool {
		history, err := control.HistoryPage(t.Context(), scheduler.HistoryQuery{Job: "job"})
		must(t, err)
		return len(history.Results) == 1
	})
}

func aRestingJobCanBePutAgain(t *testing.T, p place) {
	store := open(t, p.dsn(), "world")
	store.MaxStored, store.Held = 20, 5
	control := fleet.Lead(t, backend.Wrap(store), "a", 1, idleTask).Control
	var specs []scheduler.Spec
	for i := range 20 {
		specs = append(specs, yearly(fmt.Sprint("job-", i), ""))
	}
	_, err := control.PutMany(t.Context(), specs)
	must(t, err)
	tx := p.putting(t, yearly("job-3", "again"))
	wantError(t, postgres.PutTx(t.Context(), tx, "world", yearly("further", "")), "no room", "20 of 20 stored jobs")
	must(t, tx.Commit(t.Context()))
	wantPayload(t, control, "job-3", "again")
}
