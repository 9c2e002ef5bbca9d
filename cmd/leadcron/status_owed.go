package main

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/leadcron/leadcron/scheduler"
)

// This file shows the runs that wait for a retry, and failed work.

const (
	// owedRows is how many of either a table has, unless it is about one job.
	owedRows = 20
	// manyAttempts is as in the alert LeadcronRetriesNotHelping.
	manyAttempts = 3
)

func printRetries(out io.Writer, jobs []scheduler.JobStatus, now time.Time) error {
	rows := [][]string{{"RETRYING", "FAILED ATTEMPT", "NEXT TRY", "ERROR"}}
	for _, j := range jobs {
		for _, retry := range j.Retrying {
			rows = append(rows, []string{retry.ID, number(retry.Attempt), stampAndDistance(retry.Next, now), shortened(retry.Error)})
		}
	}
	return printFirstRows(out, rows, len(jobs))
}

func printFailedWork(out io.Writer, jobs []scheduler.JobStatus, now time.Time) error {
	rows := [][]string{{"FAILED WORK", "RUNS", "ATTEMPT", "ENDED", "OUTCOME", "ERROR"}}
	for _, j := range jobs {
		for _, work := range j.Failed {
			runs := fmt.Sprint(work.Count)
			if work.Count > 1 {
				runs += ", up to " + stamp(work.LastTick)
			}
			rows = append(rows, []string{work.ID, runs, number(work.Attempt), relative(work.Ended, now), string(work.Outcome), shortened(work.Error)})
		}
	}
	return printFirstRows(out, rows, len(jobs))
}

// printFirstRows is printSection for a table that thousands of jobs may fill.
func printFirstRows(out io.Writer, rows [][]string, jobs int) error {
	more := len(rows) - 1 - owedRows
	if more <= 0 || jobs == 1 {
		return printSection(out, rows)
	}
	if err := printSection(out, rows[:1+owedRows]); err != nil {
		return err
	}
	_, err := fmt.Fprintf(out, "and %d more; status JOB and -o json show all\n", more)
	return err
}

// printWidePauses lists the pauses of all jobs and of tasks, which hold even if they cover no job yet.
func printWidePauses(out io.Writer, status scheduler.Status, now time.Time) error {
	several := len(status.Roles) > 1
	rows := [][]string{withRole(several, "ROLE", "PAUSE OF", "SINCE", "UNTIL", "REASON")}
	for _, p := range status.Pauses {
		covered := "all jobs"
		if p.Task != "" {
			covered = "task " + p.Task
		}
		if len(p.ExceptTasks) > 0 {
			covered += " but those of " + strings.Join(p.ExceptTasks, ", ")
		}
		rows = append(rows, withRole(several, p.Role, covered, relative(p.Since, now), stampAndDistance(p.Until, now), p.Reason))
	}
	return printSection(out, rows)
}

// describeFailedWork follows the description of a job that has any.
func describeFailedWork(j scheduler.JobStatus) string {
	return fmt.Sprintf("it keeps %s as failed work, for leadcron retry or cancel --failed", countOf(int(j.FailedRuns()), "run"))
}

// fruitlessRetries describes the jobs that q picks and that have a run whose attempts keep failing.
func fruitlessRetries(jobs []scheduler.JobStatus, q scheduler.StatusQuery) (problems []string) {
	for _, j := range jobs {
		if n := j.FailedAttempts(); n >= manyAttempts && !j.Unknown && q.Picks(&j) {
			problems = append(problems, fmt.Sprintf("a run of job %q has failed %d attempts, and is retried", j.Name, n))
		}
	}
	return problems
}

func describeBlocked(jobs []scheduler.JobStatus) (texts []string) {
	for _, j := range jobs {
		if j.Blocked != "" {
			texts = append(texts, fmt.Sprintf("job %q starts no new run: %s", j.Name, inert(j.Blocked)))
		}
	}
	return texts
}
