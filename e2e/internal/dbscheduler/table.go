//go:build unix

package dbscheduler

import (
	"fmt"
	"testing"
	"time"

	"github.com/leadcron/leadcron/e2e/internal/pgserver"
)

// createTable and createIndexes make the schema that db-scheduler gives for PostgreSQL.
const createTable = `
	DROP TABLE IF EXISTS scheduled_tasks;
	CREATE TABLE scheduled_tasks (
		task_name            text NOT NULL,
		task_instance        text NOT NULL,
		task_data            bytea,
		execution_time       timestamptz NOT NULL,
		picked               boolean NOT NULL,
		picked_by            text,
		last_success         timestamptz,
		last_failure         timestamptz,
		consecutive_failures integer,
		last_heartbeat       timestamptz,
		version              bigint NOT NULL,
		priority             smallint
	)`

const createIndexes = `
	ALTER TABLE scheduled_tasks ADD PRIMARY KEY (task_name, task_instance);
	CREATE INDEX ON scheduled_tasks (execution_time);
	CREATE INDEX ON scheduled_tasks (last_heartbeat);
	CREATE INDEX ON scheduled_tasks (priority DESC, execution_time)`

// insertJobs takes the first due time, the period in microseconds and the number
// of jobs. One shuffle gives each name its place in the period, and another gives
// each row its place in the table.
const insertJobs = `
	SET work_mem = '256MB';
	INSERT INTO scheduled_tasks (task_name, task_instance, execution_time, picked, version)
	SELECT 'report', 'customer-' || to_char(customer, 'FM999999990000000') || '.report',
		timestamptz '%[1]s' + interval '%[2]d microseconds' * (place::float8 / %[3]d), false, 1
	FROM (
		SELECT customer, row_number() OVER (ORDER BY random()) - 1 AS place
		FROM generate_series(0, %[3]d - 1) AS customer
	) AS jobs
	ORDER BY random()`

// fill makes the table anew. The indexes come after the rows, which is faster.
func fill(tb testing.TB, server *pgserver.Server, load Load, firstDue time.Time) {
	tb.Helper()
	server.Exec(tb, createTable)
	server.Exec(tb, fmt.Sprintf(insertJobs, firstDue.Format(time.RFC3339), load.Period.Microseconds(), load.Jobs))
	server.Exec(tb, createIndexes)
	server.Exec(tb, "VACUUM ANALYZE scheduled_tasks")
}
