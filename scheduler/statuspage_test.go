package scheduler_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/leadcron/leadcron/scheduler"
)

func TestPageOfAStatus(t *testing.T) {
	failed := &scheduler.Result{Outcome: scheduler.TimedOut}
	status := scheduler.Status{Jobs: []scheduler.JobStatus{
		{Name: "Report-1", Last: failed}, {Name: "digest", Paused: true}, {Name: "old", Unknown: true, Last: failed},
		{Name: "report-10", Stuck: true}, {Name: "report-2"},
	}}
	for _, c := range []struct {
		query      scheduler.StatusQuery
		jobs, next string
		matching   int
	}{
		{scheduler.StatusQuery{}, "Report-1 digest old report-10 report-2", "", 5},
		{scheduler.StatusQuery{Limit: 2}, "Report-1 digest", "digest", 5},
		{scheduler.StatusQuery{Limit: 3, After: "digest"}, "old report-10 report-2", "", 5},
		{scheduler.StatusQuery{Search: "REPORT-1"}, "Report-1 report-10", "", 2},
		{scheduler.StatusQuery{Job: "report-10"}, "report-10", "", 1},
		{scheduler.StatusQuery{State: "failing"}, "Report-1", "", 5},
		{scheduler.StatusQuery{State: "attention", Limit: 1}, "Report-1", "Report-1", 5},
		{scheduler.StatusQuery{State: "paused", Search: "report"}, "", "", 3},
	} {
		page, err := status.Page(c.query)
		var names []string
		for _, job := range page.Jobs {
			names = append(names, job.Name)
		}
		if err != nil || strings.Join(names, " ") != c.jobs || page.Next != c.next || page.Matching["all"] != c.matching ||
			page.Totals["all"] != 5 || page.Totals["attention"] != 2 {
			t.Errorf("%+v: got %q, next %q, matching %v, totals %v, %v", c.query, names, page.Next, page.Matching, page.Totals, err)
		}
	}
	for _, q := range []scheduler.StatusQuery{{State: "sad"}, {Limit: -1}} {
		if _, err := status.Page(q); !errors.Is(err, scheduler.ErrBadRequest) {
			t.Errorf("%+v: %v", q, err)
		}
	}
}
