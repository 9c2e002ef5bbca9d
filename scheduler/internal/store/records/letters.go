package records

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"sync"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/ledger"
	"github.com/leadcron/leadcron/internal/resting"
	"github.com/leadcron/leadcron/internal/retry"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/internal/store/head"
	"github.com/leadcron/leadcron/scheduler/internal/store/mailbox"
)

const (
	// maxPosts is how many posts may follow an unsure one before its sender can no
	// longer tell whether it has landed.
	maxPosts = 64
	// maxPostPause spreads the tries of senders that meet.
	maxPostPause  = 400 * time.Millisecond
	mailboxFormat = 1
)

// storedMailbox is a mailbox that is one record.
type storedMailbox struct {
	Format  int            `json:"format"`
	Letters []storedLetter `json:"letters,omitempty"`
	// Posts names the latest posts, whose letters may be gone again.
	Posts []string `json:"posts,omitempty"`
	// RemovedAfter is a write of the head that has the answers of all letters that are gone.
	RemovedAfter head.Stamp `json:"removedAfter,omitzero"`
}

type storedLetter struct {
	ID      string          `json:"id"`
	Request json.RawMessage `json:"request"`
}

// decodeMailbox takes a damaged record for one with a single letter, which makes the leader log the loss.
func decodeMailbox(value []byte) storedMailbox {
	var s storedMailbox
	if len(value) == 0 || json.Unmarshal(value, &s) == nil {
		return s
	}
	id := fmt.Sprintf("damage-%08x", crc32.ChecksumIEEE(value))
	return storedMailbox{Letters: []storedLetter{{id, []byte(`{"kind":"` + jobstate.RequestLost + `","promised":true}`)}}}
}

func (s storedMailbox) letters() []backend.Letter {
	letters := make([]backend.Letter, len(s.Letters))
	for i, l := range s.Letters {
		letters[i] = backend.Letter{ID: l.ID, Value: l.Request}
	}
	return letters
}

// letters is a [mailbox.Storage] in one record.
type letters struct{ backend *backend.Store }

func (m letters) Load(ctx context.Context) ([]backend.Letter, error) {
	snapshot, err := m.backend.Mailbox.Load(ctx)
	return decodeMailbox(snapshot.Value).letters(), err
}

// LoadWithEntries reads mailbox and head at the same time, and the head again if that has proved too early.
func (m letters) LoadWithEntries(ctx context.Context, selection resting.Selection) ([]backend.Letter, *head.Contents, error) {
	var (
		snapshot backend.Snapshot[[]byte]
		boxErr   error
		reader   sync.WaitGroup
	)
	reader.Go(func() { snapshot, boxErr = m.backend.Mailbox.Load(ctx) })
	l, _, err := ledger.Load(ctx, m.backend)
	reader.Wait()
	box := decodeMailbox(snapshot.Value)
	err = cmp.Or(err, boxErr)
	if err == nil && head.StampOf(l).Before(box.RemovedAfter) {
		l, _, err = ledger.Load(ctx, m.backend)
	}
	if err != nil {
		return nil, nil, err
	}
	contents, err := readEntries(ctx, m.backend, l, head.JobsOf(selection))
	return box.letters(), contents, err
}

func (m letters) Watch(ctx context.Context, seen func([]backend.Letter)) error {
	return m.backend.Mailbox.Watch(ctx, func(s backend.Snapshot[[]byte]) { seen(decodeMailbox(s.Value).letters()) })
}

func (m letters) BeginPost(ctx context.Context) (mailbox.PostFunc, error) {
	snapshot, err := m.backend.Mailbox.Load(ctx)
	return func(ctx context.Context, posted []backend.Letter) (int, error) { return m.post(ctx, snapshot, posted) }, err
}

func (m letters) post(ctx context.Context, snapshot backend.Snapshot[[]byte], posted []backend.Letter) (cost int, _ error) {
	id := rand.Text()[:8]
	var (
		tried   bool
		earlier []string // the posts from before the last try
	)
	maxLetters, maxBytes := backend.MaxLetters, m.backend.MaxBytes/2
	if posted[0].Urgent {
		maxLetters, maxBytes = 2*backend.MaxLetters, m.backend.MaxBytes/4*3
	}
	return m.edit(ctx, snapshot, func(s *storedMailbox) error {
		switch {
		case slices.Contains(s.Posts, id):
			return nil // a resent copy has landed; the record is written again to be acknowledged
		case tried && len(s.Posts) >= maxPosts && (len(earlier) == 0 || !slices.Contains(s.Posts, earlier[len(earlier)-1])):
			return ledger.ErrUnsure
		case len(s.Letters)+len(posted) > maxLetters, sizeOf(s.letters())+sizeOf(posted) > maxBytes:
			return backend.ErrFull
		}
		tried, earlier = true, s.Posts
		s.Posts = append(slices.Clone(earlier[max(0, len(earlier)-maxPosts+1):]), id)
		for _, l := range posted {
			s.Letters = append(s.Letters, storedLetter{l.ID, l.Value})
		}
		return nil
	})
}

// Remove writes even if the letters are gone, since it may only have seen that.
func (m letters) Remove(ctx context.Context, ids []string, answeredIn ledger.Head) error {
	snapshot, err := m.backend.Mailbox.Load(ctx)
	if err != nil {
		return err
	}
	_, err = m.edit(ctx, snapshot, func(s *storedMailbox) error {
		if after := head.StampOf(answeredIn); s.RemovedAfter.Before(after) { // a deposed leader may remove late
			s.RemovedAfter = after
		}
		s.Letters = slices.DeleteFunc(s.Letters, func(l storedLetter) bool { return slices.Contains(ids, l.ID) })
		return nil
	})
	return err
}

// edit changes the record by compare-and-swap, and returns what the write has cost. change is called again after a conflict.
func (m letters) edit(ctx context.Context, snapshot backend.Snapshot[[]byte], change func(*storedMailbox) error) (cost int, _ error) {
	backoff := retry.Backoff{Max: maxPostPause}
	for try := 0; ; try++ {
		s := decodeMailbox(snapshot.Value)
		if err := change(&s); err != nil {
			return 0, err
		}
		s.Format = max(s.Format, mailboxFormat)
		data, err := json.Marshal(&s)
		if err != nil {
			return 0, fmt.Errorf("encoding the mailbox: %w", err)
		}
		_, err = m.backend.Mailbox.Swap(ctx, snapshot.Version, data)
		if !errors.Is(err, backend.ErrConflict) {
			return len(data) + m.backend.WriteOverhead, err
		}
		if try > 0 {
			retry.Sleep(ctx, backoff.Next())
		}
		snapshot, err = m.backend.Mailbox.Load(ctx)
		if err != nil {
			return 0, err
		}
	}
}

func sizeOf(letters []backend.Letter) (size int) {
	for _, l := range letters {
		size += len(l.Value)
	}
	return size
}
