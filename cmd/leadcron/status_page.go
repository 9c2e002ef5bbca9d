package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/leadcron/leadcron/scheduler"
)

// This file picks the jobs that status shows.

// pageOfLargeStore is how many those are by default, where the summary omits jobs.
const pageOfLargeStore = 100

// shownPage has a hint, if its Next does not lead to all that it leaves out.
type shownPage struct {
	scheduler.StatusPage
	hint string
}

// pageToShow reads nothing further if the summary has all jobs.
func (r *remote) pageToShow(ctx context.Context, summary scheduler.Status, q scheduler.StatusQuery) (shownPage, error) {
	if len(summary.Omitted) == 0 {
		page, err := summary.Page(q)
		return shownPage{StatusPage: page}, err
	}
	// Whoever pages, or reads JSON, gets each job once and in order of name.
	isOverview := q.Limit == 0 && q.After == "" && q.Job == "" && q.State != "attention" && !r.output.isJSON()
	q.Limit = cmp.Or(q.Limit, pageOfLargeStore)
	page, err := r.StatusPage(ctx, q)
	if err != nil || !isOverview || page.Next == "" || page.Totals["attention"] == 0 {
		return shownPage{StatusPage: page}, err
	}
	state := cmp.Or(q.State, "all")
	q.State = "attention"
	troubled, err := r.StatusPage(ctx, q)
	if err != nil {
		return shownPage{}, err
	}
	shown := withJobsFirst(page, picked(troubled.Jobs, q, state), q.Limit)
	if troubled.Next != "" && state == "all" {
		shown.hint = "more need attention; add --state attention --after " + troubled.Next
	}
	return shown, nil
}

// withJobsFirst fills first up to size with the jobs of a page that has a Next. That then follows the last of those which fit.
func withJobsFirst(page scheduler.StatusPage, first []scheduler.JobStatus, size int) shownPage {
	shown := shownPage{StatusPage: page}
	shown.Jobs, shown.Next = slices.Clone(first), ""
	for _, j := range page.Jobs {
		isShown := slices.ContainsFunc(first, func(other scheduler.JobStatus) bool { return other.Name == j.Name && other.Role == j.Role })
		if !isShown && len(shown.Jobs) >= size {
			break
		}
		if !isShown {
			shown.Jobs = append(shown.Jobs, j)
		}
		shown.Next = j.Name
	}
	if shown.Next == "" {
		shown.hint = fmt.Sprintf("there are more; add -n %d to page through them by name", size)
	}
	return shown
}
