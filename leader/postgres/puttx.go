package postgres

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/leadcron/leadcron/internal/names"
	"github.com/leadcron/leadcron/internal/traceparent"
	"github.com/leadcron/leadcron/scheduler/jobtype"
)

// PutTx is scheduler.Control.Put inside the application's own transaction: the job is
// stored if tx commits, and never if it rolls back. spec is a scheduler.Spec. tx must be
// on the backend's database, and a replica must have run there, which makes the tables.
//
// Get finds the job as soon as tx has committed, and a leader takes it within a quarter of a second. Puts
// of one job apply in the order of their commits, and none waits for another transaction. A refusal matches
// one of Put's errors, writes nothing, and leaves tx usable. After an error of the database, tx must be rolled back.
func PutTx(ctx context.Context, tx pgx.Tx, role string, spec jobtype.Spec) error {
	return Options{}.PutTx(ctx, tx, role, spec)
}

// PutTx is like the function [PutTx], with the Schema and HasTask of o.
func (o Options) PutTx(ctx context.Context, tx pgx.Tx, role string, spec jobtype.Spec) error {
	if err := names.CheckRole(role); err != nil {
		return err
	}
	if spec.Role != "" && spec.Role != role {
		return fmt.Errorf("%w: it names the role %.80q, and is put in role %q", jobtype.ErrBadSpec, spec.Role, role)
	}
	encoded, err := spec.Encode()
	if err != nil {
		return err
	}
	table, err := newTable(o.Schema, false)
	if err != nil {
		return err
	}
	err = o.checkPut(ctx, tx, table, role, spec.Name, encoded)
	if err == nil {
		err = postPut(ctx, tx, table, role, spec.Name, encoded)
	}
	if noTable(err) || noColumn(err) {
		err = fmt.Errorf("leadcron's tables are not there, or are of an earlier release: start a replica first, or name their schema in Options: %w", err)
	}
	if err != nil {
		return fmt.Errorf("job %q of task %q: %w", spec.Name, spec.Task, err)
	}
	return nil
}

// selectForPut finds the role's entry and a job's, in a ledger of any format, and whether the job rests. An entry
// in the head wins over a row. These are what docs/formats.md gives.
//
// No job's text may fail the caller's transaction. PostgreSQL's JSON operators refuse the escape
// of NUL, and of a character that the database's encoding lacks, so the statement turns each
// such escape into a harmless one. It returns bytes, which the connection's encoding leaves alone.
const selectForPut = `
	SELECT
		convert_to(coalesce(
			CASE head->>'format' WHEN '1' THEN
				json_build_object('tasks', head->'body'->'tasks', 'calendars', head->'body'->'calendars', 'full', head->'body'->'full')
			ELSE head->'body'->'recent'->'' END::text,
			(SELECT value FROM {entries} WHERE role = $1 AND name = ''), '{}'), getdatabaseencoding()),
		convert_to(coalesce(
			(head->'body'->(CASE head->>'format' WHEN '1' THEN 'jobs' ELSE 'recent' END)->$2::text)::text,
			(SELECT value FROM {entries} WHERE role = $1 AND name = $2), 'null'), getdatabaseencoding()),
		EXISTS (SELECT FROM {entries} WHERE role = $1 AND name = $2 AND spec IS NOT NULL)
	FROM (SELECT (SELECT replace(value, E'\\u', E'\\/') FROM {records} WHERE role = $1 AND record = 'ledger')::json AS head OFFSET 0) AS ledger`

// checkPut makes the leader's checks now, since nobody waits for its answer.
func (o Options) checkPut(ctx context.Context, tx pgx.Tx, t table, role, name string, spec jobtype.EncodedSpec) error {
	var (
		roleEntry, jobEntry []byte
		rests               bool
	)
	if err := tx.QueryRow(ctx, t.expand(selectForPut).sql, role, name).Scan(&roleEntry, &jobEntry, &rests); err != nil {
		return err
	}
	var (
		offer struct {
			Tasks     []string `json:"tasks"`
			Calendars []string `json:"calendars"`
			Full      bool     `json:"full"`
			WhyFull   string   `json:"whyFull"`
		}
		job *struct {
			Stored       json.RawMessage `json:"stored"`
			UnknownSince time.Time       `json:"unknownSince"`
		}
	)
	if err := json.Unmarshal(roleEntry, &offer); err != nil {
		return fmt.Errorf("the ledger is damaged: %w", err)
	}
	if err := json.Unmarshal(jobEntry, &job); err != nil {
		return fmt.Errorf("the ledger is damaged: %w", err)
	}
	isStored := rests || job != nil && job.Stored != nil
	switch {
	case job != nil && !isStored && job.UnknownSince.IsZero():
		return jobtype.ErrNameTaken
	case !slices.Contains(offer.Tasks, spec.Task) && (o.HasTask == nil || !o.HasTask(spec.Task)):
		return fmt.Errorf("%w: the tasks of the latest leader of role %q are %.300q", jobtype.ErrUnknownTask, role, offer.Tasks)
	case offer.Full && !isStored:
		return fmt.Errorf("%w for a further stored job in role %q: %s", jobtype.ErrFull, role, offer.WhyFull)
	}
	if err := spec.CheckCalendars(offer.Calendars); err != nil {
		return fmt.Errorf("%w: %w", jobtype.ErrBadSpec, err)
	}
	return nil
}

// insertLetter sends no notification, and the leader polls. NOTIFY would make all
// commits of the server that use it take turns, and rules out PREPARE TRANSACTION.
const insertLetter = `INSERT INTO {requests} (role, id, value) VALUES ($1, $2, $3)`

func postPut(ctx context.Context, tx pgx.Tx, t table, role, name string, spec jobtype.EncodedSpec) error {
	letter, err := json.Marshal(struct {
		Kind        string              `json:"kind"`
		Job         string              `json:"job"`
		At          time.Time           `json:"at"`
		Spec        jobtype.EncodedSpec `json:"spec"`
		Promised    bool                `json:"promised"`
		Traceparent string              `json:"traceparent,omitempty"`
	}{"put", name, time.Now().UTC().Truncate(time.Millisecond), spec, true, traceparent.Of(ctx)})
	if err != nil {
		return err
	}
	_, err = tx.Exec(ctx, t.expand(insertLetter).sql, role, inTransaction+rand.Text()[:12], escape(string(letter)))
	return err
}
