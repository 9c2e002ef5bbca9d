package rows

import (
	"context"
	"sync/atomic"

	"golang.org/x/time/rate"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/ledger"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/internal/store"
	"github.com/leadcron/leadcron/scheduler/internal/store/history"
	"github.com/leadcron/leadcron/scheduler/internal/store/mailbox"
)

const (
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
	// addedResults counts the rows that this process has added to the history.
	addedResults atomic.Int64
}

func (s *rowStore) NewLeader(c store.LeaderConfig) store.Leader {
	l := &leader{backend: s.backend, config: c, terms: history.NewRecordWriter(s.backend)}
	l.Recorder = history.NewRecorder(l.writeNews, s.backend.WriteBudget, c.Log)
	l.failureOutput = rate.NewLimiter(failureOutputRate, failureOutputBurst)
	return l
}

func (l *leader) Begin(session *ledger.Session) *store.Session {
	l.hasSession.Store(true)
	inbox := mailbox.NewInbox(lettersOf(l.backend, l.config.HasTasks), session, l.config.OnNews, l.config.Log)
	return store.NewSession(session, &writer{leader: l, session: session, census: census{soon: make(chan struct{}, 1)}}, inbox)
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
	results := len(rows)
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
	l.addedResults.Add(int64(results))
	news.KeepOnlyTerms()
	if news.IsEmpty() {
		return size, nil
	}
	_, err := l.terms.Add(ctx, news)
	return size, err
}
