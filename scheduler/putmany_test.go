package scheduler_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/scheduler"
)

func TestPutManyNamesEachRefusalAndStoresTheRestInOrder(t *testing.T) {
	withEachBase(t, func(w *world) {
		w.tasks = []scheduler.Task{w.task()}
		w.start("a", w.job("-", 0))
		specs := ownedJobs(2500, "@yearly")
		specs[3].Task, specs[1200].Name, specs[2499].Owner = "fax", "job", "two\nlines"
		specs[2000].Name, specs[2000].Payload = customer(0), "later"
		var progress []int
		stored, err := w.PutManyWith(w.Context(), specs, scheduler.PutManyOptions{OnProgress: func(done int) { progress = append(progress, done) }})

		refused, _ := errors.AsType[scheduler.RefusedPuts](err)
		if stored != 2497 || len(refused) != 3 || !slices.Equal(progress, []int{1000, 2000, 2500}) {
			w.Fatalf("%d are stored, with the progress %v: %v", stored, progress, err)
		}
		for i, want := range []scheduler.RefusedPut{{Index: 3, Err: scheduler.ErrUnknownTask}, {Index: 1200, Err: scheduler.ErrNameTaken}, {Index: 2499, Err: scheduler.ErrBadSpec}} {
			if refused[i].Index != want.Index || !errors.Is(refused[i].Err, want.Err) || !errors.Is(err, want.Err) {
				w.Errorf("got %+v, want %+v", refused[i], want)
			}
		}
		if spec, err := w.Get(w.Context(), customer(0)); err != nil || spec.Payload != "later" {
			w.Errorf("the job that was put twice is %+v, %v", spec, err)
		}
		w.wantTotal("stored", 2496)
	})
}

func TestPutManyGoesOnAfterItsLeaderCrashes(t *testing.T) {
	withWindow(t, func(w *world) {
		a := w.start("a")
		w.start("b")
		time.AfterFunc(7*time.Millisecond, a.crash)
		w.load(ownedJobs(5000, "@yearly"))
		w.wantSummary(map[string]int{"all": 5000})
	})
}

func TestPutManyWithNoLeaderStoresWhatTheMailboxHolds(t *testing.T) {
	withWindow(t, func(w *world) {
		w.start("a").stop()
		stored, err := w.PutMany(w.Context(), ownedJobs(1300, "@yearly"))
		if refused, _ := errors.AsType[scheduler.RefusedPuts](err); stored != backend.MaxLetters || len(refused) != 300 || !errors.Is(err, scheduler.ErrFull) {
			t.Fatalf("%d are stored: %v", stored, err)
		}
		w.start("b")
		w.until("1m")
		w.wantSummary(map[string]int{"all": stored})
	})
}

func TestFullStoreOfRestingJobsRefusesAndFinishedOnesTakeNoRoom(t *testing.T) {
	withWindow(t, func(w *world) {
		backend.Unwrap(w.Backend()).MaxStored = 100
		w.start("a")
		for round := range 3 {
			specs := ownedJobs(100, "-")
			for i := range specs {
				specs[i].Name, specs[i].Schedule = customer(100*round+i), w.oneOff(time.Since(w.began)+time.Minute, "").Schedule
			}
			w.load(specs)
			time.Sleep(time.Second)
			summary, err := w.Summary(w.Context())
			w.must(err)
			if room := summary.Roles[0].Room; room.Ratio(room.Used()) != 1 {
				t.Errorf("in round %d, %v", round, room)
			}
			_, errOfMany := w.PutMany(w.Context(), []scheduler.Spec{everyMinute("job", "")})
			if err := w.Put(w.Context(), everyMinute("job", "")); !errors.Is(err, scheduler.ErrFull) || !errors.Is(errOfMany, scheduler.ErrFull) {
				t.Errorf("in round %d, further puts give %v and %v", round, err, errOfMany)
			}
			time.Sleep(2 * time.Minute)
		}
		if rows := w.countResting(); len(w.runs) != 300 || rows > 100 {
			t.Errorf("%d have run, and %d are remembered", len(w.runs), rows)
		}
	})
}
