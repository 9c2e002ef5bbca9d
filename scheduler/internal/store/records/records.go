package records

import (
	"context"
	"slices"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/budget"
	"github.com/leadcron/leadcron/internal/ledger"
	"github.com/leadcron/leadcron/internal/resting"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/internal/store"
	"github.com/leadcron/leadcron/scheduler/internal/store/head"
	"github.com/leadcron/leadcron/scheduler/internal/store/history"
	"github.com/leadcron/leadcron/scheduler/internal/store/mailbox"
)

type recordStore struct {
	*mailbox.Client
	backend *backend.Store
}

// New returns the Store of a backend that has Shards and a Mailbox.
func New(b *backend.Store) store.Store {
	return &recordStore{Client: mailbox.NewClient(b, letters{b}), backend: b}
}

// CountWakes finds none, since all entries are held.
func (s *recordStore) CountWakes(_ context.Context, spans []resting.Span) ([]backend.Backlog, error) {
	return make([]backend.Backlog, len(spans)), nil
}

func (s *recordStore) Limits() jobstate.Limits { return shardedLimits(s.backend) }

func shardedLimits(b *backend.Store) jobstate.Limits {
	return store.Limits(b, shardedRecords*b.MaxBytes)
}

func (s *recordStore) Committed(ctx context.Context, jobs []string) (*head.Contents, error) {
	l, _, err := ledger.Load(ctx, s.backend)
	if err != nil {
		return nil, err
	}
	return readEntries(ctx, s.backend, l, jobs)
}

func readEntries(ctx context.Context, b *backend.Store, l ledger.Head, jobs []string) (*head.Contents, error) {
	contents, _, err := readLedger(ctx, b, l, jobs)
	return contents, err
}

// readLedger reads the shards that a head names, as far as they have the jobs.
func readLedger(ctx context.Context, b *backend.Store, l ledger.Head, jobs []string) (*head.Contents, *foundBase, error) {
	body, err := head.Decode(l)
	if err != nil {
		return nil, nil, err
	}
	if body.Rows != nil {
		return nil, nil, head.ErrOtherBase
	}
	only := head.EntriesOf(jobs)
	found, err := readShards(ctx, b, body.Shards, func(i int) bool {
		hasJob := only == nil || slices.ContainsFunc(only, func(name string) bool { return shardOf(name) == i })
		return hasJob && body.Shards[i] != head.Stamp{}
	})
	if err != nil {
		return nil, nil, err
	}
	contents, err := head.Join(l, body, found.entries(), only, found.damage(body.Entries))
	return contents, found, err
}

func (s *recordStore) Results(ctx context.Context, q history.Query) (history.Past, error) {
	contents, err := s.Committed(ctx, q.Jobs())
	if err != nil {
		return history.Past{}, err
	}
	record, err := history.Load(ctx, s.backend)
	if err != nil {
		return history.Past{}, err
	}
	past := record.PastWith(contents, nil, q)
	past.Gaps = record.Gaps(ctx, s.backend, contents, q)
	return past, nil
}

func (s *recordStore) IsRecorded(ctx context.Context, r *jobstate.Result) (bool, error) {
	record, err := history.Load(ctx, s.backend)
	return err == nil && record.IsWrittenUpTo(r), err
}

func (s *recordStore) Output(ctx context.Context, runID string, _ time.Time) (history.OutputSearch, error) {
	record, err := history.Load(ctx, s.backend)
	if err != nil {
		return history.OutputSearch{}, err
	}
	return record.FindOutput(runID), nil
}

// leader gives every result to its Recorder.
type leader struct {
	*history.Recorder
	backend *backend.Store
	config  store.LeaderConfig
	// headPacer holds back the writes of the head, and basePacer the copies.
	headPacer, basePacer *budget.Pacer
}

func (s *recordStore) NewLeader(c store.LeaderConfig) store.Leader {
	b := s.backend
	return &leader{
		Recorder: history.NewRecorder(history.NewRecordWriter(b).Add, b.WriteBudget, c.Log),
		backend:  b, config: c, headPacer: budget.NewPacer(b.WriteBudget), basePacer: budget.NewPacer(b.WriteBudget),
	}
}

func (l *leader) Begin(session *ledger.Session) *store.Session {
	l.headPacer.ForfeitSavings()
	l.basePacer.ForfeitSavings()
	inbox := mailbox.NewInbox(letters{l.backend}, session, l.config.OnNews, l.config.Log)
	w := &writer{leader: l, session: session, work: make(chan struct{}, 1), quiet: time.NewTimer(quietTime)}
	w.quiet.Stop()
	return store.NewSession(session, w, inbox)
}
