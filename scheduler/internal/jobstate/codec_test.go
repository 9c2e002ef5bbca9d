package jobstate

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/jsonext"
	"github.com/leadcron/leadcron/scheduler/jobtype"
)

// fullState has every part of every job at its bound.
func fullState(jobs int) *State {
	at := time.Date(2030, 1, 1, 1, 1, 1, 123456789, time.UTC)
	const maxName, many = 63, 9_999_999_999 // 30 years of the shortest period
	result := Result{Result: jobtype.Result{
		Job: strings.Repeat("j", maxName), Tick: at, ID: strings.Repeat("i", maxName+45), Triggered: true, Outcome: jobtype.Interrupted,
		Identity: strings.Repeat("r", 253), Term: many, Started: at, Duration: math.MaxInt64, Attempt: 100, Error: strings.Repeat("\x00", maxErrorText), Final: true,
	}}
	b := NewState()
	b.setForgottenUntil(at)
	b.SetIdentity(result.Identity)
	for i := range jobs {
		e := b.add(fmt.Sprintf("%0*d", maxName, i))
		*e = JobState{
			name: e.name, change: e.change, owner: b, Trouble: &Trouble{Term: many, Stuck: true, ScheduleError: result.Error},
			Schedule: strings.Repeat("*", maxScheduleText), Mark: at, Next: at.Add(time.Hour), Jitter: time.Hour,
			Excluded: &Exclusion{From: at, Until: at, Unsure: true},
			Pause:    new(Pause{Since: at}.endedAt(at, true)), Exempt: 9999, Disabled: true, Last: jsonext.NewVerbatim(result).JSON, LastSuccess: at,
		}
		for _, outcome := range []jobtype.Outcome{jobtype.Succeeded, jobtype.Failed, jobtype.TimedOut, jobtype.Cancelled, jobtype.Interrupted, jobtype.Skipped} {
			increase(&e.Counts, outcome, many)
		}
		for _, reason := range []string{skipMissed, skipWindow, skipOverlap, skipPaused, skipDisabled, skipChanged, skipForeign, skipCalendar, skipRenamed} {
			increase(&e.Skips, reason, many)
		}
		run := Owed{Source: FromTrigger, State: Running, Tick: at, Request: "123456789012", Term: many, ClaimedAt: at, Reruns: 3}
		run.From, run.Failures, run.Failure = at, 100, &Failure{Outcome: jobtype.Interrupted, Error: result.Error, At: at.Truncate(time.Millisecond)}
		e.Owed = []Owed{run}
		if i < MaxExtraRuns {
			e.Owed = append(e.Owed, run)
		}
		if i < MaxTriggers {
			e.push(Owed{Source: FromTrigger, Request: run.Request, Tick: at})
		}
		b.keepIfTriggered(result)
	}
	return b
}

func take(t *testing.T, s *State, limits Limits) map[string][]byte {
	t.Helper()
	batch, err := s.TakeBatch(limits, nil)
	entries := batch.Entries
	if err != nil {
		t.Fatal(err)
	}
	return entries
}

var noLimits = Limits{Jobs: math.MaxInt32, Bytes: math.MaxInt}

func TestStatedJobLimitAlwaysFits(t *testing.T) {
	const aroundEntries = 8 << 10
	for jobs, limit := range map[int]int{
		backend.MaxJobsInHead(backend.KubernetesMaxBytes): backend.KubernetesMaxBytes - aroundEntries,
		backend.MaxJobs: 10 * backend.KubernetesMaxBytes,
	} {
		size, running := 0, 0
		for name, entry := range take(t, fullState(jobs), Limits{Jobs: jobs, Bytes: limit}) {
			size += sizeOf(name, entry)
			running += strings.Count(string(entry), `"owed":`)
		}
		if size > limit || running != jobs {
			t.Errorf("%d jobs take %d of %d bytes, and %d kept their runs", jobs, size, limit, running)
		}
	}
}

func TestRemovedJobsAreShedBeforeAnythingOfALiveOne(t *testing.T) {
	s := fullState(40)
	take(t, s, noLimits)
	live := s.Names()[0]
	for _, name := range s.Names()[1:] {
		s.Jobs[name].removeAll((*Owed).Active)
		s.MarkUnknown(name, time.Now())
	}
	take(t, s, noLimits)
	take(t, s, Limits{Jobs: 100, Bytes: s.size() * 3 / 4})
	if last, _ := s.Jobs[live].LastResult(live); last.Error == "" || len(s.Jobs) == 40 {
		t.Errorf("%d jobs are left, and the live one's last result is %+v", len(s.Jobs), last)
	}
}

func TestWriteTakesEveryClaimAndTheOldestOtherChanges(t *testing.T) {
	s := NewState()
	for i := range 20 {
		s.add(fmt.Sprint(i))
	}
	for i := 10; i < 20; i++ {
		s.Jobs[fmt.Sprint(i)].touchUrgently()
	}
	first := take(t, s, Limits{Jobs: 8, Bytes: math.MaxInt})
	if len(first) != 12 || first["0"] == nil || first["1"] == nil || first["19"] == nil || !s.JobChanged("2") {
		t.Errorf("the first write has %v", slices.Sorted(maps.Keys(first)))
	}
	s.Drop("2")
	second := take(t, s, Limits{Jobs: 8, Bytes: math.MaxInt})
	if dropped, taken := second["2"]; len(second) != 8 || !taken || dropped != nil || s.Changed() {
		t.Errorf("the second write has %v", slices.Sorted(maps.Keys(second)))
	}
}

const busyJob = `{"schedule":"@fixed-rate 1m","mark":"2030-01-01T00:00:00Z","next":"2030-01-01T00:01:00Z",
"triggers":[{"request":"r","at":"2030-01-01T00:00:00Z"}],"running":[{"tick":"2030-01-01T00:00:00Z","term":1}],
"last":{"outcome":"failed"}}`

func decodeOneJob(entry string) (*State, error) {
	j, err := DecodeJob("job", []byte(entry))
	if err != nil {
		return nil, err
	}
	return Decode(nil, []*JobState{j}, nil)
}

// FuzzState plans from whatever a stored entry says.
func FuzzState(f *testing.F) {
	f.Add(busyJob)
	f.Add(oldLeftPaused)
	f.Add(oldResumed)
	f.Add(`{"schedule":"@fixed-delay 1s","mark":"2029-12-31T00:00:00+01:00","resumed":"2030-01-01T00:00:00Z","running":[{}]}`)
	f.Add(`{"schedule":"@fixed-rate 1m","mark":"2030-01-01T00:03:00Z","owed":[{"tick":"2030-01-01T00:00:00Z","stretch":{"last":"2030-01-01T00:03:00Z","count":4,"schedule":"* * * * *"}}]}`)
	f.Add(`null`)
	job := newJob("@fixed-rate 1m")
	job.Name, job.Jitter = "job", time.Second
	f.Fuzz(func(t *testing.T, entry string) {
		s, err := decodeOneJob(entry)
		if err != nil {
			return
		}
		mark := s.Jobs["job"].Mark
		s.Plan(job, situation("5m", "5m"), &Decision{})
		if after := s.Jobs["job"].Mark; after.Before(mark) {
			t.Errorf("the mark fell from %v to %v", mark, after)
		}
		if batch, err := s.TakeBatch(noLimits, nil); err == nil && batch.Entries["job"] != nil {
			entries := batch.Entries
			if _, err := DecodeJob("job", entries["job"]); err != nil {
				t.Errorf("%s does not open: %v", entries["job"], err)
			}
		}
	})
}
