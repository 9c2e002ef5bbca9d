package mailbox

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/jsonext"
	"github.com/leadcron/leadcron/internal/ledger"
	"github.com/leadcron/leadcron/internal/retry"
)

const (
	// maxPosts is how many posts may follow an unsure one before its sender can no
	// longer tell whether it has landed.
	maxPosts = 64
	// maxPostPause spreads the tries of senders that meet.
	maxPostPause = 400 * time.Millisecond
	format       = 1
)

// Open returns a store's mailbox, for one goroutine.
func Open(store *backend.Store) backend.Mailbox {
	if store.Rows != nil {
		return store.Rows.Mailbox()
	}
	return &recordMailbox{record: store.Mailbox, maxBytes: store.MaxBytes}
}

// stored is a mailbox that is one record.
type stored struct {
	Format  int            `json:"format"`
	Letters []storedLetter `json:"letters,omitempty"`
	// Posts names the latest posts, whose letters may be gone again.
	Posts []string `json:"posts,omitempty"`
	// RemovedAfter is a write of the head that has the answers of all letters that are gone.
	RemovedAfter headWrite `json:"removedAfter,omitzero"`

	rest jsonext.Fields
}

// headWrite names one of a leader's writes.
type headWrite struct {
	Term     uint64 `json:"term"`
	Sequence uint64 `json:"sequence"`
}

func writeOf(l ledger.Ledger) headWrite { return headWrite{l.Term, l.Sequence} }

func (w headWrite) isLaterThan(other headWrite) bool {
	return w.Term > other.Term || w.Term == other.Term && w.Sequence > other.Sequence
}

type storedLetter struct {
	ID      string          `json:"id"`
	Request json.RawMessage `json:"request"`
}

// decode takes a damaged record for an empty one. A letter in it has no answer, so
// its sender is told that the outcome is not known; nothing else is lost.
func decode(value []byte) stored {
	var s stored
	var err error
	s.rest, err = jsonext.Unmarshal(value, &s)
	if err != nil {
		return stored{}
	}
	return s
}

func (s stored) letters() []backend.Letter {
	letters := make([]backend.Letter, len(s.Letters))
	for i, l := range s.Letters {
		letters[i] = backend.Letter{ID: l.ID, Value: l.Request}
	}
	return letters
}

// recordMailbox keeps a mailbox in a record.
type recordMailbox struct {
	record backend.Record[[]byte]
	// last is what Load found, which saves the next write a read. It may be nil.
	last *backend.Snapshot[[]byte]
	// removedAfter is what Load has found, or what Remove is to store.
	removedAfter headWrite
	// maxBytes bounds the record, and written counts what edits have written.
	maxBytes, written int
}

func (m *recordMailbox) Load(ctx context.Context) ([]backend.Letter, error) {
	snapshot, err := m.record.Load(ctx)
	if err != nil {
		return nil, err
	}
	s := decode(snapshot.Value)
	m.last, m.removedAfter = &snapshot, s.RemovedAfter
	return s.letters(), nil
}

func (m *recordMailbox) Watch(ctx context.Context, seen func([]backend.Letter)) error {
	return m.record.Watch(ctx, func(s backend.Snapshot[[]byte]) { seen(decode(s.Value).letters()) })
}

func (m *recordMailbox) Post(ctx context.Context, letters []backend.Letter) error {
	id := rand.Text()[:8]
	var (
		tried   bool
		earlier []string // the posts from before the last try
	)
	maxLetters, maxBytes := backend.MaxLetters, m.maxBytes/2
	if letters[0].Urgent {
		maxLetters, maxBytes = 2*backend.MaxLetters, m.maxBytes/4*3
	}
	return m.edit(ctx, func(s *stored) error {
		switch {
		case slices.Contains(s.Posts, id):
			return nil // a resent copy has landed; the record is written again to be acknowledged
		case tried && len(s.Posts) >= maxPosts && (len(earlier) == 0 || !slices.Contains(s.Posts, earlier[len(earlier)-1])):
			return ledger.ErrUnsure
		case len(s.Letters)+len(letters) > maxLetters, sizeOf(s.letters())+sizeOf(letters) > maxBytes:
			return backend.ErrFull
		}
		tried, earlier = true, s.Posts
		s.Posts = append(slices.Clone(earlier[max(0, len(earlier)-maxPosts+1):]), id)
		for _, l := range letters {
			s.Letters = append(s.Letters, storedLetter{l.ID, l.Value})
		}
		return nil
	})
}

// Remove writes even if the letters are gone, since it may only have seen that.
func (m *recordMailbox) Remove(ctx context.Context, ids []string) error {
	after := m.removedAfter
	return m.edit(ctx, func(s *stored) error {
		if after.isLaterThan(s.RemovedAfter) { // a deposed leader may remove late
			s.RemovedAfter = after
		}
		s.Letters = slices.DeleteFunc(s.Letters, func(l storedLetter) bool { return slices.Contains(ids, l.ID) })
		return nil
	})
}

// edit changes the record by compare-and-swap. change is called again after a conflict.
func (m *recordMailbox) edit(ctx context.Context, change func(*stored) error) error {
	backoff := retry.Backoff{Max: maxPostPause}
	for try := 0; ; try++ {
		if m.last == nil {
			if _, err := m.Load(ctx); err != nil {
				return err
			}
		}
		snapshot := *m.last
		m.last = nil
		s := decode(snapshot.Value)
		if err := change(&s); err != nil {
			return err
		}
		s.Format = max(s.Format, format)
		data, err := jsonext.Marshal(&s, s.rest)
		if err != nil {
			return fmt.Errorf("encoding the mailbox: %w", err)
		}
		_, err = m.record.Swap(ctx, snapshot.Version, data)
		if !errors.Is(err, backend.ErrConflict) {
			m.written += len(data)
			return err
		}
		if try > 0 {
			retry.Sleep(ctx, backoff.Next())
		}
	}
}
