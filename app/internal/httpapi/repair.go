package httpapi

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/leadcron/leadcron/internal/specjson"
	"github.com/leadcron/leadcron/internal/when"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// This file serves what an operator needs to follow one job, and to repair it.

func (a *api) jobStatus(w http.ResponseWriter, r *http.Request) error {
	control, err := a.controlOf(r.URL.Query().Get("role"))
	if err != nil {
		return err
	}
	status, err := control.JobStatus(r.Context(), r.PathValue("name"))
	if err == nil {
		reply(w, http.StatusOK, status)
	}
	return err
}

// result waits for that of a triggered run, for as long as a change may take.
func (a *api) result(w http.ResponseWriter, r *http.Request) error {
	control, err := a.controlOfJob(r)
	if err != nil {
		return err
	}
	id := r.URL.Query().Get("id")
	switch result, err := control.Wait(r.Context(), id); {
	case errors.Is(err, context.DeadlineExceeded):
		reply(w, http.StatusAccepted, map[string]string{"id": id})
	case err != nil:
		return err
	default:
		a.expire()
		reply(w, http.StatusOK, result)
	}
	return nil
}

// tickIn reads a parameter in the zone of the path's job. An absent one is the zero time.
func tickIn(r *http.Request, control *scheduler.Control, name string, read func(string, *time.Location) (time.Time, error)) (time.Time, error) {
	text := r.URL.Query().Get(name)
	if !r.URL.Query().Has(name) {
		return time.Time{}, nil
	}
	if text == "" {
		return time.Time{}, refuse(http.StatusBadRequest, "%s is empty", name)
	}
	job, err := control.JobStatus(r.Context(), r.PathValue("name"))
	if err != nil {
		return time.Time{}, err
	}
	zone := specjson.ZoneOf(specjson.Timing{Schedule: job.Schedule, After: job.After}, func(name string) (specjson.Timing, error) {
		before, err := control.JobStatus(r.Context(), name)
		return specjson.Timing{Schedule: before.Schedule, After: before.After}, err
	})
	t, err := read(text, zone)
	if err != nil {
		return time.Time{}, refuse(http.StatusBadRequest, "%s: %w; in a query, a + is written %%2B", name, err)
	}
	return t, nil
}

func (a *api) backfill(w http.ResponseWriter, r *http.Request) error {
	if query := r.URL.Query(); !query.Has("from") || !query.Has("to") {
		return refuse(http.StatusBadRequest, "a backfill needs from and to, such as ?from=2030-01-20&to=2030-01-26")
	}
	control, err := a.controlOfJob(r)
	if err != nil {
		return err
	}
	from, err := tickIn(r, control, "from", when.First)
	if err != nil {
		return err
	}
	to, err := tickIn(r, control, "to", when.Last)
	if err != nil {
		return err
	}
	job := r.PathValue("name")
	begun, err := control.Backfill(r.Context(), job, from, to)
	if err != nil {
		return err
	}
	a.changed(r, "backfill", "job", job, "id", begun.ID, "ticks", begun.Total)
	reply(w, http.StatusAccepted, struct {
		scheduler.BackfillStatus
		Warning string `json:"warning,omitempty"`
	}{begun, a.leaderless(r.Context(), control)})
	return nil
}

func (a *api) cancel(w http.ResponseWriter, r *http.Request) error {
	job, id := r.PathValue("name"), r.URL.Query().Get("id")
	if id == "" && r.URL.Query().Has("id") {
		return refuse(http.StatusBadRequest, "id is empty: leave it out to cancel all of the job's runs")
	}
	control, err := a.controlOfJob(r)
	if err != nil {
		return err
	}
	found, err := control.Cancel(r.Context(), job, id)
	if err != nil {
		return err
	}
	a.changed(r, "cancel", "job", job, "id", id)
	reply(w, http.StatusAccepted, struct {
		scheduler.Cancellation
		Warning string `json:"warning,omitempty"`
	}{found, a.leaderless(r.Context(), control)})
	return nil
}

func pauseOptionsIn(r *http.Request) (scheduler.PauseOptions, error) {
	until, err := when.Future(r.URL.Query().Get("until"), time.Now(), schedule.ParseDuration)
	if err != nil {
		return scheduler.PauseOptions{}, refuse(http.StatusBadRequest, "until: %w", err)
	}
	return scheduler.PauseOptions{Until: until, Reason: r.URL.Query().Get("reason")}, nil
}

func (a *api) pauseAll(w http.ResponseWriter, r *http.Request) error {
	options, err := pauseOptionsIn(r)
	if err != nil {
		return err
	}
	return a.changeAll(w, r, "pause-all", func(c *scheduler.Control, ctx context.Context) (int, error) { return c.PauseAll(ctx, options) })
}

func (a *api) resumeAll(w http.ResponseWriter, r *http.Request) error {
	return a.changeAll(w, r, "resume-all", (*scheduler.Control).ResumeAll)
}

func (a *api) changeAll(w http.ResponseWriter, r *http.Request, request string, change func(*scheduler.Control, context.Context) (int, error)) error {
	control, err := a.controlOf(r.PathValue("role"))
	if err != nil {
		return err
	}
	n, err := change(control, r.Context())
	if err == nil || n > 0 {
		a.changed(r, request, "jobs", n)
	}
	if err == nil {
		reply(w, http.StatusOK, map[string]int{"jobs": n})
	}
	return err
}
