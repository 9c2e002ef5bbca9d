package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/leadcron/leadcron/internal/dropping"
	"github.com/leadcron/leadcron/scheduler"
)

// This file is how status --check finds the jobs that drop their ticks over and over.

const (
	// resultsOfAll is more than a history without rows holds. In a longer one, a rare job is lost among
	// the newest results, so up to maxOwnReads jobs get a read of their own, of resultsOfOne.
	resultsOfAll = 5000
	resultsOfOne = 1000
	maxOwnReads  = 20
)

// droppingTicks describes those among jobs, and among the tasks of omitted jobs. It reads the history only if one has ever dropped a tick.
func (r *remote) droppingTicks(ctx context.Context, jobs []scheduler.JobStatus, tasks []scheduler.OmittedJobs) (problems []string, _ error) {
	suspects := slices.DeleteFunc(slices.Clone(jobs), func(j scheduler.JobStatus) bool { return j.Unknown || droppedPart(j) == 0 })
	if len(suspects) == 0 && len(tasks) == 0 {
		return nil, nil
	}
	now := time.Now()
	since := now.Add(-dropping.Window)
	all, err := r.HistoryPage(ctx, scheduler.HistoryQuery{Since: since, Limit: resultsOfAll})
	if err != nil {
		return nil, err
	}
	if hasNoRoom(all) {
		return droppingAllTheirLives(suspects, tasks), nil
	}
	results, err := r.resultsOf(ctx, suspects, tasks, all, since)
	if err != nil {
		return nil, err
	}
	for _, subject := range slices.Sorted(maps.Keys(results)) {
		if share, isDropping := dropping.Judge(results[subject], now); isDropping {
			problems = append(problems, describeDropping(subject, share)+"; leadcron history gives the reason")
		}
	}
	return problems, nil
}

// hasNoRoom reports whether the history keeps no more than each job's last run, as with thousands of jobs or a tiny write budget.
func hasNoRoom(history scheduler.History) bool {
	jobs := map[string]bool{}
	for _, r := range history.Results {
		jobs[r.Job] = true
	}
	hasMadeRoom := slices.ContainsFunc(history.Gaps, func(gap scheduler.HistoryGap) bool { return gap.Reason == "successes-dropped" })
	return hasMadeRoom && len(jobs) == len(history.Results)
}

// droppingAllTheirLives judges by the ledger's counts, which do not say when a tick was dropped.
func droppingAllTheirLives(jobs []scheduler.JobStatus, tasks []scheduler.OmittedJobs) (problems []string) {
	for _, task := range tasks {
		if share := (dropping.Share{Dropped: task.DroppedTicks, All: task.Ticks}); share.IsHigh() {
			problems = append(problems, describeDropping(subjectOf("", task.Task), share))
		}
	}
	for _, j := range jobs {
		if share := dropping.InCounts(j.Counts, j.Skips); share.IsHigh() {
			problems = append(problems, describeDropping(subjectOf(j.Name, ""), share))
		}
	}
	return problems
}

func describeDropping(subject string, share dropping.Share) string {
	return fmt.Sprintf("%s has dropped %d of its last %d ticks", subject, share.Dropped, share.All)
}

// droppedPart is from 0 to 1, over all of the job's life.
func droppedPart(j scheduler.JobStatus) float64 {
	share := dropping.InCounts(j.Counts, j.Skips)
	return float64(share.Dropped) / float64(max(share.All, 1))
}

// subjectOf names what is judged. A task's stored jobs are judged together, as in the alert.
func subjectOf(job, task string) string {
	if task != "" {
		return fmt.Sprintf("task %q", task)
	}
	return fmt.Sprintf("job %q", job)
}

// resultsOf returns the results of suspects and tasks since a time, by subject. all is the first page of all jobs' results.
func (r *remote) resultsOf(ctx context.Context, suspects []scheduler.JobStatus, tasks []scheduler.OmittedJobs, all scheduler.History, since time.Time) (map[string][]dropping.Result, error) {
	ofAll, results := bySubject(all), map[string][]dropping.Result{}
	for _, j := range suspects {
		subject := subjectOf(j.Name, j.Task)
		results[subject] = ofAll[subject]
	}
	var ownReads []scheduler.HistoryQuery
	for _, task := range tasks {
		subject := subjectOf("", task.Task)
		results[subject] = ofAll[subject]
		ownReads = append(ownReads, scheduler.HistoryQuery{Task: task.Task, Since: since, Limit: resultsOfAll})
	}
	if all.Next == "" {
		return results, nil
	}
	configured := slices.DeleteFunc(slices.Clone(suspects), func(j scheduler.JobStatus) bool { return j.Task != "" })
	slices.SortStableFunc(configured, func(a, b scheduler.JobStatus) int { return cmp.Compare(droppedPart(b), droppedPart(a)) })
	for _, j := range configured[:min(len(configured), maxOwnReads)] {
		ownReads = append(ownReads, scheduler.HistoryQuery{Job: j.Name, Since: since, Limit: resultsOfOne})
	}
	for _, q := range ownReads {
		own, err := r.HistoryPage(ctx, q)
		if err != nil {
			return nil, err
		}
		maps.Copy(results, bySubject(own))
	}
	return results, nil
}

func bySubject(history scheduler.History) map[string][]dropping.Result {
	results := map[string][]dropping.Result{}
	for _, r := range history.Results {
		if !r.Final { // a tick counts once, however many attempts it takes
			continue
		}
		subject := subjectOf(r.Job, r.Task)
		results[subject] = append(results[subject], dropping.Result{
			Outcome: string(r.Outcome), Reason: r.Reason, Triggered: r.Triggered, Count: r.Count, Tick: r.Tick, LastTick: r.LastTick, Started: r.Started,
		})
	}
	return results
}
