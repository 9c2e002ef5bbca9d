package postgres

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/leadcron/leadcron/internal/backend"
)

// The statements that open a transaction. What they set ends with it, so a
// pooler can give the server's connection to another client.
const (
	// At a stricter level, to lose a race would be an error.
	setIsolation = `SET transaction_isolation = 'read committed'`
	// A commit must wait for the disk and for any synchronous standby; only
	// remote_apply waits longer than "on". No warning may be filtered out: see
	// onNotice.
	setDurability = `
		SELECT current_setting('transaction_read_only'),
			set_config('client_min_messages', 'warning', true),
			CASE WHEN current_setting('synchronous_commit') <> 'remote_apply'
				THEN set_config('synchronous_commit', 'on', true) END`
)

const describeServer = `SELECT pg_is_in_recovery(), current_setting('transaction_read_only'), pg_backend_pid()`

var (
	errStandby       = errors.New("the server is a standby")
	errReadOnly      = backend.Denied(errors.New("the server is read-only, or is so for this user"))
	errNotReplicated = errors.New("the wait for the synchronous standby was cancelled, so a failover could lose the write")
)

// conn is a connection, for one goroutine at a time.
type conn struct {
	pg *pgconn.PgConn
	// address is the host and port, as the DSN has them.
	address string
	// writable says that the server took writes when the connection was made.
	writable bool
	// pooled says that a pooler lies between this process and the server.
	pooled bool
	// prepared is nil if no statement may be prepared.
	prepared preparedNames
	// current ends when a later connection has found the primary at another
	// address. It is nil unless the connection is writable.
	current context.Context

	// notified has the payloads of the notifications that have arrived.
	notified map[string]bool
	// waitCancelled says that the last commit did not wait for the standby.
	waitCancelled bool
}

// openConn connects to the one host of config.
func openConn(ctx context.Context, config *pgconn.Config, address string) (*conn, error) {
	c := &conn{address: address, notified: map[string]bool{}}
	config.OnNotice = c.onNotice
	config.OnNotification = c.onNotification
	checkTarget := config.ValidateConnect // from the DSN's target_session_attrs
	config.ValidateConnect = func(ctx context.Context, pg *pgconn.PgConn) error {
		standby, err := c.describe(ctx, pg)
		switch {
		case err != nil:
			return err
		case checkTarget != nil:
			return checkTarget(ctx, pg)
		case standby:
			return errStandby // its reads are stale
		}
		return nil
	}
	pg, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	c.pg = pg
	if !c.pooled {
		c.prepared = preparedNames{}
	}
	return c, nil
}

// describe asks the server about itself, and sets writable and pooled.
func (c *conn) describe(ctx context.Context, pg *pgconn.PgConn) (standby bool, _ error) {
	results, err := pg.Exec(ctx, describeServer).ReadAll()
	if err != nil {
		return false, err
	}
	row, err := onlyRow(results, 0, 3)
	if err != nil {
		return false, err
	}
	c.writable = string(row[1]) == "off"
	// A pooler makes up the process ID that it gives a client at login.
	c.pooled = string(row[2]) != strconv.FormatUint(uint64(pg.PID()), 10)
	return string(row[0]) == "t", nil
}

// onNotice looks for the one sign that a commit's wait for the standby was
// cancelled: the server sends a warning, and then reports success. The text of
// the warning depends on the server's language, but its origin does not.
func (c *conn) onNotice(_ *pgconn.PgConn, n *pgconn.Notice) {
	if n.Routine == "SyncRepWaitForLSN" {
		c.waitCancelled = true
	}
}

// onNotification ignores the channels that other clients of a pooler have listened to.
func (c *conn) onNotification(_ *pgconn.PgConn, n *pgconn.Notification) {
	if n.Channel == channel {
		c.notified[n.Payload] = true
	}
}

// statement is SQL and its arguments, as text.
type statement struct {
	sql  string
	args []string
	plan planKind
	// takesName says that the arguments are names in the database. Others are ASCII or JSON.
	takesName bool
}

// transact runs the statements as one transaction, and returns the result of
// the last. With no error, the commit is as durable as the server can make it.
//
// It sends all in one go, commit included, so a replica that freezes holds no
// lock in the database.
func (c *conn) transact(ctx context.Context, statements ...statement) (*pgconn.Result, error) {
	statements = c.escapeArguments(statements)
	result, err := c.send(ctx, statements)
	if c.mustReadInUTF8(result, err) {
		result, err = c.send(ctx, slices.Concat([]statement{{sql: useUTF8}}, statements))
	}
	if err != nil {
		return nil, err
	}
	unescapeRows(result)
	return result, nil
}

// send is transact, with arguments and rows as the server takes and gives them.
func (c *conn) send(ctx context.Context, statements []statement) (*pgconn.Result, error) {
	plan := statements[0].plan
	opening, columns := plan.opening()
	all := append([]statement{{sql: setIsolation}, opening}, statements...)
	var batch pgconn.Batch
	added := c.prepared.add(&batch, all, plan == keptPlan)
	c.waitCancelled = false
	results, err := c.pg.ExecBatch(ctx, &batch).ReadAll()
	if lostPrepared(err) && c.prepared != nil {
		c.prepared = nil
		return c.send(ctx, statements)
	}

	row, rowErr := onlyRow(results, 1, columns)
	switch {
	case rowErr == nil && c.writable && string(row[0]) == "on":
		// What was read may be stale, since another server may have taken over.
		return nil, fmt.Errorf("%s: %w", c.address, errReadOnly)
	case err != nil:
		return nil, err
	case rowErr != nil:
		return nil, rowErr
	case c.waitCancelled:
		return nil, errNotReplicated
	}
	maps.Copy(c.prepared, added)
	return results[len(all)-1], nil
}

// onlyRow returns the row of results[i], which must have that many columns.
func onlyRow(results []*pgconn.Result, i, columns int) ([][]byte, error) {
	if i >= len(results) || len(results[i].Rows) != 1 || len(results[i].Rows[0]) != columns {
		return nil, errors.New("the server's answer has an unexpected shape")
	}
	return results[i].Rows[0], nil
}

// close sends a goodbye and waits for no answer.
func (c *conn) close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = c.pg.Close(ctx) // the socket is closed in any case
}
