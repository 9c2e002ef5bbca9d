package leader_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leadcron/leadcron/bus"
	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/ledger"
	"github.com/leadcron/leadcron/internal/testkit/faulty"
	"github.com/leadcron/leadcron/leader"
	"github.com/leadcron/leadcron/leader/memory"
)

func TestShutdownHandsOverAtOnce(t *testing.T) {
	inWorld(t, func(w *world) {
		a, b := w.start("a"), w.start("b")
		sleep(time.Hour)
		a.stop()
		a.want("granted 1 at 0s", "shutdown at 1h0m0s")
		b.want("granted 2 at 1h0m0s")
	})
}

func TestReplicaThatNeverLedPublishesNothing(t *testing.T) {
	inWorld(t, func(w *world) {
		a, b := w.start("a"), w.start("b")
		b.stop()
		sleep(time.Minute)
		a.want("granted 1 at 0s")
		b.want()
	})
}

func TestLoneReplicaLeadsAgainAfterItsYieldBackoff(t *testing.T) {
	inWorld(t, func(w *world) {
		a := w.start("a")
		first := a.Context()
		if first.Yield(); a.IsLeader() || first.Context().Err() == nil {
			w.Error("the term outlasts Yield")
		}
		sleep(time.Minute)
		first.Yield() // must not end the next term
		a.want("granted 1 at 0s", "yielded at 0s", "granted 2 at 3s")
		if first.IsLeader() || !a.IsLeader() {
			w.Error("IsLeader does not follow the term")
		}
	})
}

func TestHeldWorkKeepsTheLockBeyondTheLease(t *testing.T) {
	inWorld(t, func(w *world) {
		a, b := w.start("a", func(c *leader.Config) { c.ShutdownGrace = time.Hour }), w.start("b")
		ctx, release, _ := a.Context().Hold()
		a.stop()
		sleep(time.Minute)
		if _, _, ok := a.Context().Hold(); ok || ctx.Err() != nil {
			w.Errorf("in the drain, a new hold is granted (%t) or the old one is cancelled (%v)", ok, ctx.Err())
		}
		release()
		release()
		b.want("granted 2 at 1m0s")
	})
}

func TestHeldWorkIsCancelledAfterTheGraceAndThenAwaited(t *testing.T) {
	inWorld(t, func(w *world) {
		a, b := w.start("a"), w.start("b")
		a.hold(time.Second)
		a.Context().Yield()
		sleep(time.Minute)
		a.want("granted 1 at 0s", "yielded at 0s", "work cancelled at 10.001s")
		b.want("granted 2 at 11.001s")
	})
}

func TestLockIsLeftToExpireIfWorkWillNotStop(t *testing.T) {
	inWorld(t, func(w *world) {
		a, b := w.start("a", func(c *leader.Config) { c.ShutdownGrace = 9 * time.Second }), w.start("b")
		a.hold(time.Hour)
		a.stop()
		sleep(time.Minute)
		b.want("granted 2 at 27s") // the last renewal was at 12 s
		w.log.Want(w, 1, "held work will not stop")
	})
}

func TestShutdownShortensTheGraceToFitItsDeadline(t *testing.T) {
	inWorld(t, func(w *world) {
		a, b := w.start("a"), w.start("b")
		a.hold(0)
		ctx, cancel := context.WithTimeout(w.Context(), 4*time.Second)
		defer cancel()
		if err := a.elector.Shutdown(ctx); err != nil {
			w.Error(err)
		}
		b.want("granted 2 at 2.001s")
		w.log.Want(w, 1, "shutdown grace shortened")
	})
}

func TestCutOffLeaderCancelsItsWorkBeforeAnotherLeads(t *testing.T) {
	inWorld(t, func(w *world) {
		a, b := w.start("a"), w.start("b")
		a.hold(0)
		sleep(3 * time.Second) // renewed at 2 s
		a.SetCut(true)
		sleep(time.Minute)
		a.want("granted 1 at 0s", "lost at 12s", "work cancelled at 12.001s")
		b.want("granted 2 at 17s")

		a.SetCut(false)
		sleep(2 * time.Minute)
		b.stop()
		if sleep(0); a.Context().Term() != 3 {
			w.Error("a does not campaign again after its loss")
		}
	})
}

func TestJumpOfTheWallClockEndsTheTermForGood(t *testing.T) {
	inWorld(t, func(w *world) {
		a := w.start("a")
		term := a.Context()
		ctx, release, _ := term.Hold()
		defer release()
		a.SetSkew(time.Hour) // as after a suspend: no timer has fired
		if ctx.Err() == nil || term.IsLeader() {
			w.Error("the term outlasts its deadline")
		}
		if a.SetSkew(0); term.IsLeader() {
			w.Error("the term came back")
		}
	})
}

func TestTermRisesAlthoughTheLedgerIsLost(t *testing.T) {
	inWorld(t, func(w *world) {
		a, b := w.start("a"), w.start("b")
		a.SetCut(true)
		w.DeleteLedger()
		sleep(time.Minute)
		b.want("granted 2 at 15s")
	})
}

func TestLeaderThatCannotWriteStepsDownAndSitsOut(t *testing.T) {
	inWorld(t, func(w *world) {
		a := w.start("a")
		session, release, err := ledger.Acquire(a.Context(), backend.Unwrap(a.Backend()))
		if err != nil {
			w.Fatal(err)
		}
		defer release()
		a.SetLedgerRefused(true)
		_, err = session.Write(ledger.Update{Body: []byte("{}")})
		a.SetLedgerRefused(false)
		if !errors.Is(err, ledger.ErrUnwritable) {
			w.Errorf("the write returned %v", err)
		}
		sleep(time.Minute)
		a.want("granted 1 at 0s", "unready at 10s", "granted 2 at 28s") // after a lease and the backoff
	})
}

func TestReplicaThatLeadsARoleLetsOthersCampaignFirstForTheNext(t *testing.T) {
	inWorld(t, func(w *world) {
		otherRole := &world{w.T, faulty.NewServer("other"), w.log, w.began}
		w.Cleanup(otherRole.Wait)
		balancer := &leader.Balancer{}
		withBalancer := func(c *leader.Config) { c.Balancer = balancer }
		first, second := w.start("a", withBalancer), otherRole.start("a", withBalancer)
		sleep(time.Second)
		first.want("granted 1 at 0s")
		second.want("granted 1 at 50ms")
	})
}

func TestProofOfDeathEndsTheWait(t *testing.T) {
	inWorld(t, func(w *world) {
		a, b := w.start("a"), w.start("b")
		sleep(time.Second)
		a.ProveDead()
		b.want("granted 2 at 1s")
	})
}

func TestShutdownAtAnyStepOfATakeoverLeavesNobodyWaiting(t *testing.T) {
	for after := 5 * time.Millisecond; after < 100*time.Millisecond; after += 10 * time.Millisecond {
		inWorld(t, func(w *world) {
			a, b := w.start("a"), w.start("b")
			b.Fate = func() faulty.Fate { return faulty.Fate{There: 10 * time.Millisecond, Back: 10 * time.Millisecond} }
			a.stop()
			sleep(after)
			b.stop()
			sleep(time.Second)
			if !w.start("c").IsLeader() {
				w.Errorf("a shutdown %v into a takeover left the role taken", after)
			}
		})
	}
}

func TestReleasedLockIsNotEnoughWhileTheLedgersTermMayLast(t *testing.T) {
	inWorld(t, func(w *world) {
		a, b := w.start("a"), w.start("b")
		a.SetCut(true)
		lock := backend.Unwrap(w.Backend()).Lock
		held, _ := lock.Load(w.Context())
		if _, err := lock.Swap(w.Context(), held.Version, backend.Lock{Term: 1, Sequence: 9}); err != nil {
			w.Fatal(err)
		}
		sleep(time.Minute)
		b.want("granted 2 at 15s")
	})
}

func TestVacantIsNotReleased(t *testing.T) {
	for name, vacate := range map[string]func(*world){"deleted": (*world).DeleteLock, "blanked": (*world).BlankLock} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				a, b := w.start("a"), w.start("b")
				vacate(w)
				sleep(time.Minute + time.Second)
				a.want("granted 1 at 0s")
				b.want()

				a.SetCut(true)
				vacate(w)
				sleep(time.Minute)
				b.want("granted 2 at 1m16s")
			})
		})
	}
}

func TestTwoProcessesWithOneIdentityNeverBothLead(t *testing.T) {
	inWorld(t, func(w *world) {
		first, second := w.start("a"), w.start("a")
		sleep(time.Minute)
		first.want("granted 1 at 0s")
		second.want()
	})
}

func TestUnreadyReplicaStepsDownOnceAndSitsOut(t *testing.T) {
	inWorld(t, func(w *world) {
		a := w.start("a")
		a.SetReady(false)
		sleep(30 * time.Second)
		a.SetReady(true)
		a.want("granted 1 at 0s", "unready at 0s", "granted 2 at 30s")
	})
}

func TestUnreadableLedgerIsLeftAloneAndNobodyLeads(t *testing.T) {
	inWorld(t, func(w *world) {
		record := backend.Unwrap(w.Backend()).Ledger
		version, err := record.Swap(w.Context(), backend.Missing, []byte(`{"format":99,"term":7}`))
		if err != nil {
			w.Fatal(err)
		}
		a := w.start("a")
		sleep(30 * time.Second)
		a.want()
		if now, _ := record.Load(w.Context()); now.Version != version {
			w.Errorf("the ledger became %s", now.Value)
		}
		w.log.Want(w, 1, "format 99")
	})
}

func TestEveryReplicaHearsOfEachNewLeader(t *testing.T) {
	inWorld(t, func(w *world) {
		a, b := w.start("a"), w.start("b")
		var heard []string
		b.bus.Subscribe(bus.On(func(e leader.OnNewLeader) { heard = append(heard, e.Role+" "+e.Identity) }))
		sleep(time.Minute)
		a.stop()
		if synctest.Wait(); !slices.Equal(heard, []string{"role a", "role b"}) || b.elector.Leader() != "b" {
			w.Errorf("b heard %q, and names %q", heard, b.elector.Leader())
		}
	})
}

func TestFailedEventsAreOptIn(t *testing.T) {
	for _, publish := range []bool{false, true} {
		inWorld(t, func(w *world) {
			a := w.start("a")
			b, failures := w.start("b", func(c *leader.Config) { c.PublishFailedEvents = publish }), 0
			b.bus.Subscribe(bus.On(func(leader.OnFailedToAcquire) { failures++ }))
			a.SetCut(true)
			b.SetCut(true)
			if sleep(time.Minute); (failures > 0) != publish {
				w.Errorf("%d events with PublishFailedEvents %t", failures, publish)
			}
		})
	}
}

func TestBadConfigNamesTheCause(t *testing.T) {
	for cause, config := range map[string]leader.Config{
		"renew deadline (20s) < lease duration (15s)": {RenewDeadline: 20 * time.Second},
		"retry period (-1s)":                          {RetryPeriod: -time.Second},
		"update period -1s":                           {UpdatePeriod: -time.Second},
		`identity "a\nb"`:                             {Identity: "a\nb"},
		"at most 253 bytes":                           {Identity: strings.Repeat("a", 254)},
	} {
		if _, err := leader.NewElector(memory.New("r"), bus.New(nil), config); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}
