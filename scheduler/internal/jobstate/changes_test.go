package jobstate

import (
	"fmt"
	"math"
	"testing"

	"github.com/leadcron/leadcron/scheduler/jobtype"
)

// withSmallWrites returns a State that has the jobs, and limits that give a write room for one.
func withSmallWrites(jobs ...*Job) (*State, Limits) {
	s := NewState()
	for _, job := range jobs {
		s.Plan(job, situation("0s", "0s"), &Decision{})
	}
	return s, Limits{Jobs: 1, Bytes: math.MaxInt, Record: math.MaxInt}
}

func claimFirstTick(s *State, job *Job) *Owed {
	var d Decision
	in := situation("1m", "0s")
	in.GroupRoom = 1
	s.Plan(job, in, &d)
	return &d.Starts[0].Owed
}

func takeAll(t *testing.T, s *State, limits Limits) (writes []map[string][]byte) {
	t.Helper()
	for s.Changed() {
		batch, err := s.TakeBatch(limits, nil)
		entries := batch.Entries
		if err != nil {
			t.Fatal(err)
		}
		writes = append(writes, entries)
	}
	return writes
}

func TestWriteThatHasAResultHasWhatFollowsFromIt(t *testing.T) {
	export, upload := newJob("* * * * *"), newJob("-")
	export.Name, upload.Name, upload.After = "export", "upload", "export"
	export.Notify.OnSuccess = "ping"
	s, limits := withSmallWrites(export, upload)
	claim := claimFirstTick(s, export)
	takeAll(t, s, limits)

	s.Settle(export, claim, &Result{Result: jobtype.Result{Job: "export", Outcome: jobtype.Succeeded, Final: true}}, at("1m"))
	first := takeAll(t, s, limits)[0]
	for _, name := range []string{"export", "upload", "on-success.export"} {
		if first[name] == nil {
			t.Errorf("the write lacks %s", name)
		}
	}
}

func TestWriteThatFillsAGroupHasTheResultsThatMadeRoom(t *testing.T) {
	var jobs []*Job
	for i := range 4 {
		job := newJob("* * * * *")
		job.Name, job.Group = fmt.Sprint("report-", i), "database"
		jobs = append(jobs, job)
	}
	s, limits := withSmallWrites(jobs...)
	claims := []*Owed{claimFirstTick(s, jobs[0]), claimFirstTick(s, jobs[1])}
	takeAll(t, s, limits)

	for i, claim := range claims {
		s.Settle(jobs[i], claim, &Result{Result: jobtype.Result{Job: jobs[i].Name, Outcome: jobtype.Succeeded, Final: true}}, at("1m"))
		claimFirstTick(s, jobs[i+2])
	}
	first := takeAll(t, s, limits)[0]
	for _, job := range jobs {
		if first[job.Name] == nil {
			t.Errorf("the write lacks %s", job.Name)
		}
	}
}
