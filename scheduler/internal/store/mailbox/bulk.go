package mailbox

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/ledger"
	"github.com/leadcron/leadcron/internal/retry"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/internal/store/head"
)

// This file sends many puts. Where letters are rows and a leader is at work, they share letters.

const (
	maxPutsInLetter = 1000
	maxLetterBulk   = 1 << 20
	// maxLettersAhead lets the leader fetch the entries for the next letter while it writes one. It
	// is also as many as an operator's request can find ahead of it.
	maxLettersAhead = 3
	bulkPoll        = 5 * time.Millisecond
	// leaderlessWait is how long a letter waits for the next leader. It is longer than a failover with the default lease.
	leaderlessWait = 30 * time.Second
)

var errLeaderless = errors.New("its leader has gone, and no other has taken over")

// SendPuts is that of a Store.
func (c *Client) SendPuts(ctx context.Context, puts []jobstate.Request, answered func(int, jobstate.Answer)) error {
	load := &load{Client: c, puts: puts, answered: answered}
	for load.done < len(puts) {
		l, _, err := ledger.Load(ctx, c.backend)
		if err != nil {
			return err
		}
		if table, isTable := c.letters.(Table); isTable && l.Format == ledger.Format && c.leaderIsAtWork(ctx) {
			return load.sendInBulk(ctx, table)
		}
		if err := load.sendBatch(ctx); err != nil {
			return err
		}
	}
	return nil
}

// load is one call of SendPuts.
type load struct {
	*Client
	puts     []jobstate.Request
	answered func(int, jobstate.Answer)
	// The first done puts have their answers.
	done int
}

// endOfPart returns where a part of the puts ends that begins at first.
func (l *load) endOfPart(first, maxPuts, maxBulk int) (end int) {
	bulk := 0
	for end = first; end < len(l.puts) && end-first < maxPuts && bulk < maxBulk; end++ {
		bulk += jobstate.Bulk(l.puts[end].Spec)
	}
	return end
}

func (l *load) answerNext(answer jobstate.Answer) {
	l.answered(l.done, answer)
	l.done++
}

// sendBatch sends the next puts with a letter each, as if they were made at the same time.
func (l *load) sendBatch(ctx context.Context) error {
	part := l.puts[l.done:l.endOfPart(l.done, maxBatch, maxBatchBulk)]
	d := &delivery{sender: l.bulk, batch: &batch{}, Client: l.Client, answers: map[string]jobstate.Answer{}}
	for i := range part {
		part[i].ID, part[i].At = NewID(), l.backend.Clock.Now().Truncate(time.Millisecond)
	}
	d.batch.requests = append(d.batch.requests, part...)
	err := d.run(ctx)
	for _, r := range part {
		answer, isAnswered := d.answers[r.ID]
		if !isAnswered {
			break
		}
		l.answerNext(answer)
	}
	return err
}

// bulkLetter is one that has been posted. end is the place after its last put.
type bulkLetter struct {
	id  string
	end int
}

func (l *load) sendInBulk(ctx context.Context, table Table) error {
	var ahead []bulkLetter
	lookedAt, ledAt := time.Now(), time.Now()
	for posted := l.done; l.done < len(l.puts); {
		if len(ahead) < maxLettersAhead && posted < len(l.puts) {
			letter, err := l.post(ctx, posted)
			switch {
			case err == nil:
				ahead, posted = append(ahead, letter), letter.end
				continue
			case backend.IsDenied(err) && len(ahead) == 0:
				return err
			case !errors.Is(err, backend.ErrFull):
				return fmt.Errorf("%w: %w", ledger.ErrUnsure, err)
			}
		}
		retry.Sleep(ctx, min(max(bulkPoll, time.Since(ledAt)/4), maxPollPause))
		asked := time.Now()
		left, err := l.look(ctx, table, ahead, lookedAt)
		switch {
		case err != nil:
		case len(left) < len(ahead), time.Since(ledAt) > patience && l.leaderIsAtWork(ctx):
			ledAt = asked
		case time.Since(ledAt) > leaderlessWait:
			err = errLeaderless
		}
		if err != nil {
			return fmt.Errorf("%w: %w", ledger.ErrUnsure, err)
		}
		ahead, lookedAt = left, asked
	}
	return nil
}

// post sends one letter, with the puts from first on.
func (l *load) post(ctx context.Context, first int) (bulkLetter, error) {
	letter := bulkLetter{id: NewID(), end: l.endOfPart(first, maxPutsInLetter, maxLetterBulk)}
	r := jobstate.Request{
		ID: letter.id, Kind: jobstate.RequestPutMany, At: l.backend.Clock.Now().Truncate(time.Millisecond), Traceparent: l.puts[first].Traceparent,
	}
	for _, put := range l.puts[first:letter.end] {
		r.Puts = append(r.Puts, jobstate.Put{Job: put.Job, Spec: put.Spec, TaskKnown: put.TaskKnown})
	}
	letters, err := lettersOf([]jobstate.Request{r})
	if err != nil {
		return letter, err
	}
	post, err := l.letters.BeginPost(ctx)
	if err != nil {
		return letter, err
	}
	_, err = post(ctx, letters)
	return letter, err
}

// look passes on the answers to the first letters, and returns those that have none. lookedAt is when they last had none.
func (l *load) look(ctx context.Context, table Table, ahead []bulkLetter, lookedAt time.Time) (left []bulkLetter, _ error) {
	ids := make([]string, len(ahead))
	for i, letter := range ahead {
		ids[i] = letter.id
	}
	waiting, err := table.Waiting(ctx, ids)
	if err != nil {
		return nil, err
	}
	found, _, err := ledger.Load(ctx, l.backend)
	if err != nil {
		return nil, err
	}
	notes, err := head.ReadNotes(found)
	if err != nil {
		return nil, err
	}
	for len(ahead) > 0 {
		answer, hasAnswer := notes.Answers[ahead[0].id]
		switch isWaiting := slices.Contains(waiting, ahead[0].id); {
		case !hasAnswer && isWaiting:
			return ahead, nil
		case !hasAnswer && time.Since(lookedAt) >= keepAnswer:
			return nil, errors.New("its answer may have come and gone")
		}
		for i := 0; l.done < ahead[0].end; i++ {
			l.answerNext(answer.OfPut(i))
		}
		ahead = ahead[1:]
	}
	return nil, nil
}
