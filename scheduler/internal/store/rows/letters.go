package rows

import (
	"context"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/ledger"
	"github.com/leadcron/leadcron/scheduler/internal/store/head"
	"github.com/leadcron/leadcron/scheduler/internal/store/mailbox"
)

// letters is a [mailbox.Table].
type letters struct {
	backend.Mailbox
	rows backend.Rows
}

func lettersOf(b *backend.Store) mailbox.Table { return letters{b.Rows.Mailbox(), b.Rows} }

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
func (m letters) LoadWithEntries(ctx context.Context, jobs []string) ([]backend.Letter, *head.Contents, error) {
	waiting, err := m.Load(ctx)
	if err != nil {
		return nil, nil, err
	}
	contents, err := read(ctx, m.rows, jobs)
	return waiting, contents, err
}
