package rows

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/retry"
	"github.com/leadcron/leadcron/scheduler/internal/store/head"
	"github.com/leadcron/leadcron/scheduler/internal/store/history"
	"github.com/leadcron/leadcron/scheduler/jobtype"
)

// This file keeps the history within its bounds: by age, and by rows.

const (
	// What is too old is deleted once in each expiryPeriod. While the history has too many rows, it is trimmed each trimPeriod.
	expiryPeriod, trimPeriod = time.Minute, time.Second
	// recountPeriod is how long a count of the rows is carried forward.
	recountPeriod = time.Hour
	// keepSuccess is the least time for which a success is kept, however many failures there are.
	keepSuccess = time.Minute
	// trimBatch keeps each transaction short.
	trimBatch   = 5000
	trimTimeout = 30 * time.Second
)

var failures = []string{string(jobtype.Failed), string(jobtype.TimedOut), string(jobtype.Interrupted)}

// trimmer is what a term knows of the history's size.
type trimmer struct {
	// Only keepTrimming uses these. The history has about surplus rows more than this process has added.
	surplus   int64
	countedAt time.Time
	// successesFrom is where the search for old successes goes on.
	successesFrom time.Time

	mu sync.Mutex
	// dropped has the two times of its kind.
	dropped head.WriterNote
}

// takeOver keeps the later of each time.
func (t *trimmer) takeOver(other head.WriterNote) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if other.SuccessesDropped.After(t.dropped.SuccessesDropped) {
		t.dropped.SuccessesDropped = other.SuccessesDropped
	}
	if other.FailuresDropped.After(t.dropped.FailuresDropped) {
		t.dropped.FailuresDropped = other.FailuresDropped
	}
}

func (t *trimmer) note(retention time.Duration) head.WriterNote {
	t.mu.Lock()
	defer t.mu.Unlock()
	note := t.dropped
	note.HistoryRetention = retention
	return note
}

func (w *writer) keepTrimming(ctx context.Context) {
	fault := retry.NewFault(w.config.Log, "delete old results from the history")
	record := history.NewRecordWriter(w.backend)
	expiredAt := time.Now()
	for pause := expiryPeriod; retry.Sleep(ctx, pause); {
		var err error
		if time.Since(expiredAt) >= expiryPeriod {
			expiredAt = time.Now()
			err = w.expire(ctx, record)
		}
		if err == nil {
			err = w.trimExcess(ctx)
		}
		if ctx.Err() == nil {
			fault.Report(err)
		}
		pause = expiryPeriod
		if err == nil && w.excess() > -w.config.HistoryRows/10 {
			pause = trimPeriod
		}
	}
}

// excess is how many rows the history has above its bound.
func (w *writer) excess() int {
	return int(w.trimmer.surplus+w.addedResults.Load()) - w.config.HistoryRows
}

// expire also goes through the record, in which earlier releases have kept results.
func (w *writer) expire(ctx context.Context, record *history.RecordWriter) error {
	before := w.backend.Clock.Now().Add(-w.config.Retention)
	if _, _, err := w.trim(ctx, backend.HistoryTrim{Before: before, Limit: math.MaxInt}); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, trimTimeout)
	defer cancel()
	return record.Expire(ctx, before)
}

// trimExcess deletes the oldest successes, and the oldest failures only when none of those is left.
func (w *writer) trimExcess(ctx context.Context) error {
	t, now := &w.trimmer, w.backend.Clock.Now()
	if err := w.countHistory(ctx); err != nil {
		return err
	}
	left, newest, err := w.trim(ctx, backend.HistoryTrim{From: t.successesFrom, Before: now.Add(-keepSuccess), Spare: failures, Limit: w.excess()})
	if !newest.IsZero() {
		t.successesFrom = newest
		t.takeOver(head.WriterNote{SuccessesDropped: newest})
	}
	if err != nil || left <= 0 {
		return err
	}
	_, newest, err = w.trim(ctx, backend.HistoryTrim{Before: now, Limit: left})
	t.takeOver(head.WriterNote{SuccessesDropped: newest, FailuresDropped: newest})
	return err
}

// countHistory stops at twice the bound. It then counts again the next time.
func (w *writer) countHistory(ctx context.Context) error {
	t := &w.trimmer
	if !t.countedAt.IsZero() && time.Since(t.countedAt) < recountPeriod {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	added, limit := w.addedResults.Load(), 2*w.config.HistoryRows
	rows, err := w.backend.Rows.CountHistory(ctx, limit)
	if err != nil {
		return err
	}
	t.surplus = int64(rows) - added
	if rows < limit {
		t.countedAt = time.Now()
	}
	return nil
}

// trim deletes in batches, and leaves the backend to the ticks for half of the time. It returns
// how much of the limit is left, and the time of the newest row that is gone.
func (w *writer) trim(ctx context.Context, all backend.HistoryTrim) (left int, newest time.Time, _ error) {
	for all.Limit > 0 {
		batch, began := all, time.Now()
		batch.Limit = min(all.Limit, trimBatch)
		bounded, cancel := context.WithTimeout(ctx, trimTimeout)
		deleted, last, err := w.backend.Rows.TrimHistory(bounded, batch)
		cancel()
		w.trimmer.surplus -= int64(deleted)
		if deleted > 0 {
			newest, all.From, all.Limit = last, last, all.Limit-deleted
		}
		if err != nil || deleted < batch.Limit {
			return all.Limit, newest, err
		}
		retry.Sleep(ctx, time.Since(began))
	}
	return all.Limit, newest, nil
}

// indexHistory tries until it has succeeded once.
func (w *writer) indexHistory(ctx context.Context) {
	fault := retry.NewFault(w.config.Log, "index the history")
	for retry.Sleep(ctx, expiryPeriod) {
		err := w.backend.Rows.IndexHistory(ctx)
		if ctx.Err() != nil {
			return
		}
		fault.Report(err)
		if err == nil {
			return
		}
	}
}
