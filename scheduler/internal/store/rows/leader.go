package rows

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/ledger"
	"github.com/leadcron/leadcron/internal/retry"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/internal/store"
	"github.com/leadcron/leadcron/scheduler/internal/store/history"
	"github.com/leadcron/leadcron/scheduler/internal/store/mailbox"
)

const (
	expiryPeriod  = time.Minute
	expiryTimeout = 30 * time.Second
	// expiryBatch keeps each transaction short.
	expiryBatch = 10_000
	// The rows of failures take this many bytes of output a second, after a burst.
	failureOutputRate  = 256 << 10
	failureOutputBurst = 4 << 20
)

// leader leaves each result to the Commit that settles its run. Its Recorder
// writes the results that no Commit takes, each job's latest output, and the terms.
type leader struct {
	*history.Recorder
	backend *backend.Store
	config  store.LeaderConfig
	terms   *history.RecordWriter
	// failureOutput keeps a storm of failures from slowing the ledger's writes.
	failureOutput *rate.Limiter
	hasSession    atomic.Bool
}

func (s *rowStore) NewLeader(c store.LeaderConfig) store.Leader {
	l := &leader{backend: s.backend, config: c, terms: history.NewRecordWriter(s.backend)}
	l.Recorder = history.NewRecorder(l.writeNews, s.backend.WriteBudget, c.Log)
	l.failureOutput = rate.NewLimiter(failureOutputRate, failureOutputBurst)
	return l
}

func (l *leader) Begin(session *ledger.Session) *store.Session {
	l.hasSession.Store(true)
	inbox := mailbox.NewInbox(lettersOf(l.backend), session, l.config.OnNews, l.config.Log)
	return store.NewSession(session, &writer{leader: l, session: session}, inbox)
}

func (l *leader) AddResult(r *jobstate.Result) {
	if !l.hasSession.Load() {
		l.Recorder.AddResult(r)
	}
}

func (w *writer) Close(unwritten func() []*jobstate.Result) {
	w.hasSession.Store(false)
	for _, r := range unwritten() {
		w.AddResult(r)
	}
}

// writeNews is a [history.WriteFunc].
func (l *leader) writeNews(ctx context.Context, news *history.News) (size int, _ error) {
	var rows []backend.HistoryRow
	for _, r := range news.Results() {
		rows = append(rows, rowOf(&r))
	}
	for job, output := range news.LatestOutputs() {
		row := outputRowOf(job, output)
		rows = append(rows, row)
		size += len(row.Value)
	}
	if len(rows) > 0 {
		if err := l.backend.Rows.AddHistory(ctx, rows); err != nil {
			return size, err
		}
	}
	news.KeepOnlyTerms()
	if news.IsEmpty() {
		return size, nil
	}
	_, err := l.terms.Add(ctx, news)
	return size, err
}

// Run deletes what is older than the retention.
func (w *writer) Run(ctx context.Context) {
	fault := retry.NewFault(w.config.Log, "delete old results from the history")
	record := history.NewRecordWriter(w.backend)
	for retry.Sleep(ctx, expiryPeriod) {
		before := w.backend.Clock.Now().Add(-w.config.Retention)
		err := w.expire(ctx, record, before)
		if ctx.Err() == nil {
			fault.Report(err)
		}
	}
}

// expire also goes through the record, in which earlier releases have kept results.
func (w *writer) expire(ctx context.Context, record *history.RecordWriter, before time.Time) error {
	for deleted := expiryBatch; deleted == expiryBatch; {
		bounded, cancel := context.WithTimeout(ctx, expiryTimeout)
		var err error
		deleted, err = w.backend.Rows.ExpireHistory(bounded, before, expiryBatch)
		cancel()
		if err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, expiryTimeout)
	defer cancel()
	return record.Expire(ctx, before)
}
