package ledger_test

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/ledger"
	"github.com/leadcron/leadcron/internal/retry"
	"github.com/leadcron/leadcron/internal/testkit/faulty"
	"github.com/leadcron/leadcron/internal/testkit/logtest"
)

func decode(text string) (ledger.Head, error) {
	return ledger.Decode(backend.Snapshot[[]byte]{Value: []byte(text), Version: "1"})
}

func TestUnreadableLedgerNamesTheCause(t *testing.T) {
	for text, cause := range map[string]string{
		``:                            "unexpected end",
		`{"format":1,"term":3,"lea`:   "unexpected end",
		`null`:                        "no format or no term",
		`{"format":1}`:                "no format or no term",
		`{"format":1,"term":"3"}`:     "term",
		`{"format":4,"term":["new"]}`: "a later release wrote it in format 4",
	} {
		if _, err := decode(text); !errors.Is(err, ledger.ErrUnreadable) || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: got %v, want %q", text, err, cause)
		}
	}
}

func FuzzLedger(f *testing.F) {
	f.Add(`{"format":1,"term":3,"leader":"a","requests":["x"],"later":{"b":[1]},"body":{"jobs":{}}}`)
	f.Add(`{"format":1,"term":1,"Term":2,"body":null}`)
	f.Fuzz(func(t *testing.T, text string) {
		first, err := decode(text)
		if err != nil {
			return
		}
		data, err := first.Encode()
		if err != nil {
			return // a time that JSON reads but cannot write
		}
		second, err := decode(string(data))
		if err != nil || second.Term != first.Term || second.Released != first.Released || !bytes.Equal(second.Body, first.Body) {
			t.Errorf("%+v came back as %+v, %v", first, second, err)
		}
	})
}

// holder is one term, behind a connection that can fail.
type holder struct {
	*ledger.Session
	store *backend.Store
	fates []faulty.Fate // of the next requests
	lost  error
}

func fence(t *testing.T, server *faulty.Server) *holder {
	t.Helper()
	h, process := &holder{}, server.Connect()
	process.Fate = func() (f faulty.Fate) {
		if len(h.fates) > 0 {
			f, h.fates = h.fates[0], h.fates[1:]
		}
		return f
	}
	h.store = backend.Unwrap(process.Backend())
	prior, version, err := ledger.Load(t.Context(), h.store)
	if err != nil {
		t.Fatal(err)
	}
	policy := retry.Policy{Timeout: time.Second, MaxPause: time.Second, Fault: retry.NewFault(logtest.New(t).Logger, "write")}
	term := ledger.Term{Context: t.Context(), Lose: func(err error) { h.lost = err }, Yield: func() {},
		WriteDeadline: time.Minute, StepDown: func(err error) { h.lost = err }}
	if h.Session, err = ledger.Fence(h.store, policy, term, prior, version, ledger.Head{Term: prior.Term + 1, Incarnation: "i"}); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Wait)
	return h
}

func (h *holder) write(old, body []byte) error {
	_, err := h.Write(ledger.Update{Old: old, Body: body})
	return err
}

func stored(t *testing.T, server *faulty.Server) string {
	t.Helper()
	server.Wait()
	s, err := backend.Unwrap(server.Backend()).Ledger.Load(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return string(s.Value)
}

func TestUnsureWriteLandsOnce(t *testing.T) {
	// The fence and two writes make three. One that landed unacknowledged is written again.
	for name, c := range map[string]struct {
		fate   faulty.Fate
		writes int
	}{
		"lost":                  {faulty.Fate{Lost: true}, 3},
		"lands after its retry": {faulty.Fate{There: time.Minute}, 3},
		"unanswered":            {faulty.Fate{Unanswered: true}, 4},
		"sent twice":            {faulty.Fate{Twice: true}, 4},
		"reset but lands":       {faulty.Fate{Reset: true}, 4},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server, writes := faulty.NewServer("r"), 0
				server.OnLedger = func() { writes++ }
				h := fence(t, server)
				h.fates = []faulty.Fate{c.fate}
				if err := errors.Join(h.write(nil, []byte(`{"n":1}`)), h.write([]byte(`{"n":1}`), []byte(`{"n":2}`))); err != nil {
					t.Fatal(err)
				}
				if got := stored(t, server); !strings.Contains(got, `{"n":2}`) || writes != c.writes {
					t.Errorf("%d writes left %s; want %d", writes, got, c.writes)
				}
			})
		})
	}
}

func TestReadThatAWriteOvertookIsNoOutage(t *testing.T) {
	for firstError, wantOutage := range map[error]bool{ledger.ErrHeadMoved: false, context.DeadlineExceeded: true} {
		synctest.Test(t, func(t *testing.T) {
			tries := 0
			effort, err := fence(t, faulty.NewServer("r")).Fetch(t.Context(), func(context.Context) error {
				tries++
				if tries == 1 {
					return firstError
				}
				return nil
			})
			if err != nil || tries != 2 || effort.Outage != wantOutage {
				t.Errorf("after %q, Fetch made %d tries and returned %+v, %v", firstError, tries, effort, err)
			}
		})
	}
}

func TestOlderTermCannotWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := faulty.NewServer("r")
		old := fence(t, server)
		fence(t, server)
		before := stored(t, server)
		if err := old.write(nil, []byte(`{}`)); !errors.Is(err, ledger.ErrFenced) || !errors.Is(old.lost, ledger.ErrFenced) {
			t.Errorf("Write returned %v, and the term ended with %v", err, old.lost)
		}
		if after := stored(t, server); after != before {
			t.Errorf("the ledger became %s", after)
		}
	})
}

func TestRequestIsRecordedOnceAndMakesTheLeadersPlanStale(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, edits := faulty.NewServer("r"), 0
		h := fence(t, server)
		h.fates = []faulty.Fate{{}, {Twice: true}}
		err := ledger.WriteAsOutsider(t.Context(), h.store, func(l *ledger.Head) error {
			edits++
			l.Body = []byte(`{"paused":true}`)
			return nil
		})
		if err != nil || edits != 1 {
			t.Fatalf("got %v after %d edits", err, edits)
		}
		if err := h.write(nil, []byte(`{"n":1}`)); !errors.Is(err, ledger.ErrStale) || string(h.LastSeen().Body) != `{"paused":true}` {
			t.Errorf("Write returned %v, and the session has %s", err, h.LastSeen().Body)
		}
	})
}

func TestUnansweredRequestSaysThatItIsUnsure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := fence(t, faulty.NewServer("r"))
		h.fates = []faulty.Fate{{}, {Unanswered: true}}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := ledger.WriteAsOutsider(ctx, h.store, func(*ledger.Head) error { return nil }); !errors.Is(err, ledger.ErrUnsure) {
			t.Errorf("got %v", err)
		}
	})
}

// unreplicated is a primary whose standby is away: writes can be read back, but
// none is acknowledged.
type unreplicated struct {
	backend.Record[[]byte]
	away bool
}

func (u *unreplicated) Swap(ctx context.Context, old backend.Version, value []byte) (backend.Version, error) {
	version, err := u.Record.Swap(ctx, old, value)
	if err == nil && u.away {
		<-ctx.Done()
		return backend.Missing, ctx.Err()
	}
	return version, err
}

func TestWriteThatIsOnlySeenDoesNotCount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := faulty.NewServer("r")
		h := fence(t, server)
		h.store.Ledger = &unreplicated{h.store.Ledger, true}
		if err := h.write(nil, []byte(`{"n":1}`)); err == nil || !errors.Is(h.lost, ledger.ErrUnwritable) || !strings.Contains(stored(t, server), `{"n":1}`) {
			t.Errorf("Write returned %v, and the ledger is %s", err, stored(t, server))
		}

		prior, version, err := ledger.Load(t.Context(), h.store)
		if err != nil {
			t.Fatal(err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		policy := retry.Policy{Timeout: time.Second, MaxPause: time.Second, Fault: retry.NewFault(logtest.New(t).Logger, "fence")}
		if _, err := ledger.Fence(h.store, policy, ledger.Term{Context: ctx}, prior, version, ledger.Head{Term: 2}); err == nil {
			t.Error("a fence that was never acknowledged has begun a term")
		}

		ctx, cancel = context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		h.store.Ledger = resent{h.store.Ledger}
		if err := ledger.WriteAsOutsider(ctx, h.store, func(*ledger.Head) error { return nil }); !errors.Is(err, ledger.ErrUnsure) {
			t.Errorf("a request that was never acknowledged returned %v", err)
		}
	})
}

// resent gives up on each write after a second, and answers as a second copy would.
type resent struct{ backend.Record[[]byte] }

func (r resent) Swap(ctx context.Context, old backend.Version, value []byte) (backend.Version, error) {
	first, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_, _ = r.Record.Swap(first, old, value)
	return r.Record.Swap(ctx, old, value)
}

func TestWriteThatWasSeenAndThenLostKeepsALaterRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := faulty.NewServer("r")
		h, direct := fence(t, server), backend.Unwrap(server.Backend())
		standby := stored(t, server)
		h.store.Ledger = &unreplicated{h.store.Ledger, true}
		time.AfterFunc(2500*time.Millisecond, func() { // the standby is promoted, and takes a request
			primary, err := direct.Ledger.Load(t.Context())
			if err == nil {
				_, err = direct.Ledger.Swap(t.Context(), primary.Version, []byte(strings.Replace(standby, `"term"`, `"body":{"paused":true},"term"`, 1)))
			}
			if err != nil {
				t.Error(err)
			}
		})
		if err := h.write(nil, []byte(`{"n":1}`)); !errors.Is(err, ledger.ErrStale) || !strings.Contains(stored(t, server), "paused") {
			t.Errorf("Write returned %v, and the ledger is %s", err, stored(t, server))
		}
	})
}
