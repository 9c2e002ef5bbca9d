// Package open picks the kind of Store that suits a backend.
package open

import (
	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/scheduler/internal/store"
	"github.com/leadcron/leadcron/scheduler/internal/store/records"
	"github.com/leadcron/leadcron/scheduler/internal/store/rows"
)

// Store returns that of the backend's role.
func Store(b *backend.Store) store.Store {
	if b.Rows != nil {
		return rows.New(b)
	}
	return records.New(b)
}
