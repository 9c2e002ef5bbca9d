package httpapi

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/leadcron/leadcron/app/apitype"
	"github.com/leadcron/leadcron/internal/when"
	"github.com/leadcron/leadcron/scheduler"
)

// This file serves the changes that take a selector. Each route is about the job or the role that
// its path names, or else about the jobs that its query picks.

// selection is the jobs that a request is about.
type selection struct {
	scheduler.Where
	control *scheduler.Control
}

// selectionOf refuses an empty parameter, since leaving it out would pick more.
func (a *api) selectionOf(r *http.Request) (s selection, err error) {
	query := r.URL.Query()
	for _, name := range []string{"id", "task", "state"} {
		if query.Has(name) && query.Get(name) == "" {
			return s, refuse(http.StatusBadRequest, "%s is empty: give it a value, or leave it out", name)
		}
	}
	s.Where = scheduler.Where{Job: r.PathValue("name"), Run: query.Get("id"), Task: query.Get("task"), State: query.Get("state")}
	switch role := r.PathValue("role"); {
	case role != "":
		s.State = "all"
		s.control, err = a.controlOf(role)
	case s.Job != "":
		s.control, err = a.controlOfJob(r)
	default:
		s.control, err = a.controlOf(query.Get("role"))
	}
	return s, err
}

// selectedChange returns how many jobs or runs it has changed, also with an error.
type selectedChange func(*scheduler.Control, context.Context, scheduler.Where) (int, error)

// changeSelected makes a change, and logs it. unit says what the change counts.
func (a *api) changeSelected(r *http.Request, request, unit string, change selectedChange) (n int, warning string, _ error) {
	s, err := a.selectionOf(r)
	if err != nil {
		return 0, "", err
	}
	n, err = change(s.control, r.Context(), s.Where)
	if err != nil && n == 0 {
		return 0, "", err
	}
	a.changed(r, request, append(s.logged(), unit, n)...)
	if err != nil {
		return n, "", fmt.Errorf("done for %d of the %s, and repeating the request goes on from there: %w", n, unit, err)
	}
	return n, a.leaderless(r.Context(), s.control), nil
}

func (s selection) logged() (args []any) {
	for _, field := range [][2]string{{"job", s.Job}, {"id", s.Run}, {"task", s.Task}, {"state", s.State}} {
		if field[1] != "" {
			args = append(args, field[0], field[1])
		}
	}
	return args
}

// changeJobs takes the end of a pause, or zero, for its answer.
func (a *api) changeJobs(w http.ResponseWriter, r *http.Request, request string, until time.Time, change selectedChange) error {
	n, warning, err := a.changeSelected(r, request, "jobs", change)
	if err == nil {
		reply(w, http.StatusOK, apitype.ChangedJobs{Jobs: n, Until: when.Exact(until), Warning: warning})
	}
	return err
}

func (a *api) changeRuns(w http.ResponseWriter, r *http.Request, request string, change selectedChange) error {
	n, warning, err := a.changeSelected(r, request, "runs", change)
	if err == nil {
		reply(w, http.StatusAccepted, apitype.ChangedRuns{Runs: n, Warning: warning})
	}
	return err
}

func (a *api) pauseSelected(w http.ResponseWriter, r *http.Request) error {
	options, err := pauseOptionsIn(r, a.configZone())
	if err != nil {
		return err
	}
	return a.changeJobs(w, r, "pause", options.Until, func(c *scheduler.Control, ctx context.Context, where scheduler.Where) (int, error) {
		return c.PauseWhere(ctx, where, options)
	})
}

func (a *api) resumeSelected(w http.ResponseWriter, r *http.Request) error {
	catchUp, err := option(r, "catch-up")
	if err != nil {
		return err
	}
	return a.changeJobs(w, r, "resume", time.Time{}, func(c *scheduler.Control, ctx context.Context, where scheduler.Where) (int, error) {
		return c.ResumeWhere(ctx, where, scheduler.ResumeOptions{CatchUp: catchUp})
	})
}

func (a *api) deleteSelected(w http.ResponseWriter, r *http.Request) error {
	afterDue, err := option(r, "after-due")
	if err != nil {
		return err
	}
	return a.changeJobs(w, r, "delete", time.Time{}, func(c *scheduler.Control, ctx context.Context, where scheduler.Where) (int, error) {
		return c.DeleteWhere(ctx, where, scheduler.DeleteOptions{AfterDue: afterDue})
	})
}

func (a *api) retry(w http.ResponseWriter, r *http.Request) error {
	return a.changeRuns(w, r, "retry", (*scheduler.Control).Retry)
}

// cancelOrDiscard takes a selector only for failed work.
func (a *api) cancelOrDiscard(w http.ResponseWriter, r *http.Request) error {
	switch failed, err := option(r, "failed"); {
	case err != nil:
		return err
	case failed:
		return a.changeRuns(w, r, "discard", (*scheduler.Control).Discard)
	case r.PathValue("name") == "":
		return refuse(http.StatusBadRequest, "only failed work can be cancelled for a selector: add failed, or name a job")
	}
	return a.cancel(w, r)
}
