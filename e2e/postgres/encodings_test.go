//go:build unix

package postgres_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/leadcron/leadcron/e2e/internal/fleet"
	"github.com/leadcron/leadcron/e2e/internal/pgserver"
	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/testkit/awkward"
	"github.com/leadcron/leadcron/leader/postgres"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// worldText fits no encoding but UTF-8, and looks like JSON's escapes in places.
const worldText = `Müller ”エラー” 😀 Ã¼ \u00FC \\ü ` + "\u2028\ufffd<"

// database is an empty one.
type database struct{ dsn string }

func newDatabase(t *testing.T, server *pgserver.Server, encoding string) database {
	name := newPlace(t, server).schema
	server.Exec(t, fmt.Sprintf("CREATE DATABASE %s ENCODING '%s' TEMPLATE template0", name, encoding))
	return database{server.DSN() + "&dbname=" + name}
}

// as returns the DSN of a client with an encoding, or for "" with the server's.
func (d database) as(encoding string) string {
	if encoding == "" {
		return d.dsn
	}
	return d.dsn + "&client_encoding=" + encoding
}

// lead starts a leader with a task "fail", which prints its payload and fails with it.
func lead(t *testing.T, dsn, identity string, idleJobs int) fleet.Leader {
	t.Helper()
	fail := scheduler.Task{Name: "fail", Func: func(ctx context.Context, run scheduler.Run) error {
		scheduler.Logger(ctx).Info(run.Payload)
		return errors.New(run.Payload + "\x00")
	}}
	return fleet.Lead(t, backend.Wrap(open(t, dsn, "world")), identity, idleJobs, append(awkward.Tasks(), fail)...)
}

func failing(name string) scheduler.Spec {
	return scheduler.Spec{Name: name, Task: "fail", Schedule: schedule.At(time.Unix(1e9, 0)), Payload: worldText}
}

// wantText waits for a job from failing to fail, and looks at all that is stored of it.
func wantText(t *testing.T, control *scheduler.Control, job string) {
	t.Helper()
	var failures []scheduler.Result
	eventually(t, job+" to fail", func() bool {
		h, err := control.HistoryPage(t.Context(), scheduler.HistoryQuery{Job: job})
		if !errors.Is(err, scheduler.ErrUnknownJob) {
			must(t, err)
		}
		failures = h.Results
		return len(failures) > 0
	})
	spec, err := control.Get(t.Context(), job)
	must(t, err)
	logs, err := control.Logs(t.Context(), job, failures[0].ID)
	must(t, err)
	if spec.Payload != worldText || failures[0].Error != worldText+"\x00" || !strings.Contains(logs.Text, "Müller ”エラー” 😀 Ã¼") {
		t.Errorf("%s has the payload %q, the error %q and the output %q", job, spec.Payload, failures[0].Error, logs.Text)
	}
}

func putInTransaction(t *testing.T, dsn string, spec scheduler.Spec) {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), dsn)
	must(t, err)
	defer conn.Close(t.Context())
	must(t, pgx.BeginFunc(t.Context(), conn, func(tx pgx.Tx) error { return postgres.PutTx(t.Context(), tx, "world", spec) }))
}

func TestTextSurvivesEveryEncoding(t *testing.T) {
	t.Parallel()
	server := pgserver.Start(t)
	for _, test := range []struct{ server, leader, others string }{
		{"UTF8", "", ""},
		{"UTF8", "WIN1252", "WIN1252"},
		{"UTF8", "SJIS", ""},
		{"UTF8", "", "WIN1252"},
		{"EUC_JP", "", ""},
		{"EUC_JP", "UTF8", "SJIS"},
		{"LATIN1", "", "UTF8"},
		{"SQL_ASCII", "", "UTF8"},
	} {
		// A ledger of 101 jobs has rows, whose checksums notice any change of a byte.
		for _, idleJobs := range []int{1, 101} {
			t.Run(fmt.Sprintf("%+v,%d", test, idleJobs), func(t *testing.T) {
				t.Parallel()
				db := newDatabase(t, server, test.server)
				control := scheduler.NewControl(backend.Wrap(open(t, db.as(test.others), "world")))
				first := lead(t, db.as(test.leader), "größe", idleJobs)
				putInTransaction(t, db.as(test.others), failing("in-tx"))
				wantText(t, control, "in-tx")
				must(t, control.Put(t.Context(), failing("put")))
				wantText(t, control, "put")
				putInTransaction(t, db.as(test.others), failing("put")) // reads the job's entry
				first.Stop()

				must(t, control.PauseWith(t.Context(), "idle-0", scheduler.PauseOptions{Reason: worldText}))
				lead(t, db.as(test.others), "b", idleJobs)
				must(t, control.Put(t.Context(), failing("later")))
				wantText(t, control, "later")
				wantText(t, control, "in-tx")
				status, err := control.JobStatus(t.Context(), "idle-0")
				if err != nil || status.PauseReason != worldText {
					t.Errorf("the pause's reason is %q, %v", status.PauseReason, err)
				}
			})
		}
	}
}

// The second release sent UTF-8, whatever the connection's encoding was.
func TestTextThatWasStoredUnescapedIsReadAsItWasWritten(t *testing.T) {
	t.Parallel()
	server := pgserver.Start(t)
	for _, test := range []struct{ server, client string }{{"LATIN1", ""}, {"LATIN1", "UTF8"}, {"UTF8", "LATIN1"}, {"SQL_ASCII", ""}} {
		const value = `"Müller"`
		dsn := newDatabase(t, server, test.server).as(test.client)
		ledger := open(t, dsn, "world").Ledger
		_, err := ledger.Swap(t.Context(), backend.Missing, []byte("1"))
		must(t, err)
		conn, err := pgx.Connect(t.Context(), dsn)
		must(t, err)
		_, err = conn.Exec(t.Context(), "UPDATE leadcron_records SET value = $1", value)
		must(t, errors.Join(err, conn.Close(t.Context())))
		if got, err := ledger.Load(t.Context()); err != nil || string(got.Value) != value {
			t.Errorf("%+v: got %q, %v", test, got.Value, err)
		}
	}
}
