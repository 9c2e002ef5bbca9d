package scheduler

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// maxStatusPage is the size of a page by default, and at most.
const maxStatusPage = 10_000

// The states that code refers to.
const stateAll, stateAttention, stateOverdue, stateQueued, stateRunning = "all", "attention", "overdue", "queued", "running"

// jobState is a word for what may hold of a job.
type jobState struct {
	word  string
	holds func(*JobStatus) bool
}

var jobStates = []jobState{
	{"unknown-to-leader", func(j *JobStatus) bool { return j.Unknown }},
	{"disabled", func(j *JobStatus) bool { return j.Disabled }},
	{"paused", func(j *JobStatus) bool { return j.Paused }},
	{"excluded", func(j *JobStatus) bool { return j.Excluded }},
	{stateOverdue, func(j *JobStatus) bool { return j.Overdue }},
	{"stuck", func(j *JobStatus) bool { return j.Stuck }},
	{"schedule-broken", func(j *JobStatus) bool { return j.ScheduleError != "" }},
	{"damaged", func(j *JobStatus) bool { return j.Damaged != "" }},
	{"task-missing", func(j *JobStatus) bool { return j.TaskMissing }},
	{"moving", func(j *JobStatus) bool { return j.Moving != "" }},
	{"blocked", func(j *JobStatus) bool { return j.Blocked != "" }},
	{"failed", func(j *JobStatus) bool { return len(j.Failed) > 0 }},
	{"deleted", func(j *JobStatus) bool { return j.Deleted }},
	{"behind", func(j *JobStatus) bool { return j.Behind > 0 }},
	{"mark-in-future", func(j *JobStatus) bool { return j.MarkInFuture }},
	{stateRunning, func(j *JobStatus) bool { return len(j.Running) > 0 }},
	{"waiting", func(j *JobStatus) bool { return j.Waiting > 0 }},
	{"retrying", func(j *JobStatus) bool { return len(j.Retrying) > 0 }},
	{"backfilling", func(j *JobStatus) bool { return j.Backfill != nil && !j.Backfill.Ended }},
	{stateQueued, func(j *JobStatus) bool { return j.QueuedIn != "" }},
	{"stored", func(j *JobStatus) bool { return j.Task != "" }},
	{"failing", (*JobStatus).failing},
	{stateAttention, (*JobStatus).needsAttention},
	{stateAll, func(*JobStatus) bool { return true }},
}

// findState takes an empty word for "all". Its error is [ErrBadRequest].
func findState(word string) (jobState, error) {
	words := make([]string, len(jobStates))
	for i, state := range jobStates {
		if state.word == cmp.Or(word, stateAll) {
			return state, nil
		}
		words[i] = state.word
	}
	return jobState{}, fmt.Errorf("%w: the state %.40q is not one of %s", ErrBadRequest, word, strings.Join(words, ", "))
}

// States returns each [StatusQuery.State] that holds of the job.
func (j *JobStatus) States() (words []string) {
	for _, state := range jobStates {
		if state.holds(j) {
			words = append(words, state.word)
		}
	}
	return words
}

func (j *JobStatus) failing() bool {
	// Only a stored one-off has a skipped tick as its last result.
	return !j.Unknown && j.Last != nil && slices.Contains([]Outcome{Failed, TimedOut, Interrupted, Skipped}, j.Last.Outcome)
}

func (j *JobStatus) needsAttention() bool {
	return j.Damaged != "" || j.Overdue || j.Stuck || j.ScheduleError != "" || j.Behind > 0 || j.MarkInFuture || j.TaskMissing || j.Moving != "" ||
		j.Blocked != "" || j.Stranded > 0 || len(j.Failed) > 0 && !j.Unknown || j.failing() && !j.Paused && !j.Disabled
}

// StatusQuery picks jobs. A field that is zero picks all.
type StatusQuery struct {
	// Job is a whole name, and Search a part of one in any letter case.
	Job, Search string
	// Role picks the jobs of one role, and their totals.
	Role string
	// Task and Owner pick the stored jobs of one task, and of one owner.
	Task, Owner string
	// State is "all", "stored", "deleted", "unknown-to-leader", "disabled", "paused", "excluded", "running",
	// "waiting", "retrying", "backfilling" or "queued"; "overdue", "stuck", "schedule-broken", "damaged", "task-missing",
	// "moving", "behind", "mark-in-future", "blocked", "failed", which says that the job keeps failed work, or
	// "failing", which says that the last run failed, timed out or was interrupted, or that a one-off
	// was skipped; or "attention" for any of those ten, but for "failing" in a job that is paused or disabled.
	State string
	// Limit is the size of a page. The default, and the most, is 10,000.
	Limit int
	// After is the [StatusPage.Next] of the page before.
	After string
}

// Picks reports whether the query's Job, Search, Task and Owner pick a job.
func (q StatusQuery) Picks(j *JobStatus) bool {
	isFound := q.Search == "" || strings.Contains(strings.ToLower(j.Name), strings.ToLower(q.Search))
	return isFound && (q.Job == "" || j.Name == q.Job) && (q.Task == "" || j.Task == q.Task) && (q.Owner == "" || j.Owner == q.Owner)
}

// goesByName reports whether the query picks jobs by something that no total tells.
func (q StatusQuery) goesByName() bool { return q.Job != "" || q.Search != "" || q.Owner != "" }

func (q StatusQuery) pageSize() int { return min(cmp.Or(q.Limit, maxStatusPage), maxStatusPage) }

// StatusPage is a [Status] with some of its jobs.
type StatusPage struct {
	Status
	// Totals counts all jobs for each [StatusQuery.State], and Matching those that the query's Job, Search, Task
	// and Owner pick. Where jobs are Omitted, Matching counts only the first 1,000 of a Search or an Owner.
	Totals   map[string]int `json:"totals"`
	Matching map[string]int `json:"matching"`
	// Next is empty on the last page.
	Next string `json:"next,omitempty"`
}

// Page returns the jobs that match, in order of name. It counts those that are Omitted, and cannot list them.
// Its only error is [ErrBadRequest].
func (s Status) Page(q StatusQuery) (StatusPage, error) {
	wanted, err := findState(q.State)
	if err != nil {
		return StatusPage{}, err
	}
	if q.Limit < 0 {
		return StatusPage{}, fmt.Errorf("%w: the limit %d is below 0", ErrBadRequest, q.Limit)
	}
	if q.Role != "" {
		if !slices.ContainsFunc(s.Roles, func(r RoleStatus) bool { return r.Role == q.Role }) {
			return StatusPage{}, fmt.Errorf("%w: %w %.80q", ErrBadRequest, ErrUnknownRole, q.Role)
		}
		s.Jobs = slices.DeleteFunc(slices.Clone(s.Jobs), func(j JobStatus) bool { return j.Role != q.Role })
		s.Omitted = slices.DeleteFunc(slices.Clone(s.Omitted), func(o OmittedJobs) bool { return o.Role != q.Role })
		s.Groups = slices.DeleteFunc(slices.Clone(s.Groups), func(g GroupStatus) bool { return g.Role != q.Role })
		s.Pauses = slices.DeleteFunc(slices.Clone(s.Pauses), func(p PauseStatus) bool { return p.Role != q.Role })
	}
	limit := q.pageSize()

	page := StatusPage{Status: Status{Roles: s.Roles, Jobs: []JobStatus{}, Omitted: s.Omitted, Groups: s.Groups, Pauses: s.Pauses}, Totals: map[string]int{}, Matching: map[string]int{}}
	totals, matching := make([]int, len(jobStates)), make([]int, len(jobStates))
	for i := range s.Jobs {
		job := &s.Jobs[i]
		named := q.Picks(job)
		countStates(totals, job)
		if named {
			countStates(matching, job)
		}
		switch {
		case !named || job.Name <= q.After || !wanted.holds(job):
		case len(page.Jobs) < limit, job.Name == page.Jobs[limit-1].Name: // a job that moves is in two roles
			page.Jobs = append(page.Jobs, *job)
		default:
			page.Next = page.Jobs[limit-1].Name
		}
	}
	for i := range s.Omitted {
		s.Omitted[i].countIn(totals)
		if !q.goesByName() && (q.Task == "" || q.Task == s.Omitted[i].Task) {
			s.Omitted[i].countIn(matching)
		}
	}
	for i, state := range jobStates {
		page.Totals[state.word], page.Matching[state.word] = totals[i], matching[i]
	}
	return page, nil
}

// countStates adds a job to counts, which follows the order of jobStates.
func countStates(counts []int, job *JobStatus) {
	for i, state := range jobStates {
		if state.holds(job) {
			counts[i]++
		}
	}
}
