package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/leadcron/leadcron/scheduler"
)

// This file picks out what needs attention.

// namedInCheck is how many jobs the verdict of --check names.
const namedInCheck = 10

func needingAttention(status scheduler.Status, q scheduler.StatusQuery) scheduler.StatusPage {
	q.State, q.Limit, q.After = "attention", 0, ""
	page, _ := status.Page(q) // the rest of the query has been checked
	return page
}

// attentionFirst keeps the order otherwise.
func attentionFirst(page scheduler.Status) []scheduler.JobStatus {
	first := needingAttention(page, scheduler.StatusQuery{}).Jobs
	isFirst := map[[2]string]bool{}
	for _, j := range first {
		isFirst[[2]string{j.Role, j.Name}] = true
	}
	rest := slices.DeleteFunc(slices.Clone(page.Jobs), func(j scheduler.JobStatus) bool { return isFirst[[2]string{j.Role, j.Name}] })
	return append(first, rest...)
}

// check returns an error that lists what is wrong, or nil.
func (r *remote) check(status scheduler.Status, q scheduler.StatusQuery) error {
	var problems []string
	for _, role := range status.Roles {
		if why := r.leaderless(role); why != "" {
			problems = append(problems, why)
		}
	}
	page := needingAttention(status, q)
	for _, j := range page.Jobs[:min(len(page.Jobs), namedInCheck)] {
		problems = append(problems, describeTrouble(j))
	}
	if more := page.Matching["attention"] - namedInCheck; more > 0 {
		problems = append(problems, fmt.Sprintf("and %d more; status --state attention lists them", more))
	}
	if len(problems) == 0 {
		return nil
	}
	return errors.New("needs attention:\n  " + strings.Join(problems, "\n  "))
}

func describeTrouble(j scheduler.JobStatus) string {
	text := fmt.Sprintf("job %q is %s", j.Name, state(j))
	page, _ := scheduler.Status{Jobs: []scheduler.JobStatus{j}}.Page(scheduler.StatusQuery{})
	if page.Totals["failing"] == 0 {
		return text
	}
	if state(j) == "idle" {
		text = fmt.Sprintf("job %q is failing", j.Name)
	}
	return inert(fmt.Sprintf("%s: its last run %s: %s", text, j.Last.Outcome, j.Last.Error+j.Last.Reason))
}
