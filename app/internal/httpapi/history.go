package httpapi

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/leadcron/leadcron/internal/when"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// historyReply is a page of the history, with the query's times as they were read.
type historyReply struct {
	scheduler.History
	Since string `json:"since,omitempty"`
	Until string `json:"until,omitempty"`
}

// readHistory answers a query's parameters. It ignores those that it does not know.
func (a *api) readHistory(ctx context.Context, parameters url.Values) (historyReply, error) {
	q := scheduler.HistoryQuery{
		Job: parameters.Get("job"), Task: parameters.Get("task"), State: parameters.Get("state"),
		Outcome: scheduler.Outcome(parameters.Get("outcome")), After: parameters.Get("after"),
	}
	role := parameters.Get("role")
	control, err := a.controlOf(role)
	if err != nil {
		return historyReply{}, err
	}
	q.Limit, err = limitIn(parameters)
	if err != nil {
		return historyReply{}, err
	}
	// The key has the times as they were given, since "12h" is another time at each call.
	since, until := parameters.Get("since"), parameters.Get("until")
	key := fmt.Sprintf("%q %q %q %q %q %q %d %q %q", role, q.Job, q.Task, q.State, q.Outcome, q.After, q.Limit, since, until)
	zone := a.historyZone(ctx, control, q.Job)
	q.Since, err = when.Past(since, zone, time.Now(), schedule.ParseDuration)
	if err != nil {
		return historyReply{}, parameterError("since", err)
	}
	q.Until, err = when.Past(until, zone, time.Now(), schedule.ParseDuration)
	if err != nil {
		return historyReply{}, parameterError("until", err)
	}
	history, err := a.histories.Get(ctx, key, func(ctx context.Context) (scheduler.History, error) { return control.HistoryPage(ctx, q) })
	return historyReply{history, when.Exact(q.Since), when.Exact(q.Until)}, err
}

func (a *api) historyPage(w http.ResponseWriter, r *http.Request) error {
	history, err := a.readHistory(r.Context(), r.URL.Query())
	if err == nil {
		reply(w, http.StatusOK, history)
	}
	return err
}

func (a *api) history(w http.ResponseWriter, r *http.Request) error {
	history, err := a.readHistory(r.Context(), r.URL.Query())
	if err == nil {
		reply(w, http.StatusOK, history.Results)
	}
	return err
}

func (a *api) terms(w http.ResponseWriter, r *http.Request) error {
	history, err := a.readHistory(r.Context(), url.Values{"limit": {"1"}, "role": {r.URL.Query().Get("role")}})
	if err == nil {
		reply(w, http.StatusOK, history.Terms)
	}
	return err
}
