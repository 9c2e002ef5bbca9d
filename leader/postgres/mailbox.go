package postgres

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/leadcron/leadcron/internal/backend"
)

const (
	// mailboxRecord is the mailbox's name in notifications.
	mailboxRecord = "mailbox"
	notifyMailbox = `SELECT pg_notify('` + channel + `', $1 || '/` + mailboxRecord + `')`

	// PostgreSQL's JSON operators refuse some payloads, so these go by how a letter begins.
	isNoPut     = `left(value, 12) <> '{"kind":"put'`
	isNoBulk    = `left(value, 18) <> '{"kind":"put-many"'`
	jobOfLetter = `split_part(left(value, 256), '"', 8)`

	// inTransaction begins the ID of a letter that an application's transaction has posted.
	inTransaction = "tx-"

	// urgentLetters has those that are no puts, which must not wait.
	urgentLetters = `SELECT position, id, value FROM {requests} WHERE role = $1 AND ` + isNoPut

	// Transactions can put any number of jobs. Of over a thousand letters, listedLetters has only the oldest, the
	// urgent ones, and the puts of their jobs, which must stay in order with them. It finds fewer by the primary
	// key, since the index of positions begins with all the letters that have gone since the last vacuum.
	listedLetters = `
		WITH few AS (SELECT position, id, value FROM {requests} WHERE role = $1 ORDER BY id LIMIT 1001),
		urgent AS (` + urgentLetters + `)
		SELECT * FROM few WHERE (SELECT count(*) FROM few) <= 1000
		UNION ALL SELECT * FROM (
			(SELECT position, id, value FROM {requests} WHERE role = $1 AND position > 0 ORDER BY position LIMIT 1000)
			UNION ALL SELECT * FROM urgent
			UNION ALL SELECT found.* FROM (SELECT DISTINCT ` + jobOfLetter + ` AS job FROM urgent) AS wanted, ` + lettersOfJob + `
		) AS many WHERE (SELECT count(*) FROM few) > 1000`

	// lettersOfJob follows an item of a FROM list with a column "job". Its range and order leave the planner only the index of jobs.
	lettersOfJob = `LATERAL (SELECT position, id, value FROM {requests}
		WHERE role = $1 AND id <> '' AND ` + jobOfLetter + ` BETWEEN job AND job ORDER BY ` + jobOfLetter + `) AS found`

	// joinLetters has the letters' IDs and values in one text, with separators between. It comes before an item of a FROM list.
	joinLetters = `SELECT coalesce(string_agg(id || chr(30) || value, chr(30) ORDER BY position), '') FROM `
	// selectLetters leaves out the values of the letters whose IDs are in $2, with commas between.
	selectLetters = joinLetters + `(SELECT DISTINCT ON (position) position, id,
		CASE WHEN id = ANY (string_to_array($2, ',')) THEN '' ELSE value END AS value FROM (` + listedLetters + `) AS listed) AS letters`
	// largeLetter is the size from which a watch reads a letter only once.
	largeLetter = 16 << 10

	// A poll for letters comes after an eighth of the time since the last one, within these bounds.
	minPoll, maxPoll = 10 * time.Millisecond, 250 * time.Millisecond

	// A transaction that writes nothing does not wait for the standby, so it would not
	// show that an earlier removal is safe. Each removal therefore adds and removes this row.
	insertPlaceholder = `INSERT INTO {requests} (role, id, value) VALUES ($1, '', '{}') ON CONFLICT DO NOTHING`
)

// mailbox is a role's rows of leadcron_requests.
type mailbox struct{ *rows }

func (m mailbox) Post(ctx context.Context, letters []backend.Letter) error {
	var ids, values list
	for _, l := range letters {
		ids.add(l.ID)
		values.addBytes(l.Value)
	}
	counted, limit := "true", backend.MaxLetters
	if letters[0].Urgent {
		counted, limit = isNoPut, 2*backend.MaxLetters
	}
	args := m.newArguments()
	args.plan = keptPlan
	sql := `WITH posted AS (INSERT INTO {requests} (role, id, value)
		SELECT $1, id, value FROM unnest(` + args.list(&ids) + `, ` + args.list(&values) + `) WITH ORDINALITY AS letter (id, value, n)
		WHERE (SELECT count(*) FROM (SELECT FROM {requests} WHERE role = $1 AND ` + counted + ` LIMIT ` + strconv.Itoa(limit) + `) AS waiting) <= ` + args.text(strconv.Itoa(limit-len(letters))) + `
		ORDER BY n RETURNING id) ` + notifyMailbox + ` FROM posted LIMIT 1`
	result, err := m.runBuilt(ctx, "write to the mailbox", m.others, writing, sql, args)
	if err == nil && len(result.Rows) == 0 {
		return backend.ErrFull
	}
	return nameRight(err, "INSERT on leadcron_requests")
}

func (m mailbox) Remove(ctx context.Context, ids []string) error {
	args := m.newArguments()
	sql := `WITH removed AS (DELETE FROM {requests} WHERE role = $1 AND (id = '' OR id = ANY (` + args.list(listOf(ids)) + `))) ` + notifyMailbox
	table := m.head.table
	_, err := m.run(ctx, "empty the mailbox", m.others, writing, table.expand(insertPlaceholder, m.head.key.role), table.expand(sql, args.values...))
	return err
}

func (m mailbox) Load(ctx context.Context) ([]backend.Letter, error) {
	result, err := m.run(ctx, "read the mailbox", m.others, reading, m.head.table.expand(selectLetters, m.head.key.role, "").byKey())
	if err != nil {
		return nil, unlessNoTable(err)
	}
	return splitLetters(onlyValue(result)), nil
}

func (r *rows) LettersFor(ctx context.Context, jobs []string, withOthers bool) ([]backend.Letter, error) {
	args := r.newArguments()
	args.plan = keptPlan
	letters := urgentLetters
	if withOthers {
		letters = `SELECT * FROM (` + listedLetters + `) AS listed`
	}
	letters += ` UNION ALL SELECT found.* FROM unnest(` + args.list(listOf(jobs)) + `) AS job, ` + lettersOfJob
	sql := joinLetters + `(SELECT DISTINCT ON (position) * FROM (` + letters + `) AS picked WHERE ` + isNoBulk + `) AS letters`
	result, err := r.runBuilt(ctx, "read the mailbox", r.others, reading, sql, args)
	if err != nil {
		return nil, unlessNoTable(err)
	}
	return splitLetters(onlyValue(result)), nil
}

func onlyValue(result *pgconn.Result) []byte {
	if len(result.Rows) == 0 {
		return nil
	}
	return result.Rows[0][0]
}

func splitLetters(joined []byte) (letters []backend.Letter) {
	parts := bytes.Split(joined, []byte(separator))
	for i := 0; i+1 < len(parts); i += 2 {
		letters = append(letters, backend.Letter{ID: string(parts[i]), Value: parts[i+1]})
	}
	return letters
}

func (m mailbox) Watch(ctx context.Context, expectsPuts func() bool, seen func([]backend.Letter)) error {
	lastLetter := time.Now().Add(-time.Hour)
	nextPoll := func() (_ time.Duration, reads bool) {
		if !expectsPuts() {
			return time.Second, false
		}
		return min(max(time.Since(lastLetter)/8, minPoll), maxPoll), true
	}
	// A snapshot has only the version. latest has the letters of that or of a later read.
	var latest atomic.Pointer[[]backend.Letter]
	latest.Store(new([]backend.Letter))
	read := func(ctx context.Context, c *conn, _ backend.Version) (snapshot, error) {
		letters, err := m.readAfter(ctx, c, *latest.Load())
		if err == nil {
			latest.Store(&letters)
		}
		return snapshot{Version: versionOfLetters(letters)}, err
	}
	err := m.letters.watch(ctx, key{m.head.key.role, mailboxRecord}, read, nextPoll, func(snapshot) {
		letters := *latest.Load()
		if len(letters) > 0 {
			lastLetter = time.Now()
		}
		seen(letters)
	})
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("cannot watch the mailbox of role %q: %w", m.head.key.role, err)
	}
	return err
}

// readAfter takes the large letters that an earlier read has from that.
func (m mailbox) readAfter(ctx context.Context, c *conn, earlier []backend.Letter) ([]backend.Letter, error) {
	known := map[string][]byte{}
	for _, l := range earlier {
		if len(l.Value) >= largeLetter {
			known[l.ID] = l.Value
		}
	}
	knownIDs := strings.Join(slices.Collect(maps.Keys(known)), ",")
	result, err := c.transact(ctx, m.head.table.expand(selectLetters, m.head.key.role, knownIDs).byKey())
	if err != nil {
		return nil, markDenied(err)
	}
	letters := splitLetters(onlyValue(result))
	for i, l := range letters {
		if known[l.ID] != nil {
			letters[i].Value = known[l.ID]
		}
	}
	return letters, nil
}

// versionOfLetters goes by their IDs, since a letter never changes.
func versionOfLetters(letters []backend.Letter) backend.Version {
	ids := sha256.New()
	for _, l := range letters {
		ids.Write([]byte(l.ID + separator))
	}
	return backend.Version(ids.Sum(nil))
}

func (r *rows) Waiting(ctx context.Context, ids []string) ([]string, error) {
	args := r.newArguments()
	args.plan = keptPlan
	sql := `SELECT key FROM unnest(` + args.list(listOf(ids)) + `) AS key WHERE (SELECT true FROM {requests} WHERE role = $1 AND id = key)`
	result, err := r.runBuilt(ctx, "read the mailbox", r.others, reading, sql, args)
	if err != nil {
		return nil, err
	}
	waiting := make([]string, len(result.Rows))
	for i, row := range result.Rows {
		waiting[i] = string(row[0])
	}
	return waiting, nil
}
