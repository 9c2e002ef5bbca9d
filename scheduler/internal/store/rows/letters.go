package rows

import (
	"context"
	"slices"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/ledger"
	"github.com/leadcron/leadcron/internal/resting"
	"github.com/leadcron/leadcron/scheduler/internal/store/head"
	"github.com/leadcron/leadcron/scheduler/internal/store/mailbox"
)

// letters is a [mailbox.Table].
type letters struct {
	backend.Mailbox
	rows backend.Rows
	// expectsPuts is nil unless the letters are a leader's.
	expectsPuts func() bool
}

func lettersOf(b *backend.Store, expectsPuts func() bool) mailbox.Table {
	return letters{b.Rows.Mailbox(), b.Rows, expectsPuts}
}

func (m letters) Watch(ctx context.Context, seen func([]backend.Letter)) error {
	return m.Mailbox.Watch(ctx, m.expectsPuts, seen)
}

func (m letters) Prepare(ctx context.Context) error { return m.rows.Prepare(ctx) }

func (m letters) Waiting(ctx context.Context, ids []string) ([]string, error) {
	return m.rows.Waiting(ctx, ids)
}

func (m letters) Remove(ctx context.Context, ids []string, _ ledger.Head) error {
	return m.Mailbox.Remove(ctx, ids)
}

func (m letters) BeginPost(context.Context) (mailbox.PostFunc, error) {
	return func(ctx context.Context, posted []backend.Letter) (int, error) {
		return 0, m.Post(ctx, posted)
	}, nil
}

// LoadWithEntries reads the letters first, so that the entries have the effect of any that had gone.
func (m letters) LoadWithEntries(ctx context.Context, selection resting.Selection) ([]backend.Letter, *head.Contents, error) {
	waiting, err := m.rows.LettersFor(ctx, selection.Names, selection.Held)
	if err != nil {
		return nil, nil, err
	}
	if selection.Held { // every letter is laid over the entries, and its job may rest
		selection.Names = slices.Concat(selection.Names, mailbox.JobsIn(waiting))
	}
	contents, err := read(ctx, m.rows, selection)
	return waiting, contents, err
}
