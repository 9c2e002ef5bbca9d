package mailbox

import (
	"context"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/ledger"
	"github.com/leadcron/leadcron/internal/resting"
	"github.com/leadcron/leadcron/scheduler/internal/store/head"
)

// Storage is where a kind of Store keeps its letters. Its methods are like those of a [backend.Mailbox].
type Storage interface {
	Load(context.Context) ([]backend.Letter, error)
	Watch(ctx context.Context, seen func([]backend.Letter)) error
	// Remove takes out letters whose answers are in the given ledger.
	Remove(ctx context.Context, ids []string, answeredIn ledger.Head) error
	// BeginPost makes any read that must come before a post. The function that it returns is for one call.
	BeginPost(context.Context) (PostFunc, error)
	// LoadWithEntries also reads some entries. They
	// have the effect of every letter that had left the mailbox when it was read.
	LoadWithEntries(context.Context, resting.Selection) ([]backend.Letter, *head.Contents, error)
}

// PostFunc posts letters, and returns how many bytes of the write budget that has cost.
type PostFunc func(context.Context, []backend.Letter) (cost int, _ error)

// Table is a Storage from which the write that applies a put or a delete removes its letter.
type Table interface {
	Storage
	// Prepare makes the table if it is missing.
	Prepare(context.Context) error
	// Waiting returns those of the IDs whose letters are in the mailbox.
	Waiting(ctx context.Context, ids []string) ([]string, error)
}
