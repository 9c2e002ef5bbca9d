package httpapi

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/leadcron/leadcron/app/apitype"
	"github.com/leadcron/leadcron/scheduler"
)

// This file stores many jobs with one request.

func (a *api) putSpecs(w http.ResponseWriter, r *http.Request) error {
	jobs, err := jobsIn(http.MaxBytesReader(w, r.Body, apitype.MaxBatchBytes))
	if err != nil {
		return err
	}
	zones := map[string]*time.Location{}
	batch := apitype.ReadBatch(jobs, func(job apitype.Job) (scheduler.Spec, error) {
		if _, isKnown := zones[job.Task]; !isKnown {
			zones[job.Task] = a.zoneOfTask(job.Task)
		}
		return job.Spec(zones[job.Task])
	})
	answer, err := batch.Put(r.Context(), a.Control, scheduler.PutManyOptions{})
	if err != nil {
		a.expire() // some may be stored
		return err
	}
	a.changed(r, "put", "jobs", answer.Stored, "refused", len(answer.Refused))
	reply(w, http.StatusOK, answer)
	return nil
}

// jobsIn returns the JSON of each job in a body.
func jobsIn(body io.Reader) ([]json.RawMessage, error) {
	const want = `want one JSON object such as {"jobs": [{"name": "report-42", "task": "report", "schedule": "0 6 * * *"}]}`
	var given struct {
		Jobs []json.RawMessage `json:"jobs"`
	}
	decoder := json.NewDecoder(body)
	decoder.DisallowUnknownFields()
	switch err := decoder.Decode(&given); {
	case errors.As(err, new(*http.MaxBytesError)):
		return nil, refuse(http.StatusRequestEntityTooLarge, "the body is above %d bytes: send fewer jobs at a time", apitype.MaxBatchBytes)
	case err != nil:
		return nil, refuse(http.StatusBadRequest, want+": %w", err)
	case given.Jobs == nil, decoder.More():
		return nil, refuse(http.StatusBadRequest, want)
	case len(given.Jobs) > apitype.MaxBatchJobs:
		return nil, refuse(http.StatusRequestEntityTooLarge, "the body has %d jobs, and may have %d", len(given.Jobs), apitype.MaxBatchJobs)
	}
	return given.Jobs, nil
}
