package postgres

import (
	"crypto/rand"
	"errors"

	"github.com/jackc/pgx/v5/pgconn"
)

// This file steers the server's plans, and lets a connection keep those of the statements that each
// tick and each put need. Planning one takes the server longer than running it.

// planKind says how the server plans a statement. The zero value leaves that to the server.
type planKind int

const (
	// indexPlan uses indexes, whatever the statistics say. After a bulk load they are wrong until the next analysis.
	// That also suits tables that are mostly deleted rows until the next vacuum: only a plain index scan marks those for later scans to skip.
	indexPlan planKind = iota + 1
	// keptPlan is an indexPlan that the connection keeps. It must suit all uses of the statement, however the tables grow.
	keptPlan
)

// These complete setDurability.
const (
	setIndexPlan = `,
		set_config('enable_seqscan', 'off', true),
		set_config('enable_bitmapscan', 'off', true),
		set_config('enable_hashjoin', 'off', true),
		set_config('enable_mergejoin', 'off', true),
		set_config('max_parallel_workers_per_gather', '0', true),
		set_config('jit', 'off', true)`
	setKeptPlan = setIndexPlan + `,
		set_config('plan_cache_mode', 'force_generic_plan', true)`
)

// opening returns the statement that comes before one of this kind, and how many columns that has.
func (k planKind) opening() (_ statement, columns int) {
	switch k {
	case indexPlan:
		return statement{sql: setDurability + setIndexPlan}, 9
	case keptPlan:
		return statement{sql: setDurability + setKeptPlan}, 10
	}
	return statement{sql: setDurability}, 3
}

// useOneProcess keeps a read of a whole table from taking the server's other processors.
const useOneProcess = `SELECT set_config('max_parallel_workers_per_gather', '0', true), set_config('jit', 'off', true)`

// byKey marks a frequent statement that finds all its rows through indexes.
func (s statement) byKey() statement {
	s.plan = keptPlan
	return s
}

// preparedNames has a connection's prepared statements, by their SQL. It is nil
// behind a pooler, where they would stay on a session that other clients inherit.
type preparedNames map[string]string

// add puts statements in a batch, by name where they have one. If prepare is true, the
// batch ends by preparing the others, which so costs no round trip. Keep the names that
// add returns once the batch has succeeded.
func (p preparedNames) add(batch *pgconn.Batch, statements []statement, prepare bool) (added preparedNames) {
	added = preparedNames{}
	for _, s := range statements {
		args := make([][]byte, len(s.args))
		for i, arg := range s.args {
			args[i] = []byte(arg)
		}
		if name, prepared := p[s.sql]; prepared {
			batch.ExecPrepared(name, args, nil, nil)
			continue
		}
		batch.ExecParams(s.sql, args, nil, nil, nil)
		// PREPARE takes no SET.
		if prepare && p != nil && s.sql != setIsolation {
			added[s.sql] = "leadcron_" + rand.Text()
		}
	}
	for sql, name := range added {
		batch.ExecParams(`PREPARE "`+name+`" AS `+sql, nil, nil, nil, nil)
	}
	return added
}

// lostPrepared reports whether a batch was rolled back because the session lacks a
// prepared statement. A pooler that leadcron cannot detect has then changed the session.
func lostPrepared(err error) bool {
	const invalidStatementName = "26000"
	e, ok := errors.AsType[*pgconn.PgError](err)
	return ok && e.Code == invalidStatementName
}
