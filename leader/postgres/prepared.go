package postgres

import (
	"crypto/rand"
	"errors"

	"github.com/jackc/pgx/v5/pgconn"
)

// This file lets a connection keep the plans of the statements that each tick and each put need.
// Planning one takes the server longer than running it.

// keyedPlans completes setDurability for such a statement. One plan must suit all its uses, however
// the tables grow, so it has to use the primary key. That also suits the table of requests, which
// is mostly deleted rows until the next vacuum: only a plain index scan marks those for later scans to skip.
const keyedPlans = `,
	CASE WHEN current_setting('plan_cache_mode', true) IS NOT NULL THEN set_config('plan_cache_mode', 'force_generic_plan', true) END,
	set_config('enable_seqscan', 'off', true),
	set_config('enable_bitmapscan', 'off', true)`

// maxKeyedList is the most keys that such a statement may look for. If the table was nearly empty when
// the plan was made, the plan may compare each of the role's rows with each key.
const maxKeyedList = 32

// byKey marks a frequent statement that finds all its rows through primary keys.
func (s statement) byKey() statement {
	s.keyed = true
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
