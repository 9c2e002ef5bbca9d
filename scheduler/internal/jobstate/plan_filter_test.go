package jobstate

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/leadcron/leadcron/scheduler/jobtype"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// except excludes ranges of the first day, each given as its first and its last time.
func except(t *testing.T, clocks ...string) schedule.Filter {
	t.Helper()
	var ranges []string
	for i := 0; i < len(clocks); i += 2 {
		ranges = append(ranges, at(clocks[i]).Format(time.RFC3339)+".."+at(clocks[i+1]).Format(time.RFC3339))
	}
	c, err := schedule.ParseDates(ranges...)
	if err != nil {
		t.Fatal(err)
	}
	return schedule.Filter{Except: []*schedule.Calendar{c}}
}

func TestWhatBecomesOfTicksBesideExcludedOnes(t *testing.T) {
	for _, c := range []struct {
		name, now, attendedSince string
		filter                   schedule.Filter
		change                   func(*Job, *Situation)
		want                     string
	}{
		{"it is skipped at its time", "1m", "0s", except(t, "1m", "2m"), nil, "skip 1 from 1m0s (calendar), wake 2m0s"},
		{"an excluded newest tick displaces none", "4m10s", "4m10s", except(t, "3m", "4m"), nil,
			"skip 2 from 3m0s (calendar), skip 1 from 1m0s (missed), start 2m0s, wake 5m0s"},
		{"it is not counted as missed", "4m10s", "4m10s", except(t, "2m", "2m", "3m10s", "3m20s"), func(j *Job, _ *Situation) { j.CatchUp = jobtype.CatchUpNone },
			"skip 1 from 2m0s (calendar), skip 1 from 1m0s (missed), skip 2 from 3m0s (missed), wake 5m0s"},
		{"it replaces no run", "1m", "0s", except(t, "1m", "1m"), func(j *Job, in *Situation) { j.Overlap, in.Runs = jobtype.OverlapReplace, 1 },
			"skip 1 from 1m0s (calendar), wake 2m0s"},
		{"it replaces no waiting tick", "2m", "0s", except(t, "2m", "2m"), func(j *Job, in *Situation) { j.Overlap, in.Runs = jobtype.OverlapReplace, 1 },
			"skip 1 from 2m0s (calendar), cancel, queued to 1m0s, wake 3m0s"},
		{"a job that has not begun sleeps", "5m", "0s", schedule.Filter{NotBefore: at("30m")}, nil, "wake 30m0s"},
		{"and is counted when it begins", "30m", "0s", schedule.Filter{NotBefore: at("30m")}, nil, "skip 29 from 1m0s (calendar), start 30m0s, wake 31m0s"},
		{"the last tick within the bounds is caught up", "9m", "9m", schedule.Filter{NotAfter: at("2m")}, nil, "skip 1 from 1m0s (missed), start 2m0s"},
	} {
		job, in := newJob("* * * * *"), situation(c.now, c.attendedSince)
		job.Filter = c.filter
		s := entered(job)
		if c.change != nil {
			c.change(job, &in)
		}
		if got := describe(s, job, in); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.name, got, c.want)
		}
	}
}

func TestEditBringsBackNoTickWhoseTimeHasPassed(t *testing.T) {
	job := newJob("* * * * *")
	job.Filter.NotAfter = at("30s")
	s := entered(job)
	job.Filter.NotAfter = at("1h")
	if got, want := describe(s, job, situation("10m30s", "0s")), "skip 10 from 1m0s (calendar), wake 11m0s"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestEditOfACalendarLeavesATickInTheQueueAlone(t *testing.T) {
	const want = "skip 1 from 2m0s (calendar), start 1m0s, wake 3m0s"
	for _, filter := range []schedule.Filter{except(t, "2m", "2m"), except(t, "1m", "2m")} {
		job := newJob("* * * * *")
		s := entered(job)
		var d Decision
		s.Plan(job, situation("1m", "0s"), &d)
		s.GiveBack(job.Name, &d.Starts[0])
		job.Filter = filter
		if got := describe(s, job, situation("2m10s", "2m10s")); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

// A job with a filter must run what it would run on a schedule that lacks the excluded ticks.
func TestExcludedTicksTouchNoOther(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 8))
	minute := func(n int) string { return fmt.Sprint(n, "m") }
	for round := range 500 {
		first, second := r.IntN(20), 20+r.IntN(20)
		filtered := newJob([]string{"* * * * *", "@every 1m"}[r.IntN(2)])
		filtered.Filter = except(t, minute(first), minute(first+r.IntN(10)), minute(second), minute(second+r.IntN(10)))
		filtered.Filter.NotBefore, filtered.Filter.NotAfter = at(minute(r.IntN(5))), at(minute(35+r.IntN(30)))
		filtered.CatchUp = []jobtype.CatchUp{jobtype.CatchUpLatest, jobtype.CatchUpAll, jobtype.CatchUpNone}[r.IntN(3)]
		filtered.Overlap = []jobtype.Overlap{jobtype.OverlapSkip, jobtype.OverlapQueue, jobtype.OverlapReplace, jobtype.OverlapAllow}[r.IntN(4)]
		filtered.CatchUpWindow = time.Duration(1+r.IntN(20)) * time.Minute
		plain := new(*filtered)
		plain.Filter = schedule.Filter{}
		plain.setSchedule(schedule.Custom("allowed", allowedMinutes{filtered}))

		states := map[*Job]*State{filtered: entered(filtered), plain: entered(plain)}
		in := situation("0s", "0s")
		for in.Now.Before(at("1h")) {
			in.Now, in.Runs = in.Now.Add(30*time.Second), r.IntN(2)
			if r.IntN(6) == 0 { // an outage
				in.Now = in.Now.Add(time.Duration(r.IntN(12)) * time.Minute)
				in.AttendedSince = in.Now
			}
			seen := map[*Job]string{}
			for job, s := range states {
				j := s.Jobs[job.Name]
				overdue := j.Overdue(in.Now)
				var d Decision
				s.Plan(job, in, &d)
				var started []time.Time
				for _, start := range d.Starts {
					started = append(started, start.Tick)
					s.Settle(job, &start.Owed, &Result{Result: jobtype.Result{Outcome: jobtype.Succeeded, Final: true}}, in.Now)
				}
				seen[job] = fmt.Sprint(overdue, started, d.CancelRuns, j.NextAllowed(), j.Skips[skipMissed], j.Skips[skipWindow], j.Skips[skipOverlap])
			}
			if seen[filtered] != seen[plain] {
				t.Fatalf("round %d, at %v with %s and %s:\n got %s\nwant %s", round, in.Now, filtered.CatchUp, filtered.Overlap, seen[filtered], seen[plain])
			}
		}
		j := states[filtered].Jobs["job"]
		passed, _ := filtered.Schedule.Count(filtered.Filter.First(filtered.Schedule, midnight), j.Mark)
		counted := j.Counts[jobtype.Succeeded] + j.Counts[jobtype.Skipped]
		for i := range j.Owed {
			counted += j.Owed[i].Count()
		}
		if counted != passed {
			t.Fatalf("round %d: %d ticks are counted or waiting, and the mark has passed %d", round, counted, passed)
		}
	}
}

// allowedMinutes ticks at each minute of the first two hours that a job's filter allows.
type allowedMinutes struct{ job *Job }

func (a allowedMinutes) Next(t time.Time) time.Time {
	for t = t.Truncate(time.Minute).Add(time.Minute); t.Before(at("2h")); t = t.Add(time.Minute) {
		if !a.job.excludes(t) {
			return t
		}
	}
	return time.Time{}
}
