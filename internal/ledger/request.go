package ledger

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/retry"
)

// maxOutsideWrites is how many writes by others may follow an unsure one before
// its writer can no longer tell whether it has landed.
const maxOutsideWrites = 32

const maxRequestPause = 200 * time.Millisecond

// ErrUnsure says that a request may or may not have been recorded.
var ErrUnsure = errors.New("it is not known whether the request was recorded")

// Load reads and decodes the ledger.
func Load(ctx context.Context, store *backend.Store) (Head, backend.Version, error) {
	snapshot, err := store.Ledger.Load(ctx)
	if err != nil {
		return Head{}, backend.Missing, err
	}
	l, err := Decode(snapshot)
	return l, snapshot.Version, err
}

// WriteAsOutsider changes the ledger from outside the term, at most once, and returns
// nil when the backend has acknowledged that. edit gets the latest ledger, and is
// called again after a conflict. It must refuse a missing ledger, whose Term is 0.
func WriteAsOutsider(ctx context.Context, store *backend.Store, edit func(l *Head) error) error {
	id := rand.Text()[:12]
	var (
		earlier []string // what the ledger listed before the last try
		seen    bool     // a read has shown this request in the ledger
	)
	backoff := retry.Backoff{Max: maxRequestPause}
	for try := 0; ; try++ {
		l, version, err := Load(ctx, store)
		switch {
		case err != nil && try > 0:
			return fmt.Errorf("%w: %w", ErrUnsure, err)
		case err != nil:
			return err
		case slices.Contains(l.OutsideWrites, id):
			// The conflict was with a resent copy, which nobody has acknowledged.
			// The ledger is written again as it is.
			seen = true
		case seen, try > 0 && mayHavePushedOut(earlier, l.OutsideWrites):
			return ErrUnsure
		default:
			earlier = l.OutsideWrites
			if err := edit(&l); err != nil {
				return err
			}
			l.OutsideWrites = append(slices.Clone(earlier[max(0, len(earlier)-maxOutsideWrites+1):]), id)
		}
		data, err := l.Encode()
		if err != nil {
			return err
		}
		_, err = store.Ledger.Swap(ctx, version, data)
		switch {
		case err == nil:
			return nil
		case backend.IsDenied(err) && !seen:
			return err
		case !errors.Is(err, backend.ErrConflict):
			return fmt.Errorf("%w: %w", ErrUnsure, err)
		case try > 1: // the leader is writing often
			retry.Sleep(ctx, backoff.Next())
		}
	}
}

// mayHavePushedOut reports whether so many requests came between two reads of
// the list that one of them could be gone from it again.
func mayHavePushedOut(before, after []string) bool {
	return len(after) == maxOutsideWrites && (len(before) == 0 || !slices.Contains(after, before[len(before)-1]))
}
