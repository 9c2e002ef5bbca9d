package jobstate

import (
	"fmt"
	"maps"
	"testing"
)

func TestRequestForManyJobsGoesOnWhereTheLastWriteLeftIt(t *testing.T) {
	var jobs []*Job
	for i := range 25 {
		job := newJob("* * * * *")
		job.Name = fmt.Sprint("job-", i)
		jobs = append(jobs, job)
	}
	s, limits := withSmallWrites(jobs...)
	limits.Jobs = 10
	ledger := map[string][]byte{}
	// commit returns the State as a new leader reads it.
	commit := func() (next *State, written int) {
		for _, write := range takeAll(t, s, limits) {
			written = max(written, len(write))
			maps.Copy(ledger, write)
		}
		var entries []*JobState
		for _, job := range jobs {
			entry, err := DecodeJob(job.Name, ledger[job.Name])
			if err != nil {
				t.Fatal(err)
			}
			entries = append(entries, entry)
		}
		next, err := Decode(ledger[RoleEntry], entries, nil)
		if err != nil {
			t.Fatal(err)
		}
		return next, written
	}
	s, _ = commit()

	r, answer := Request{ID: "id", Kind: RequestEach, Each: RequestPause, At: at("1m")}, Answer{Unfinished: true}
	for writes := 0; answer.Unfinished; writes++ {
		answer = s.NewApplier(at("1m"), limits).Apply(r)
		var written int
		if s, written = commit(); written > limits.Jobs || writes > len(jobs) {
			t.Fatalf("write %d has %d entries", writes, written)
		}
	}
	paused := s.jobsThat(func(j *JobState) bool { return j.Paused(at("1m")) })
	if answer.Jobs != len(jobs) || len(paused) != len(jobs) || s.Sweep != nil {
		t.Errorf("the answer is %+v, %d jobs are paused, and the sweep is %+v", answer, len(paused), s.Sweep)
	}
}
