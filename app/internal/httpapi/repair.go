package httpapi

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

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
	control, err := a.controlOf(r.URL.Query().Get("role"))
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

func (a *api) backfill(w http.ResponseWriter, r *http.Request) error {
	query := r.URL.Query()
	if !query.Has("from") || !query.Has("to") {
		return refuse(http.StatusBadRequest, "a backfill needs from and to, such as ?from=2030-01-20&to=2030-01-26")
	}
	control, err := a.controlOfJob(r)
	if err != nil {
		return err
	}
	job := r.PathValue("name")
	zone := a.jobZone(r.Context(), control, job)
	from, fromErr := when.First(query.Get("from"), zone)
	to, toErr := when.Last(query.Get("to"), zone)
	if err := cmp.Or(parameterError("from", fromErr), parameterError("to", toErr)); err != nil {
		return err
	}
	begun, err := control.Backfill(r.Context(), job, from, to)
	if err != nil {
		return err
	}
	a.changed(r, "backfill", "job", job, "id", begun.ID, "ticks", begun.Total)
	reply(w, http.StatusAccepted, struct {
		scheduler.BackfillStatus
		From    string `json:"from"`
		To      string `json:"to"`
		Warning string `json:"warning,omitempty"`
	}{begun, when.Exact(from), when.Exact(to), a.leaderless(r.Context(), control)})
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

func pauseOptionsIn(r *http.Request, zone when.Zone) (scheduler.PauseOptions, error) {
	until, err := when.Future(r.URL.Query().Get("until"), zone, time.Now(), schedule.ParseDuration)
	return scheduler.PauseOptions{Until: until, Reason: r.URL.Query().Get("reason")}, parameterError("until", err)
}
