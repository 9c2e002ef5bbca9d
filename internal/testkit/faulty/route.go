package faulty

import (
	"context"
	"fmt"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/resting"
)

// This file is how a process reaches the records other than the lock.

// Part names what a Request was for.
type Part string

// The parts of a role's records. A request for the head and rows together is the Head's.
const (
	Head    Part = "head"
	Base    Part = "base"
	Mailbox Part = "mailbox"
	History Part = "history"
)

// Request is a read or a write that has returned.
type Request struct {
	// Sent is on the true clock.
	Sent time.Time
	Part Part
	// Guest says that it came through [Process.GuestBackend].
	Guest bool
	// Bytes is the size of a write, and 0 for a read.
	Bytes int
	Err   error
}

// route sends a process's requests for one Part, and calls its OnRequest.
type route struct {
	process *Process
	part    Part
	guest   bool
}

func (r route) fate() Fate {
	fate := r.process.fate()
	if r.part != History {
		half := time.Duration(r.process.ledgerDelay.Load()) / 2
		fate.There += half
		fate.Back += half
	}
	return fate
}

func (r route) refusal(write bool) error {
	switch {
	case write && r.part != Mailbox && r.process.mailboxOnly.on.Load():
		return backend.Denied(fmt.Errorf("the %s may not be written", r.part))
	case write && (r.part == Head || r.part == Base) && r.process.ledgerRefused.on.Load():
		return errRefused
	}
	return nil
}

// send makes a read or, with a size above 0, a write.
func send[R any](ctx context.Context, r route, size int, serve func(context.Context) (R, error)) (R, error) {
	sent := time.Now()
	value, err := request(ctx, r.process, r.fate, func(ctx context.Context) (none R, _ error) {
		if err := r.refusal(size > 0); err != nil {
			return none, err
		}
		return serve(ctx)
	})
	if r.process.OnRequest != nil {
		r.process.OnRequest(Request{Sent: sent, Part: r.part, Guest: r.guest, Bytes: size, Err: err})
	}
	return value, err
}

func unlessDeaf[T any](r route, seen func(T)) func(T) {
	return func(report T) {
		if r.part != Mailbox || !r.process.deaf.on.Load() {
			seen(report)
		}
	}
}

// routedRecord is a record at the end of a route.
type routedRecord struct {
	route
	record backend.Record[[]byte]
}

func (r routedRecord) Load(ctx context.Context) (backend.Snapshot[[]byte], error) {
	return send(ctx, r.route, 0, r.record.Load)
}

func (r routedRecord) Swap(ctx context.Context, old backend.Version, value []byte) (backend.Version, error) {
	return send(ctx, r.route, len(value), func(ctx context.Context) (backend.Version, error) { return r.record.Swap(ctx, old, value) })
}

func (r routedRecord) Watch(ctx context.Context, seen func(backend.Snapshot[[]byte])) error {
	return watch(ctx, r.process, r.record.Watch, unlessDeaf(r.route, seen))
}

// routedRows is a process's way to the rows.
type routedRows struct {
	process *Process
	guest   bool
	rows    rows
}

func (r routedRows) to(part Part) route { return route{r.process, part, r.guest} }

// nothing is the answer to a request that has only an error.
type nothing struct{}

func sendPlain(ctx context.Context, r route, size int, serve func(context.Context) error) error {
	_, err := send(ctx, r, size, func(ctx context.Context) (nothing, error) { return nothing{}, serve(ctx) })
	return err
}

func (r routedRows) Prepare(ctx context.Context) error {
	return sendPlain(ctx, r.to(Base), 0, r.rows.Prepare)
}

func (r routedRows) Swap(ctx context.Context, old backend.Version, head []byte, changes *backend.RowChanges) (backend.Version, error) {
	size := len(head) + sizeOfRows(changes.History)
	for name, entry := range changes.Entries {
		size += len(name) + len(entry)
	}
	for _, row := range changes.Resting.Rows {
		size += len(row.Name) + len(row.Value) + len(row.Spec)
	}
	return send(ctx, r.to(Head), size, func(ctx context.Context) (backend.Version, error) { return r.rows.Swap(ctx, old, head, changes) })
}

func (r routedRows) Load(ctx context.Context, selection resting.Selection) (backend.Snapshot[[]byte], resting.Found, error) {
	type loaded struct {
		head  backend.Snapshot[[]byte]
		found resting.Found
	}
	l, err := send(ctx, r.to(Base), 0, func(ctx context.Context) (l loaded, err error) {
		l.head, l.found, err = r.rows.Load(ctx, selection)
		return l, err
	})
	return l.head, l.found, err
}

func (r routedRows) CountWakes(ctx context.Context, spans []resting.Span) ([]backend.Backlog, error) {
	return send(ctx, r.to(Base), 0, func(ctx context.Context) ([]backend.Backlog, error) { return r.rows.CountWakes(ctx, spans) })
}

func (r routedRows) AddHistory(ctx context.Context, history []backend.HistoryRow) error {
	return sendPlain(ctx, r.to(History), sizeOfRows(history), func(ctx context.Context) error { return r.rows.AddHistory(ctx, history) })
}

func sizeOfRows(history []backend.HistoryRow) (size int) {
	for _, row := range history {
		size += len(row.Job) + len(row.Value)
	}
	return size
}

func (r routedRows) History(ctx context.Context, filter backend.HistoryFilter) ([]backend.HistoryRow, error) {
	return send(ctx, r.to(History), 0, func(ctx context.Context) ([]backend.HistoryRow, error) { return r.rows.History(ctx, filter) })
}

func (r routedRows) CountHistory(ctx context.Context, limit int) (int, error) {
	return send(ctx, r.to(History), 0, func(ctx context.Context) (int, error) { return r.rows.CountHistory(ctx, limit) })
}

func (r routedRows) TrimHistory(ctx context.Context, trim backend.HistoryTrim) (int, time.Time, error) {
	type trimmed struct {
		rows   int
		newest time.Time
	}
	t, err := send(ctx, r.to(History), 1, func(ctx context.Context) (t trimmed, err error) {
		t.rows, t.newest, err = r.rows.TrimHistory(ctx, trim)
		return t, err
	})
	return t.rows, t.newest, err
}

func (r routedRows) IndexHistory(ctx context.Context) error { return r.rows.IndexHistory(ctx) }

func (r routedRows) LettersFor(ctx context.Context, jobs []string, withOthers bool) ([]backend.Letter, error) {
	return send(ctx, r.to(Mailbox), 0, func(ctx context.Context) ([]backend.Letter, error) { return r.rows.LettersFor(ctx, jobs, withOthers) })
}

func (r routedRows) Waiting(ctx context.Context, ids []string) ([]string, error) {
	return send(ctx, r.to(Mailbox), 0, func(ctx context.Context) ([]string, error) { return r.rows.Waiting(ctx, ids) })
}

func (r routedRows) Mailbox() backend.Mailbox { return routedLetters{r.to(Mailbox), r.rows.Mailbox()} }

type routedLetters struct {
	route
	letters backend.Mailbox
}

// Post lands once, since a database's client does not send a statement again by itself.
func (m routedLetters) Post(ctx context.Context, posted []backend.Letter) error {
	landed := false
	return sendPlain(ctx, m.route, len(posted), func(ctx context.Context) error {
		if landed {
			return nil
		}
		landed = true
		return m.letters.Post(ctx, posted)
	})
}

func (m routedLetters) Remove(ctx context.Context, ids []string) error {
	return sendPlain(ctx, m.route, len(ids), func(ctx context.Context) error { return m.letters.Remove(ctx, ids) })
}

func (m routedLetters) Load(ctx context.Context) ([]backend.Letter, error) {
	return send(ctx, m.route, 0, m.letters.Load)
}

func (m routedLetters) Watch(ctx context.Context, expectsPuts func() bool, seen func([]backend.Letter)) error {
	follow := func(ctx context.Context, seen func([]backend.Letter)) error {
		return m.letters.Watch(ctx, expectsPuts, seen)
	}
	return watch(ctx, m.process, follow, unlessDeaf(m.route, seen))
}
