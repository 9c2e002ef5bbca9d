package faulty

import (
	"context"

	"github.com/leadcron/leadcron/internal/backend"
)

// AsWritten is [Server.Backend] for a reader that is to see the ledger with no waiting request laid over it.
func (s *Server) AsWritten() *backend.Handle {
	store := s.store
	if store.Rows != nil {
		store.Rows = rowsWithoutLetters{store.Rows}
	} else {
		store.Mailbox = emptyRecord{store.Mailbox}
	}
	return backend.Wrap(&store)
}

type emptyRecord struct{ backend.Record[[]byte] }

func (emptyRecord) Load(context.Context) (backend.Snapshot[[]byte], error) {
	return backend.Snapshot[[]byte]{}, nil
}

type rowsWithoutLetters struct{ backend.Rows }

func (rowsWithoutLetters) LettersFor(context.Context, []string, bool) ([]backend.Letter, error) {
	return nil, nil
}
