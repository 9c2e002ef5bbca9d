//go:build unix

package postgres_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/leadcron/leadcron/e2e/internal/pgserver"
	"github.com/leadcron/leadcron/internal/backend"
)

func TestCrashEndsWatchesAndLosesNoWrite(t *testing.T) {
	t.Parallel()
	server := pgserver.Start(t)
	ctx, s := t.Context(), open(t, server.DSN(), "world")
	_, ended := watch(ctx, t, s.Ledger)
	version, err := s.Ledger.Swap(ctx, backend.Missing, []byte("1"))
	must(t, err)

	server.Stop(t)
	wantError(t, receive(t, ended), `the ledger of role "world"`)
	_, err = s.Ledger.Load(ctx)
	wantError(t, err, `cannot read the ledger of role "world"`)

	server.Resume(t)
	states, _ := watch(ctx, t, s.Ledger)
	version, err = s.Ledger.Swap(ctx, version, []byte("2"))
	must(t, err)
	if got := receive(t, states); got != version {
		t.Fatalf("the new watch saw %q; want %q", got, version)
	}
}

func TestSilentServerHoldsNoCallPastItsContext(t *testing.T) {
	t.Parallel()
	server := pgserver.Start(t)
	s := open(t, server.DSN(), "world")
	watching, stopWatching := context.WithCancel(t.Context())
	defer stopWatching()
	_, ended := watch(watching, t, s.Lock)
	version, err := s.Lock.Swap(t.Context(), backend.Missing, backend.Lock{Holder: "a"})
	must(t, err)

	server.Freeze(t)
	for range 5 { // on an open connection, then while dialling, and more often than a lane is wide
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		_, err := s.Lock.Swap(ctx, version, backend.Lock{Holder: "b"})
		cancel()
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("Swap: %v; want context.DeadlineExceeded", err)
		}
	}
	stopWatching()
	_ = receive(t, ended)

	server.Thaw(t)
	_, err = s.Lock.Load(t.Context())
	must(t, err)
}
