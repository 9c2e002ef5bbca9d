package httpapi

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/leadcron/leadcron/app/apitype"
	"github.com/leadcron/leadcron/scheduler"
)

// This file serves the stored jobs.

// specsPerSecond is above other changes' rate, since a service may store jobs for its own users.
const specsPerSecond = 500

// aboutSpec bounds a route for one stored job, or for a batch of them. parameters are all that its query may have.
func (a *api) aboutSpec(next route, parameters ...string) route {
	return func(w http.ResponseWriter, r *http.Request) error {
		if err := checkQuery(r.URL.RawQuery, parameters); err != nil {
			return err
		}
		return next.inTurn(w, r, a.specs)
	}
}

func (a *api) getSpec(w http.ResponseWriter, r *http.Request) error {
	control, err := a.controlOfJob(r)
	if err != nil {
		return err
	}
	spec, err := control.Get(r.Context(), r.PathValue("name"))
	if err == nil {
		reply(w, http.StatusOK, apitype.JobOf(spec))
	}
	return err
}

func (a *api) putSpec(w http.ResponseWriter, r *http.Request) error {
	name := r.PathValue("name")
	given := apitype.Stored{Job: apitype.Job{Name: name}}
	body := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxBody))
	body.DisallowUnknownFields()
	switch err := body.Decode(&given); {
	case errors.As(err, new(*http.MaxBytesError)):
		return refuse(http.StatusRequestEntityTooLarge, "the body is above %d bytes, and a payload may have %d", maxBody, scheduler.MaxPayload)
	case err != nil:
		return refuse(http.StatusBadRequest, `want a JSON object such as {"task": "report", "schedule": "0 6 * * *", "payload": "text"}: %w`, err)
	case given.Name != name:
		return refuse(http.StatusBadRequest, "the body names the job %.80q, and the path %.80q", given.Name, name)
	}
	zone := a.zoneOfTask(given.Task)
	spec, err := given.Spec(zone)
	if err != nil {
		return err
	}
	effect, err := a.Control.PutWithEffect(r.Context(), spec)
	if err != nil {
		return err
	}
	a.changed(r, "put", "job", name, "task", spec.Task)
	stored := apitype.StoredOf(spec, zone)
	stored.Effect = string(effect)
	reply(w, http.StatusOK, stored)
	return nil
}

// zoneOfTask returns the zone in which a task's stored jobs tick, or nil for a task that this replica lacks.
func (a *api) zoneOfTask(name string) *time.Location {
	for _, task := range a.Scheduler.Tasks() {
		if task.Name == name {
			return cmp.Or(task.TimeZone, time.UTC)
		}
	}
	return nil
}

func (a *api) deleteSpec(w http.ResponseWriter, r *http.Request) error {
	afterDue, err := option(r, "after-due")
	if err != nil {
		return err
	}
	name := r.PathValue("name")
	control, err := a.controlOfJob(r)
	if err != nil {
		return err
	}
	if _, err := control.DeleteWhere(r.Context(), scheduler.Where{Job: name}, scheduler.DeleteOptions{AfterDue: afterDue}); err != nil {
		return err
	}
	a.changed(r, "delete", "job", name)
	reply(w, http.StatusOK, map[string]string{"deleted": name})
	return nil
}

func (a *api) listSpecs(w http.ResponseWriter, r *http.Request) error {
	parameters := r.URL.Query()
	limit, err := limitIn(parameters)
	if err != nil {
		return err
	}
	role := parameters.Get("role")
	control, err := a.controlOf(role)
	if err != nil {
		return err
	}
	q := scheduler.ListQuery{Task: parameters.Get("task"), Owner: parameters.Get("owner"), State: parameters.Get("state"), Limit: limit, After: parameters.Get("after")}
	page, err := a.lists.Get(r.Context(), fmt.Sprintf("%q %#v", role, q), func(ctx context.Context) (apitype.Page, error) {
		specs, next, err := control.List(ctx, q)
		return apitype.PageOf(specs, next), err
	})
	if err == nil {
		reply(w, http.StatusOK, page)
	}
	return err
}
