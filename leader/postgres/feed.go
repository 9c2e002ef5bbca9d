package postgres

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// channel carries "<role>/<record>" after each write.
const channel = "leadcron"

const (
	// watchTimeout bounds each exchange of a watch, whose caller sets no deadline.
	watchTimeout = 10 * time.Second
	// rereadPeriod bounds how long a watch misses a change that sends no
	// notification, such as an operator's DELETE, or keeps a useless connection.
	rereadPeriod = 5 * time.Second
	// pollPeriod replaces rereadPeriod where LISTEN does not work.
	pollPeriod = 500 * time.Millisecond
	// maxUnannounced is how many re-reads in a row may find a change, with no
	// notification in between, before LISTEN counts as broken. One alone may be
	// an operator's edit.
	maxUnannounced = 2
)

// feed brings watches up to date over one connection.
type feed struct {
	conn  *conn
	table table
	log   *onceLog
	// survey is used while shared says that there are several roles.
	survey survey
	shared *atomic.Bool

	period     time.Duration
	nextReread time.Time
	// unannounced counts toward maxUnannounced.
	unannounced int
}

// start subscribes to notifications, or else falls back on polling.
func (f *feed) start(ctx context.Context) error {
	schemas, found, err := f.table.rivals(ctx, f.conn)
	if err != nil {
		return err
	}
	if found && len(schemas) > 1 {
		f.log.warn("the database has several leadcron tables, and replicas that find different ones would each lead: set leader.schema", "schemas", schemas)
	}
	if f.conn.pooled {
		// In transaction mode LISTEN would stay on the server's connection, for
		// other clients to inherit, and a client cannot tell a pooler's mode.
		f.poll("the connection goes through a pooler")
		return nil
	}
	f.period = rereadPeriod
	err = f.conn.pg.Exec(ctx, "LISTEN "+channel).Close()
	if _, refused := errors.AsType[*pgconn.PgError](err); refused && !f.conn.pg.IsClosed() {
		f.poll(err.Error())
		return nil
	}
	return err
}

func (f *feed) poll(reason string) {
	f.period = pollPeriod
	f.log.warn("LISTEN cannot be used, so changes are found by polling", "reason", reason, "period", pollPeriod)
}

// step reads what is new or may have changed. It then waits for a notification,
// the next re-read or the end of wait.
func (f *feed) step(ctx, wait context.Context, watches []*watch) error {
	notified := f.conn.notified
	f.conn.notified = map[string]bool{}
	reread := time.Until(f.nextReread) <= 0
	surprised := false
	var upToDate map[*watch]bool
	if reread {
		upToDate = f.findUpToDate(ctx, watches)
	}
	for _, w := range watches {
		isPoll := w.pollIsDue.Swap(false)
		w.polls = w.polls || isPoll
		expected := isPoll || !w.reported || notified[w.key.role+"/"+w.key.record]
		if !expected && (!reread || upToDate[w]) {
			continue
		}
		changed, err := f.refresh(ctx, w)
		if err != nil {
			return err
		}
		surprised = surprised || changed && !expected && !w.polls
	}
	switch {
	case len(notified) > 0 || reread && !surprised:
		f.unannounced = 0
	case surprised:
		f.unannounced++
	}
	if f.unannounced == maxUnannounced && f.period != pollPeriod {
		f.poll("notifications do not arrive")
	}
	if reread {
		f.nextReread = time.Now().Add(f.period)
	}
	if len(f.conn.notified) > 0 {
		return nil // they came in during the reads
	}

	wait, cancel := context.WithDeadline(wait, f.nextReread)
	defer cancel()
	err := f.conn.pg.WaitForNotification(wait)
	if wait.Err() != nil && !f.conn.pg.IsClosed() {
		return ctx.Err()
	}
	return err
}

// refresh reports a record's state to its watch, unless the watch has it.
func (f *feed) refresh(ctx context.Context, w *watch) (changed bool, _ error) {
	ctx, cancel := context.WithTimeout(ctx, watchTimeout)
	defer cancel()
	state, err := w.read(ctx, f.conn, w.version)
	if err != nil || w.reported && state.Version == w.version {
		return false, err
	}
	w.report(state)
	return true, nil
}
