package jobstate

import (
	"fmt"
	"strings"
	"testing"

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

func TestHeadThatCannotHoldItsNotificationsGivesThemUpAndSaysSo(t *testing.T) {
	var jobs []*Job
	for i := range 20 {
		job := newJob("* * * * *")
		job.Name, job.Notify.OnFailure = fmt.Sprint("job-", i), "tell"
		jobs = append(jobs, job)
	}
	s, _ := withSmallWrites(jobs...)
	limits := Limits{Jobs: 1000, Bytes: 15_000, Record: 16_000}
	for _, job := range jobs {
		s.Settle(job, claimFirstTick(s, job), &Result{Result: jobtype.Result{Job: job.Name, Outcome: jobtype.Failed, Error: strings.Repeat("x", 2000), Final: true}}, at("1m"))
	}
	head := map[string]int{}
	for _, write := range takeAll(t, s, limits) {
		size := 0
		for name, entry := range write {
			head[name] = len(entry)
		}
		for _, n := range head {
			size += n
		}
		if size > limits.Bytes {
			t.Errorf("a head has %d bytes", size)
		}
	}
	if kept := len(s.Jobs) - len(jobs); kept == 0 || kept+len(s.Unnotified) != len(jobs) {
		t.Errorf("%d notifications are kept, and those of %q are reported as lost", kept, s.Unnotified)
	}
}

func TestHeadGivesUpNoMoreWaitingNotificationsThanItMust(t *testing.T) {
	var jobs []*Job
	for i := range 300 {
		job := newJob("* * * * *")
		job.Name, job.Notify.OnFailure = fmt.Sprint("job-", i), "tell"
		jobs = append(jobs, job)
	}
	s, roomy := withSmallWrites(jobs...)
	roomy.Jobs = 1000
	for _, job := range jobs {
		s.Settle(job, claimFirstTick(s, job), &Result{Result: jobtype.Result{Job: job.Name, Outcome: jobtype.Failed, Final: true}}, at("1m"))
		s.Jobs[job.Name].dropLast() // so nothing cheaper is left to give up
	}
	takeAll(t, s, roomy)

	limits := Limits{Jobs: 1000, Bytes: s.size() - 100, Record: s.size() + 1000}
	s.SetIdentity("a")
	takeAll(t, s, limits)
	if len(s.Unnotified) != 1 || s.size() > limits.Bytes {
		t.Errorf("the notifications of %q are lost, and the head has %d of %d bytes", s.Unnotified, s.size(), limits.Bytes)
	}
}
