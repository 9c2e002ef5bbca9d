package scheduler

import (
	"context"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/ledger"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// fullBook has every part of every job at its bound.
func fullBook(jobs int) *book {
	at := time.Date(2030, 1, 1, 1, 1, 1, 123456789, time.UTC)
	const maxName, many = 63, 9_999_999_999 // 30 years of the shortest period
	result := Result{
		Job: strings.Repeat("j", maxName), Tick: at, ID: strings.Repeat("i", maxName+45), Triggered: true, Outcome: Interrupted,
		Identity: strings.Repeat("r", 253), Term: many, Started: at, Duration: math.MaxInt64, Attempt: 100, Error: strings.Repeat("\x00", maxErrorInLedger),
	}
	b := &book{Identity: result.Identity, Jobs: map[string]*entry{}}
	for i := range jobs {
		e := &entry{
			Schedule: strings.Repeat("*", maxScheduleText), Mark: at, Next: at.Add(time.Hour), Queued: at, Backlog: true, Jitter: time.Hour,
			Paused: true, Resumed: at, Disabled: true, Last: new(newItem(result)), LastSuccess: at,
		}
		for _, outcome := range []Outcome{Succeeded, Failed, TimedOut, Cancelled, Interrupted, Skipped} {
			add(&e.Counts, outcome, many)
		}
		for _, reason := range []string{skipMissed, skipWindow, skipOverlap, skipPaused, skipDisabled, skipChanged, skipForeign} {
			add(&e.Skips, reason, many)
		}
		run := flight{Tick: at, Request: "123456789012", Term: many, Started: at, Reruns: maxReruns}
		if e.Running = []flight{run}; i < maxExtraRuns {
			e.Running = append(e.Running, run)
		}
		if i < maxTriggers {
			e.Triggers = []trigger{{Request: run.Request, At: at}}
		}
		b.finish(result)
		b.put(fmt.Sprintf("%0*d", maxName, i), e)
	}
	return b
}

func TestStatedJobLimitAlwaysFits(t *testing.T) {
	for jobs, limit := range map[int]int{backend.KubernetesMaxJobs: backend.KubernetesMaxBytes, backend.MaxJobs: backend.MaxBytes} {
		body, err := fullBook(jobs).encodeWithin(limit)
		if err != nil || len(body)+envelopeBytes > limit {
			t.Fatalf("%d jobs take %d of %d bytes: %v", jobs, len(body), limit, err)
		}
		if n := strings.Count(string(body), `"running":`); n != jobs {
			t.Errorf("%d of %d jobs kept their runs", n, jobs)
		}
	}
}

const laterBook = `{"new":1,"jobs":{"job":{"schedule":"@fixed-rate 1m","mark":"2030-01-01T00:00:00Z","next":"2030-01-01T00:01:00Z","new":2,
"triggers":[{"request":"r","at":"2030-01-01T00:00:00Z","new":3}],"running":[{"tick":"2030-01-01T00:00:00Z","term":1,"new":4}],
"last":{"outcome":"failed","new":5}}}}`

func TestBookKeepsTheFieldsOfALaterRelease(t *testing.T) {
	b, err := readBook([]byte(laterBook))
	if err != nil {
		t.Fatal(err)
	}
	b.Jobs["job"].edit().Paused = true
	body, err := b.encode()
	for i := range 5 {
		if want := fmt.Sprint(`"new":`, i+1); err != nil || !strings.Contains(string(body), want) {
			t.Errorf("%s lacks %s: %v", body, want, err)
		}
	}
}

// FuzzBook plans from whatever a stored body says.
func FuzzBook(f *testing.F) {
	f.Add(laterBook)
	f.Add(`{"jobs":{"job":{"schedule":"@fixed-delay 1s","mark":"2029-12-31T00:00:00+01:00","resumed":"2030-01-01T00:00:00Z","running":[{}]}}}`)
	f.Add(`{"jobs":{"job":null}}`)
	job := Job{Name: "job", Schedule: schedule.FixedRate(time.Minute), Jitter: time.Second, Func: func(context.Context, Run) error { return nil }}
	if err := job.complete(); err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, body string) {
		b, err := readBook([]byte(body))
		if err != nil {
			if !strings.Contains(err.Error(), ledger.ErrUnreadable.Error()) {
				t.Errorf("the error is %v", err)
			}
			return
		}
		for _, e := range b.Jobs {
			mark := e.Mark
			p := plan{job: &job, text: scheduleText(job.Schedule), entry: e, now: time.Date(2030, 1, 1, 0, 5, 0, 0, time.UTC), term: 2}
			if p.make(); e.Mark.Before(mark) {
				t.Errorf("the mark fell from %v to %v", mark, e.Mark)
			}
		}
		if data, err := b.encode(); err == nil {
			if _, err := readBook(data); err != nil {
				t.Errorf("%s does not open: %v", data, err)
			}
		}
	})
}

func FuzzHistory(f *testing.F) {
	f.Add(`{"format":1,"terms":[{"term":1,"new":1}],"results":[{"job":"a","tick":"2030-01-01T00:00:00Z","new":2},null]}`)
	f.Fuzz(func(t *testing.T, text string) {
		c, err := readChronicle(backend.Snapshot[[]byte]{Value: []byte(text), Version: "1"})
		if err != nil {
			return
		}
		news := []Result{{Job: "job", Tick: time.Unix(0, 0), Attempt: 1}}
		once := c.merged(news, nil)
		if twice := once.merged(news, nil); len(twice.Results) != len(once.Results) {
			t.Errorf("merging again made %d results of %d", len(twice.Results), len(once.Results))
		}
	})
}
