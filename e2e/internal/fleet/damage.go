package fleet

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/leader"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

const customers = 150

// WantStoredJobsToOutliveDamage stores jobs, and calls damage while no replica leads. The next leader
// must then report the cause, and run at least kept of them.
func WantStoredJobsToOutliveDamage(t *testing.T, b *leader.Backend, damage func(), cause string, kept int) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	task := scheduler.Task{Name: "report", Func: func(context.Context, scheduler.Run) error { return nil }}
	first := Lead(t, b, "a", 1, task)
	var callers sync.WaitGroup
	for i := range customers {
		callers.Go(func() {
			spec := scheduler.Spec{Name: fmt.Sprint("customer-", i), Task: task.Name, Schedule: schedule.MustParse("@yearly")}
			if err := first.Control.Put(t.Context(), spec); err != nil {
				t.Error(err)
			}
		})
	}
	callers.Wait()
	store := backend.Unwrap(b)
	New(t).Await("the shards to have every job", func() bool {
		time.Sleep(time.Second)
		return store.Rows != nil || customersInShards(t, store) == customers
	})
	first.Stop()

	damage()
	control := Lead(t, b, "b", 1, task).Control
	New(t).Await("the ledger to be mended, since a trigger from before that is in doubt", func() bool {
		status, err := control.Status(t.Context())
		must(err)
		lost := status.Roles[0].Lost
		return lost == nil || !lost.Mended.IsZero()
	})
	specs, _, err := control.List(t.Context(), scheduler.ListQuery{})
	must(err)
	if len(specs) < kept {
		t.Fatalf("%d of %d stored jobs are left, want at least %d", len(specs), customers, kept)
	}
	id, err := control.Trigger(t.Context(), specs[0].Name)
	must(err)
	result, err := control.Wait(t.Context(), id)
	must(err)
	status, err := control.Status(t.Context())
	must(err)
	shown, err := json.Marshal(status)
	must(err)
	if result.Outcome != scheduler.Succeeded || !strings.Contains(string(shown), cause) {
		t.Errorf("a trigger has %s, and the status must name %q: %.1000s", result.Outcome, cause, shown)
	}
}

// customersInShards passes over a shard that is not written yet.
func customersInShards(t *testing.T, store *backend.Store) (n int) {
	for _, record := range store.Shards {
		var shard struct{ Packed []byte }
		snapshot, err := record.Load(t.Context())
		if err != nil || json.Unmarshal(snapshot.Value, &shard) != nil {
			continue
		}
		if unpacked, err := gzip.NewReader(bytes.NewReader(shard.Packed)); err == nil {
			entries, _ := io.ReadAll(unpacked) // too few are waited for
			n += bytes.Count(entries, []byte("\n\"customer-"))
		}
	}
	return n
}
