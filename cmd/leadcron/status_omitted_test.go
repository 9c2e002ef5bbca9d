package main

import (
	"context"
	"fmt"
	"regexp"
	"testing"
	"time"

	"github.com/leadcron/leadcron/config"
	"github.com/leadcron/leadcron/scheduler"
)

// largeStore has 1,000 jobs of one task, all of which its summary omits. Each tenth is of the owner acme.
type largeStore struct {
	service
	all     scheduler.Status
	results []scheduler.Result
	// dropped is the task's count of ticks, and read that of the jobs that it has given out.
	dropped int64
	read    int
}

// newLargeStore calls change for the jobs from the number first on.
func newLargeStore(first int, change func(*scheduler.JobStatus)) *largeStore {
	s := &largeStore{all: scheduler.Status{Roles: []scheduler.RoleStatus{{Role: "leader", Leader: "a", Term: 1}}}}
	for i := range 1000 {
		job := scheduler.JobStatus{Name: fmt.Sprintf("job-%03d", i), Task: "report"}
		if i%10 == 0 {
			job.Owner = "acme"
		}
		if i >= first {
			change(&job)
		}
		s.all.Jobs = append(s.all.Jobs, job)
	}
	return s
}

func (s *largeStore) forRole(string) (service, error) { return s, nil }

func (s *largeStore) Summary(context.Context) (scheduler.Status, error) {
	task := scheduler.OmittedJobs{Role: "leader", Task: "report", DroppedTicks: s.dropped, Ticks: s.dropped}
	for _, job := range s.all.Jobs {
		task.Counts = append(task.Counts, scheduler.JobCount{Jobs: 1, States: job.States(), FailedAttempts: job.FailedAttempts()})
	}
	return scheduler.Status{Roles: s.all.Roles, Groups: s.all.Groups, Omitted: []scheduler.OmittedJobs{task}}, nil
}

func (s *largeStore) StatusPage(_ context.Context, q scheduler.StatusQuery) (scheduler.StatusPage, error) {
	page, err := s.all.Page(q)
	s.read += len(page.Jobs)
	return page, err
}

func (s *largeStore) HistoryPage(context.Context, scheduler.HistoryQuery) (scheduler.History, error) {
	return scheduler.History{Results: s.results}, nil
}

func (s *largeStore) remote(t *testing.T) (_ *remote, printed fmt.Stringer) {
	r, printed := newRemote(t, s, "text")
	r.config = config.Default()
	return r, printed
}

// want matches what status --check prints, followed by its error.
func (s *largeStore) want(t *testing.T, q scheduler.StatusQuery, pattern string) {
	t.Helper()
	s.read = 0
	r, printed := s.remote(t)
	err := showStatus(t.Context(), r, q, true)
	if got := fmt.Sprint(printed, err); !regexp.MustCompile(pattern).MatchString(got) || s.read > 300 {
		t.Errorf("%+v read %d jobs, and gave\n%s\nwant %s", q, s.read, got, pattern)
	}
}

const passes = `<nil>$`

func overdue(j *scheduler.JobStatus) { j.Overdue = true }

func TestLargeStoreShowsAHundredJobsWithTroubleFirst(t *testing.T) {
	newLargeStore(1000, nil).want(t, scheduler.StatusQuery{}, `(?s)--after job-099\n.*100 shown of 1000 jobs.*`+passes)
	few := newLargeStore(998, overdue)
	few.want(t, scheduler.StatusQuery{}, `(?s)--after job-097\n.*\njob-998 .*\njob-999 .*\njob-000 .*\njob-097 [^\n]*\n\n100 shown of 1000 jobs, 2 overdue`)
	few.want(t, scheduler.StatusQuery{After: "job-097"}, `(?s)--after job-197\n.*SKIPPED\njob-098 `)
	few.want(t, scheduler.StatusQuery{Limit: 150}, `150 shown`)
	newLargeStore(500, overdue).want(t, scheduler.StatusQuery{}, `(?s)--state attention --after job-599\n.*SKIPPED\njob-500 .*100 shown`)
}

func TestCheckNamesAndCountsOmittedJobsThatNeedAttention(t *testing.T) {
	s := newLargeStore(500, overdue)
	s.want(t, scheduler.StatusQuery{}, `attention:\n(  job "job-50\d" is overdue\n){10}  jobs that need attention: 500 in all`)
	s.want(t, scheduler.StatusQuery{Owner: "acme"}, `"job-590" is overdue\n  jobs that need attention: 50 in all`)
	s.want(t, scheduler.StatusQuery{Job: "job-777"}, `attention:\n  job "job-777" is overdue$`)
	s.want(t, scheduler.StatusQuery{Job: "job-007"}, passes)
	s.want(t, scheduler.StatusQuery{Task: "other"}, passes)
}

func TestCheckFindsOmittedRetriesThatKeepFailing(t *testing.T) {
	s := newLargeStore(950, func(j *scheduler.JobStatus) { j.Retrying = []scheduler.RetryStatus{{Attempt: 1}} })
	s.want(t, scheduler.StatusQuery{}, passes)
	s.all.Jobs[999].Retrying[0].Attempt = manyAttempts
	s.all.Jobs[999].Running = make([]scheduler.RunStatus, 1)
	s.all.Jobs[0].Running = make([]scheduler.RunStatus, 1)
	s.all.Jobs[0].Running[0].Attempt = manyAttempts + 1
	s.want(t, scheduler.StatusQuery{}, `attention:\n.*"job-999" has failed 3 attempts.*\n.*"job-000" has failed 3 attempts.*$`)
}

func TestCheckFindsALongQueueOfOmittedJobs(t *testing.T) {
	s := newLargeStore(995, func(j *scheduler.JobStatus) { j.QueuedIn = "db" })
	s.all.Groups = []scheduler.GroupStatus{{Name: "db", Queued: 5, OldestQueued: time.Now().Add(-time.Hour)}}
	s.want(t, scheduler.StatusQuery{}, `in group "db", which has 5 jobs queued$`)
	s.want(t, scheduler.StatusQuery{Owner: "acme"}, passes)
}

func TestCheckFindsAnOmittedTaskThatDropsItsTicks(t *testing.T) {
	s := newLargeStore(1000, nil)
	s.dropped = 2
	s.want(t, scheduler.StatusQuery{}, passes) // it was long ago
	skip := scheduler.Result{Job: "job-000", Task: "report", Outcome: scheduler.Skipped, Reason: "overlap", Final: true, Tick: time.Now()}
	s.results = []scheduler.Result{skip, skip}
	s.want(t, scheduler.StatusQuery{}, `task "report" has dropped 2 of its last 2 ticks`)
	s.want(t, scheduler.StatusQuery{Owner: "other"}, passes)
}

func TestHintFindsAnOmittedJob(t *testing.T) {
	r, _ := newLargeStore(1000, nil).remote(t)
	if err := r.explain(t.Context(), "job-777x", scheduler.ErrUnknownJob); !regexp.MustCompile(`did you mean "job-777"`).MatchString(err.Error()) {
		t.Errorf("got %v", err)
	}
}
