package jobstate

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/leadcron/leadcron/scheduler/jobtype"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

var midnight = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// at returns a time of the first day, such as "5m30s".
func at(clock string) time.Time {
	d, err := time.ParseDuration(clock)
	if err != nil {
		panic(err)
	}
	return midnight.Add(d)
}

func newJob(expression string) *Job {
	job := &Job{Name: "job", CatchUp: jobtype.CatchUpLatest, CatchUpWindow: time.Hour, Overlap: jobtype.OverlapSkip}
	job.setSchedule(schedule.MustParse(expression))
	return job
}

func (j *Job) setSchedule(s schedule.Schedule) { j.Schedule, j.ScheduleText = s, ScheduleText(s) }

// situation is that of an idle leader of term 2, which has had the job since midnight.
func situation(now, attendedSince string) Situation {
	return Situation{Now: at(now), Term: 2, DefinedSince: midnight, AttendedSince: at(attendedSince), ExtraRoom: MaxExtraRuns, ProcessRoom: math.MaxInt}
}

// entered returns a State in which job was first planned at midnight.
func entered(job *Job) *State {
	s := NewState()
	s.Plan(job, situation("0s", "0s"), &Decision{})
	return s
}

// describe plans, and puts the effects and what waits afterwards into words.
func describe(s *State, job *Job, in Situation) string {
	var d Decision
	s.Plan(job, in, &d)
	var words []string
	say := func(holds bool, format string, args ...any) {
		if holds {
			words = append(words, fmt.Sprintf(format, args...))
		}
	}
	for _, r := range d.Results {
		say(r.Outcome == jobtype.Skipped, "skip %d from %v (%s)", r.Count, r.Tick.Sub(midnight), r.Reason)
		say(r.Outcome != jobtype.Skipped, "%s %v", r.Outcome, r.Tick.Sub(midnight))
	}
	for _, start := range d.Starts {
		say(true, "start %v", start.Tick.Sub(midnight))
	}
	j := s.Jobs[job.Name]
	say(d.CancelRuns, "cancel")
	say(j.hasTickThatIs(Backlog), "backlog")
	if last := j.lastBefore(len(j.Owed), (*Owed).isUnstartedTick); last != nil {
		say(last.Standing != Backlog, "queued to %v", last.LastTick().Sub(midnight))
	}
	say(d.WaitsFor == RoomForProcess, "wait for a process")
	say(d.WaitsFor == RoomForExtraRun, "wait for any run")
	say(!d.Wake.IsZero(), "wake %v", d.Wake.Sub(midnight))
	return strings.Join(words, ", ")
}

// queueUpTo puts the ticks of a job that runs each minute in its queue, as a leader would that saw them wait.
func queueUpTo(j *JobState, last time.Time) {
	o := Owed{Tick: j.Next, Standing: Queued}
	o.endAt(last, int64(last.Sub(j.Next)/time.Minute)+1, j.Schedule)
	j.push(o)
	j.advance(last, last.Add(time.Minute))
}

func TestWhatBecomesOfDueTicks(t *testing.T) {
	type change func(*Job, *JobState, *Situation)
	catchUp := func(policy jobtype.CatchUp) change {
		return func(j *Job, _ *JobState, _ *Situation) { j.CatchUp = policy }
	}
	during := func(policy jobtype.Overlap, runs int) change {
		return func(j *Job, _ *JobState, in *Situation) { j.Overlap, in.Runs = policy, runs }
	}
	for _, c := range []struct {
		name, now, attendedSince string
		change                   change
		want                     string
	}{
		{"not due", "59s", "0s", nil, "wake 1m0s"},
		{"on time", "1m", "0s", nil, "start 1m0s, wake 2m0s"},
		{"a failover of a second misses nothing", "1m1s", "1m1s", catchUp(jobtype.CatchUpNone), "start 1m0s, wake 2m0s"},
		{"a longer one does", "1m1.001s", "1m1.001s", catchUp(jobtype.CatchUpNone), "skip 1 from 1m0s (missed), wake 2m0s"},
		{"a leader that was waiting misses nothing", "1m20s", "0s", catchUp(jobtype.CatchUpNone), "start 1m0s, wake 2m0s"},
		{"catch up on the latest", "3m30s", "3m30s", nil, "skip 2 from 1m0s (missed), start 3m0s, wake 4m0s"},
		{"catch up on all", "3m30s", "3m30s", catchUp(jobtype.CatchUpAll), "start 1m0s, backlog, wake 4m0s"},
		{"catch up on none", "3m30s", "3m30s", catchUp(jobtype.CatchUpNone), "skip 3 from 1m0s (missed), wake 4m0s"},
		{"every replica catches up on none", "1m30s", "1m30s", func(j *Job, _ *JobState, _ *Situation) { j.EveryReplica = true }, "skip 1 from 1m0s (missed), wake 2m0s"},
		{"the window beats all", "3m30s", "3m30s", func(j *Job, _ *JobState, _ *Situation) {
			j.CatchUp, j.CatchUpWindow = jobtype.CatchUpAll, time.Minute
		}, "skip 2 from 1m0s (catch-up-window), start 3m0s, backlog, wake 4m0s"},
		{"a queued tick is not missed", "2m30s", "2m30s", func(j *Job, s *JobState, _ *Situation) {
			j.CatchUp, j.Overlap = jobtype.CatchUpNone, jobtype.OverlapQueue
			queueUpTo(s, at("2m"))
		}, "start 1m0s, queued to 2m0s, wake 3m0s"},
		{"a foreign leader may have run them", "2m30s", "2m30s", func(_ *Job, _ *JobState, in *Situation) { in.ForeignUntil = at("2m10s") }, "skip 2 from 1m0s (foreign-leader), wake 3m0s"},

		{"overlap skip", "1m", "0s", during(jobtype.OverlapSkip, 1), "skip 1 from 1m0s (overlap), wake 2m0s"},
		{"overlap skip waits for a run that began late", "1m", "0s", func(_ *Job, _ *JobState, in *Situation) {
			in.Runs, in.Lateness = 1, 300*time.Millisecond
		}, "queued to 1m0s, wake 1m0.3s"},
		{"overlap queue", "2m", "0s", during(jobtype.OverlapQueue, 1), "queued to 2m0s, wake 3m0s"},
		{"overlap replace", "2m", "0s", during(jobtype.OverlapReplace, 1), "skip 1 from 1m0s (overlap), cancel, queued to 2m0s, wake 3m0s"},
		{"overlap replace leaves a missed tick to catch-up", "2m30s", "2m30s", func(j *Job, s *JobState, in *Situation) {
			j.CatchUp, j.Overlap, in.Runs = jobtype.CatchUpNone, jobtype.OverlapReplace, 1
			queueUpTo(s, at("1m"))
		}, "skip 1 from 2m0s (missed), cancel, queued to 1m0s, wake 3m0s"},
		{"overlap allow", "2m", "0s", during(jobtype.OverlapAllow, 1), "start 1m0s, start 2m0s, wake 3m0s"},
		{"overlap allow waits at the job's limit", "2m", "0s", during(jobtype.OverlapAllow, 99), "start 1m0s, queued to 2m0s, wake 3m0s"},
		{"overlap allow waits at the limit of all jobs", "1m", "0s", func(j *Job, _ *JobState, in *Situation) {
			j.Overlap, in.Runs, in.ExtraRoom = jobtype.OverlapAllow, 1, 0
		}, "queued to 1m0s, wait for any run, wake 2m0s"},
		{"no process is free", "1m", "0s", func(_ *Job, _ *JobState, in *Situation) { in.ProcessRoom = 0 }, "queued to 1m0s, wait for a process, wake 2m0s"},

		{"paused", "2m", "0s", func(_ *Job, s *JobState, _ *Situation) { s.setPause(&Pause{}) }, ""},
		{"resumed", "2m30s", "0s", func(_ *Job, s *JobState, _ *Situation) {
			s.setPause(new(Pause{}.endedAt(at("2m20s"), false)))
		}, "skip 2 from 1m0s (paused), wake 3m0s"},
		{"enabled", "2m30s", "0s", func(_ *Job, s *JobState, _ *Situation) { s.setDisabled(true) }, "skip 2 from 1m0s (disabled), wake 3m0s"},
		{"rewound", "2m30s", "0s", func(_ *Job, s *JobState, _ *Situation) {
			s.advance(at("1h"), at("1h1m"))
			s.rewind(at("2m20s"))
		}, "wake 3m0s"},
		{"a changed schedule catches up on the old one, and goes on from now", "2m30s", "2m30s", func(j *Job, _ *JobState, _ *Situation) {
			j.setSchedule(schedule.MustParse("*/10 * * * *"))
		}, "skip 1 from 1m0s (missed), start 2m0s, wake 10m0s"},

		{"a trigger ignores a pause", "30s", "0s", func(_ *Job, s *JobState, _ *Situation) {
			s.setPause(&Pause{})
			s.push(Owed{Source: FromTrigger, Request: "r", Tick: at("20s")})
		}, "start 20s"},
		{"a trigger obeys overlap", "30s", "0s", func(_ *Job, s *JobState, in *Situation) {
			in.Runs = 1
			s.push(Owed{Source: FromTrigger, Request: "r", Tick: at("20s")})
		}, "skip 1 from 20s (overlap), wake 1m0s"},
		{"a trigger waits for a process", "30s", "0s", func(_ *Job, s *JobState, in *Situation) {
			in.ProcessRoom = 0
			s.push(Owed{Source: FromTrigger, Request: "r", Tick: at("20s")})
		}, "wait for a process, wake 1m0s"},
	} {
		t.Run(c.name, func(t *testing.T) {
			job, in := newJob("* * * * *"), situation(c.now, c.attendedSince)
			s := entered(job)
			if c.change != nil {
				c.change(job, s.Jobs["job"], &in)
			}
			if got := describe(s, job, in); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

// The tick of 1m is claimed in term 2, whose leader then goes away.
func TestWhatTheNextLeaderDoesWithAClaim(t *testing.T) {
	for _, c := range []struct {
		name      string
		job       Job
		givenBack bool
		reruns    int
		now       string
		want      string
		wantSums  string
	}{
		{"interrupted", Job{}, false, 0, "1m30s", "interrupted 1m0s, wake 2m0s", "map[interrupted:1]"},
		{"rerun", Job{Rerun: true}, false, 2, "1m30s", "start 1m0s, wake 2m0s", "map[]"},
		{"rerun whatever the catch-up", Job{Rerun: true, CatchUp: jobtype.CatchUpNone}, false, 0, "1m30s", "start 1m0s, wake 2m0s", "map[]"},
		{"no fourth rerun", Job{Rerun: true}, false, 3, "1m30s", "interrupted 1m0s, wake 2m0s", "map[interrupted:1]"},
		{"no rerun outside the window", Job{Rerun: true, CatchUpWindow: 10 * time.Second}, false, 0, "1m30s", "interrupted 1m0s, wake 2m0s", "map[interrupted:1]"},
		{"unstarted, and still the latest", Job{}, true, 0, "1m30s", "start 1m0s, wake 2m0s", "map[]"},
		{"unstarted, and no longer the latest", Job{}, true, 0, "2m30s", "skip 1 from 1m0s (missed), start 2m0s, wake 3m0s", "map[skipped:1]"},
		{"unstarted, with all", Job{CatchUp: jobtype.CatchUpAll}, true, 0, "2m30s", "start 1m0s, backlog, wake 3m0s", "map[]"},
		{"unstarted, with none", Job{CatchUp: jobtype.CatchUpNone}, true, 0, "1m30s", "skip 1 from 1m0s (missed), wake 2m0s", "map[skipped:1]"},
		{"unstarted, outside the window", Job{CatchUpWindow: 2 * time.Second}, true, 0, "1m30s", "skip 1 from 1m0s (catch-up-window), wake 2m0s", "map[skipped:1]"},
	} {
		t.Run(c.name, func(t *testing.T) {
			job := newJob("* * * * *")
			job.MaxReruns = 3
			job.Rerun, job.CatchUp = c.job.Rerun, cmp.Or(c.job.CatchUp, job.CatchUp)
			job.CatchUpWindow = cmp.Or(c.job.CatchUpWindow, job.CatchUpWindow)
			s := entered(job)
			describe(s, job, situation("1m", "0s"))
			claim := &s.Jobs["job"].Owed[0]
			claim.Reruns = c.reruns
			if c.givenBack {
				s.GiveBack("job", &Start{Owed: *claim})
			}
			reported := s.EndOrphans(newcomer{}, midnight)
			if claim.State != Waiting || (len(reported) == 0) != c.givenBack {
				t.Fatalf("the claim is in state %q, and %v were reported", claim.State, reported)
			}
			in := situation(c.now, c.now)
			in.Term = 3
			if got, sums := describe(s, job, in), fmt.Sprint(s.Jobs["job"].Counts); got != c.want || sums != c.wantSums {
				t.Errorf("got %q and %s, want %q and %s", got, sums, c.want, c.wantSums)
			}
		})
	}
}

func TestQueuedTickThatIsGivenBackIsStillNotMissed(t *testing.T) {
	job := newJob("* * * * *")
	job.CatchUp, job.Overlap = jobtype.CatchUpNone, jobtype.OverlapQueue
	s := entered(job)
	queueUpTo(s.Jobs["job"], at("1m"))
	describe(s, job, situation("1m10s", "0s"))
	s.GiveBack("job", &Start{Owed: s.Jobs["job"].Owed[0]})
	if got, want := describe(s, job, situation("1m30s", "1m30s")), "start 1m0s, wake 2m0s"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestOfTwoMissedClaimsOnlyTheLatestStarts(t *testing.T) {
	job := newJob("* * * * *")
	job.Overlap = jobtype.OverlapAllow
	s := entered(job)
	describe(s, job, situation("2m", "0s"))
	for _, claim := range slices.Clone(s.Jobs["job"].Owed) {
		s.GiveBack("job", &Start{Owed: claim})
	}
	if got, want := describe(s, job, situation("2m30s", "2m30s")), "skip 1 from 1m0s (missed), start 2m0s, wake 3m0s"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestNewJobBeginsWhenItWasDefinedButNotInAForgottenTime(t *testing.T) {
	for forgottenUntil, want := range map[string]string{
		"0s":    "skip 2 from 1m0s (missed), start 3m0s, wake 4m0s",
		"3m10s": "wake 4m0s",
	} {
		s := NewState()
		s.setForgottenUntil(at(forgottenUntil))
		if got := describe(s, newJob("* * * * *"), situation("3m30s", "3m30s")); got != want {
			t.Errorf("forgotten until %s: got %q, want %q", forgottenUntil, got, want)
		}
	}
}

func TestTicksOfAChangedCustomScheduleAreKnownIfTheProcessHadIt(t *testing.T) {
	old := schedule.Custom("v1", cron.Every(time.Minute))
	for previous, want := range map[*schedule.Schedule]string{&old: "skip 58 from 1m0s (missed), start 59m0s", nil: "start 1m0s"} {
		job := newJob("-")
		job.setSchedule(old)
		s := entered(job)
		job.Previous = previous
		job.setSchedule(schedule.Custom("v2", cron.Every(time.Hour)))
		if got := describe(s, job, situation("59m30s", "59m30s")); !strings.HasPrefix(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestSettlingCountsOnceAndStartsAFixedDelayFromTheEnd(t *testing.T) {
	job := newJob("@fixed-delay 1m")
	s := entered(job)
	j := s.Jobs["job"]
	claim := j.Owed[0]
	if j.nextState(job) != nextAfterRun {
		t.Errorf("the next tick is %v during the run", j.Next)
	}
	for range 2 {
		s.Settle(job, &claim, &Result{Result: jobtype.Result{Outcome: jobtype.Failed, Started: midnight, Duration: 7 * time.Second, Final: true}}, midnight)
	}
	if counts := fmt.Sprint(j.Counts); counts != "map[failed:1]" || !j.Next.Equal(at("1m7s")) || !j.LastSuccess.IsZero() {
		t.Errorf("counts %s, next tick %v, last success %v", counts, j.Next, j.LastSuccess)
	}
}

func TestOverdue(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*JobState)
		now    string
		want   bool
	}{
		"30 s late":                    {func(*JobState) {}, "1m30s", false},
		"later":                        {func(*JobState) {}, "1m31s", true},
		"by jitter":                    {func(j *JobState) { j.setJitter(time.Minute) }, "2m", false},
		"in a queue":                   {func(j *JobState) { queueUpTo(j, at("1m")); j.push(Owed{State: Running, Term: 2}) }, "5m", false},
		"in a queue that stands still": {func(j *JobState) { queueUpTo(j, at("1m")) }, "5m", true},
		"in a backlog": {func(j *JobState) {
			queueUpTo(j, at("1m"))
			j.setStanding(0, Backlog)
			j.setLast(Result{Result: jobtype.Result{Outcome: jobtype.Succeeded, Started: at("4m50s"), Final: true}})
		}, "5m", false},
		"paused": {func(j *JobState) { j.setPause(&Pause{}) }, "5m", false},
	} {
		j := entered(newJob("* * * * *")).Jobs["job"]
		c.change(j)
		if got := j.Overdue(at(c.now)); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestWhenARunIsStuck(t *testing.T) {
	for _, c := range []struct {
		expression       string
		stuckAfter, from time.Duration
	}{
		{"* * * * * *", 0, time.Minute},
		{"@hourly", 0, 2 * time.Hour},
		{"@fixed-delay 5m", 0, 10 * time.Minute},
		{"@hourly", time.Second, time.Second},
		{"* * * * * *", time.Hour, time.Hour},
	} {
		job := newJob(c.expression)
		job.StuckAfter = c.stuckAfter
		if job.Outlasted(midnight, c.from-1) || !job.Outlasted(midnight, c.from) {
			t.Errorf("%+v: it is not stuck from that time on", c)
		}
	}
	if newJob("-").Outlasted(midnight, 1000*time.Hour) {
		t.Error("a job with no ticks is stuck by default")
	}
}

// newcomer is a leader that runs nothing, and has no job yet.
type newcomer struct{}

func (newcomer) Runs(string, *Owed) bool    { return false }
func (newcomer) Situation(string) Situation { return Situation{} }
func (newcomer) Definition(string) *Job     { return nil }
