package rows

import (
	"context"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/ledger"
	"github.com/leadcron/leadcron/scheduler/internal/store/head"
	"github.com/leadcron/leadcron/scheduler/internal/store/mailbox"
)

// letters is a [mailbox.Table].
type letters struct{ backend *backend.Store }

var _ mailbox.Table = letters{}

func (m letters) Prepare(ctx context.Context) error { return m.backend.Rows.Prepare(ctx) }

func (m letters) Waiting(ctx context.Context, ids []string) ([]string, error) {
	return m.backend.Rows.Waiting(ctx, ids)
}

func (m letters) Load(ctx context.Context) ([]backend.Letter, error) {
	return m.backend.Rows.Mailbox().Load(ctx)
}

func (m letters) Watch(ctx context.Context, seen func([]backend.Letter)) error {
	return m.backend.Rows.Mailbox().Watch(ctx, seen)
}

func (m letters) Remove(ctx context.Context, ids []string, _ ledger.Ledger) error {
	return m.backend.Rows.Mailbox().Remove(ctx, ids)
}

func (m letters) BeginPost(context.Context) (mailbox.PostFunc, error) {
	return func(ctx context.Context, posted []backend.Letter) (int, error) {
		return 0, m.backend.Rows.Mailbox().Post(ctx, posted)
	}, nil
}

// LoadWithEntries reads the letters first, so that the entries have the effect of any that had gone.
func (m letters) LoadWithEntries(ctx context.Context, jobs []string) ([]backend.Letter, *head.Contents, error) {
	waiting, err := m.Load(ctx)
	if err != nil {
		return nil, nil, err
	}
	contents, err := read(ctx, m.backend, jobs)
	return waiting, contents, err
}
