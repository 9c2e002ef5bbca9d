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
