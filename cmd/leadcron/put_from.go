package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/leadcron/leadcron/app/apitype"
	"github.com/leadcron/leadcron/scheduler"
)

// This file is put --from, which sends one part of a file while it reads the next.

// sendPart stores jobs that are prepared. It may tell onProgress how many are stored or refused so far.
type sendPart func(ctx context.Context, onProgress func(done int)) (apitype.StoredMany, error)

// preparedPart is ready to be sent. readErr is why no part follows, if that is not the end of the file.
type preparedPart struct {
	filePart
	send    sendPart
	readErr error
}

// loadCounts is the result of put --from, in lines.
type loadCounts struct {
	Stored  int `json:"stored"`
	Refused int `json:"refused"`
}

func (c loadCounts) String() string {
	return fmt.Sprintf("stored %s, refused %s", countOf(c.Stored, "job"), countOf(c.Refused, "line"))
}

// load is one run of put --from.
type load struct {
	*remote
	progress *progressLine
	// counts is about the lines up to doneUpTo, each of which is stored, refused or blank.
	counts   loadCounts
	doneUpTo int
}

func putFrom(ctx context.Context, r *remote, path string) error {
	r.warnIfLeaderless(ctx)
	name, input := "standard input", r.cmd.InOrStdin()
	if path != "-" {
		opened, err := os.Open(path)
		if err != nil {
			return usageError{err}
		}
		defer opened.Close()
		name, input = path, opened
	}
	file := newJobFile(input)
	if err := file.checkForm(); err != nil {
		return usageError{fmt.Errorf("%s: %w", name, err)}
	}

	l := &load{remote: r, progress: newProgressLine(r.cmd.ErrOrStderr())}
	err := l.storeAll(r.cmd.Context(), file)
	l.progress.clear()
	if err != nil {
		return fmt.Errorf("%w\n%s; repeating the command is safe", err, l.describeDone())
	}
	if err := report(r, l.counts, "%s", l.counts); err != nil || l.counts.Refused == 0 {
		return err
	}
	return fmt.Errorf("refused %s of %s", countOf(l.counts.Refused, "line"), name)
}

func (l *load) describeDone() string {
	if l.doneUpTo == 0 {
		return "no line is known to be done"
	}
	return fmt.Sprintf("all is done up to line %d (%s), and later lines may be stored", l.doneUpTo, l.counts)
}

func (l *load) storeAll(ctx context.Context, file *jobFile) error {
	ctx, stopReading := context.WithCancel(ctx)
	defer stopReading()
	parts := make(chan preparedPart)
	go l.prepareParts(ctx, file, parts) // it is not waited for, since a read of a pipe may never end
	for part := range parts {
		if err := cmp.Or(l.store(ctx, part), part.readErr); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// prepareParts closes parts after the last.
func (r *remote) prepareParts(ctx context.Context, file *jobFile, parts chan<- preparedPart) {
	defer close(parts)
	for {
		read, err := file.readPart(r.all.partSize())
		part := preparedPart{filePart: read, send: r.all.preparePuts(read.jobs, r)}
		if !errors.Is(err, io.EOF) {
			part.readErr = err
		}
		select {
		case parts <- part:
		case <-ctx.Done():
			return
		}
		if err != nil {
			return
		}
	}
}

// store sends a part, names its lines that are refused, and counts it.
func (l *load) store(ctx context.Context, part preparedPart) error {
	answer, err := l.sendUnlessStalled(ctx, part)
	if err != nil {
		return err
	}
	refused := part.refused
	for _, job := range answer.Refused {
		refused = append(refused, refusedLine{part.lineOf[job.Index], job.Error})
	}
	slices.SortFunc(refused, func(a, b refusedLine) int { return a.number - b.number })
	for _, line := range refused {
		l.progress.clear()
		fmt.Fprintf(l.cmd.ErrOrStderr(), "line %d: %s\n", line.number, inert(line.cause))
	}
	l.counts.Stored += answer.Stored
	l.counts.Refused += len(refused)
	l.doneUpTo = part.lastLine
	l.showProgress(0)
	return nil
}

// sendUnlessStalled gives up once there has been no progress for as long as --timeout.
func (l *load) sendUnlessStalled(ctx context.Context, part preparedPart) (apitype.StoredMany, error) {
	if len(part.jobs) == 0 {
		return apitype.StoredMany{}, nil
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := time.AfterFunc(l.timeout, func() { cancel(context.DeadlineExceeded) })
	defer stall.Stop()
	answer, err := part.send(ctx, func(done int) {
		stall.Reset(l.timeout)
		l.showProgress(done)
	})
	if err != nil {
		return answer, cmp.Or(context.Cause(ctx), err)
	}
	return answer, nil
}

// showProgress takes how many lines are done of the part that is being sent.
func (l *load) showProgress(inPart int) {
	l.progress.show(countOf(l.counts.Stored+l.counts.Refused+inPart, "line") + " done")
}

func (backendService) partSize() partSize { return partSize{lines: 20_000, bytes: 16 << 20} }

func (s backendService) preparePuts(jobs []json.RawMessage, r *remote) sendPart {
	batch := apitype.ReadBatch(jobs, r.specOf)
	return func(ctx context.Context, onProgress func(int)) (apitype.StoredMany, error) {
		return batch.Put(ctx, s.WithCalendars(r.hasCalendar), scheduler.PutManyOptions{OnProgress: onProgress})
	}
}

// partSize leaves room for the commas and brackets of the body.
func (apiService) partSize() partSize {
	return partSize{lines: apitype.MaxBatchJobs, bytes: apitype.MaxBatchBytes - 2*apitype.MaxBatchJobs}
}

// preparePuts copies the lines as they are, since encoding them could make them longer.
func (s apiService) preparePuts(jobs []json.RawMessage, _ *remote) sendPart {
	body := []byte(`{"jobs":[`)
	for i, job := range jobs {
		if i > 0 {
			body = append(body, ',')
		}
		body = append(body, job...)
	}
	body = append(body, "]}"...)
	return func(ctx context.Context, _ func(int)) (apitype.StoredMany, error) {
		answer, err := call[apitype.StoredMany](ctx, s, apiRequest{method: http.MethodPost, path: []string{"jobs"}, body: body})
		isOfNoJob := func(r apitype.Refusal) bool { return r.Index < 0 || r.Index >= len(jobs) }
		if err == nil && (answer.Stored+len(answer.Refused) != len(jobs) || slices.ContainsFunc(answer.Refused, isOfNoJob)) {
			err = fmt.Errorf("the answer of %s is not leadcron's: it does not account for each job", s.base.Redacted())
		}
		return answer, err
	}
}
