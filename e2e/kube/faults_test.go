package kube_test

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/leadcron/leadcron/e2e/internal/fleet"
	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/leader/kube"
)

func always(*http.Request) bool { return true }

func (w *world) awaitCount(count *atomic.Int64, n int64) {
	w.t.Helper()
	w.Await("the fault to strike", func() bool { return count.Load() >= n })
}

// kubernetes#44887
func TestHungRenewalsEndTheTermAndItsWork(t *testing.T) {
	w := newWorld(t, "a", "b")
	a, b, term := w.pair(fleet.Hasty)
	a.set(hang)
	b.AwaitGrant() // the fleet checks that a's work was cancelled by then
	wantReason(t, term.AwaitEnd(), "renew")
	a.heal()
	b.Stop()
	a.AwaitGrant()
}

func TestOneHungRenewalDoesNotEndTheTerm(t *testing.T) {
	w := newWorld(t, "a")
	c := fleet.Hasty("a")
	c.LeaseDuration, c.RenewDeadline = 15*time.Second, 10*time.Second
	a := w.start(c)
	term := a.AwaitGrant()
	var struck atomic.Bool
	var hung atomic.Int64
	a.set(fault(hang).on(func(r *http.Request) bool { return isWrite(r) && !struck.Swap(true) }, &hung))
	w.awaitCount(&hung, 1)
	w.awaitRenewals(2)
	w.wantLeading(term)
}

func TestRefusedRenewalsKeepTheTermAndAreLoggedOnce(t *testing.T) {
	for reason, code := range map[string]int{"TooManyRequests": 429, "InternalError": 500, "ServiceUnavailable": 503, "Timeout": 504} {
		t.Run(reason, func(t *testing.T) {
			w := newWorld(t, "a")
			a := w.start(fleet.Patient("a"))
			term := a.AwaitGrant()
			var refused atomic.Int64
			a.set(refuse(code, reason).on(isWrite, &refused))
			w.awaitCount(&refused, 4)
			a.heal()
			w.awaitRenewals(1)
			w.wantLeading(term)
			w.wantOnce(a, "update leases", "the test says no")
		})
	}
}

func TestReplicaThatStartsDuringAnOutageBacksOffAndThenLeads(t *testing.T) {
	w := newWorld(t, "a")
	var refused atomic.Int64
	down := new(wire)
	down.set(refuse(503, "ServiceUnavailable").on(always, &refused))
	began := time.Now()
	a := w.startOn(down, fleet.Patient("a"))
	a.AwaitLine("the test says no")
	linger()
	if n, took := refused.Load(), time.Since(began); float64(n) > 50*took.Seconds() {
		t.Errorf("the replica sent %d requests in %v", n, took)
	}
	a.heal()
	a.AwaitGrant()
}

func TestUnsureWritesGiveOneUnbrokenTerm(t *testing.T) {
	for name, f := range map[string]fault{"the reply is lost": loseReply, "it conflicts with its own copy": sendTwice} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "a", "b")
			// The first write of each object is unsure, and so is every other later one.
			var lease, key, ledger, unsure atomic.Int64
			bad := new(wire)
			bad.set(f.on(func(r *http.Request) bool {
				if !isWrite(r) {
					return false
				}
				count := &key
				if body := bodyOf(r); strings.Contains(r.URL.Path, "/leases") {
					count = &lease
				} else if bytes.Contains(body, []byte(ledgerName)) {
					count = &ledger
				}
				return count.Add(1)%2 == 1
			}, &unsure))
			a := w.startOn(bad, fleet.Patient("a"))
			term := a.AwaitGrant()
			b := w.start(fleet.Patient("b"))
			w.awaitCount(&unsure, 6)
			w.wantLeading(term)
			a.Stop()
			b.AwaitGrant()
			w.WantTerms("a", "b")
		})
	}
}

func bodyOf(r *http.Request) []byte {
	body, _ := r.GetBody() // it is in memory
	data, _ := io.ReadAll(body)
	return data
}

func TestRenewalThatLandsLateKeepsTheTerm(t *testing.T) {
	w := newWorld(t, "a")
	a := w.start(fleet.Patient("a"))
	term := a.AwaitGrant()
	// One write fails, and then lands just ahead of the next.
	var (
		late   atomic.Pointer[http.Request]
		writes atomic.Int64
	)
	a.set(fault(func(r *http.Request, server http.RoundTripper) (*http.Response, error) {
		switch writes.Load() {
		case 0:
			late.Store(r.Clone(t.Context()))
			return nil, errNetwork
		case 1:
			reply, err := server.RoundTrip(late.Load())
			if err != nil || reply.Body.Close() != nil || reply.StatusCode != http.StatusOK {
				t.Errorf("the late write did not land: %v, %v", reply, err)
			}
		}
		return server.RoundTrip(r)
	}).on(isWrite, &writes))
	w.awaitCount(&writes, 4)
	w.awaitRenewals(1)
	w.wantLeading(term)
}

func TestConflictsWithUnrelatedEditsKeepTheTermAndTheEdits(t *testing.T) {
	w := newWorld(t, "a", "b")
	a, _, term := w.pair(fleet.Patient)
	var conflicts, writes atomic.Int64
	a.set(fault(func(r *http.Request, server http.RoundTripper) (*http.Response, error) {
		if conflicts.Load() < 3 {
			patch := `{"metadata":{"labels":{"edits":"` + strings.Repeat("i", int(conflicts.Load())+1) + `"}}}`
			if _, err := w.leases.Patch(r.Context(), leaseName, types.MergePatchType, []byte(patch), metav1.PatchOptions{}); err != nil {
				return nil, err
			}
		}
		reply, err := server.RoundTrip(r)
		if err == nil && reply.StatusCode == http.StatusConflict {
			conflicts.Add(1)
		}
		return reply, err
	}).on(isWrite, &writes))
	w.awaitCount(&conflicts, 3)
	w.awaitRenewals(1)
	w.wantLeading(term)
	if got := w.lease().Labels["edits"]; got != "iii" {
		t.Errorf("the label is %q; want the last edit", got)
	}
}

// spring-cloud-kubernetes#1077
func TestExpiredWatchesMissNothing(t *testing.T) {
	w := newWorld(t, "a", "b")
	a := w.start(fleet.Patient("a"))
	a.AwaitGrant()
	var expired atomic.Int64
	stale := new(wire)
	stale.set(fault(expire).on(isWatch, &expired))
	b := w.startOn(stale, fleet.Patient("b"))
	w.awaitCount(&expired, 6)
	a.Stop()
	term := b.AwaitGrant()
	w.SetReady("b", false)
	term.AwaitEnd()
	if loud := b.Lines("too old"); len(loud) > 0 {
		t.Errorf("an expired watch was logged: %q", loud)
	}
}

func TestSilentWatchIsCoveredByTheUpdatePeriod(t *testing.T) {
	w := newWorld(t, "a", "b")
	a := w.start(fleet.Patient("a"))
	a.AwaitGrant()
	var watches atomic.Int64
	silent := new(wire)
	silent.set(fault(hang).on(isWatch, &watches))
	c := fleet.Patient("b")
	c.UpdatePeriod = time.Second
	b := w.startOn(silent, c)
	b.AwaitNewLeader("a")
	a.Stop()
	b.AwaitGrant()
}

// The server sends a bookmark each minute, and one 2 s before a watch times out.
func TestBookmarkRepeatsTheState(t *testing.T) {
	w := newWorld(t)
	w.config.REST.Wrap(func(server http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			if isWatch(r) {
				r.URL.RawQuery += "&timeoutSeconds=5"
			}
			return server.RoundTrip(r)
		})
	})
	b, err := kube.New(w.config)
	must(t, err)
	defer b.Close()
	ledger := backend.Unwrap(b).Ledger
	version, err := ledger.Swap(t.Context(), backend.Missing, []byte("state"))
	must(t, err)
	w.Await("a bookmark", func() bool {
		reports := 0
		must(t, ledger.Watch(t.Context(), func(s backend.Snapshot[[]byte]) {
			if reports++; s.Version != version || string(s.Value) != "state" {
				t.Errorf("the watch reported %q at version %q", s.Value, s.Version)
			}
		}))
		return reports > 1
	})
}

func TestVacantLockIsWrittenAgainByItsHolder(t *testing.T) {
	for name, vacate := range map[string]func(context.Context, *world) error{
		"deleted": func(ctx context.Context, w *world) error {
			return w.leases.Delete(ctx, leaseName, metav1.DeleteOptions{})
		},
		"blanked as by a deposed client-go elector": func(ctx context.Context, w *world) error {
			patch := `{"spec":{"holderIdentity":"","leaseDurationSeconds":1,"renewTime":"2020-01-01T00:00:00.000000Z"}}`
			_, err := w.leases.Patch(ctx, leaseName, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "a", "b", "c")
			a, _, term := w.pair(fleet.Patient)
			var refused atomic.Int64
			a.set(fault(unreachable).on(isWrite, &refused)) // the others get every chance
			must(t, vacate(t.Context(), w))
			w.start(fleet.Patient("c")) // this one never saw the lock held
			linger()
			linger()
			a.heal()
			w.Await("the holder to write the Lease", func() bool { return w.holder() == "a" })
			w.wantLeading(term)
			w.WantTerms("a")
		})
	}
}

func TestDeletedConfigMapOfLeadersIsMadeAgain(t *testing.T) {
	w := newWorld(t, "a", "b")
	w.pair(fleet.Patient)
	must(t, w.maps.Delete(t.Context(), springMap, metav1.DeleteOptions{}))
	w.Await("the key to name a leader", func() bool {
		term := w.Leading()
		return term != nil && w.key() == term.Replica.Identity
	})
}

func TestTermsRiseAfterTheLedgerIsDeleted(t *testing.T) {
	w := newWorld(t, "a", "b")
	a := w.start(fleet.Patient("a"))
	a.AwaitGrant().Yield()
	first := a.AwaitGrant()
	must(t, w.maps.Delete(t.Context(), ledgerName, metav1.DeleteOptions{}))
	a.Stop()
	if second := w.start(fleet.Patient("b")).AwaitGrant(); second.Term() <= first.Term() {
		t.Errorf("term %d followed term %d", second.Term(), first.Term())
	}
	if w.configMap(ledgerName).Name == "" {
		t.Error("the ledger was not made again")
	}
}

func TestTwoProcessesWithOneIdentityNeverBothLead(t *testing.T) {
	w := newWorld(t, "a")
	w.start(fleet.Patient("a"))
	w.start(fleet.Patient("a"))
	first := w.AwaitLeader()
	w.awaitRenewals(3)
	w.WantTerms("a")
	first.Replica.Stop()
	w.AwaitLeader()
	w.WantTerms("a", "a")
}

// spring-cloud-kubernetes#1277
func TestMissingRightIsNamedAndLeadsOnceGranted(t *testing.T) {
	t.Run("create leases", func(t *testing.T) {
		w := newWorld(t, "a")
		w.config.REST = w.ServiceAccount("short", useLease, useMaps, createMaps, readPods)
		w.leadsOnceGranted("create leases", func() { w.Grant("short", createLease) })
	})
	t.Run("create configmaps", func(t *testing.T) {
		w := newWorld(t, "a")
		w.config.REST = w.ServiceAccount("short", useLease, createLease, useMaps, readPods)
		w.leadsOnceGranted("create configmaps", func() { w.Grant("short", createMaps) })
	})
	t.Run("update configmaps", func(t *testing.T) {
		w := newWorld(t, "a")
		w.setKey("unrelated", "value")
		w.config.REST = w.ServiceAccount("short", useLease, createLease, createMaps, readPods, allow("", "configmaps", nil, "get", "list", "watch"))
		w.leadsOnceGranted("update configmaps", func() { w.Grant("short", allow("", "configmaps", nil, "update")) })
	})
}

func (w *world) leadsOnceGranted(right string, grant func()) {
	w.t.Helper()
	a := w.start(fleet.Patient("a"))
	a.AwaitLine(right, "forbidden")
	linger()
	w.WantTerms()
	grant()
	a.AwaitGrant()
	w.wantOnce(a, right, "forbidden")
}
