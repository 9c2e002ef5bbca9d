package httpapi

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/leadcron/leadcron/scheduler"
)

// route answers a request, or leaves that to its error.
type route func(http.ResponseWriter, *http.Request) error

// refusal is an error that knows its status.
type refusal struct {
	error
	status int
}

func refuse(status int, format string, args ...any) error {
	return refusal{fmt.Errorf(format, args...), status}
}

func (serve route) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := serve(w, r); err != nil {
		reply(w, statusOf(err), map[string]string{"error": err.Error()})
	}
}

func statusOf(err error) int {
	if r, ok := errors.AsType[refusal](err); ok {
		return r.status
	}
	switch {
	case errors.Is(err, scheduler.ErrBadRequest), errors.Is(err, scheduler.ErrBadSpec), errors.Is(err, scheduler.ErrUnknownTask):
		return http.StatusBadRequest
	case errors.Is(err, scheduler.ErrUnknownJob), errors.Is(err, scheduler.ErrUnknownRun), errors.Is(err, scheduler.ErrNoResult):
		return http.StatusNotFound
	case errors.Is(err, scheduler.ErrNoLeader), errors.Is(err, scheduler.ErrRefused):
		return http.StatusConflict
	}
	return http.StatusServiceUnavailable // the backend's fault
}
