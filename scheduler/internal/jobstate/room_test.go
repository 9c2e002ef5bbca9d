package jobstate

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/leadcron/leadcron/scheduler/jobtype"
)

func TestLedgerThatIsFullRefusesANewKeyAndStillKnowsAnOldOne(t *testing.T) {
	s := entered(newJob("-"))
	limits := Limits{Jobs: 1000, Bytes: 5000, Record: 10_000}
	trigger := func(key int) Answer {
		r := Request{ID: fmt.Sprint("id", key), Kind: RequestTrigger, Job: "job", At: at("1m"), Key: fmt.Sprintf("%024d", key)}
		answer := s.NewApplier(at("1m"), limits).Apply(r)
		takeAll(t, s, limits)
		return answer
	}
	for key := range 90 {
		trigger(key)
	}
	if answer := trigger(90); answer.Cause != CauseFull || s.size() > limits.Bytes+500 {
		t.Errorf("the ledger has %d bytes, and the answer is %+v", s.size(), answer)
	}
	if answer := trigger(0); answer.RunID == "" {
		t.Errorf("the answer for a key that is known is %+v", answer)
	}
}

// failAll gives each of n jobs, which tell a task of that, a failure with a long error.
func failAll(t *testing.T, n int, limits Limits, adjust func(*Job)) *State {
	t.Helper()
	var jobs []*Job
	for i := range n {
		job := newJob("* * * * *")
		job.Name, job.Notify.OnFailure = fmt.Sprint("job-", i), "tell"
		adjust(job)
		jobs = append(jobs, job)
	}
	s, _ := withSmallWrites(jobs...)
	takeAll(t, s, limits)
	for _, job := range jobs {
		failure := jobtype.Result{Job: job.Name, Outcome: jobtype.Failed, Error: strings.Repeat("\x01", 2000), Final: true}
		s.Settle(job, claimFirstTick(s, job), &Result{Result: failure}, at("1m"))
	}
	return s
}

// toldOf adds up the counts of the notifications that wait.
func toldOf(s *State) (count int) {
	for _, j := range s.Jobs {
		if j.Stored != nil {
			count += noticeIn(j.Stored.Spec.Payload).Count
		}
	}
	return count
}

func TestFullLedgerLetsJobsShareANotification(t *testing.T) {
	limits := Limits{Jobs: 1000, Bytes: 100_000, Record: 10_000}
	s := failAll(t, 40, limits, func(*Job) {})
	if s.size() > limits.Bytes {
		t.Errorf("before its write, the ledger has %d bytes", s.size())
	}
	takeAll(t, s, limits)
	if told := toldOf(s); told != 40 || s.Jobs["on-failure.job-0"] == nil || s.Jobs["on-failure._any.tell"] == nil {
		t.Errorf("%d failures are told of, in %q", told, s.Names())
	}
}

func TestHeadThatMustShrinkKeepsEachNotificationAndAllFailedWork(t *testing.T) {
	s := failAll(t, 20, noLimits, func(job *Job) { job.AtLeastOnce = true })
	limits := Limits{Jobs: 1000, Bytes: 25_000, Record: 26_000}
	takeAll(t, s, limits)
	kept := s.jobsThat((*JobState).HasFailedWork)
	if told := toldOf(s); told != 20 || len(kept) != 20 || s.size() > limits.Bytes {
		t.Errorf("%d failures are told of and %d kept, in %d bytes", told, len(kept), s.size())
	}
}

func TestFullLedgerKeepsTheFailedWorkOfAJobThatWasRemoved(t *testing.T) {
	s := failAll(t, 1, noLimits, func(job *Job) { job.AtLeastOnce = true })
	s.MarkUnknown("job-0", at("2m"))
	takeAll(t, s, Limits{Jobs: 1000, Bytes: 1, Record: 2})
	if j := s.Jobs["job-0"]; j == nil || !j.HasFailedWork() {
		t.Errorf("the entry is %+v", j)
	}
}

func TestEachWriteTellsOfJustTheFailuresOfStoredJobsThatItHas(t *testing.T) {
	s := failAll(t, 10, noLimits, func(job *Job) { job.Stored = &Stored{Spec: jobtype.EncodedSpec{Task: "invoice"}} })
	for _, j := range s.Jobs {
		j.change = changed // their claims count as written
	}
	for written := 1; written <= 10; written++ {
		write := take(t, s, Limits{Jobs: 1, Bytes: math.MaxInt, Record: math.MaxInt})
		notification, err := DecodeJob("", write["on-failure._task.invoice"])
		if err != nil {
			t.Fatal(err)
		}
		payload := notification.Stored.Spec.Payload
		if told := noticeIn(payload).Count; len(write) != 2 || told != written || len(payload) > jobtype.MaxPayload {
			t.Fatalf("write %d has %d entries, and tells of %d failures in %d bytes", written, len(write), told, len(payload))
		}
	}
}

func TestReplacedPayloadsTakeRoomOfTheStoreAndNoneOfTheCheckpoints(t *testing.T) {
	s := NewState()
	limits := Limits{Jobs: 1000, Bytes: 1 << 20, Record: 100_000, StoredJobs: 10, StoredBytes: 1 << 20}
	put := func(n int) Answer {
		spec := jobtype.EncodedSpec{Task: "task", Schedule: "-", Payload: fmt.Sprintf("%04000d", n)}
		return s.NewApplier(at("1m"), limits).Apply(Request{Kind: RequestPut, Job: "job", At: at("1m"), Spec: spec, TaskKnown: true})
	}
	put(0)
	for n := 1; n <= 6; n++ {
		s.Jobs["job"].push(Owed{Tick: at("1m").Add(time.Duration(n)), State: Failed, Failure: &Failure{}})
		// One write takes a fifth of a record in payloads.
		if answer := put(n); (answer.Cause == CauseFull) != (n == 6) {
			t.Fatalf("put %d is answered with %+v", n, answer)
		}
	}
	if room := s.Usage(limits); room.Failed.Bytes != storedEntryBytes+6*(4000+keptRunBytes) || s.checkpointBytes != 0 {
		t.Errorf("the room is %+v, and checkpoints take %d bytes", room, s.checkpointBytes)
	}
	limits.Record, limits.StoredBytes = 1<<20, s.Usage(limits).Used().Bytes+3999
	if answer := put(6); answer.Cause != CauseFull {
		t.Errorf("with no room for a copy, the answer is %+v", answer)
	}
}

func TestFullLedgerStartsANotificationBehindOneThatHasFailed(t *testing.T) {
	job := newJob("* * * * *")
	job.Notify.OnFailure = "tell"
	s := entered(job)
	// run starts a job's next run, and returns what fails it.
	run := func(job *Job, clock string) (fail func()) {
		t.Helper()
		var d Decision
		if s.Plan(job, situation(clock, "0s"), &d); len(d.Starts) != 1 {
			t.Fatalf("at %s, %s starts %d runs: %s", clock, job.Name, len(d.Starts), s.Jobs[job.Name].Blocked)
		}
		return func() {
			s.Settle(job, &d.Starts[0].Owed, &Result{Result: jobtype.Result{Job: job.Name, Outcome: jobtype.Failed, Final: true}}, at(clock))
		}
	}
	notification := func() *Job {
		stored := s.Jobs["on-failure.job"].Stored
		n := newJob(stored.Spec.Schedule)
		n.Name, n.Stored, n.Overlap = "on-failure.job", stored, jobtype.OverlapQueue
		return n
	}

	run(job, "1m")()
	failFirstNotification := run(notification(), "1m")
	run(job, "2m")()
	failFirstNotification()
	takeAll(t, s, noLimits)
	s.byteLimit = s.size()
	run(notification(), "3m")
}

func TestFullLedgerKeepsWhatARemovedJobIsOwed(t *testing.T) {
	for name, owe := range map[string]func(s *State, upstream *Job){
		"the ticks of a pause": func(s *State, _ *Job) {
			s.NewApplier(at("1s"), noLimits).Apply(Request{Kind: RequestPause, Job: "job", At: at("1s")})
			s.MarkUnknown("job", at("1h"))
		},
		"a follow-up": func(s *State, upstream *Job) {
			s.MarkUnknown("job", at("1s"))
			s.Jobs["job"].setAfter(upstream.Name)
			s.Settle(upstream, claimFirstTick(s, upstream), &Result{Result: jobtype.Result{Outcome: jobtype.Succeeded, Final: true}}, at("1m"))
		},
		"a run that its next role has yet to take": func(s *State, _ *Job) {
			s.Jobs["job"].push(Owed{Source: FromTrigger, Tick: at("1s"), Request: "r", HandedOn: true})
			s.MarkUnknown("job", at("1s"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			job, upstream := newJob("* * * * *"), newJob("* * * * *")
			job.AtLeastOnce, upstream.Name = true, "upstream"
			s, _ := withSmallWrites(job, upstream)
			owe(s, upstream)
			takeAll(t, s, Limits{Jobs: 1000, Bytes: 1, Record: 1})
			if s.Jobs["job"] == nil {
				t.Fatal("a ledger with a base has dropped the job")
			}
			s.SetIdentity("next")
			takeAll(t, s, Limits{Jobs: 1000, Bytes: 1, Record: 2})
			if s.Jobs["job"] != nil {
				t.Error("a head that cannot be written has kept the job")
			}
		})
	}
}

func TestJobsThatAreGoneDoNotHideThatTheStoreIsFull(t *testing.T) {
	for name, limits := range map[string]Limits{
		"of jobs":  {StoredJobs: 3, StoredBytes: 1 << 20},
		"of bytes": {StoredJobs: 100, StoredBytes: 3*storedEntryBytes + jobtype.MaxPayload},
	} {
		t.Run(name, func(t *testing.T) {
			s := NewState()
			// These are promised, as those of a transaction are, so only the note of fullness holds them back.
			apply := func(kind RequestKind, job string) {
				spec := jobtype.EncodedSpec{Task: "task", Schedule: "-"}
				s.NewApplier(at("1m"), limits).Apply(Request{Kind: kind, Job: job, At: at("1m"), Spec: spec, Promised: true})
				s.NoteFullness(limits, at("1m"))
			}
			apply(RequestPut, "gone")
			apply(RequestDelete, "gone")
			for jobs := 1; jobs <= 3; jobs++ {
				if apply(RequestPut, fmt.Sprint("job-", jobs)); s.Full != (jobs == 3) {
					t.Errorf("with %d jobs, full is %t", jobs, s.Full)
				}
			}
		})
	}
}
