package scheduler_test

import (
	"errors"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/leadcron/leadcron/internal/testkit/awkward"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// These tests are about a store that kept work fills.

// noise is text that does not compress.
func noise(seed, size int) string {
	const alphabet = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789!#$%()*+,-./:;=?@[]^_{|}~"
	return awkward.Text(rand.New(rand.NewPCG(1, uint64(seed))), alphabet, size)
}

// putMany is putAll with more callers, whose puts share fewer writes.
func (w *world) putMany(specs []scheduler.Spec, control *scheduler.Control) {
	var callers sync.WaitGroup
	for part := range slices.Chunk(specs, len(specs)/8) {
		callers.Go(func() { w.putAll(part, control) })
	}
	callers.Wait()
}

func TestRefusalOfAPutSaysThatFailedWorkHoldsTheRoom(t *testing.T) {
	inWorld(t, func(w *world) {
		w.WriteBudget, w.replicaLog = 1<<30, slog.New(slog.DiscardHandler)
		w.Control = scheduler.NewControl(w.Connect().Backend()) // with the small records of a backend that has a budget
		w.tasks = []scheduler.Task{{Name: "invoice", Func: w.failsUntil(time.Hour)}}
		specs := customers(1451, schedule.At(w.began.Add(10*time.Minute)))
		for i := range specs {
			specs[i].Payload = strings.Repeat("x", scheduler.MaxPayload)
		}
		a := w.start("a")
		w.putMany(specs[1:], a.control) // one more would fit, until they have failed
		w.until("20m")
		if room := w.role().Room; room.Failed.Jobs != 1450 || room.Ratio(room.Failed) < 1 || room.Other != (scheduler.RoomShare{}) {
			t.Errorf("the room is %+v", room)
		}
		wantRefusal := func(when string) {
			if err := w.Put(w.Context(), specs[0]); !errors.Is(err, scheduler.ErrFull) || !strings.Contains(err.Error(), "failed work holds 1450 jobs") {
				t.Errorf("%s: %v", when, err)
			}
		}
		wantRefusal("with a leader")
		a.stop()
		wantRefusal("with no leader")
		w.start("b")
		wantRefusal("with the next leader")
		for _, spec := range specs[1:50] {
			w.must(w.Delete(w.Context(), spec.Name))
		}
		w.until("21m")
		w.must(w.Put(w.Context(), specs[0]))
	})
}
